"""The generalised covariance measure (Shah and Peters 2020)."""

from dataclasses import replace
from functools import partial
from typing import Any

from pycit._base import check_choice, check_size
from pycit._data import as_sample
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
    largest_mean,
    quadratic_mean,
    run,
    studentised_mean,
)
from pycit._engine.means import is_irregular, products
from pycit._engine.plan import Rng
from pycit._engine.residuals import check_pairs, from_residuals, residuals, with_first_levels
from pycit._engine.sensitivity import error_to_explain_covariance
from pycit._engine.slopes import equivalence, outside, slope
from pycit._learners import LearnerLike
from pycit._product_law import FAR_TAIL
from pycit.methods._keywords import Keyword, one_of
from pycit.methods._spec import specified
from pycit.results import Result

_specified = specified(
    symmetric=True,
    rule=lambda given: _conclusion(given["statistic"], given["alternative"], given["margin"], given["n_resamples"]),
    statistic=Keyword("str", 'How several columns are combined: "max" or "quadratic".', one_of("max", "quadratic")),
    margin=Keyword(
        "float", "Test instead that the effect lies within this distance of zero (an equivalence test).", check_size
    ),
)
_TITLE = "Generalised covariance measure (GCM)"


@_specified
def gcm(
    x: Any,
    y: Any = None,
    z: Any = None,
    *,
    data: Any = None,
    learner: LearnerLike = "auto",
    x_model: Any = "auto",
    statistic: str = "max",
    alternative: str = "two-sided",
    margin: float | None = None,
    n_resamples: int = DEFAULT_RESAMPLES,
    reference: str = "auto",
    test_size: Any = None,
    n_folds: int | None = None,
    in_sample: bool = False,
    cluster: Any = None,
    unlabeled: Any = None,
    n_repeats: int = 1,
    missing: str = "drop",
    rng: Rng = None,
    n_jobs: int | None = None,
) -> Result:
    """Test whether the residuals of x and y given z are correlated, and estimate x's effect.

    Notes
    -----
    It holds its level if the product of the two regressions' errors is small, and it misses dependence
    that leaves the residuals uncorrelated. `estimate` is the slope in y = slope * x + f(z) + noise.
    By default each row is predicted from the others.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 400))
    >>> pycit.gcm(x, z**2 + x + noise, z, rng=0).pvalue < 0.01
    True
    """
    conclude = _conclusion(statistic, alternative, margin, n_resamples)
    sample = as_sample(x, y, z, data, cluster=cluster, unlabeled=unlabeled, missing=missing)
    check_pairs(sample)
    plan = Plan.of(LEAVE_OUT, test_size, n_folds, n_repeats, rng, n_jobs, in_sample, reference=reference)
    test = Test("gcm", _TITLE, residuals, conclude, null_text=None if margin is None else outside(margin))
    return run(test, sample, plan, Models.of(learner, x_model))


@_specified
def gcm_from_residuals(
    rx: Any,
    ry: Any,
    *,
    statistic: str = "max",
    alternative: str = "two-sided",
    margin: float | None = None,
    n_resamples: int = DEFAULT_RESAMPLES,
    reference: str = "auto",
    cluster: Any = None,
    missing: str = "drop",
    rng: Rng = None,
) -> Result:
    """Run `gcm` on residuals from your own regressions.

    Notes
    -----
    The p-value is only as good as those regressions.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> rx, noise = np.random.default_rng(0).normal(size=(2, 400))
    >>> round(pycit.gcm_from_residuals(rx, 2 * rx + noise).estimate)
    2
    """
    conclude = _conclusion(statistic, alternative, margin, n_resamples)
    return from_residuals("gcm", _TITLE, conclude, rx, ry, rng, reference, cluster=cluster, missing=missing)


def _conclusion(statistic: str, alternative: str, margin: float | None, n_resamples: int) -> partial[Verdict]:
    check_choice(statistic, ("max", "quadratic"), "statistic")
    check_choice(alternative, ALTERNATIVES, "alternative")
    if statistic == "quadratic" and alternative != "two-sided":
        raise ValueError("statistic='quadratic' has no sign, so alternative must be 'two-sided'.")
    if margin is not None and (not check_size(margin, "margin") or alternative != "two-sided"):
        raise ValueError("margin must be positive, and it excludes a one-sided alternative.")
    return partial(
        _conclude,
        statistic=statistic,
        alternative=alternative,
        margin=margin,
        n_resamples=check_resamples(n_resamples),
    )


def _conclude(
    rows: RowValues, seed: int, statistic: str, alternative: str, margin: float | None, n_resamples: int
) -> Verdict:
    rx, ry = rows["rx"], rows["ry"]
    effect = slope(rows, is_irregular(rx, ry, rows)) if rx.shape[1] == ry.shape[1] == 1 else None
    if margin is not None:
        verdict = equivalence(effect, margin)
    elif statistic == "quadratic":
        verdict = quadratic_mean(rx, ry, rows)
    elif effect is None:
        if rows["tolerance"] is FAR_TAIL and alternative == "two-sided":
            rx, ry = with_first_levels(rx, rows["sample"].x), with_first_levels(ry, rows["sample"].y)
        verdict = largest_mean(rx, ry, rows, alternative, n_resamples, seed)
    else:
        verdict = studentised_mean(
            rows | {"score": products(rx, ry)[:, 0], "left": rx, "right": ry}, alternative=alternative
        )
    diagnostics = error_to_explain_covariance(verdict, rows) if margin is None else {}
    return replace(verdict, effect=effect, residuals=(rows["rx"], rows["ry"]), diagnostics=diagnostics)
