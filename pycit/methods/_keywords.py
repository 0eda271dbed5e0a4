"""The one description, and the one check, of each keyword that tests share."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from pycit._base import LearnerLike, Option, Options, check_choice, check_count, check_flag
from pycit._engine import ALTERNATIVES, check_resamples
from pycit._engine.resampling import DISTILLED, check_steps, loss_of
from pycit._learners import LEARNERS, Learner, as_learner
from pycit._learners.losses import as_loss
from pycit._nuisance import HOLD_OUT, Plan
from pycit._nuisance.plan import MAX_FOLDS, MAX_REPEATS
from pycit._parallel import check_n_jobs
from pycit.conditional._custom import as_law

# (value, keyword) -> the value that the test's body receives. It sees no data, and raises ValueError or TypeError.
Check = Callable[[Option, str], Option]


def unchecked(value: Option, keyword: str) -> Option:
    """For a value that is checked where it is used: with the data, or by `check_split`."""
    return value


class Keyword(NamedTuple):
    """`kind` and `text` go in the docstring. `shell` replaces `text` for a flag, which takes fewer kinds of value.

    The roles: the "question" is x, y and z; a "design" says how the rows were sampled; "reading" is the rest of
    what `as_sample` takes; a "model" is fitted, and sets the test's cost.
    """

    kind: str
    text: str
    check: Check = unchecked
    role: Literal["question", "design", "reading", "model", "option"] = "option"
    shell: str = ""


def one_of(*choices: str) -> Check:
    return lambda value, keyword: check_choice(value, choices, keyword)


def between(least: int, most: int) -> Check:
    return lambda value, keyword: check_count(value, keyword, least, most)


def refittable(learner: LearnerLike, keyword: str) -> Learner:
    return as_learner(learner, keyword).refitted(keyword)


def _check_loss(loss: Option, keyword: str) -> Option:
    as_loss(loss)
    return loss


def check_split(options: Options) -> None:
    """The rule of every test: at most one way to split the rows, and repeats only of a random one."""
    get = options.get
    Plan.of(HOLD_OUT, get("test_size"), get("n_folds"), get("n_repeats", 1), 0, None, get("in_sample", False))


def check_loss_is_used(options: Options) -> None:
    """The rule of the tests that take `RESAMPLED_STATISTIC`."""
    loss_of(options["statistic"], options["loss"])


_LEARNERS = ", ".join(f'"{name}"' for name in LEARNERS)
_COLUMNS = "array, frame or str"
RESAMPLED_STATISTIC = Keyword(*DISTILLED, one_of("loss", "distilled"))
KEYWORDS = {
    "x": Keyword(
        _COLUMNS, 'The columns under test. With `data`: their names, or a formula "y ~ x | z".', role="question"
    ),
    "y": Keyword(
        _COLUMNS,
        "The response. In `gcm` and `omnibus` it may be `Surv(time, event)`, or scikit-survival's array.",
        role="question",
    ),
    "z": Keyword(_COLUMNS, "What is conditioned on; it may be left out.", role="question"),
    "rx": Keyword(
        "array or frame", "The residuals of x given z. They are used as they are, not centred.", role="question"
    ),
    "ry": Keyword("array or frame", "The residuals of y given z.", role="question"),
    "data": Keyword(
        "frame",
        "A pandas or polars frame, or a dict of columns. `gcm` and `omnibus` pool a list of imputed frames.",
        role="question",
    ),
    "learner": Keyword(
        "str or estimator",
        f"What predicts y: {_LEARNERS}, or any scikit-learn estimator.",
        as_learner,
        "model",
        shell=f"What predicts y: {_LEARNERS}.",
    ),
    "x_model": Keyword(
        "str, estimator or law",
        "What models x given z: anything that `learner` takes, or a law from `pycit.conditional`.",
        lambda value, _: as_law(value),
        "model",
        shell="What models x given z: any name of a learner.",
    ),
    "loss": Keyword(
        "str or callable",
        '"squared", "absolute", "log", or ``loss(y, prediction)`` giving one value a row.',
        _check_loss,
        shell='"squared", "absolute" or "log".',
    ),
    "test_size": Keyword(
        "float or boolean array",
        "Hold out this share of the rows, or the rows marked True.",
        shell="Hold out this share of the rows.",
    ),
    "n_folds": Keyword("int", "Cross-fit with this many folds; excludes `test_size`.", between(2, MAX_FOLDS)),
    "in_sample": Keyword("bool", "Fit and test on the same rows, as the R packages do.", check_flag),
    "n_resamples": Keyword("int", "Monte Carlo draws, at most 10 million.", lambda value, _: check_resamples(value)),
    "n_steps": Keyword("int", "Steps of the sampler of conditional permutations.", lambda value, _: check_steps(value)),
    "alternative": Keyword(
        "str", '"two-sided", "greater" or "less": the sign of the dependence to look for.', one_of(*ALTERNATIVES)
    ),
    "reference": Keyword(
        "str",
        '"auto" takes a saddlepoint p-value where the scores are skewed or sparse, and allows for the leverage of '
        'clusters; "normal" does neither, as in the published tests.',
        one_of("auto", "normal"),
    ),
    "cluster": Keyword(
        "str, two str or array",
        "Labels of rows that are not independent of each other; two columns for two-way clustering.",
        role="design",
        shell="Marks the rows that are not independent; two columns for two-way clustering.",
    ),
    "time": Keyword(
        "str, array or False",
        "Numbers or dates that order the rows; with `cluster`, where the test takes it, a panel. By default a date "
        "index serves, or else the rows' order if the residuals are correlated along it. False declares the rows "
        "independent.",
        role="design",
        shell="Numbers or dates that order the rows.",
    ),
    "weights": Keyword("str or array", "Sampling weights. A weight of zero drops its row.", role="design"),
    "strata": Keyword("str or array", "Sampling strata; `cluster` then names the primary units.", role="design"),
    "unlabeled": Keyword(
        "frame or tuple",
        "More rows without y, which join the fits that need none: a frame with the same columns, or a pair (x, z).",
        role="reading",
        shell="Extra rows with x and z but no y.",
    ),
    "n_repeats": Keyword(
        "int",
        "Repeat over fresh random splits, and take twice the median p-value (in `pcm`, the mean statistic). "
        "A test that by default has no split then cross-fits.",
        between(1, MAX_REPEATS),
    ),
    "missing": Keyword(
        "str",
        '"drop" leaves out incomplete rows, with a warning; "raise" refuses them.',
        one_of("drop", "raise"),
        "reading",
    ),
    "rng": Keyword(
        "int or Generator",
        "An int is the seed; otherwise one is drawn. ``rng=result.seed`` repeats a result.",
        shell="The seed. By default one is drawn, and printed.",
    ),
    "n_jobs": Keyword(
        "int",
        "The number of cores, or -1 for all; by default all when the work is large. It never changes a result.",
        lambda value, _: check_n_jobs(value),
    ),
}
