"""Regression with subsequent independence test (Peters, Mooij, Janzing and Schölkopf 2014)."""

from dataclasses import replace
from functools import partial
from itertools import product
from math import sqrt

import numpy as np

from pycit._base import Array, Data, LearnerLike, Option, Rng, check_flag
from pycit._chunks import spaced_rows
from pycit._data import Columns, Sample, as_sample
from pycit._engine import DEFAULT_RESAMPLES, Outcome, Scores, Test, rank_among, run
from pycit._engine.ranks import EXTREMENESS
from pycit._engine.residuals import check_pairs, from_residuals, residuals
from pycit._kernels.spearman import centred_ranks, spearman, spearman_null
from pycit._learners import FitPlan, Learner
from pycit._learners.fit import numbers
from pycit._nuisance import LEAVE_OUT, Models, Plan
from pycit.methods._keywords import Keyword
from pycit.methods._spec import specified
from pycit.results import Result

_STUDENTIZE = Keyword(
    "bool", "Allow for residuals whose law changes with z. False gives Spearman's plain test.", check_flag
)
_TITLE = "Regression with subsequent independence test (RESIT)"
_MAX_DISCRETE_VALUES, _ROWS_TO_COUNT = 20, 2000
_FLAT = 1e-9  # of the ranks' range: a trend that is rounding


@specified(symmetric=True, studentize=_STUDENTIZE)
def resit(
    x: Data,
    y: Data = None,
    z: Data = None,
    *,
    data: Data = None,
    learner: LearnerLike = "auto",
    x_model: LearnerLike = "auto",
    studentize: bool = True,
    alternative: str = "two-sided",
    n_resamples: int = DEFAULT_RESAMPLES,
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
    """Test the rank correlation of the residuals of x and y given z, by permutation.

    Notes
    -----
    Ranks make it robust to heavy tails. It refuses data whose x and y are both discrete. With
    `studentize`, the default learner also removes any trend in z from the ranks, which skewed residuals
    of changing spread would leave. Several columns give the most extreme pair. By default each row is
    predicted from the others.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 400))
    >>> pycit.resit(x, z**2 + x + noise, z, rng=0).pvalue < 0.01
    True
    """
    conclude = partial(_conclude, studentize=studentize, alternative=alternative, n_resamples=n_resamples)
    sample = as_sample(x, y, z, data, time=time, unlabeled=unlabeled, missing=missing)
    check_pairs(sample)
    if (in_x := _discrete_column(sample.x)) and (in_y := _discrete_column(sample.y)):
        raise ValueError(
            f"resit is invalid when {in_x!r} and {in_y!r} are both discrete or mostly one value, since their "
            "residuals' ranks then follow z; use gcm or cpt."
        )
    plan = Plan.of(LEAVE_OUT, test_size, n_folds, n_repeats, rng, n_jobs, in_sample)
    models = Models.of(learner, x_model)
    conclude = partial(conclude, trends=models.learner.for_trends() if studentize else None)
    return run(Test("resit", _TITLE, residuals, conclude), sample, plan, models)


@specified(symmetric=True, studentize=_STUDENTIZE)
def resit_from_residuals(
    rx: Data,
    ry: Data,
    *,
    studentize: bool = True,
    alternative: str = "two-sided",
    n_resamples: int = DEFAULT_RESAMPLES,
    time: Data = None,
    missing: str = "drop",
    rng: Rng = None,
) -> Result:
    """Run `resit` on residuals from your own regressions.

    Notes
    -----
    The level holds only if those regressions leave no trend in z, in the residuals or in their ranks.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> rx, noise = np.random.default_rng(0).normal(size=(2, 400))
    >>> pycit.resit_from_residuals(rx, rx + noise, rng=0).pvalue
    0.001
    """
    conclude = partial(_conclude, studentize=studentize, alternative=alternative, n_resamples=n_resamples)
    return from_residuals("resit", _TITLE, conclude, as_sample(rx, ry, time=time, missing=missing), rng)


def _discrete_column(role: Columns) -> str | None:
    """The first that is a category, has at most 20 values with four rows each, or has one value in most rows."""
    some = role.values[spaced_rows(len(role), _ROWS_TO_COUNT)]
    for name, levels, values in zip(role.names, role.levels, some.T, strict=True):
        counts = np.unique(values, return_counts=True)[1]
        if levels or len(counts) <= min(_MAX_DISCRETE_VALUES, len(values) / 4) or counts.max() > len(values) / 2:
            return name
    return None


def _conclude(
    scores: Scores, seed: int, studentize: bool, alternative: str, n_resamples: int, trends: Learner | None = None
) -> Outcome:
    x_ranks, y_ranks = (
        [_ranks(column, scores.sample, trends) for column in side.T] for side in (scores.left, scores.right)
    )
    order = EXTREMENESS[alternative]
    # The observed value comes first; each place keeps its most extreme pair of columns.
    extreme = None
    for a, b in product(x_ranks, y_ranks):
        values = np.append(spearman(a, b, studentize), spearman_null(seed, a, b, n_resamples, studentize, x_ranks[0]))
        extreme = values if extreme is None else np.where(order(values) > order(extreme), values, extreme)
    assert extreme is not None
    observed, null = extreme[0], extreme[1:]
    name = "studentised rank correlation" if studentize else "Spearman correlation"
    null = null * sqrt(replace(scores, left=np.column_stack(x_ranks), right=np.column_stack(y_ranks)).widening())
    return replace(rank_among(observed, null, name, "permutations", alternative), residuals=scores.residuals)


def _ranks(residual: Array, sample: Sample, trends: Learner | None) -> Array:
    # Rounding error must not order residuals that are equal.
    ranks = centred_ranks(np.round(residual / (residual.std() or 1.0), 9))
    if trends is None or not sample.z.informative:
        return ranks
    trend = trends.left_out(sample.z, numbers(ranks), FitPlan(0, sample.design)).in_sample(ranks[:, None])[:, 0]
    return ranks if np.ptp(trend) < _FLAT * len(ranks) else ranks - trend
