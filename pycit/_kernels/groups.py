"""Sums over groups of rows, which stand in for products with a category's indicators."""

import numpy as np

from pycit._base import Array
from pycit._kernels.jit import kernel


@kernel
def add_group_sums(codes: Array, weights: Array, columns: Array, sums: Array) -> None:
    """Add each row's weight times its value in `columns` (columns x rows) to `sums` (columns x groups)."""
    width = columns.shape[0]
    together = width // 4 * 4
    # Four columns at a time share each row's code, and their sums share a cache line.
    block = np.empty((sums.shape[1] if together else 0, 4))
    for j in range(0, together, 4):
        a, b, c, d = columns[j], columns[j + 1], columns[j + 2], columns[j + 3]
        block[:] = 0.0
        for i in range(len(codes)):
            group, weight = np.uint32(codes[i]), weights[i]
            p, q, r, s = weight * a[i], weight * b[i], weight * c[i], weight * d[i]
            block[group, 0] += p
            block[group, 1] += q
            block[group, 2] += r
            block[group, 3] += s
        for k in range(4):
            for level in range(len(block)):
                sums[j + k, level] += block[level, k]
    for j in range(together, width):
        column, total = columns[j], sums[j]
        for i in range(len(codes)):
            total[np.uint32(codes[i])] += weights[i] * column[i]


@kernel
def add_group_values(codes: Array, weights: Array, table: Array, columns: Array) -> None:
    """The adjoint: add each row's weight times its group's entry of `table` to `columns`."""
    for j in range(columns.shape[0]):
        column, entries = columns[j], table[j]
        for i in range(len(codes)):
            column[i] += weights[i] * entries[np.uint32(codes[i])]


@kernel
def between_cells(first: Array, second: Array, n_second: int, values: Array, cells: Array) -> tuple[float, int]:
    """The sum of squares of `values` between the cells of two groupings, and the cells in use.

    `cells` (cells x 2) is scratch space, which holds zeros before and after.
    """
    for i in range(len(values)):
        cell = np.uint32(first[i] * n_second + second[i])
        cells[cell, 0] += values[i]
        cells[cell, 1] += 1.0
    squares, used = 0.0, 0
    for k in range(len(cells)):
        if cells[k, 1]:
            squares += cells[k, 0] ** 2 / cells[k, 1]
            used += 1
            cells[k, 0] = cells[k, 1] = 0.0
    return squares, used


@kernel
def add_slope_scores(codes: Array, residual: Array, columns: Array, means: Array, sums: Array) -> None:
    """Add the residual times each column less its group's mean, and that squared, to `sums` (columns x groups x 2)."""
    for j in range(columns.shape[0]):
        column, mean, total = columns[j], means[j], sums[j]
        for i in range(len(codes)):
            group = np.uint32(codes[i])
            score = residual[i] * (column[i] - mean[group])
            total[group, 0] += score
            total[group, 1] += score * score
