"""Cox's score by row, in two passes over rows that are sorted by set and then by time."""

import numpy as np

from pycit._base import Array
from pycit._kernels.jit import kernel


@kernel
def risk_set_terms(
    ties: Array, opens_set: Array, weights: Array, risks: Array, x: Array, factors: Array
) -> tuple[Array, Array, Array]:
    """Each row's expected events; x less its mean in the risk set, integrated against those; and its score.

    `ties` has the number of events at a time in the first of their rows, and 0 elsewhere. `factors` weight each time.
    By Efron's rule, the l-th of d tied events finds l / d of each of them gone, and has their mean weight.
    """
    n, width = x.shape
    expected, compensators, scores = np.zeros(n), np.zeros((n, width)), np.zeros((n, width))
    jumps = np.zeros((n, width + 1))  # of the baseline hazard times x's mean, and of the baseline hazard
    at_risk, tied, spared, centre = np.zeros(width + 1), np.zeros(width + 1), np.zeros(width + 1), np.zeros(width + 1)
    for i in range(n - 1, -1, -1):
        at_risk[width] += weights[i] * risks[i]
        for j in range(width):
            at_risk[j] += weights[i] * risks[i] * x[i, j]
        count = ties[i]
        if count:
            mass = 0.0
            for j in range(width + 1):
                tied[j] = spared[j] = centre[j] = 0.0
            for row in range(i, i + count):
                mass += weights[row] * factors[i] / count
                for j in range(width + 1):
                    tied[j] += weights[row] * risks[row] * (x[row, j] if j < width else 1.0)
            for step in range(count):
                gone = step / count
                share = 1 / (at_risk[width] - gone * tied[width])
                for j in range(width + 1):
                    mean = (at_risk[j] - gone * tied[j]) * share
                    jumps[i, j] += mass * share * mean
                    spared[j] += gone * mass * share * mean
                    centre[j] += mean / count
            for row in range(i, i + count):
                expected[row] = -spared[width]
                for j in range(width):
                    compensators[row, j] = -spared[j]
                    scores[row, j] = factors[i] * (x[row, j] - centre[j])
        if opens_set[i]:
            for j in range(width + 1):
                at_risk[j] = 0.0
    so_far = at_risk
    for i in range(n):
        for j in range(width + 1):
            so_far[j] = jumps[i, j] + (0.0 if opens_set[i] else so_far[j])
        expected[i] = (expected[i] + so_far[width]) * risks[i]
        for j in range(width):
            compensators[i, j] = x[i, j] * expected[i] - (compensators[i, j] + so_far[j]) * risks[i]
            scores[i, j] -= compensators[i, j]
    return expected, compensators, scores
