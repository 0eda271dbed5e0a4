"""Cheap scores that say where in z's numbers a residual still has structure."""

from collections.abc import Callable

import numpy as np

from pycit._base import Array, cached
from pycit._data import Columns
from pycit._kernels.search import bin_sums
from pycit._learners.surface.features import inverse_root
from pycit._learners.surface.inputs import Scaler

_BINS = 64
_WAVES = np.cos(np.pi * np.outer(np.arange(_BINS) + 0.5, np.arange(1, 33)) / _BINS)
# The waves that each level of a radial basis can follow, along one axis and along two.
_CURVE_BANDS = np.array([4, 9, 18, 32])
_PAIR_BANDS = np.array([2, 4, 7])
SHORTLIST = 24  # columns searched for interactions


def log_likelihood_ratio(chi_square: Array | float, df: Array | float) -> Array:
    """Of a common variance above one against one; about minus the log of the chi-square tail."""
    ratio = np.maximum(chi_square / df, 1.0)
    return 0.5 * df * (ratio - 1 - np.log(ratio))


class Screen:
    """The searched rows in unit-free form, with each column's ranks, worked out once for every target."""

    def __init__(self, z: Columns) -> None:
        self.scaler = Scaler(z)
        self.inputs, self.n_values = self.scaler(z), self.scaler.n_values
        self._memo: dict[str, Array] = {}
        n_columns, n = self.inputs.linear.shape
        self.order = np.argsort(self.inputs.linear, axis=1)
        self.ordered = np.take_along_axis(self.inputs.linear, self.order, axis=1)
        ranks = np.broadcast_to(np.arange(n) * _BINS // n, self.order.shape).astype(np.uint8)
        for j in np.flatnonzero(self.n_values < n):
            edges = np.flatnonzero(np.concatenate([[True], np.diff(self.ordered[j]) > 0, [True]]))
            ranks[j] = np.repeat((edges[:-1] + edges[1:] - 1) * _BINS // (2 * n), np.diff(edges))
        self._bins = np.empty((n_columns, n), np.uint8)
        np.put_along_axis(self._bins, self.order, ranks, axis=1)
        shares = self._sums(np.full(n, 1 / n))
        self._wave_means = shares @ _WAVES
        self._wave_scales = np.sqrt(n * np.maximum(shares @ _WAVES**2 - self._wave_means**2, 1e-6))

    def curves(self, residual: Array) -> Array:
        """Columns x levels: evidence of a main effect, for a centred residual of unit variance."""
        energy = np.cumsum((self._sums(residual) @ _WAVES / self._wave_scales) ** 2, axis=1)
        return log_likelihood_ratio(energy[:, _CURVE_BANDS - 1], _CURVE_BANDS)

    def spread(self, residual: Array) -> Array:
        """Evidence that the residual's size moves with each column, as an unseen interaction makes it."""
        size = np.abs(residual)
        return self.curves((size - size.mean()) / (size.std() + 1e-12))[:, 0]

    def pairs(self, residual: Array, columns: Array) -> Array:
        """Levels x columns x columns: evidence of a smooth interaction."""
        k, waves = len(columns), self._all_waves if len(self._bins) <= SHORTLIST else self._waves(columns)
        moments = (waves * (residual * np.sqrt(len(residual))).astype(np.float32)) @ waves.T
        energy = (moments**2).reshape(-1, k, _PAIR_BANDS[-1], k)
        totals = np.array([energy[:band, :, :band].sum(axis=(0, 2)) for band in _PAIR_BANDS])
        return log_likelihood_ratio(totals, _PAIR_BANDS[:, None, None] ** 2)

    def product_precisions(self, columns: Array) -> Array:
        """One over the variance of each product of two columns, in the upper triangle."""

        def compute(values: Array) -> Array:
            squares = values * values
            return np.triu(1 / np.maximum(squares @ squares.T / len(self.inputs) - np.eye(len(values)), 0.1))

        return self._remembered("products", columns, compute)

    def whitener(self, columns: Array) -> Array:
        def compute(values: Array) -> Array:
            return inverse_root(values @ values.T / len(self.inputs), 0.02)

        return self._remembered("whitener", columns, compute)

    def _remembered(self, name: str, columns: Array, compute: Callable[[Array], Array]) -> Array:
        """Narrow data asks about all its columns in every round."""
        if len(columns) < len(self._bins):
            return compute(self.inputs.linear[columns])
        if name not in self._memo:
            self._memo[name] = compute(self.inputs.linear)
        return self._memo[name]

    def predictable_combinations(self, targets: Array, count: int) -> Array:
        """The `count` combinations of many targets (rows x targets) that z says most about."""
        spread = targets.std(axis=0)
        scaled = (targets - targets.mean(axis=0)) / np.where(spread > 0, spread, 1)
        moments = [self._waves(np.arange(len(self._bins))) @ scaled]
        for codes in self.inputs.codes[: self.scaler.n_factors]:
            sums = np.column_stack([np.bincount(codes, column) for column in scaled.T])
            moments.append(sums / np.sqrt(np.maximum(np.bincount(codes), 1))[:, None])
        return scaled @ np.linalg.svd(np.concatenate(moments), full_matrices=False)[2][:count].T

    @cached
    def _all_waves(self) -> Array:
        return self._waves(np.flatnonzero(self.n_values > 2))

    def _waves(self, columns: Array) -> Array:
        count = _PAIR_BANDS[-1]
        means, scales = (values.T[:count, columns, None] for values in (self._wave_means, self._wave_scales))
        tables = ((_WAVES.T[:count, None] - means) / scales).astype(np.float32)
        cells = self._bins[columns] + _BINS * np.arange(len(columns))[:, None]
        return tables.reshape(count, -1).take(cells, axis=1).reshape(-1, len(self.inputs))

    def _sums(self, values: Array) -> Array:
        sums = np.zeros((len(self._bins), _BINS))
        bin_sums(self._bins, values, sums)
        return sums
