"""Spearman's correlation and its permutation null, from ranks that are computed once."""

import math

import numpy as np

from pycit._base import Array
from pycit._kernels.bits import origin
from pycit._kernels.permutations import bucket_sort, permutations

_TILE_ROWS = 2048


def centred_ranks(values: Array) -> Array:
    """Rank the values, ties sharing their average, and subtract the mean rank."""
    order = np.argsort(values)
    ascending = values[order]
    edges = np.flatnonzero(np.concatenate([[True], ascending[1:] != ascending[:-1], [True]]))
    ranks = np.empty(len(values))
    ranks[order] = np.repeat((edges[:-1] + edges[1:] - len(values)) / 2, np.diff(edges))
    return ranks


def spearman(a: Array, b: Array, studentize: bool) -> float:
    """Give the correlation of centred ranks, or sum(a b) / sqrt(sum((a b) ** 2)); 0 if all a b are 0."""
    products = a * b
    return float(_standardise(products.sum(), np.square(products).sum() if studentize else _norms(a, b)))


def spearman_null(seed: int, a: Array, b: Array, n_draws: int, studentize: bool, guide: Array | None = None) -> Array:
    """Give `spearman` under `n_draws` permutations. Take all the draws of one test from one call.

    Notes
    -----
    About sqrt(n_draws) orders of `a` meet as many orders of `b`, so that one matrix product gives a
    whole grid of statistics. The first order of each is the observed one, and the rest are uniform.
    Under the null the grid's law is unchanged by reordering its rows or its columns, so the observed
    statistic is as good as a cell picked at random. The draws are a random subset of the other cells,
    which makes the p-value exact. Each is a uniform permutation and any two are independent, so the
    Monte Carlo variance is that of independent draws.

    Large samples are permuted within tiles, which keeps the work in cache. The tiles depend on `a`
    alone, so the test stays exact; and as rows are dealt to them in order of `a`, each has the whole
    sample's spread of `a`, so the null hardly differs from the unrestricted one. Calls with one seed
    and one `guide` in place of that `a` use the same permutations.
    """
    n_left = math.isqrt(n_draws) + 1
    n_right = n_draws // n_left + 1
    sums, squares = np.zeros((2, n_left, n_right))
    for tile, rows in enumerate(_tiles(a if guide is None else guide)):
        orders = permutations(int(origin(seed, f"tile {tile}")), len(rows), n_left + n_right)
        orders[0] = orders[n_left] = np.arange(len(rows))
        left, right = a[rows].take(orders[:n_left]), b[rows].take(orders[n_left:])
        sums += left @ right.T
        if studentize:
            squares += np.square(left, out=left) @ np.square(right, out=right).T
    grid = _standardise(sums, squares if studentize else _norms(a, b))
    return grid.ravel()[1:][permutations(seed, grid.size - 1, 1)[0, :n_draws]]


def _tiles(a: Array) -> list[Array]:
    n_rows = len(a)
    rows, n_tiles = np.arange(n_rows), -(-n_rows // _TILE_ROWS)
    if n_tiles > 1:
        rows = bucket_sort(rows[None], a[None] + n_rows / 2, n_rows)[0]
    return [rows[tile::n_tiles] for tile in range(n_tiles)]


def _norms(a: Array, b: Array) -> float:
    return float(np.square(a).sum() * np.square(b).sum())


def _standardise(sums: Array, squares: Array | float) -> Array:
    return sums / np.sqrt(np.where(squares > 0, squares, 1.0))
