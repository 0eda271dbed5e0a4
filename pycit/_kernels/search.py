"""The scans over rows that the automatic learner's search repeats."""

import numpy as np

from pycit._base import Array
from pycit._kernels.jit import kernel


@kernel
def farthest_points(points: Array, chosen: Array) -> float:
    """Fill `chosen` with rows that cover `points` (axes x rows) evenly; return the squared covering radius.

    Once every distinct point is covered, the rest of `chosen` is left as it was.
    """
    n_axes, n = points.shape
    nearest, distance, tilt = np.empty(n), np.empty(n), np.ones(n)
    for axis in range(n_axes):
        for i in range(n):
            # Settles ties by position in space, so that neither rounding nor the rows' order can.
            tilt[i] += 1e-3 * (1 + axis * 1e-3) * points[axis, i] / (2.3 + abs(points[axis, i] - 0.4))
    radius, row = 0.0, 0
    for step in range(len(chosen) + 1):
        distance[:] = 0.0
        for axis in range(n_axes):
            centre = points[axis, row] if step else 0.0
            for i in range(n):
                distance[i] += (points[axis, i] - centre) ** 2
        for i in range(n):
            nearest[i] = distance[i] * tilt[i] if step < 2 else min(nearest[i], distance[i] * tilt[i])
        if step:
            chosen[step - 1] = row
        farthest = 0.0
        for i in range(n):
            if nearest[i] > farthest:
                farthest, row = nearest[i], i
        if step and farthest < 1e-9:
            break
        radius = farthest
    return radius


@kernel
def radial_basis(points: Array, centres: Array, out: Array) -> None:
    """Fill `out` (centres x rows) with (1 - d^2 / 128)^64: a Gaussian of the distance, without an exponential."""
    for k in range(len(centres)):
        row = out[k]
        row[:] = 1.0
        for axis in range(len(points)):
            centre, along = centres[k, axis], points[axis]
            for i in range(len(row)):
                row[i] -= (along[i] - centre) ** 2 / 128
        for i in range(len(row)):
            value = max(row[i], 0.4)  # keeps subnormal numbers, which are slow, out of the matrix products
            for _ in range(6):
                value *= value
            row[i] = value


@kernel
def bin_sums(bins: Array, values: Array, sums: Array) -> None:
    """Add `values` into `sums` (columns x bins) by each column's bin."""
    for column in range(bins.shape[0]):
        for i in range(bins.shape[1]):
            sums[column, bins[column, i]] += values[i]


@kernel
def best_cut(
    values: Array, order: Array, columns: Array, inside: Array, residual: Array, least: int
) -> tuple[float, int, float, float]:
    """The cut of the rows `inside` whose indicator explains most of a centred `residual`.

    Returns the sum of squares explained, the column, the threshold, and the side kept (1 above, -1 below).
    """
    n = len(residual)
    total, size = 0.0, 0
    for i in range(n):
        total += residual[i] * inside[i]
        size += inside[i]
    kept = np.empty(n + 1, np.int64)
    best, best_column, threshold, side = 0.0, 0, 0.0, 1.0
    for column in columns:
        below, count, last = 0.0, 0, 0.0
        for row in order[column]:
            kept[count] = row  # without a branch, which would be mispredicted half the time
            count += inside[row]
        for count in range(size):
            row = kept[count]
            value = values[column, row]
            lower, upper = below**2 * n, (total - below) ** 2 * n
            lower_size, upper_size = count * (n - count), (size - count) * (n - size + count)
            better = lower > 1.00001 * best * lower_size or upper > 1.00001 * best * upper_size
            if better and least <= count <= size - least and value > last:
                lower, upper = lower / lower_size, upper / upper_size
                best, best_column, threshold = max(lower, upper), column, 0.499 * last + 0.501 * value
                side = -1.0 if lower > upper * 1.00001 else 1.0
            below += residual[row]
            last = value
    return best, best_column, threshold, side
