"""Kernel-weighted sums of scores, as observed and with the rows' signs flipped at random."""

from functools import partial

import numpy as np

from pycit._base import Array, child_seed
from pycit._chunks import row_tiles
from pycit._data import Columns
from pycit._kernels.streams import normals
from pycit._learners.kernel_ridge import gaussian_kernel, landmark_root
from pycit._learners.surface.inputs import Scaler
from pycit._parallel import in_threads

_LANDMARKS = 256
_LEAST_RANK = 80
_SCALING_ROWS = 10_000
_TILE_ROWS = 1024
_STRIPES = 8  # fixed, so that the order of the sums never depends on the cores


class KernelForm:
    """trace(R'KR) for a Gaussian kernel K of median bandwidth on standardised z, through a root of K."""

    def __init__(self, z: Columns, scores: Array, seed: int) -> None:
        self._z, self._scores, self._seed = z, scores, seed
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
            signs = np.sign(normals(child_seed(seed, tile), len(root), n_draws))
            for total, scores in zip(sums, self._scores[rows].T, strict=True):
                total[:, 0] += scores @ root
                total[:, 1:] += (root.T * scores).astype(np.float32) @ signs
        return sums

    def _points(self, z: Columns) -> Array:
        inputs = self._scaler(z)
        return np.concatenate([inputs.linear, *self._scaler.indicators(inputs)]).T
