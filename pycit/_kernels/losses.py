"""From a block of resampled x to each draw's loss."""

import numpy as np

from pycit._base import Array
from pycit._kernels.jit import kernel, plain


def gather(values: Array, origins: Array) -> Array:
    """``values[origins]`` for int32 rows x draws, without NumPy's widening of the indexes."""
    out = np.empty(origins.shape)
    _gather(plain(values, np.float64), plain(origins, np.int32).view(np.uint32).ravel(), out.ravel())
    return out


def line_losses(x: Array, centre: float, slope: Array, target: Array, absolute: bool) -> Array:
    """For each draw, the sum over rows of the squared or absolute ``target - slope * (x - centre)``."""
    sums = np.zeros(x.shape[1])
    _line_losses(plain(x, np.float64), centre, plain(slope, np.float64), plain(target, np.float64), absolute, sums)
    return sums


@kernel
def _gather(values: Array, origins: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = values[origins[i]]


@kernel
def _line_losses(x: Array, centre: float, slope: Array, target: Array, absolute: bool, sums: Array) -> None:
    for row in range(x.shape[0]):
        row_slope, row_target = slope[row], target[row]
        for draw in range(x.shape[1]):
            error = row_target - row_slope * (x[row, draw] - centre)
            sums[draw] += abs(error) if absolute else error * error
