"""The score of the logit's likelihood given each set's number of cases, which is free of the sets' effects."""

import numpy as np

from pycit._base import Array
from pycit._kernels.conditional_logit import conditional_moments
from pycit._kernels.jit import plain
from pycit._responses.base import Terms
from pycit._responses.sets import Sets

_LEAST_RESIDUAL = 1e-12  # the conditional means are exact to about a thousandth of this


def given_totals(y: Array, sets: Sets, predictor: Array, x: Array) -> tuple[Array, Array]:
    """Each row's mean of y given its set's total, and its covariance with the set's sum of x y."""
    ends, totals = np.append(sets.starts[1:], len(y)), sets.sums(y)[sets.starts].astype(np.intp)
    return conditional_moments(ends, totals, plain(predictor, float), plain(x, float))


def conditional_terms(y: Array, weights: Array, sets: Sets, predictor: Array, x: Array) -> Terms:
    """With r = y - E[y | the set's total], a set's score is the sum of x r.

    That equals the sum over its pairs of a case i and a control j of (x_i - x_j) |r_i r_j| / A, where A is the sum of
    r over the cases. A pair has the weight w_i w_j over its `_shared_weight`, so weights may differ within a set.
    """
    sizes = np.clip(np.abs(y - given_totals(y, sets, predictor, x[:, :0])[0]), _LEAST_RESIDUAL, 1 - _LEAST_RESIDUAL)
    is_case, cases_sum = y[:, None] > 0, sets.sums(sizes * y) + 1e-300
    summands = (weights * sizes)[:, None] * np.column_stack([np.ones(len(x)), x])
    opposite = np.where(is_case, sets.sums(summands * ~is_case), sets.sums(summands * is_case))
    factors = opposite[:, 0] / (cases_sum * _shared_weight(weights, sets))  # 0 in a set of one kind
    residuals = factors * sizes * (2 * y - 1)

    # Centring within the set takes a row's share off its working weight, and what is left should be its variance.
    variances = sizes * (1 - sizes)
    variances *= factors / np.maximum(1 - variances / sets.sums(variances), 0.5)
    scores = (x - sets.means(x, weights * variances)) * residuals[:, None]

    # Minus the derivative of the set's score in each row's conditional mean, and then in each row's predictor.
    in_means = (weights * factors)[:, None] * (x - opposite[:, 1:] / (opposite[:, :1] + 1e-300))
    in_means -= sets.sums(weights[:, None] * scores) * (y / cases_sum)[:, None]
    in_predictor = given_totals(y, sets, predictor, in_means)[1]
    centred = in_predictor / ((weights * variances)[:, None] + 1e-300)
    return Terms(variances, residuals, centred, scores, in_predictor.T @ x)


def _shared_weight(weights: Array, sets: Sets) -> Array:
    """The part that is the set's own: its geometric mean, to the power of the logarithms' intraclass correlation.

    The plain mean would follow the outcomes wherever the weights do, and so bias the score.
    """
    logs = np.log(weights)
    means = sets.sums(logs) / sets.sizes
    within = ((logs - means) ** 2).sum() / max(len(logs) - len(sets.starts), 1)
    correlation = max(0.0, 1 - within / (logs.var() + 1e-300))
    return np.exp(logs.mean() + correlation * (means - logs.mean()))
