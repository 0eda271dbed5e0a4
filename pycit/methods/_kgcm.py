"""The kernel generalised covariance measure (Fernández and Rivera 2024)."""

from dataclasses import replace
from functools import partial
from typing import Any

from pycit._data import as_sample
from pycit._engine import (
    DEFAULT_RESAMPLES,
    LEAVE_OUT,
    Models,
    Plan,
    RowValues,
    Test,
    Verdict,
    check_resamples,
    rank_among,
    run,
)
from pycit._engine.means import inflation, is_irregular, row_strata
from pycit._engine.plan import Rng
from pycit._engine.residuals import check_pairs, residuals
from pycit._engine.sign_flips import KernelForm, SignFlips, StratumDraws
from pycit._learners import LearnerLike
from pycit.methods._spec import specified
from pycit.results import Result


@specified(symmetric=True)
def kgcm(
    x: Any,
    y: Any = None,
    z: Any = None,
    *,
    data: Any = None,
    learner: LearnerLike = "auto",
    x_model: Any = "auto",
    n_resamples: int = DEFAULT_RESAMPLES,
    reference: str = "auto",
    test_size: Any = None,
    n_folds: int | None = None,
    in_sample: bool = False,
    unlabeled: Any = None,
    n_repeats: int = 1,
    missing: str = "drop",
    rng: Rng = None,
    n_jobs: int | None = None,
) -> Result:
    """Test for a covariance of x and y given z that is any smooth function of z.

    Notes
    -----
    The residuals' products are weighed by a Gaussian kernel on z, and compared with random flips of
    their signs. Past 256 rows the kernel has low rank. By default each row is predicted from the others.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 400))
    >>> pycit.kgcm(x, z * x + noise, z, rng=0).pvalue < 0.01
    True
    """
    n_resamples = check_resamples(n_resamples)
    sample = as_sample(x, y, z, data, unlabeled=unlabeled, missing=missing)
    check_pairs(sample)
    plan = Plan.of(LEAVE_OUT, test_size, n_folds, n_repeats, rng, n_jobs, in_sample, reference=reference)
    conclude = partial(_conclude, n_resamples=n_resamples, n_jobs=plan.n_jobs)
    test = Test("kgcm", "Kernel generalised covariance measure (kGCM)", residuals, conclude)
    return run(test, sample, plan, Models.of(learner, x_model))


def _conclude(rows: RowValues, seed: int, n_resamples: int, n_jobs: int | None) -> Verdict:
    z, rx, ry = rows["sample"].z.take(rows["row"]), rows["rx"], rows["ry"]
    draws = StratumDraws(rx, ry, row_strata(rows)) if is_irregular(rx, ry, rows) else SignFlips(rx, ry)
    observed, null = KernelForm(z, draws, seed).observed_and_flipped(n_resamples, n_jobs)
    unit = (draws.spread[0] ** 2 if len(draws.spread) == 1 else 1.0) / len(z)
    verdict = rank_among(observed * unit, null * unit * inflation(rows), "trace(R'KR) / n", draws.name)
    return replace(verdict, residuals=(rows["rx"], rows["ry"]))
