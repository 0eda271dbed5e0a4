"""The conditional permutation test (Berrett, Wang, Barber and Samworth 2020)."""

from functools import partial

from pycit._base import Data, LearnerLike, Option, Rng
from pycit._data import as_sample
from pycit._engine import DEFAULT_RESAMPLES, Test, run
from pycit._engine.resampling import DEFAULT_STEPS, loss_of, own_scheme, permute, rank_under_law
from pycit._learners.losses import LossLike
from pycit._nuisance import Models, Plan
from pycit.methods._keywords import RESAMPLED_STATISTIC, check_loss_is_used
from pycit.methods._spec import specified
from pycit.results import Result


@specified(symmetric=False, rule=check_loss_is_used, statistic=RESAMPLED_STATISTIC)
def cpt(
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
    n_steps: int = DEFAULT_STEPS,
    test_size: Option = None,
    n_folds: int | None = None,
    time: Data = None,
    unlabeled: Data = None,
    n_repeats: int = 1,
    missing: str = "drop",
    rng: Rng = None,
    n_jobs: int | None = None,
) -> Result:
    """Test whether the real x predicts y better than x permuted among rows of similar z.

    Notes
    -----
    It is exact when `x_model` is the true law, for any `n_steps`, and it forgives a wrong law more than
    `crt` does. Its split, and its allowance for a fitted law, are those of `crt`.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 400))
    >>> pycit.cpt(x, z**2 + x + noise, z, rng=0).pvalue < 0.01
    True
    """
    outcome = partial(
        rank_under_law,
        make_resampler=partial(permute, n_steps=n_steps),
        draws="conditional permutations",
        statistic=statistic,
        n_resamples=n_resamples,
    )
    sample = as_sample(x, y, z, data, time=time, unlabeled=unlabeled, missing=missing)
    plan = Plan.of(own_scheme(statistic), test_size, n_folds, n_repeats, rng, n_jobs)
    test = Test("cpt", "Conditional permutation test (CPT)", outcome)
    return run(test, sample, plan, Models.of(learner, x_model, loss_of(statistic, loss)))
