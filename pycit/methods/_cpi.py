"""The conditional predictive impact (Watson and Wright 2021)."""

from functools import partial

from pycit._base import Array, Data, LearnerLike, Option, Rng
from pycit._data import as_sample
from pycit._engine import Outcome, Scores, Test, risk_gap, run
from pycit._joint import joint_family
from pycit._joint.at_z import gathered, predict_at
from pycit._learners.losses import LossLike, as_loss
from pycit._nuisance import HOLD_OUT, Fits, Models, Plan
from pycit.conditional._knockoffs import gaussian_knockoff
from pycit.conditional._resampling import Redraw, Shuffle
from pycit.methods._keywords import Keyword, one_of
from pycit.methods._spec import specified
from pycit.results import Result


@specified(
    symmetric=False,
    sampler=Keyword(
        "str",
        'x\'s copy: "conditional" draws it from `x_model`; "knockoff" is the published Gaussian knockoff; '
        '"marginal" is a uniform permutation, valid only if x is independent of z.',
        one_of("conditional", "knockoff", "marginal"),
    ),
)
def cpi(
    x: Data,
    y: Data = None,
    z: Data = None,
    *,
    data: Data = None,
    learner: LearnerLike = "auto",
    x_model: LearnerLike = "auto",
    loss: LossLike = "squared",
    sampler: str = "conditional",
    test_size: Option = None,
    n_folds: int | None = None,
    cluster: Data = None,
    time: Data = None,
    weights: Data = None,
    strata: Data = None,
    unlabeled: Data = None,
    n_repeats: int = 1,
    missing: str = "drop",
    rng: Rng = None,
    n_jobs: int | None = None,
) -> Result:
    """Test whether the loss rises when x is replaced by a copy that knows only z.

    Notes
    -----
    A one-sided t test on one copy; `estimate` is the rise in mean loss. By default it holds out 35% of
    the rows; folds are combined by Bonferroni's rule.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 400))
    >>> pycit.cpi(x, z**2 + x + noise, z, rng=0).pvalue < 0.01
    True
    """
    outcome = partial(_outcome, sampler=sampler)
    sample = as_sample(
        x, y, z, data, cluster=cluster, time=time, weights=weights, strata=strata, unlabeled=unlabeled, missing=missing
    )
    plan = Plan.of(HOLD_OUT, test_size, n_folds, n_repeats, rng, n_jobs)
    test = Test("cpi", "Conditional predictive impact (CPI)", outcome)
    return run(test, sample, plan, Models.of(learner, x_model, as_loss(loss)))


def _outcome(fits: Fits, sampler: str) -> Outcome:
    test, g = fits.split.test, joint_family(fits).fit(resampled=True)
    fits.report.settings["copy of x"] = sampler
    y, with_copy = test.y.dense(), predict_at(g.at_z, _copy_of_x(fits, sampler))
    return risk_gap(Scores(test, fits.loss.each(y, with_copy) - fits.loss.each(y, g.prediction)), student=True)


def _copy_of_x(fits: Fits, sampler: str) -> Array:
    test, seed = fits.split.test, fits.split.stream("copy")
    if sampler == "knockoff":
        return gaussian_knockoff(fits.split.train, test, seed)
    if sampler == "marginal":
        return gathered(Shuffle(test.x.values, seed).tiles(0, 1), len(test))[0]
    return gathered(Redraw(fits.on_training_rows().conditional(), len(test), seed).tiles(0, 1), len(test))[0]
