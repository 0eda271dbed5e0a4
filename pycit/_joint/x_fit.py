"""Fitting the default g's part in x, and the g that results."""

from dataclasses import dataclass
from math import log

import numpy as np

from pycit._base import Array, Rows
from pycit._chunks import spaced_rows
from pycit._joint.at_z import is_numeric
from pycit._joint.x_part import ROWS_FOR_LAYOUT, Features, times
from pycit._learners.surface.features import inverse_root
from pycit._learners.surface.screen import log_likelihood_ratio
from pycit.conditional._joint import Draws
from pycit.conditional._resampling import Tiles

_ABSENT = 0.01  # a mean square, which is about 1 for a column that varies as its law says
# Ridge penalties, beside a feature's sum of squares of about n.
_SLOPE_PENALTY, _OTHER_PENALTY, _OTHER_PENALTY_A_ROW = 0.1, 2.0, 0.003
_FEATURE_MARGIN, _GROUP_MARGIN = 2.5, 2.0
_LEAST_SLOPE_SHARE = 0.6


class Shrinker:
    """Turns inner products into coefficients, by shrinking the studentised scores t of K orthogonalised features.

    A feature with t^2 > 2 log K + 2.5 keeps the share 1 - 1 / t^2. A group of d features (a curve, or a column's
    interactions) whose log-likelihood ratio exceeds 2 + log(groups) keeps 1 - d / sum(t^2), as in James and Stein's
    estimator. The plain slopes always keep at least 0.6. Everything else is dropped.
    """

    def __init__(self, features: Features, residual: Array, typical: Array) -> None:
        """`typical` (draws x rows x columns) holds values of x like those that will be fitted."""
        part, n = features.part, len(residual)
        self._features, self._residual = features, residual
        rows, identity = spaced_rows(n, ROWS_FOR_LAYOUT), np.eye(part.size)[:, :, None]
        values = np.concatenate([features.combine(rows, list(x[rows].T[:, :, None]), identity) for x in typical])
        values = values[:, :, 0] * np.sqrt(n / len(values))
        penalty = np.full(part.size, _OTHER_PENALTY + _OTHER_PENALTY_A_ROW * n)
        self._gram = values.T @ values
        # A level that these rows lack has a tiny feature here and a huge one where it occurs, so it gets no slope.
        penalty[: part.width] = np.where(self._gram.diagonal()[: part.width] > _ABSENT * n, _SLOPE_PENALTY, n * n)
        self._root = inverse_root(self._gram, penalty)
        # A sandwich variance, at least the plain one, so that a few outliers cannot get a feature selected.
        squares = np.tile(residual[rows] ** 2, (len(typical), 1))
        variances = np.maximum((self._root @ values.T) ** 2 @ squares, squares.mean(axis=0))
        self._noise = np.sqrt(variances)[:, None] + 1e-300
        self._groups = [curve.place for curve in part.curves] + [p for p in part.interactions if p.stop > p.start]

    def size(self, coefficients: Array) -> Array:
        """Draws x outputs: the root mean square of the fitted part."""
        return np.sqrt(np.abs((coefficients * times(self._gram, coefficients)).sum(axis=0)) / len(self._residual))

    def chi_square(self, coefficients: Array) -> float:
        """The sum of the squared, studentised scores that one draw's `coefficients` stand for."""
        return float(((times(self._root @ self._gram, coefficients) / self._noise) ** 2).sum())

    def fit(self, tiles: Tiles) -> Array:
        products = sum(self._features.products(rows, draws, self._residual) for rows, draws in tiles)
        scores = times(self._root, np.asarray(products))
        width, squares = self._features.part.width, (scores / self._noise) ** 2 + 1e-300
        kept = (squares > 2 * log(squares[:, 0].size) + _FEATURE_MARGIN) * (1 - 1 / squares)
        for group in self._groups:
            total, df = squares[group].sum(axis=0), group.stop - group.start
            selected = log_likelihood_ratio(total, df) > _GROUP_MARGIN + log(len(self._groups) * scores.shape[2])
            kept[group] = np.maximum(kept[group], selected * (1 - df / total))
        # Slopes shrunk to nothing would make pooled folds reject too often, so they keep most of their size.
        share = np.maximum(_LEAST_SLOPE_SHARE, 1 - (width - 1) / squares[:width].sum(axis=0))
        kept[:width] = np.maximum(kept[:width], share)
        return times(self._root.T, kept * scores)


@dataclass(frozen=True)
class AdditiveAtZ:
    """The `reduced` fit on z, plus the features times their coefficients."""

    reduced: Array
    features: Features
    coefficients: Array
    bound: Array | None = None  # on the size of the part in x
    cost = None

    @property
    def _is_curved(self) -> bool:
        return any(self.coefficients[curve.place].any() for curve in self.features.part.curves)

    @property
    def affine(self) -> bool:
        return is_numeric(self.features.part.layout) and not self._is_curved and self.bound is None

    @property
    def description(self) -> str:
        interacts = any(self.coefficients[place].any() for place in self.features.part.interactions)
        return f"auto (the fit on z, plus x: linear{', curved' * self._is_curved}{', interacting with z' * interacts})"

    def predict(self, rows: Rows, draws: Draws) -> Array:
        prediction = self.features.combine(rows, draws, self.coefficients)
        if self.bound is not None:
            np.clip(prediction, -self.bound, self.bound, out=prediction)
        prediction += self.reduced[rows, None]
        return prediction
