"""The change in a sum of scores when each unit is left out, which every dependent design starts from."""

from functools import cache

import numpy as np

from pycit._base import Array
from pycit._designs.summands import Summands

_LARGEST_SHARE = 0.999  # of the information; at 1, nothing is left without the unit
_FEW_DF, _UNEVEN = 12, 0.8  # below so many, and this share of the units, the degrees of freedom are simulated
_SIMULATED_UNITS, _DRAWS = 24, 8192  # the smaller units are taken together
_LEAST_CRITICAL = 2.18  # t's at 12 degrees of freedom


def compact(codes: Array) -> Array:
    """The same groups in the same order, numbered 0, 1, ..."""
    used = np.bincount(codes) > 0
    return codes if used.all() else (used.cumsum() - 1)[codes]


def totals_by(codes: Array, values: Array) -> Array:
    """Groups x columns."""
    return np.column_stack([np.bincount(codes, column) for column in values.T])


def means_by(codes: Array, values: Array) -> Array:
    """Rows x columns: the means of each row's group."""
    return (totals_by(codes, values) / np.maximum(np.bincount(codes), 1)[:, None])[codes]


def jackknife_terms(codes: Array, summands: Summands) -> tuple[Array, Array]:
    """Rows x scores whose totals by unit have a sum of squares that is the variance; and its degrees of freedom.

    A unit with the share h of the information has its total divided by 1 - h, which gives the jackknife, CR3
    (MacKinnon, Nielsen and Webb 2023). Under random intercepts, the scale then makes it unbiased, and the degrees
    of freedom are Satterthwaite's (Imbens and Kolesar 2016; Hansen 2025).
    """
    terms, shares = summands.influence()
    count = codes.max() + 1
    if not summands.corrected:
        return terms * np.sqrt(count / (count - 1)), np.full(terms.shape[1], count - 1.0)
    own, together = _squares(codes, summands)
    correlation = intraclass_correlation(codes, summands.errors)
    variances = summands.by_score((1 - correlation) * own + correlation * together) + 1e-300
    plain, variances = totals_by(codes, summands.shares()), variances / variances.sum(axis=0)
    bias, df = _bias_and_df(plain, variances)
    for j in np.flatnonzero(df < min(_FEW_DF, _UNEVEN * (count - 1))):
        same = (
            j and np.array_equal(plain[:, j], plain[:, j - 1]) and np.array_equal(variances[:, j], variances[:, j - 1])
        )
        df[j] = df[j - 1] if same else max(df[j], _simulated_df(plain[:, j], variances[:, j], bias[j]))
    slack = 1 - np.minimum(totals_by(codes, shares), _LARGEST_SHARE)
    return terms / (slack * np.sqrt(bias))[codes], np.clip(df, 1, count - 1)


def _bias_and_df(shares: Array, variances: Array) -> tuple[Array, Array]:
    """The totals' covariance is diag(d) + pq' + qp'; its trace is the bias, as the `variances` sum to 1."""
    growth = 1 / (1 - np.minimum(shares, _LARGEST_SHARE))
    d, p, q = growth**2 * variances, growth * shares, growth * (shares / 2 - variances)
    dd, dpq, pq, pp, qq = (product.sum(axis=0) for product in (d * d, d * p * q, p * q, p * p, q * q))
    trace = np.maximum(d.sum(axis=0) + 2 * pq, 1e-6)
    return trace, trace**2 / np.maximum(dd + 4 * dpq + 2 * pq**2 + 2 * pp * qq, 1e-300)


def _simulated_df(shares: Array, variances: Array, bias: float) -> float:
    """Those of the t law with the statistic's own 5% point, under the same model.

    Satterthwaite's are too few where one unit dominates, since its error enlarges the variance along with the sum.
    """
    from scipy.special import stdtridf

    order = np.argsort(-variances.round(9) - shares.round(9), kind="stable")
    large, small = order[:_SIMULATED_UNITS], order[_SIMULATED_UNITS:]
    growth = 1 / (1 - np.minimum(shares, _LARGEST_SHARE))
    totals = _normals()[: len(large) + 1] * np.sqrt(np.append(variances[large], variances[small].sum()))[:, None]
    sums = totals.sum(axis=0)
    squares = (
        growth[large] ** 2 @ (totals[:-1] - shares[large, None] * sums) ** 2 + growth[small] ** 2 @ variances[small]
    )
    critical = np.sqrt(np.quantile(sums**2 * bias / (squares + 1e-300), 0.95))
    return float(stdtridf(0.975, max(critical, _LEAST_CRITICAL)))


@cache
def _normals() -> Array:
    """Units x draws, exactly uncorrelated and of unit variance."""
    draws = np.random.default_rng(0).standard_normal((_DRAWS, _SIMULATED_UNITS + 1))
    return np.ascontiguousarray(np.linalg.qr(draws)[0].T * np.sqrt(_DRAWS))


def _squares(codes: Array, summands: Summands) -> tuple[Array, Array]:
    """Units x columns of `left`: its sum of squares, and its squared sum."""
    left = summands.weighted(summands.regressors)
    return totals_by(codes, left * left), totals_by(codes, left) ** 2


def intraclass_correlation(codes: Array, values: Array) -> float:
    """The largest over the columns. Units count alike, since a large one's mean residual is near zero."""
    sizes = np.bincount(codes)
    pairs = (sizes * (sizes - 1.0))[sizes > 1, None]
    if not len(pairs):
        return 0.0
    squares = totals_by(codes, values * values)
    covariance = ((totals_by(codes, values) ** 2 - squares)[sizes > 1] / pairs).mean(axis=0)
    return float(np.clip((covariance * len(codes) / (squares.sum(axis=0) + 1e-300)).max(), 0, 1))


def moulton_factor(codes: Array, summands: Summands) -> float:
    own, together = (squares.sum(axis=0) for squares in _squares(codes, summands))
    excess = max(0.0, float((together / (own + 1e-300)).max()) - 1)
    return 1 + excess * intraclass_correlation(codes, summands.errors)
