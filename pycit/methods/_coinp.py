"""The conditional independence predictive test (Inácio, Izbicki and Stern 2019)."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pycit._base import Array, check_choice, check_flag
from pycit._data import as_sample
from pycit._engine import (
    DEFAULT_RESAMPLES,
    HOLD_OUT,
    Models,
    Plan,
    Split,
    Test,
    Verdict,
    check_resamples,
    rank_among,
    run,
)
from pycit._engine.losses import LossLike, as_loss
from pycit._engine.plan import Rng
from pycit._engine.predictors import features_under
from pycit._engine.ranks import resample
from pycit._engine.refits import AutoRefits, GeneralRefits, LinearRefits, Refits, gathered
from pycit._engine.resampling import DEFAULT_STEPS, check_steps, permute, resampled_verdict
from pycit._learners import Auto, LearnerLike, Linear
from pycit._parallel import fit_cost
from pycit.conditional._joint import Conditional
from pycit.conditional._laws import Learned
from pycit.conditional._resampling import Observed, Resampler, Shuffle
from pycit.methods._keywords import KEYWORDS, Keyword, one_of, refittable
from pycit.methods._spec import specified
from pycit.results import Result

_GENERAL_RESAMPLES = 99
_REFITS_A_TASK = 5
_PARTS = ("train", "test")


@specified(
    symmetric=False,
    rule=lambda options: options["refit"] and refittable(options["learner"], "learner"),
    permutation=Keyword(
        "str",
        '"conditional" keeps x\'s tie to z; "marginal", the paper\'s form, is valid only without one.',
        one_of("conditional", "marginal"),
    ),
    refit=Keyword(
        "bool",
        "False keeps the first fit and permutes the test rows alone: the paper's approximate method.",
        check_flag,
    ),
    n_resamples=KEYWORDS["n_resamples"]._replace(
        text="Permutations: by default 999, or 99 where each one refits a general learner."
    ),
)
def coinp(
    x: Any,
    y: Any = None,
    z: Any = None,
    *,
    data: Any = None,
    learner: LearnerLike = "auto",
    x_model: Any = "auto",
    loss: LossLike = "squared",
    permutation: str = "conditional",
    refit: bool = True,
    n_resamples: int | None = None,
    n_steps: int = DEFAULT_STEPS,
    test_size: Any = None,
    n_folds: int | None = None,
    unlabeled: Any = None,
    n_repeats: int = 1,
    missing: str = "drop",
    rng: Rng = None,
    n_jobs: int | None = None,
) -> Result:
    """Test whether a learner does better on the real data than when refitted with x permuted.

    Notes
    -----
    The default learner, least squares and ridge are refitted in closed form. By default it holds out 35%
    of the rows; folds are combined by Bonferroni's rule.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 400))
    >>> pycit.coinp(x, z**2 + x + noise, z, rng=0).pvalue < 0.01
    True
    """
    conditional = check_choice(permutation, ("conditional", "marginal"), "permutation") == "conditional"
    models = Models.of(learner, x_model, as_loss(loss))
    if check_flag(refit, "refit"):
        models.learner.refitted("learner")
    n_resamples = None if n_resamples is None else check_resamples(n_resamples)
    verdict = partial(
        _verdict, conditional=conditional, refit=refit, n_resamples=n_resamples, n_steps=check_steps(n_steps)
    )
    sample = as_sample(x, y, z, data, unlabeled=unlabeled, missing=missing)
    plan = Plan.of(HOLD_OUT, test_size, n_folds, n_repeats, rng, n_jobs)
    return run(Test("coinp", "Conditional independence predictive test (COINP)", verdict), sample, plan, models)


def _verdict(split: Split, conditional: bool, refit: bool, n_resamples: int | None, n_steps: int) -> Verdict:
    draws = "conditional permutations" if conditional else "uniform permutations"
    resampler: Callable[..., Resampler] = partial(permute, n_steps=n_steps) if conditional else _shuffle
    if not refit:
        return resampled_verdict(split, resampler, draws, "loss", n_resamples or DEFAULT_RESAMPLES, conditional)
    laws = [split.conditional(part, resampled=True) for part in _PARTS] if conditional else [None, None]
    resamplers = [resampler(split, law, part=part) for law, part in zip(laws, _PARTS, strict=True)]
    refits = _refits(split, laws, resamplers[0])
    split.report.settings["y given x and z"] = refits.description
    quick = not isinstance(refits, GeneralRefits)
    n_resamples = n_resamples or (DEFAULT_RESAMPLES if quick else _GENERAL_RESAMPLES)
    null = resample(
        partial(_risks, refits, resamplers),
        n_resamples,
        len(split.sample),
        None if quick else fit_cost(len(split.train), len(split.train.z.names), split.models.learner.passes),
        split.plan.n_jobs,
        0 if quick else _REFITS_A_TASK,
    )
    observed = _risks(refits, [Observed(split.train.x.values), Observed(split.test.x.values)], 0, 1)[0]
    return rank_among(float(observed), null, "hold-out risk", f"refits on {draws}", "less")


def _shuffle(split: Split, law: Conditional | None, part: str = "test") -> Shuffle:
    return Shuffle(getattr(split, part).x.values, split.stream(part))


def _refits(split: Split, laws: list[Any], train_resampler: Resampler) -> Refits:
    learner, train, test = split.models.learner, split.train, split.test
    if isinstance(learner, Auto):
        if laws[0] is None:
            overall = Learned(learner).learn(train.z.select([]), train.x, split.folding("x"))
            laws = [overall.at(part.z.select([])) for part in (train, test)]
        # Draws of their own, so that the real x and its permutations are all treated alike.
        typical_x = gathered(train_resampler.tiles(-1, 1 + min(15, 4000 // len(train))), len(train))
        return AutoRefits(split, features_under(split, laws, resampled=True), typical_x)
    if isinstance(learner, Linear) and learner.is_least_squares(train.y):
        return LinearRefits(learner, train, test, split.loss)
    return GeneralRefits(learner, train, test, split.loss, split.stream("g"))


def _risks(refits: Refits, resamplers: list[Any], block: int, n_draws: int) -> Array:
    return refits.risks(*(resampler.tiles(block, n_draws) for resampler in resamplers))
