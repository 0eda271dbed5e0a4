"""The weighted generalised covariance measure (Scheidegger, Hörrmann and Bühlmann 2022)."""

from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from pycit._data import as_sample
from pycit._engine import (
    HALVES,
    Models,
    Plan,
    Split,
    Test,
    Verdict,
    run,
    studentised_mean,
)
from pycit._engine.categories import without_thin_categories
from pycit._engine.means import products
from pycit._engine.plan import Rng
from pycit._engine.residuals import check_pairs, residuals
from pycit._learners import LearnerLike
from pycit._learners.base import numbers
from pycit.methods._spec import specified
from pycit.results import Result


@specified(symmetric=True)
def wgcm(
    x: Any,
    y: Any = None,
    z: Any = None,
    *,
    data: Any = None,
    learner: LearnerLike = "auto",
    x_model: Any = "auto",
    reference: str = "auto",
    test_size: Any = None,
    n_folds: int | None = None,
    cluster: Any = None,
    unlabeled: Any = None,
    n_repeats: int = 1,
    missing: str = "drop",
    rng: Rng = None,
    n_jobs: int | None = None,
) -> Result:
    """Test for a covariance of x and y given z whose sign may change with z.

    Notes
    -----
    One half of the rows learns the sign, and the other tests the covariance weighted by it. Folds are
    combined by Bonferroni's rule.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 400))
    >>> pycit.wgcm(x, z * x + noise, z, rng=0).pvalue < 0.01
    True
    """
    sample = as_sample(x, y, z, data, cluster=cluster, unlabeled=unlabeled, missing=missing)
    check_pairs(sample)
    # From half a cluster, the weights would learn the sign of its chance covariance.
    plan = replace(
        Plan.of(HALVES, test_size, n_folds, n_repeats, rng, n_jobs, reference=reference), whole_clusters=True
    )
    return run(
        Test("wgcm", "Weighted generalised covariance measure (wGCM)", _verdict),
        sample,
        plan,
        Models.of(learner, x_model),
    )


def _verdict(split: Split) -> Verdict:
    train, test, learner = split.train, split.test, split.models.learner.for_numbers().for_prediction()
    trained = residuals(split, "train")
    learned = products(trained["rx"], trained["ry"])
    columns = without_thin_categories(split.sample.z)
    covariance = learner.fit(train.z.select(columns), numbers(learned), split.folding("sign", train.cluster))
    rows, spread = residuals(split), learned.std(axis=0)
    weights = np.sign(covariance.predict(test.z.select(columns))) / np.where(spread > 0, spread, inf)
    left = np.einsum("nj,njk->nk", rows["rx"], weights.reshape(len(test), rows["rx"].shape[1], -1))
    rows |= {"score": (left * rows["ry"]).sum(axis=1), "left": left, "right": rows["ry"]}
    verdict = studentised_mean(split.tested(rows))
    return replace(verdict, residuals=(rows["rx"], rows["ry"]))
