"""The hold-out conditional randomization test (Candès, Fan, Janson and Lv 2018)."""

from functools import partial

from pycit._base import Data, LearnerLike, Option, Rng
from pycit._data import as_sample
from pycit._engine import DEFAULT_RESAMPLES, Test, run
from pycit._engine.resampling import loss_of, own_scheme, rank_under_law
from pycit._learners.losses import LossLike
from pycit._nuisance import Fits, Models, Plan
from pycit.conditional._joint import Conditional
from pycit.conditional._resampling import Redraw
from pycit.methods._keywords import RESAMPLED_STATISTIC, check_loss_is_used
from pycit.methods._spec import specified
from pycit.results import Result


@specified(symmetric=False, rule=check_loss_is_used, statistic=RESAMPLED_STATISTIC)
def crt(
    x: Data,
    y: Data = None,
    z: Data = None,
    *,
    data: Data = None,
    learner: LearnerLike = "auto",
    x_model: LearnerLike = "auto",
    loss: LossLike = "squared",
    statistic: str = "loss",
    n_resamples: int = DEFAULT_RESAMPLES,
    test_size: Option = None,
    n_folds: int | None = None,
    time: Data = None,
    unlabeled: Data = None,
    n_repeats: int = 1,
    missing: str = "drop",
    rng: Rng = None,
    n_jobs: int | None = None,
) -> Result:
    """Test whether the real x predicts y better than x redrawn from its law given z.

    Notes
    -----
    It is exact when `x_model` is the true law, whatever the learner. The default law is fitted, and the null
    is then widened by the scatter of the losses that this law does not explain. With ``statistic="loss"`` it
    holds out 35% of the rows by default; folds are combined by Bonferroni's rule.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 400))
    >>> pycit.crt(x, z**2 + x + noise, z, rng=0).pvalue < 0.01
    True
    """
    outcome = partial(
        rank_under_law,
        make_resampler=_redraw,
        draws="draws of x given z",
        statistic=statistic,
        n_resamples=n_resamples,
    )
    sample = as_sample(x, y, z, data, time=time, unlabeled=unlabeled, missing=missing)
    plan = Plan.of(own_scheme(statistic), test_size, n_folds, n_repeats, rng, n_jobs)
    test = Test("crt", "Conditional randomization test (CRT)", outcome)
    return run(test, sample, plan, Models.of(learner, x_model, loss_of(statistic, loss)))


def _redraw(fits: Fits, law: Conditional) -> Redraw:
    return Redraw(law, len(fits.split.test), fits.split.stream("draws"))
