"""Leaving a whole unit out of a linear smoother."""

import numpy as np

from pycit._base import Array
from pycit._kernels.jit import kernel

_TOLERANCE = 1e-20  # of the squared residual
_RIDGE = 1e-9  # keeps finite a direction that the unit alone determines


@kernel
def leave_units_out(whitened: Array, starts: Array, residuals: Array) -> None:
    """Turn each unit's in-sample `residuals` (targets x rows) e into (I - H)^-1 e, by conjugate gradients.

    H is the unit's block of the hat matrix WW', and `whitened` is W (rows x features), sorted by unit.
    """
    width, longest = whitened.shape[1], 0
    for unit in range(len(starts) - 1):
        longest = max(longest, starts[unit + 1] - starts[unit])
    sums, left, direction, image = np.empty(width), np.empty(longest), np.empty(longest), np.empty(longest)
    for unit in range(len(starts) - 1):
        first, size = starts[unit], starts[unit + 1] - starts[unit]
        for target in range(len(residuals)):
            solution, squares = residuals[target, first : first + size], 0.0
            for i in range(size):
                left[i] = direction[i] = solution[i]
                squares += solution[i] ** 2
                solution[i] = 0.0
            enough = _TOLERANCE * squares
            for _ in range(2 * min(size, width + 1)):
                if squares <= enough:
                    break
                sums[:] = 0.0
                for i in range(size):
                    row, weight = whitened[first + i], direction[i]
                    for j in range(width):
                        sums[j] += weight * row[j]
                curvature = 0.0
                for i in range(size):
                    row, fitted = whitened[first + i], 0.0
                    for j in range(width):
                        fitted += sums[j] * row[j]
                    image[i] = (1 + _RIDGE) * direction[i] - fitted
                    curvature += image[i] * direction[i]
                if curvature <= 0:
                    break
                step, before, squares = squares / curvature, squares, 0.0
                for i in range(size):
                    solution[i] += step * direction[i]
                    left[i] -= step * image[i]
                    squares += left[i] ** 2
                for i in range(size):
                    direction[i] = left[i] + squares / before * direction[i]
