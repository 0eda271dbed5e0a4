"""The weighted generalised covariance measure (Scheidegger, Hörrmann and Bühlmann 2022)."""

from dataclasses import replace
from math import inf

import numpy as np

from pycit._base import Data, LearnerLike, Option, Rng
from pycit._data import as_sample
from pycit._designs.summands import products
from pycit._engine import Outcome, Test, run, studentised_mean
from pycit._engine.residuals import check_pairs, residuals
from pycit._learners.fit import numbers
from pycit._nuisance import HALVES, Fits, Models, Plan
from pycit._nuisance.categories import without_thin_categories
from pycit.methods._spec import specified
from pycit.results import Result

# From half of a unit's rows, the weights would learn the sign of its chance covariance.
_WHOLE_HALVES = HALVES._replace(whole_units=True)


@specified(symmetric=True)
def wgcm(
    x: Data,
    y: Data = None,
    z: Data = None,
    *,
    data: Data = None,
    learner: LearnerLike = "auto",
    x_model: LearnerLike = "auto",
    reference: str = "auto",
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
    """Test for a covariance of x and y given z whose sign may change with z.

    Notes
    -----
    One half of the rows learns the sign, and the other tests, one-sided, the covariance weighted by it.
    Its level rests on the same regressions as `gcm`'s. Folds are combined by Bonferroni's rule.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 400))
    >>> pycit.wgcm(x, z * x + noise, z, rng=0).pvalue < 0.01
    True
    """
    sample = as_sample(
        x, y, z, data, cluster=cluster, time=time, weights=weights, strata=strata, unlabeled=unlabeled, missing=missing
    )
    check_pairs(sample)
    plan = Plan.of(_WHOLE_HALVES, test_size, n_folds, n_repeats, rng, n_jobs, reference=reference)
    test = Test("wgcm", "Weighted generalised covariance measure (wGCM)", _outcome)
    return run(test, sample, plan, Models.of(learner, x_model))


def _outcome(fits: Fits) -> Outcome:
    train, test, learner = fits.split.train, fits.split.test, fits.models.learner.for_numbers().for_prediction()
    seen = residuals(fits, "train")
    learned, columns = products(seen.left, seen.right), without_thin_categories(fits.split.sample.z)
    covariance = learner.fit(train.z.select(columns), numbers(learned), fits.fit_plan("sign", train.design))
    scores, spread = residuals(fits), learned.std(axis=0)
    weights = np.sign(covariance.predict(test.z.select(columns))) / np.where(spread > 0, spread, inf)
    weights = weights.reshape(len(test), scores.left.shape[1], -1)
    weighted = scores.mapped(lambda left: np.einsum("nj,njk->nk", left, weights))
    return replace(studentised_mean(weighted.summed()), residuals=scores.residuals)
