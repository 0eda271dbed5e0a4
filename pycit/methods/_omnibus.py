"""One test for any dependence."""

from pycit._base import Data, LearnerLike, Option, Rng
from pycit._data import as_sample
from pycit._engine import Test, run
from pycit._engine.omnibus.conclusion import from_fits, from_residuals
from pycit._engine.omnibus.pooling import pooled_search
from pycit._engine.residuals import check_pairs, residuals
from pycit._nuisance import LEAVE_OUT, Models, Plan
from pycit._responses.any_dependence import from_hazard
from pycit.methods._spec import specified
from pycit.results.omnibus import OmnibusResult

_TITLE = "Omnibus test for any dependence"


@specified(symmetric=True, pool=pooled_search)
def omnibus(
    x: Data,
    y: Data = None,
    z: Data = None,
    *,
    data: Data = None,
    learner: LearnerLike = "auto",
    x_model: LearnerLike = "auto",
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
) -> OmnibusResult:
    """Test for dependence of any shape, and say what was found.

    Notes
    -----
    It searches functions of x, of y and of z, from coarse to fine, and adjusts the best p-value for the search.
    `components()` lists the findings. With the default learner and split nothing is random, and x and y
    may be swapped.
    For censored times, the functions of y are those of time, so it also finds hazards that cross.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 400))
    >>> result = pycit.omnibus(x, z + np.exp(x / 2) * noise, z)
    >>> result.pvalue < 0.001, result.components().index[0]
    (True, "y's spread rises with x")
    """
    sample = as_sample(
        x, y, z, data, cluster=cluster, time=time, weights=weights, strata=strata, unlabeled=unlabeled, missing=missing
    )
    check_pairs(sample)
    plan = Plan.of(LEAVE_OUT, test_size, n_folds, n_repeats, rng, n_jobs)
    if sample.y.censored:
        test = Test("omnibus", _TITLE, from_hazard, takes_censored=True)
    elif plan.shares_rows:
        test = Test("omnibus", _TITLE, from_fits)
    else:
        test = Test("omnibus", _TITLE, residuals, from_residuals)
    result = run(test, sample, plan, Models.of(learner, x_model))
    return result if isinstance(result, OmnibusResult) else OmnibusResult(**vars(result))
