"""What Polo, Sun and Banerjee (2023) prove about tests whose models are wrong.

Every function takes numbers or arrays, which broadcast. `sd` is the standard deviation of one test
row's score. The results are asymptotic: the fitted models are taken to be at their limits.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from pycit._base import Array

__all__ = [
    "gcm_rejection_rate",
    "rbpt_rejection_rate",
    "rbpt_tv_tolerance",
    "resit_size_bound",
    "stfr_rejection_rate",
    "stfr_size_bound",
    "stfr_type2_bound",
]

_RANGES = {
    "finite": lambda value: True,
    "positive": lambda value: value > 0,
    "at least 0": lambda value: value >= 0,
    "at least 1": lambda value: value >= 1,
    "from 0 to 1": lambda value: (value >= 0) & (value <= 1),
    "strictly between 0 and 1": lambda value: (value > 0) & (value < 1),
}


def stfr_rejection_rate(risk_gap: ArrayLike, *, sd: ArrayLike, n_test: ArrayLike, alpha: ArrayLike = 0.05) -> Array:
    """Approximate how often STFR rejects (Theorem 3.4).

    Parameters
    ----------
    risk_gap
        Risk of the limiting model without x, less that of the limiting model with x.
    sd, n_test, alpha
        The standard deviation of a score, the number of test rows, and the level.

    Examples
    --------
    >>> print(stfr_rejection_rate(0.1, sd=1, n_test=400).round(3))
    0.639
    """
    shift = _in_standard_errors(_checked("risk_gap", risk_gap), sd, n_test)
    return ndtr(shift + ndtri(_level(alpha)))


def rbpt_rejection_rate(
    model_error: ArrayLike,
    jensen_gap: ArrayLike,
    *,
    sd: ArrayLike,
    n_test: ArrayLike,
    alpha: ArrayLike = 0.05,
) -> Array:
    """Approximate how often RBPT rejects (Theorem 4.4).

    Parameters
    ----------
    model_error
        The risk added by averaging the predictor over the assumed law of x given z, not the true one.
    jensen_gap
        The predictor's risk, less that of its average over the true law. It is at least 0 under the
        null, and negative when x helps the predictor.
    sd, n_test, alpha
        The standard deviation of a score, the number of test rows, and the level.

    Examples
    --------
    The level holds for as long as the error stays within Jensen's gap.

    >>> print(rbpt_rejection_rate([0, 0.1, 0.2], 0.1, sd=1, n_test=100).round(3))
    [0.004 0.05  0.26 ]
    """
    risk_gap = _checked("model_error", model_error) - _checked("jensen_gap", jensen_gap)
    return stfr_rejection_rate(risk_gap, sd=sd, n_test=n_test, alpha=alpha)


def gcm_rejection_rate(
    covariance: ArrayLike,
    error_product: ArrayLike,
    *,
    sd: ArrayLike,
    n_test: ArrayLike,
    alpha: ArrayLike = 0.05,
) -> Array:
    """Approximate how often the two-sided GCM rejects (Theorem A.5).

    Parameters
    ----------
    covariance
        The mean covariance of x and y given z; 0 under the null.
    error_product
        The mean product of the two regressions' limiting errors; 0 if either regression is right.
    sd, n_test, alpha
        The standard deviation of a product of residuals, the number of test rows, and the level.

    Examples
    --------
    >>> print(gcm_rejection_rate(0, 0.1, sd=1, n_test=400).round(3))
    0.516
    """
    mean = _checked("covariance", covariance) + _checked("error_product", error_product)
    shift, lower = _in_standard_errors(mean, sd, n_test), ndtri(_level(alpha) / 2)
    return ndtr(lower + shift) + ndtr(lower - shift)


def stfr_size_bound(reduced_gap: ArrayLike, *, sd: ArrayLike, n_test: ArrayLike, alpha: ArrayLike = 0.05) -> Array:
    """Bound STFR's false-positive rate (Corollary 3.6).

    Parameters
    ----------
    reduced_gap
        Risk of the limiting model without x, less the least risk of any function of z.
    sd, n_test, alpha
        The standard deviation of a score, the number of test rows, and the level.

    Examples
    --------
    >>> print(stfr_size_bound([0, 0.02], sd=1, n_test=400).round(3))
    [0.05  0.107]
    """
    gap = _checked("reduced_gap", reduced_gap, "at least 0")
    return stfr_rejection_rate(gap, sd=sd, n_test=n_test, alpha=alpha)


def stfr_type2_bound(
    bayes_gap: ArrayLike, full_gap: ArrayLike, *, sd: ArrayLike, n_test: ArrayLike, alpha: ArrayLike = 0.05
) -> Array:
    """Bound how often STFR, or RBPT, misses a true dependence (Corollary 3.6).

    Parameters
    ----------
    bayes_gap
        The least risk of any function of z, less the least risk of any function of x and z.
    full_gap
        Risk of the limiting model with x, less the least risk of any function of x and z.
    sd, n_test, alpha
        The standard deviation of a score, the number of test rows, and the level.

    Examples
    --------
    >>> print(stfr_type2_bound(0.3, 0.2, sd=1, n_test=400).round(3))
    0.361
    """
    gain = _checked("bayes_gap", bayes_gap, "at least 0") - _checked("full_gap", full_gap, "at least 0")
    return ndtr(-_in_standard_errors(gain, sd, n_test) - ndtri(_level(alpha)))


def resit_size_bound(tv_x: ArrayLike, tv_y: ArrayLike, *, n_test: ArrayLike, alpha: ArrayLike = 0.05) -> Array:
    """Bound RESIT's false-positive rate when the noise is additive (Theorem A.9).

    Parameters
    ----------
    tv_x, tv_y
        For one row, the total variation distance between the law of the pair of residuals and the law
        it would have if the regression of x (or of y) were right.
    n_test, alpha
        The number of test rows, and the level.

    Notes
    -----
    The theorem adds to `alpha` the distance between whole test sets, which is at most
    ``1 - (1 - tv) ** n_test``. If you know the test sets' distances, pass them with ``n_test=1``.

    Examples
    --------
    >>> print(resit_size_bound([0, 0.001], 0.3, n_test=100).round(3))
    [0.05  0.145]
    """
    tv = np.minimum(_checked("tv_x", tv_x, "from 0 to 1"), _checked("tv_y", tv_y, "from 0 to 1"))
    all_rows_agree = (1 - tv) ** _checked("n_test", n_test, "at least 1")
    return np.minimum(_level(alpha) + (1 - all_rows_agree), 1)


def rbpt_tv_tolerance(jensen_gap: ArrayLike, *, prediction_bound: ArrayLike, lipschitz: ArrayLike) -> Array:
    """Find how wrong the law of x given z may be while RBPT is sure to hold its level (Appendix A.5).

    Parameters
    ----------
    jensen_gap
        The predictor's risk, less that of its average over the true law of x given z.
    prediction_bound
        No prediction is larger than this in absolute value.
    lipschitz
        The loss's largest slope in the prediction; 1 for absolute loss.

    Returns
    -------
    The mean total variation distance between the assumed and the true law that is tolerated.

    Examples
    --------
    >>> print(rbpt_tv_tolerance(0.1, prediction_bound=1, lipschitz=2))
    0.025
    """
    bound = _checked("prediction_bound", prediction_bound, "positive")
    slope = _checked("lipschitz", lipschitz, "positive")
    return _checked("jensen_gap", jensen_gap, "at least 0") / (2 * bound * slope)


def _in_standard_errors(mean: Array, sd: ArrayLike, n_test: ArrayLike) -> Array:
    return mean * np.sqrt(_checked("n_test", n_test, "at least 1")) / _checked("sd", sd, "positive")


def _level(alpha: ArrayLike) -> Array:
    return _checked("alpha", alpha, "strictly between 0 and 1")


def _checked(name: str, value: ArrayLike, allowed: str = "finite") -> Array:
    numbers = np.asarray(value)
    if numbers.dtype.kind not in "iuf":
        raise TypeError(f"{name} must be a number or an array of numbers, not {value!r}")
    if not np.all(np.isfinite(numbers) & _RANGES[allowed](numbers)):
        raise ValueError(f"{name} must be {allowed}, not {value!r}")
    return numbers.astype(float)
