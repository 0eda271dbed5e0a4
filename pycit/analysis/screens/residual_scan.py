"""Which of a table's columns a residual still depends on, in ways that a slope cannot follow."""

from math import log
from typing import NamedTuple

import numpy as np

from pycit._base import Array
from pycit._data import Columns
from pycit._learners.surface.screen import Screen, log_likelihood_ratio
from pycit.analysis.screens.terms import standardised

# The most promising columns, whose products are all tried: in a quick scan, and in a thorough one.
_PRODUCT_COLUMNS = {False: 40, True: 200}
_PRODUCTS_CHECKED = 6
_FINE_CURVE_COST = 1.5  # each finer level of a curve costs a nat, up to this
_CLIP = 4  # standard deviations
_MARGIN = 1.0  # nats of evidence beyond the log of the number of columns


class ColumnScores(NamedTuple):
    """In nats, for each column. `excess` is the log-likelihood ratio for a curve or product in it, less the log of
    the number tried. `hints` measures its tie to the residual's size and to the target: these are independent of the
    noise in the residual's mean, so a search of the columns that they choose does not fit that noise.
    """

    excess: Array
    hints: Array


class ResidualScan:
    """`slopes` are the table's standardised numbers and dummies, and `owners` their columns."""

    def __init__(self, table: Columns, slopes: Array, owners: Array) -> None:
        is_factor = np.array([len(levels or ()) > 2 for levels in table.levels])
        self._numbers, self._owners = np.flatnonzero(~is_factor), owners
        self._screen = Screen(table.select(self._numbers)) if len(self._numbers) else None
        self._factors = {j: table.values[:, j].astype(np.intp) for j in np.flatnonzero(is_factor)}
        self._bounded = np.clip(slopes, -_CLIP, _CLIP).astype(np.float32)
        self._by_chance = log(len(is_factor)) + _MARGIN
        self._width = len(is_factor)

    def __call__(self, residuals: Array, targets: Array, excluded: tuple[int, ...], thorough: bool) -> ColumnScores:
        """Each column's largest scores over the `targets`, whose `residuals` these are."""
        pairs = zip(standardised(residuals), standardised(targets), strict=True)
        each = [self._scores(*pair, excluded, thorough) for pair in pairs]
        return ColumnScores(*np.max(each, axis=0))

    def _scores(self, residual: Array, target: Array, excluded: tuple[int, ...], thorough: bool) -> ColumnScores:
        evidence, hints = np.zeros(self._width), np.zeros(self._width)
        if self._screen is not None:
            curves = self._screen.curves(residual)
            can_curve = self._screen.n_values > 2
            evidence[self._numbers] = (curves - np.minimum(np.arange(curves.shape[1]), _FINE_CURVE_COST)).max(
                axis=1
            ) * can_curve
            hints[self._numbers] = self._screen.spread(residual)
        size = standardised(np.abs(residual)[None])[0]
        for j, codes in self._factors.items():
            evidence[j], hints[j] = _between(codes, residual), _between(codes, size) + _MARGIN
        association = (self._bounded @ target.astype(np.float32)) ** 2 / len(target)
        hints += np.log1p(np.bincount(self._owners, association) / np.bincount(self._owners))
        excess = evidence - self._by_chance
        excess[list(excluded)] = hints[list(excluded)] = -np.inf
        for pair, beyond in self._products(residual, (hints + evidence)[self._owners], _PRODUCT_COLUMNS[thorough]):
            excess[pair] = np.maximum(excess[pair], beyond)
        return ColumnScores(excess, hints)

    def _products(self, residual: Array, promise: Array, most: int) -> list[tuple[Array, float]]:
        """The pairs of columns whose products go best with the residual, and their evidence beyond chance."""
        chosen = np.argsort(-promise)[: min(most, np.isfinite(promise).sum())]
        values, k = self._bounded[chosen], len(chosen)
        if k < 2:
            return []
        moments = np.abs(np.triu((values * residual.astype(np.float32)) @ values.T, 1)).ravel()
        count = min(_PRODUCTS_CHECKED, k - 1)
        left, right = np.divmod(np.argpartition(-moments, count)[:count], k)
        # Studentised, since among rare columns or long tails one row can make a large moment.
        scores = standardised(values[left] * values[right]) * residual
        evidence = scores.sum(axis=1) ** 2 / ((scores**2).sum(axis=1) + 1e-300) / 2 - log(k * (k - 1) / 2)
        return [(self._owners[chosen[[a, b]]], beyond) for a, b, beyond in zip(left, right, evidence, strict=True)]


def _between(codes: Array, values: Array) -> float:
    counts = np.bincount(codes)
    return float(log_likelihood_ratio((np.bincount(codes, values) ** 2 / np.maximum(counts, 1)).sum(), len(counts) - 1))
