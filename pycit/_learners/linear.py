"""Least squares, ridge and logistic regression, free of z's units."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.lapack import dpstrf, dtrtri

from pycit._base import Array
from pycit._chunks import row_tiles
from pycit._data import Columns
from pycit._data.checks import MAX_LEVELS
from pycit._learners.absorption import Absorber, Effects, absorbed_effects, without
from pycit._learners.backfitting import WithEffects, with_effects
from pycit._learners.base import Learner, as_classes, side_by_side, single_columns
from pycit._learners.fit import Fit, FitPlan, OutOfFold, numbers
from pycit._learners.leave_out import whole_units, without_own_unit
from pycit._learners.logistic import fit_logistic, probabilities

_CHUNK_CELLS = 1 << 19
_RANK_TOLERANCE = 1e-11
_MAX_DUMMIES = 200  # of one category, for least squares; more are quicker to absorb
_MAX_LEVERAGE = 0.98


class Orthogonal:
    """An affine map of z's dense columns to features that are centred and orthonormal on z's weighted rows.

    With a ridge `penalty`, the features' Gram matrix plus the penalty is the identity instead.
    """

    def __init__(self, z: Columns, penalty: float = 0.0, weights: Array | None = None) -> None:
        # A ridge penalty is shared among copies of a column, so it needs them all.
        self._columns = range(len(z.names)) if penalty else z.informative
        self.step, self._weights = max(256, _CHUNK_CELLS // max(z.dense_width, 1)), weights
        sums = sum(self._weighted(dense, rows).sum(axis=0) for rows, dense in self._dense_chunks(z))
        self.centre: Array = np.divide(sums, len(z) if weights is None else weights.sum())
        gram = sum(self._weighted(centred, rows).T @ centred for rows, centred in self.centred_chunks(z))
        self.root = _inverse_root(np.asarray(gram), penalty, len(z) * (1e-14 * self.centre) ** 2)

    def centred(self, z: Columns) -> Array:
        return z.select(self._columns).dense() - self.centre

    def centred_chunks(self, z: Columns) -> Iterator[tuple[slice, Array]]:
        return ((rows, dense - self.centre) for rows, dense in self._dense_chunks(z))

    def coefficients(self, z: Columns, target: Array) -> Array:
        """The slopes of a centred target on the centred columns."""
        moments = sum(centred.T @ self._weighted(target[rows], rows) for rows, centred in self.centred_chunks(z))
        return self.root @ (self.root.T @ moments)

    def _weighted(self, values: Array, rows: slice) -> Array:
        return values if self._weights is None else values * self._weights[rows, None]

    def _dense_chunks(self, z: Columns) -> Iterator[tuple[slice, Array]]:
        for rows in row_tiles(len(z), self.step):
            yield rows, (z if len(z) <= self.step else z.take(rows)).select(self._columns).dense()


def _inverse_root(gram: Array, penalty: float, rounding: Array) -> Array:
    """R with R R' a generalised inverse of the penalised Gram matrix; columns that others span get zeros."""
    gram.flat[:: len(gram) + 1] += penalty
    varies = gram.diagonal() > rounding
    if not varies.any():
        return np.zeros((len(gram), 0))
    inverse_scale = varies / np.sqrt(np.where(varies, gram.diagonal(), 1.0))
    factor, pivots, rank, _ = dpstrf(gram * inverse_scale * inverse_scale[:, None], tol=_RANK_TOLERANCE)
    root = np.zeros((len(gram), rank))
    root[pivots[:rank] - 1] = np.triu(dtrtri(factor[:rank, :rank])[0])
    return root * inverse_scale[:, None]


@dataclass(frozen=True)
class LinearFit:
    """With `class_values` (classes x width), the linear part is each later class's log odds to the first."""

    basis: Orthogonal
    intercept: Array
    slopes: Array
    description: str
    class_values: Array | None = None

    def predict(self, z: Columns) -> Array:
        return self.respond(self.linear_part(z))

    def linear_part(self, z: Columns) -> Array:
        return self.intercept + np.concatenate([c @ self.slopes for _, c in self.basis.centred_chunks(z)])

    def respond(self, linear: Array) -> Array:
        return linear if self.class_values is None else probabilities(linear) @ self.class_values


@dataclass(frozen=True)
class Linear(Learner):
    """`penalty` is scikit-learn's ridge alpha; without `logistic`, classes get least squares too."""

    keyword: str = "learner"
    penalty: float = 0.0
    logistic: bool = True
    name: str = "linear"
    closed_form = True

    def is_smoother(self, target: Columns) -> bool:
        return not self.logistic or all(as_classes(column) is None for column in single_columns(target))

    @property
    def description(self) -> str:
        return "least squares" if self.name == "linear" else self.name

    def for_absorbed(self) -> "Linear":
        return replace(self, logistic=False)

    def check_width(self, z: Columns) -> None:
        width = z.select(z.informative).dense_width if z.dense_width + 2 > len(z) else 0
        if not self.penalty and width + 2 > len(z):
            raise ValueError(
                f"{self.keyword}='linear' cannot fit {width} columns on {len(z)} training rows; "
                f"use {self.keyword}='lasso' or 'auto'."
            )

    def basis(self, z: Columns, weights: Array | None = None) -> Orthogonal:
        self.check_width(z)
        return Orthogonal(z, self.penalty, weights)

    def absorbed(self, z: Columns, target: Columns) -> list[Effects]:
        return absorbed_effects(z, _MAX_DUMMIES if self.is_smoother(target) and not self.penalty else MAX_LEVELS)

    def fit(self, z: Columns, target: Columns, plan: FitPlan) -> Fit:
        if not (effects := self.absorbed(z, target)):
            return self.fit_columns(z, target, plan)
        absorber, rest = Absorber(effects, z, plan.design.weights), without(z, effects)
        within = self._least_squares(*_within(absorber, rest, target), plan)
        fit = _Slopes(within.slopes, np.average(target.dense(), axis=0), rest.dense().mean(axis=0), self.description)
        return WithEffects(fit, effects, absorber.solve(absorber.sums((target.dense() - fit.predict(rest)).T)))

    def fit_columns(self, z: Columns, target: Columns, plan: FitPlan) -> Fit:
        if self.is_smoother(target):
            return self._least_squares(z, target, plan)
        basis = self.basis(z, plan.design.weights)
        return side_by_side([self._fit_column(basis, z, column, plan) for column in single_columns(target)])

    def left_out(self, z: Columns, target: Columns, plan: FitPlan) -> OutOfFold:
        effects, dense, description = self.absorbed(z, target), target.dense(), self.description
        if not effects and not self.is_smoother(target):
            return super().left_out(z, target, plan._replace(n_jobs=1))
        units, weights = plan.design.units, np.ones(len(z)) if plan.design.weights is None else plan.design.weights
        leverage = weights / weights.sum()
        if effects:
            absorber = Absorber(effects, z, plan.design.weights)
            leverage, description = absorber.leverage, with_effects(description)
            z, target = _within(absorber, without(z, effects), target)
        fit = self._least_squares(z, target, plan)
        residuals, basis, scale = target.dense() - fit.predict(z), fit.basis, np.sqrt(weights)[:, None]
        outside = np.empty_like(dense)
        for rows in whole_units(units, len(z), basis.step):
            whitened = basis.centred(z.take(rows)) @ basis.root * scale[rows]
            if units is None:
                leverage[rows] += np.einsum("np,np->n", whitened, whitened)
                continue
            whitened = whitened if effects else np.column_stack([whitened, np.sqrt(leverage[rows])])
            outside[rows] = without_own_unit((residuals[rows] * scale[rows]).T, whitened.T, units[rows]).T / scale[rows]
        if units is not None:
            return OutOfFold(dense - outside, description, fitted=dense - residuals)
        leverage = np.broadcast_to(np.minimum(leverage, _MAX_LEVERAGE)[:, None], dense.shape)
        return OutOfFold(dense - residuals / (1 - leverage), description, leverage)

    def _least_squares(self, z: Columns, target: Columns, plan: FitPlan, basis: Orthogonal | None = None) -> LinearFit:
        dense, basis = target.dense(), basis or self.basis(z, plan.design.weights)
        mean = np.average(dense, axis=0, weights=plan.design.weights)
        return LinearFit(basis, mean, basis.coefficients(z, dense - mean), self.description)

    def _fit_column(self, basis: Orthogonal, z: Columns, column: Columns, plan: FitPlan) -> LinearFit:
        if (classes := as_classes(column)) is None:
            return self._least_squares(z, column, plan, basis)
        codes, values = classes
        root = basis.root * np.sqrt(len(z))
        weights = fit_logistic(basis.centred(z) @ root, codes, len(values), row_weights=plan.design.weights)
        return LinearFit(basis, weights[0], root @ weights[1:], "logistic regression", values)


def _within(absorber: Absorber, rest: Columns, target: Columns) -> tuple[Columns, Columns]:
    """z's other columns and the target, less their fixed effects (Frisch-Waugh-Lovell)."""
    dense = np.hstack([rest.dense(), target.dense()])
    centred = (dense - dense.mean(axis=0)).T
    within = absorber.residuals(centred)
    within[np.linalg.norm(within, axis=1) <= 1e-7 * np.linalg.norm(centred, axis=1)] = 0  # constant in each level
    return numbers(within[: rest.dense_width].T), numbers(within[rest.dense_width :].T)


@dataclass(frozen=True)
class _Slopes:
    slopes: Array
    mean: Array
    centre: Array
    description: str

    def predict(self, z: Columns) -> Array:
        return self.mean + (z.dense() - self.centre) @ self.slopes
