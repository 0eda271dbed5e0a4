"""The part of the default g(x, z) that depends on x: g = m(z) + a few features, each centred given z.

Centring keeps x from standing in for z. The features are x's residual, curves in that residual and in x,
and the residual times functions of z. Fitting needs only their inner products with y's residual, so
many resampled x are fitted at once.
"""

from dataclasses import dataclass

import numpy as np

from pycit._base import Array, Rows
from pycit._chunks import row_tiles, spaced_rows
from pycit._data import Columns
from pycit._data.columns import take_rows
from pycit._joint.at_z import dense_draws
from pycit._kernels.curves import bin_centres, bin_masses, bins
from pycit._learners.folds import class_codes
from pycit._learners.surface.inputs import Scaler, draw_in_tails
from pycit.conditional._joint import Conditional, Draws, typical_scale

_MAX_CURVED_COLUMNS = 8
_MAX_MODIFIERS = 24
_MAX_MODIFYING_LEVELS = 16
_MAX_INTERACTIONS = 200
_ROWS_AN_INTERACTION = 8
_FARTHEST_MEAN = 3  # x's mean given z, as a modifier, in standard deviations of x
_VARIANCE_OF_ABS = 0.36  # of a standard normal
ROWS_FOR_LAYOUT = 4000


def _curve_table(n_waves: int) -> Array:
    """Bins x features: a parabola and some waves."""
    value = draw_in_tails(bin_centres())
    angles = 1.5 * np.outer(value, np.arange(1, n_waves + 1))
    return np.column_stack([value**2 / 2, np.sin(angles), np.cos(angles)])


_RESIDUAL_CURVE, _X_CURVE = _curve_table(1), _curve_table(3)


@dataclass(frozen=True)
class _Curve:
    column: int
    dense_column: int
    centre: float | None  # None measures x from its mean given z
    unit: float
    table: Array
    place: slice

    def bins(self, draws: Draws, mean: Array) -> Array:
        centre = mean[:, self.dense_column] if self.centre is None else np.full(len(mean), self.centre)
        return bins(draws[self.column], centre, self.unit)


class XPart:
    """The layout of the features. It rests on z, on y and on x's overall spread, never on x's order."""

    def __init__(self, x: Columns, z: Columns, residual: Array, law: Conditional) -> None:
        self.layout, dense = x.take(slice(0)), x.dense()
        self.width = dense.shape[1]
        self.unit = typical_scale(law)
        self._x_centre, self._x_unit = dense.mean(axis=0), dense.std(axis=0) + 1e-9 * self.unit
        self.curves: list[_Curve] = []
        starts = np.cumsum([0, *x.dense_widths])
        numeric = [j for j in range(len(x.names)) if class_codes(x, j) is None]
        end = self.width
        for j in numeric if len(numeric) <= _MAX_CURVED_COLUMNS else []:
            k = starts[j]
            for centre, unit, table in (
                (self._x_centre[k], self._x_unit[k], _X_CURVE),
                (None, self.unit[k], _RESIDUAL_CURVE),
            ):
                self.curves.append(_Curve(j, k, centre, unit, table, slice(end, end := end + table.shape[1])))

        some = spaced_rows(len(z), ROWS_FOR_LAYOUT)
        self._scaler = Scaler(z.take(some))
        count = min(_MAX_MODIFIERS, _MAX_INTERACTIONS // self.width, len(z) // (_ROWS_AN_INTERACTION * self.width))
        self._modifying = _most_relevant(self._candidates(z.take(some)), residual[some], count)
        self._n_squares = len(self._modifying) * (2 * len(self._modifying) <= count)
        self._with_mean = self.width == 1
        size = len(self._modifying) + self._n_squares + self._with_mean
        self.interactions = [slice(end + k * size, end + (k + 1) * size) for k in range(self.width)]
        self.size = end + self.width * size

    def _candidates(self, z: Columns) -> Array:
        """Columns x rows: what x's effect may change with. A level's indicator is scaled as if all were as common."""
        inputs = self._scaler(z)
        factors = self._scaler.indicators(inputs, _MAX_MODIFYING_LEVELS)
        return np.concatenate([inputs.warped, *((len(f) * f - 1) / np.sqrt(len(f) - 1) for f in factors)])

    def at(self, z: Columns, law: Conditional, seed: int) -> "Features":
        modifiers, centres = [], []
        for tile, rows in enumerate(row_tiles(len(z), ROWS_FOR_LAYOUT)):
            warped, here = self._candidates(z.take(rows))[self._modifying], law.take(rows)
            mean = np.clip((here.mean - self._x_centre) / self._x_unit, -_FARTHEST_MEAN, _FARTHEST_MEAN).T[
                : self._with_mean
            ]
            modifiers.append(np.concatenate([warped, warped[: self._n_squares] ** 2 - 1, mean], dtype=np.float32).T)
            if self.curves:
                points, weights = here.nodes(seed + tile)
                tables = (curve.table.take(curve.bins(points, here.mean), axis=0) for curve in self.curves)
                centres.append(np.hstack([(weights[:, None] @ table)[:, 0] for table in tables], dtype=np.float32))
        return Features(self, law.mean, np.concatenate(modifiers), np.concatenate(centres) if centres else None)


def times(matrix: Array, stack: Array) -> Array:
    """A matrix product along a stack's first axis."""
    return np.dot(matrix, stack.reshape(len(stack), -1)).reshape(-1, *stack.shape[1:])


def _most_relevant(warped: Array, residual: Array, count: int) -> Array:
    """The `count` columns that go most with the size of y's residual, by their own value or its absolute value.

    That is where an effect of x that changes along a column shows. The residual itself breaks ties. Their order,
    which settles how the features are orthogonalised, thus does not depend on that of the user's columns.
    """
    size = np.abs(residual).sum(axis=1)
    size -= size.mean()
    relevance = (warped @ size) ** 2 + (np.abs(warped) @ size) ** 2 / _VARIANCE_OF_ABS
    relevance += 1e-3 * ((warped @ residual) ** 2).sum(axis=1)
    return np.argsort(-relevance)[:count]


@dataclass(frozen=True)
class Features:
    """The features at some rows, as a function of x. Coefficients are features x draws (or 1) x outputs."""

    part: XPart
    mean: Array
    modifiers: Array
    centres: Array | None

    def take(self, rows: Rows) -> "Features":
        centres = None if self.centres is None else take_rows(self.centres, rows)
        return Features(self.part, take_rows(self.mean, rows), take_rows(self.modifiers, rows), centres)

    def combine(self, rows: Rows, draws: Draws, coefficients: Array) -> Array:
        """Rows x draws x outputs: the sum of the features times their coefficients."""
        part, mean, total = self.part, self.mean[rows], 0.0
        for k, column in enumerate(dense_draws(part.layout, draws)):
            slope, modifying = coefficients[k], coefficients[part.interactions[k]]
            if modifying.any():
                slope = slope + times(self.modifiers[rows], modifying)
            total = total + (column - mean[:, [k]])[:, :, None] * (slope / part.unit[k])
        for curve in part.curves:
            weights = coefficients[curve.place]
            active = np.flatnonzero(weights.any(axis=(0, 2)))
            if len(active):
                # A curve is seldom kept, so only the draws that have one pay for it.
                chosen = active if weights.shape[1] > 1 else slice(None)
                bins = curve.bins([d if d.shape[1] == 1 else d[:, chosen] for d in draws], mean)
                table = times(curve.table, weights[:, active])
                centres = times(self._centres(curve)[rows], weights[:, active])
                total[:, chosen] += table[bins, np.arange(len(active))] - centres  # type: ignore[index]
        return np.asarray(total)

    def products(self, rows: Rows, draws: Draws, residual: Array) -> Array:
        """Features x draws x outputs: the inner products with y's `residual`; the adjoint of `combine`."""
        part, mean, n_draws = self.part, self.mean[rows], draws[0].shape[1]
        out = np.empty((part.size, n_draws, residual.shape[1]))
        for output, ry in enumerate(residual[rows].T):
            weighted = np.concatenate([ry[None], self.modifiers[rows].T * ry])
            for k, column in enumerate(dense_draws(part.layout, draws)):
                sums = weighted @ (column - mean[:, [k]]) / part.unit[k]
                out[k, :, output], out[part.interactions[k], :, output] = sums[0], sums[1:]
            for curve in part.curves:
                sums = bin_masses(curve.bins(draws, mean), ry) @ curve.table - ry @ self._centres(curve)[rows]
                out[curve.place, :, output] = sums.T
        return out

    def _centres(self, curve: _Curve) -> Array:
        assert self.centres is not None
        return self.centres[:, curve.place.start - self.part.width : curve.place.stop - self.part.width]
