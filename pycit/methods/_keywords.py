"""The one description of each shared keyword."""

from collections.abc import Callable
from inspect import cleandoc, signature
from textwrap import fill
from typing import TypeVar

from pycit._learners import LEARNERS
from pycit.results import Result

F = TypeVar("F", bound=Callable[..., Result])

_LEARNERS = "".join(f'"{name}", ' for name in LEARNERS) + "or any scikit-learn estimator"
DESCRIPTIONS = {
    "x": (
        "array, frame or str",
        'The columns under test. With `data`: their names, or a formula "y ~ x | z".',
    ),
    "y": ("array, frame or str", "The response."),
    "z": ("array, frame or str", "What is conditioned on; it may be left out."),
    "rx": ("array or frame", "The residuals of x given z. They are used as they are, not centred."),
    "ry": ("array or frame", "The residuals of y given z."),
    "data": ("frame", "A pandas or polars frame, or a dict of columns."),
    "learner": ("str or estimator", f"What predicts y: {_LEARNERS}."),
    "x_model": ("str, estimator or law", "x given z: a learner, or a law from `pycit.conditional`."),
    "loss": (
        "str or callable",
        '"squared", "absolute", "log", or ``loss(y, prediction)`` giving one value a row.',
    ),
    "test_size": ("float or boolean array", "Hold out this share of the rows, or the rows marked True."),
    "n_folds": ("int", "Cross-fit with this many folds; excludes `test_size`."),
    "in_sample": ("bool", "Fit and test on the same rows, as the R packages do."),
    "n_resamples": ("int", "Monte Carlo draws, at most 10 million."),
    "n_steps": ("int", "Steps of the sampler of conditional permutations."),
    "alternative": ("str", '"two-sided", "greater" or "less": the sign of the dependence to look for.'),
    "cluster": ("str or array", "Labels of rows that are not independent of each other."),
    "unlabeled": ("frame or tuple", "More rows without y: a frame with the same columns, or a pair (x, z)."),
    "n_repeats": ("int", "Repeat over fresh random splits, and combine the results validly."),
    "missing": ("str", '"drop" leaves out incomplete rows, with a warning; "raise" refuses them.'),
    "rng": (
        "int or Generator",
        "An int is the seed; otherwise one is drawn. ``rng=result.seed`` repeats a result.",
    ),
    "n_jobs": ("int", "Cores; by default all when the work is large. It never changes a result."),
}


def documented(**own: tuple[str, str]) -> Callable[[F], F]:
    """Give a function its Parameters section: the shared keywords', and its `own` as (type, text)."""

    def document(function: F) -> F:
        lines = ["Parameters", "----------"]
        for name in signature(function).parameters:
            kind, text = own.get(name) or DESCRIPTIONS[name]
            lines += [f"{name} : {kind}", fill(text, 100, initial_indent="    ", subsequent_indent="    ")]
        lines += ["", "Returns", "-------", "Result", "", "Notes\n"]
        function.__doc__ = cleandoc(function.__doc__ or "").replace("Notes\n", "\n".join(lines), 1)
        return function

    return document
