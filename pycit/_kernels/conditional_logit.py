"""Moments of independent binary outcomes given their total in each set, in time linear in the rows."""

import numpy as np

from pycit._base import Array
from pycit._kernels.jit import inlined, kernel

_MAX_BISECTIONS, _NEAR_TOTAL = 200, 0.25
_TAIL_SDS = 8  # a total is this many standard deviations, plus as many cases, from its mean with chance below 1e-13
_NEGLIGIBLE_LOG = 32.0  # minus the logarithm of a characteristic function that adds nothing


@inlined
def _fill_chances(predictor: Array, total: int, chances: Array) -> float:
    """With an intercept at which they add up to about `total`. Returns the variance of the number of cases."""
    low, high, variance = np.inf, -np.inf, 0.0
    for value in predictor:
        low, high = min(low, -value), max(high, -value)
    for _ in range(_MAX_BISECTIONS):
        middle, mean, variance = (low + high) / 2, 0.0, 0.0
        for i in range(len(predictor)):
            chances[i] = total / (total + (len(predictor) - total) * np.exp(-predictor[i] - middle))
            mean += chances[i]
            variance += chances[i] * (1 - chances[i])
        if abs(mean - total) < _NEAR_TOTAL:
            break
        low, high = (middle, high) if mean < total else (low, middle)
    return variance


@kernel
def conditional_moments(ends: Array, totals: Array, predictor: Array, x: Array) -> tuple[Array, Array]:
    """E[y_i | S] and Cov(y_i, sum_j x_j y_j | S), where logit P(y_i = 1) = `predictor` and S is the set's total.

    Each set's rows stop at its entry of `ends`. The law given S is free of the intercept, so that is set to make S
    typical. Then P(S = m) is the mean of phi(t) exp(-i m t) over N evenly spaced angles t, where phi is the product of
    1 - p_j + p_j exp(i t); this is exact once S cannot be N from m. For a moment, y_j becomes its share q_j of its own
    factor. |phi| <= exp(-Var(S) (1 - cos t)), so about twenty angles are enough for any set.
    """
    n, width = x.shape
    chances, means, covariances = np.empty(n), np.zeros(n), np.zeros((n, width))
    shares, sums, start = np.empty(n, np.complex128), np.empty(width, np.complex128), 0
    for s in range(len(ends)):
        first, end, total = start, ends[s], totals[s]
        start = end
        if total == 0 or total == end - first:
            for i in range(first, end):
                means[i] = min(total, 1)
            continue
        variance, mass = _fill_chances(predictor[first:end], total, chances[first:end]), 0.0
        # N is odd, so that no factor is zero and the angles pair off as conjugates.
        count = min(max(total, end - first - total) + 1, int(_TAIL_SDS * (1 + np.sqrt(variance)))) | 1
        for step in range(count // 2 + 1):
            angle = 2 * np.pi * step / count
            if variance * (1 - np.cos(angle)) > _NEGLIGIBLE_LOG:
                break
            turn, term = np.exp(1j * angle), (2 if step else 1) * np.exp(-1j * angle * total)
            for j in range(width):
                sums[j] = 0
            for i in range(first, end):
                factor = 1 + chances[i] * (turn - 1)
                term *= factor
                shares[i] = chances[i] * turn / factor
                for j in range(width):
                    sums[j] += shares[i] * x[i, j]
            mass += term.real
            for i in range(first, end):
                means[i] += (term * shares[i]).real
                for j in range(width):
                    covariances[i, j] += (term * shares[i] * (sums[j] + (1 - shares[i]) * x[i, j])).real
        for i in range(first, end):
            means[i] /= mass
        for j in range(width):
            expected = 0.0
            for i in range(first, end):
                expected += means[i] * x[i, j]
            for i in range(first, end):
                covariances[i, j] = covariances[i, j] / mass - means[i] * expected
    return means, covariances
