"""Regression with subsequent independence test (Peters, Mooij, Janzing and Schölkopf 2014)."""

from dataclasses import replace
from functools import partial
from itertools import product
from math import sqrt
from typing import Any

import numpy as np

from pycit._base import Array, check_choice, check_flag
from pycit._data import Columns, as_sample
from pycit._engine import (
    ALTERNATIVES,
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
from pycit._engine.means import inflation
from pycit._engine.plan import Rng
from pycit._engine.ranks import EXTREMENESS
from pycit._engine.residuals import check_pairs, from_residuals, residuals
from pycit._kernels.spearman import centred_ranks, spearman, spearman_null
from pycit._learners import Auto, Folding, LearnerLike
from pycit._learners.base import numbers
from pycit.methods._keywords import Keyword
from pycit.methods._spec import specified
from pycit.results import Result

_STUDENTIZE = Keyword(
    "bool", "Allow for residuals whose law changes with z. False gives Spearman's plain test.", check_flag
)
_TITLE = "Regression with subsequent independence test (RESIT)"
_MAX_DISCRETE_VALUES = 20


@specified(symmetric=True, studentize=_STUDENTIZE)
def resit(
    x: Any,
    y: Any = None,
    z: Any = None,
    *,
    data: Any = None,
    learner: LearnerLike = "auto",
    x_model: Any = "auto",
    studentize: bool = True,
    alternative: str = "two-sided",
    n_resamples: int = DEFAULT_RESAMPLES,
    test_size: Any = None,
    n_folds: int | None = None,
    in_sample: bool = False,
    unlabeled: Any = None,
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
    of changing spread would leave. Several columns give the most extreme pair.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 400))
    >>> pycit.resit(x, z**2 + x + noise, z, rng=0).pvalue < 0.01
    True
    """
    conclude = _conclusion(studentize, alternative, n_resamples)
    sample = as_sample(x, y, z, data, unlabeled=unlabeled, missing=missing)
    check_pairs(sample)
    if (in_x := _discrete_column(sample.x)) and (in_y := _discrete_column(sample.y)):
        raise ValueError(
            f"resit is invalid when {in_x!r} and {in_y!r} are both discrete or mostly one value, since their residuals' ranks then "
            "follow z; use gcm or cpt."
        )
    plan = Plan.of(LEAVE_OUT, test_size, n_folds, n_repeats, rng, n_jobs, in_sample)
    models = Models.of(learner, x_model)
    if studentize and isinstance(models.learner, Auto):
        conclude = partial(conclude, detrend=True)
    return run(Test("resit", _TITLE, residuals, conclude), sample, plan, models)


@specified(symmetric=True, studentize=_STUDENTIZE)
def resit_from_residuals(
    rx: Any,
    ry: Any,
    *,
    studentize: bool = True,
    alternative: str = "two-sided",
    n_resamples: int = DEFAULT_RESAMPLES,
    missing: str = "drop",
    rng: Rng = None,
) -> Result:
    """Run `resit` on residuals from your own regressions.

    Notes
    -----
    The p-value is only as good as those regressions.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> rx, noise = np.random.default_rng(0).normal(size=(2, 400))
    >>> pycit.resit_from_residuals(rx, rx + noise, rng=0).pvalue
    0.001
    """
    conclude = _conclusion(studentize, alternative, n_resamples)
    return from_residuals("resit", _TITLE, conclude, rx, ry, rng, missing=missing)


def _discrete_column(role: Columns) -> str | None:
    some = role.values[:: max(1, len(role) // 2000)]
    for name, levels, values in zip(role.names, role.levels, some.T, strict=True):
        counts = np.unique(values, return_counts=True)[1]
        if levels or len(counts) <= min(_MAX_DISCRETE_VALUES, len(values) / 4) or counts.max() > len(values) / 2:
            return name
    return None


def _conclusion(studentize: bool, alternative: str, n_resamples: int) -> partial[Verdict]:
    check_choice(alternative, ALTERNATIVES, "alternative")
    return partial(
        _conclude,
        studentize=check_flag(studentize, "studentize"),
        alternative=alternative,
        n_resamples=check_resamples(n_resamples),
    )


def _conclude(
    rows: RowValues, seed: int, studentize: bool, alternative: str, n_resamples: int, detrend: bool = False
) -> Verdict:
    z = rows["sample"].z.take(rows["row"]) if detrend else None
    x_ranks, y_ranks = ([_ranks(column, z) for column in rows[key].T] for key in ("rx", "ry"))
    order = EXTREMENESS[alternative]
    # The observed value comes first; each place keeps its most extreme pair of columns.
    extreme = None
    for a, b in product(x_ranks, y_ranks):
        values = np.append(spearman(a, b, studentize), spearman_null(seed, a, b, n_resamples, studentize, x_ranks[0]))
        extreme = values if extreme is None else np.where(order(values) > order(extreme), values, extreme)
    assert extreme is not None
    observed, null = extreme[0], extreme[1:]
    name = "studentised rank correlation" if studentize else "Spearman correlation"
    verdict = rank_among(observed, null * sqrt(inflation(rows)), name, "permutations", alternative)
    return replace(verdict, residuals=(rows["rx"], rows["ry"]))


def _ranks(residual: Array, z: Columns | None) -> Array:
    # Rounding error must not order residuals that are equal.
    ranks = centred_ranks(np.round(residual / (residual.std() or 1.0), 9))
    if z is None or not z.informative:
        return ranks
    trend = Auto(undersmooth=False).fit(z, numbers(ranks), Folding(0))
    return ranks if trend.is_constant else ranks - trend.left_out.in_sample(ranks[:, None])[:, 0]
