"""The kernel generalised covariance measure (Fernández and Rivera 2024)."""

from dataclasses import replace
from functools import partial

from pycit._base import Data, LearnerLike, Option, Rng
from pycit._data import as_sample
from pycit._engine import DEFAULT_RESAMPLES, Outcome, Scores, Test, rank_among, run
from pycit._engine.kernel_form import KernelForm, SignFlips, StratumDraws
from pycit._engine.residuals import check_pairs, residuals
from pycit._nuisance import LEAVE_OUT, Models, Plan
from pycit.methods._spec import specified
from pycit.results import Result


@specified(symmetric=True)
def kgcm(
    x: Data,
    y: Data = None,
    z: Data = None,
    *,
    data: Data = None,
    learner: LearnerLike = "auto",
    x_model: LearnerLike = "auto",
    n_resamples: int = DEFAULT_RESAMPLES,
    reference: str = "auto",
    test_size: Option = None,
    n_folds: int | None = None,
    in_sample: bool = False,
    time: Data = None,
    unlabeled: Data = None,
    n_repeats: int = 1,
    missing: str = "drop",
    rng: Rng = None,
    n_jobs: int | None = None,
) -> Result:
    """Test for a covariance of x and y given z that is any smooth function of z.

    Notes
    -----
    The statistic is R'KR / n, where R holds the residuals' products and K is a Gaussian kernel on z, of low
    rank past 256 rows. It is compared with random flips of the products' signs or, where they are skewed
    or sparse, with draws of x's residual from similar rows. By default each row is predicted from the others.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 400))
    >>> pycit.kgcm(x, z * x + noise, z, rng=0).pvalue < 0.01
    True
    """
    sample = as_sample(x, y, z, data, time=time, unlabeled=unlabeled, missing=missing)
    check_pairs(sample)
    plan = Plan.of(LEAVE_OUT, test_size, n_folds, n_repeats, rng, n_jobs, in_sample, reference=reference)
    conclude = partial(_conclude, n_resamples=n_resamples, n_jobs=plan.n_jobs)
    test = Test("kgcm", "Kernel generalised covariance measure (kGCM)", residuals, conclude)
    return run(test, sample, plan, Models.of(learner, x_model))


def _conclude(scores: Scores, seed: int, n_resamples: int, n_jobs: int | None) -> Outcome:
    z, rx, ry = scores.sample.z, scores.left, scores.right
    draws = StratumDraws(rx, ry, scores.strata()) if scores.is_irregular() else SignFlips(rx, ry)
    observed, null = KernelForm(z, draws, seed).observed_and_flipped(n_resamples, n_jobs)
    unit = (draws.spread[0] ** 2 if len(draws.spread) == 1 else 1.0) / len(z)
    null = null * unit * scores.widening()
    return replace(rank_among(observed * unit, null, "trace(R'KR) / n", draws.name), residuals=scores.residuals)
