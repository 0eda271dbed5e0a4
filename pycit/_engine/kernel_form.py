"""Kernel-weighted sums of scores, as observed and with the rows' signs flipped at random."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from pycit._base import Array, child_seed
from pycit._chunks import row_tiles
from pycit._data import Columns
from pycit._data.checks import MAX_LEVELS
from pycit._designs.jackknife import means_by
from pycit._designs.summands import products
from pycit._kernels.streams import normals
from pycit._learners.kernel_ridge import gaussian_kernel, landmark_root
from pycit._learners.surface.inputs import Scaler
from pycit._parallel import in_threads

_LANDMARKS = 256
_LEAST_RANK = 80
_SCALING_ROWS = 10_000
_TILE_ROWS = 1024
_STRIPES = 8  # fixed, so that the order of the sums never depends on the cores


class SignFlips:
    """The products of `rx` and `ry`, each column with a mean square of one; and the same with random signs."""

    name = "sign flips"

    def __init__(self, rx: Array, ry: Array) -> None:
        scores = products(rx, ry)
        self.spread = np.sqrt((scores**2).mean(axis=0))
        self.scores = scores / np.where(self.spread > 0, self.spread, np.inf)

    def factors(self, rows: slice, seed: int, n_draws: int) -> Iterator[tuple[Array, Array]]:
        """For each column, a fixed factor and a drawn one (rows x draws) whose product is a null score."""
        signs = np.sign(normals(seed, len(self.scores[rows]), n_draws))
        return ((scores, signs) for scores in self.scores[rows].T)


class StratumDraws:
    """For products too skewed to have their signs flipped: each row takes the `rx` of another in its stratum."""

    name = "draws of x's residual"

    def __init__(self, rx: Array, ry: Array, strata: Array) -> None:
        sizes = [np.sqrt((side**2).mean(axis=0)) for side in (rx, ry)]
        self.spread = np.outer(*sizes).ravel()
        rx, self._ry = (side / np.where(size > 0, size, np.inf) for side, size in zip((rx, ry), sizes, strict=True))
        self.scores = products(rx, self._ry)
        counts = np.bincount(strata)
        self._starts, self._counts = (counts.cumsum() - counts)[strata], counts[strata]
        order = np.argsort(strata, kind="stable")
        self._pool = np.ascontiguousarray((rx - means_by(strata, rx))[order].T, np.float32)
        implied = (means_by(strata, rx**2).T @ self._ry**2).ravel()
        # Widened to the sum of squares that was seen, less the part that a large sum brings with it.
        jumps = np.outer((rx**3).mean(axis=0), (self._ry**3).mean(axis=0)).ravel()
        seen = (self.scores**2).sum(axis=0) - np.maximum(self.scores.sum(axis=0) * jumps, 0)
        self._widening = np.sqrt(np.maximum(seen / (implied + 1e-300), 1)).reshape(len(self._pool), -1)

    def factors(self, rows: slice, seed: int, n_draws: int) -> Iterator[tuple[Array, Array]]:
        uniforms = np.random.default_rng(seed).random((len(self._ry[rows]), n_draws))
        donors = self._starts[rows, None] + (uniforms * self._counts[rows, None]).astype(np.intp)
        for pool, widening in zip(self._pool, self._widening, strict=True):
            drawn = pool.take(donors)
            yield from ((fixed, drawn) for fixed in (self._ry[rows] * widening).T)


class KernelForm:
    """trace(R'KR) for a Gaussian kernel K of median bandwidth on standardised z, through a root of K."""

    def __init__(self, z: Columns, null: "SignFlips | StratumDraws", seed: int) -> None:
        self._z, self._null, self._scores, self._seed = z, null, null.scores, seed
        rng = np.random.default_rng(seed)
        self._scaler = Scaler(z if len(z) <= _SCALING_ROWS else z.take(rng.choice(len(z), _SCALING_ROWS)))
        points = self._points(z if len(z) <= _LANDMARKS else z.take(rng.choice(len(z), _LANDMARKS, False)))
        rank = max(_LEAST_RANK, _LANDMARKS**2 // len(z))
        self._sigma, self._centres, self._whiten = landmark_root(points, 0.5, 1e-6, rank)

    def observed_and_flipped(self, n_flips: int, n_jobs: int | None) -> tuple[float, Array]:
        tiles = list(enumerate(row_tiles(len(self._z), _TILE_ROWS)))
        stripes = [tiles[start::_STRIPES] for start in range(min(_STRIPES, len(tiles)))]
        block = int(np.clip(2**21 // (len(self._centres) * self._scores.shape[1]), 8, 2048))
        flipped = []
        for start in range(0, n_flips, block):
            seed, n_draws = child_seed(self._seed, start), min(block, n_flips - start)
            parts = in_threads(partial(self._sums, seed=seed, n_draws=n_draws), stripes, n_jobs)
            forms = np.square(sum(parts)).sum(axis=(0, 1))
            flipped.append(forms[1:])
        return float(forms[0]), np.concatenate(flipped)

    def _sums(self, tiles: list[tuple[int, slice]], seed: int, n_draws: int) -> Array:
        """Score columns x features x (1 + draws), the first draw with no sign flipped."""
        sums = np.zeros((self._scores.shape[1], len(self._centres), 1 + n_draws))
        for tile, rows in tiles:
            root = gaussian_kernel(self._points(self._z.take(rows)), self._centres, self._sigma) @ self._whiten
            factors = self._null.factors(rows, child_seed(seed, tile), n_draws)
            for total, scores, (fixed, drawn) in zip(sums, self._scores[rows].T, factors, strict=True):
                total[:, 0] += scores @ root
                total[:, 1:] += (root.T * fixed).astype(np.float32) @ drawn
        return sums

    def _points(self, z: Columns) -> Array:
        inputs = self._scaler(z)
        return np.concatenate([np.zeros((1, len(z))), inputs.linear, *self._scaler.indicators(inputs, MAX_LEVELS)]).T
