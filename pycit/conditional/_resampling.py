"""The three ways to resample x. Each gives a block of draws one tile of rows at a time.

A tile stays in cache, and memory never grows as rows x draws. Every (tile, block) has its own stream.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pycit._base import Array, Rows, child_seed
from pycit._chunks import row_tiles
from pycit._kernels.losses import gather
from pycit._kernels.odds import Odds
from pycit._kernels.permutations import permutations
from pycit._kernels.swaps import chains, hub, pairings
from pycit._parallel import in_threads
from pycit.conditional._joint import Conditional, Draws, LogDensity, typical_scale

_TILE_ROWS = 512  # at least; with few draws, a tile has more rows
_OBSERVED_ROWS, _REDRAWN_CELLS, _SHUFFLED_CELLS = 8192, 16_384, 65_536  # of a tile
_PERMUTED_ROWS = 2048  # at most, in a group
_DIAGNOSTIC_CHAINS = 16

Tiles = Iterator[tuple[Rows, Draws]]


class Resampler(Protocol):
    def tiles(self, block: int, n_draws: int) -> Tiles: ...


@dataclass(frozen=True)
class Observed:
    """x as it is, so that the observed statistic is computed by the same code as the resampled ones."""

    x: Array

    def tiles(self, block: int = 0, n_draws: int = 1) -> Tiles:
        for rows in row_tiles(len(self.x), _OBSERVED_ROWS):
            yield rows, [np.ascontiguousarray(column)[:, None] for column in self.x[rows].T]


@dataclass(frozen=True)
class Redraw:
    """Fresh draws from the law of x given z."""

    conditional: Conditional
    n_rows: int
    seed: int

    def tiles(self, block: int, n_draws: int) -> Tiles:
        for tile, rows in enumerate(row_tiles(self.n_rows, max(_TILE_ROWS, _REDRAWN_CELLS // n_draws))):
            yield rows, self.conditional.take(rows).draw(child_seed(self.seed, tile, block), n_draws)


@dataclass(frozen=True)
class Shuffle:
    """Uniform permutations, which also remove x's dependence on z."""

    x: Array
    seed: int

    def tiles(self, block: int, n_draws: int) -> Tiles:
        origins = permutations(child_seed(self.seed, block), len(self.x), n_draws)
        columns = np.ascontiguousarray(self.x.T)
        for rows in row_tiles(len(self.x), max(_TILE_ROWS, _SHUFFLED_CELLS // n_draws)):
            yield rows, [column.take(origins[:, rows]).T for column in columns]


class Permute:
    """CPT's permutations, each as likely as the law of x given z makes it.

    Many rows are permuted within groups of similar mean. The groups depend on z alone, so the test
    only conditions on a little more, and its cost is linear in the rows.
    """

    def __init__(self, conditional: Conditional, x: Array, n_steps: int, seed: int, n_jobs: int | None) -> None:
        self._seed = seed
        key = _neighbour_key(conditional)
        groups: list[Rows] = [slice(None)]
        if len(x) > _PERMUTED_ROWS:
            order = np.argsort(key + 1e-3 * np.random.default_rng(seed).standard_normal(len(x)))
            groups = [np.sort(rows) for rows in np.array_split(order, -(-len(x) // _PERMUTED_ROWS))]

        def prepare(tile: int) -> _Group:
            rows, tile_seed = groups[tile], child_seed(seed, tile)
            odds, pairs = conditional.take(rows).odds(x[rows]), pairings(tile_seed, key[rows], n_steps)
            if callable(odds):
                start = _walk(tile_seed, odds, pairs[::-1], np.arange(pairs.shape[1]), 1)[:, 0]
            else:
                start = hub(tile_seed, odds, pairs)
            return _Group(rows, np.ascontiguousarray(x[rows].T), odds, pairs.astype(np.uint16), start)

        self._groups = in_threads(prepare, range(len(groups)), n_jobs)

    def tiles(self, block: int, n_draws: int) -> Tiles:
        for tile, group in enumerate(self._groups):
            yield group.rows, group.draw(child_seed(self._seed, tile, block), n_draws)

    def moved_share(self) -> float:
        """The share of rows whose x differs from the observed one, in chains that the test does not use."""
        group = self._groups[len(self._groups) // 2]
        draws = group.draw(self._seed, _DIAGNOSTIC_CHAINS)
        moved = [new != old[:, None] for new, old in zip(draws, group.x, strict=True)]
        return float(np.any(moved, axis=0).mean())


@dataclass(frozen=True)
class _Group:
    rows: Rows
    x: Array
    odds: Odds | LogDensity
    pairs: Array
    start: Array

    def draw(self, seed: int, n_draws: int) -> Draws:
        if callable(self.odds):
            origins = _walk(seed, self.odds, self.pairs, self.start, n_draws)
        else:
            origins = chains(seed, self.odds, self.pairs, self.start, n_draws)
        return [gather(column, origins) for column in self.x]


def _neighbour_key(conditional: Conditional) -> Array:
    """Each row's mean in conditional standard deviations, along the direction in which means differ most."""
    mean = conditional.mean
    spread = (mean - mean.mean(axis=0)) / typical_scale(conditional)
    if spread.shape[1] == 1:
        return spread[:, 0]
    direction = np.linalg.eigh(spread.T @ spread)[1][:, -1]
    return spread @ (direction * np.sign(direction[np.abs(direction).argmax()]))


def _walk(seed: int, log_density: LogDensity, pairs: Array, start: Array, n_chains: int) -> Array:
    """The sampler's steps in NumPy, for a density that only Python can evaluate."""
    rng = np.random.default_rng(seed)
    origins = np.repeat(start[:, None], n_chains, axis=1)
    current = log_density(origins)
    for order in pairs:
        first, second = order[: len(order) - 1 : 2], order[1::2]
        partner = np.arange(len(order))
        partner[first], partner[second] = second, first
        proposed = log_density(origins[partner])
        change = proposed - current
        swap = np.zeros(origins.shape, bool)
        swap[first] = swap[second] = rng.logistic(size=(len(first), n_chains)) < change[first] + change[second]
        origins, current = np.where(swap, origins[partner], origins), np.where(swap, proposed, current)
    return origins
