"""Least squares, ridge and logistic regression, free of z's units."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpstrf, dtrtri

from pycit._base import Array
from pycit._chunks import row_tiles
from pycit._data import Columns
from pycit._learners.base import Fit, FitPlan, Learner, OutOfFold, as_classes, side_by_side, single_columns
from pycit._learners.logistic import fit_logistic, probabilities

_CHUNK_CELLS = 1 << 19
_RANK_TOLERANCE = 1e-11


class Orthogonal:
    """An affine map of z's dense columns to features that are centred and orthonormal on z's rows.

    With a ridge `penalty`, the features' Gram matrix plus the penalty is the identity instead.
    """

    def __init__(self, z: Columns, penalty: float = 0.0) -> None:
        # A ridge penalty is shared among copies of a column, so it needs them all.
        self._columns = range(len(z.names)) if penalty else z.informative
        self._step = max(256, _CHUNK_CELLS // max(len(z.dense_names), 1))
        self.centre: Array = np.divide(sum(dense.sum(axis=0) for _, dense in self._dense_chunks(z)), len(z))
        gram = sum(centred.T @ centred for _, centred in self.centred_chunks(z))
        self.root = _inverse_root(np.asarray(gram), penalty, len(z) * (1e-14 * self.centre) ** 2)

    def centred(self, z: Columns) -> Array:
        return z.select(self._columns).dense() - self.centre

    def centred_chunks(self, z: Columns) -> Iterator[tuple[slice, Array]]:
        return ((rows, dense - self.centre) for rows, dense in self._dense_chunks(z))

    def coefficients(self, z: Columns, target: Array) -> Array:
        """The slopes of a centred target on the centred columns."""
        moments = sum(centred.T @ target[rows] for rows, centred in self.centred_chunks(z))
        return self.root @ (self.root.T @ moments)

    def _dense_chunks(self, z: Columns) -> Iterator[tuple[slice, Array]]:
        for rows in row_tiles(len(z), self._step):
            yield rows, (z if len(z) <= self._step else z.take(rows)).select(self._columns).dense()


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

    def is_least_squares(self, target: Columns) -> bool:
        return not self.logistic or all(as_classes(column) is None for column in single_columns(target))

    @property
    def description(self) -> str:
        return "least squares" if self.name == "linear" else self.name

    def check_width(self, z: Columns) -> None:
        width = len(z.select(z.informative).dense_names) if len(z.dense_names) + 2 > len(z) else 0
        if not self.penalty and width + 2 > len(z):
            raise ValueError(
                f"{self.keyword}='linear' cannot fit {width} columns on {len(z)} training rows; "
                f"use {self.keyword}='lasso' or 'auto'."
            )

    def basis(self, z: Columns) -> Orthogonal:
        self.check_width(z)
        return Orthogonal(z, self.penalty)

    def fit(self, z: Columns, target: Columns, plan: FitPlan) -> Fit:
        basis = self.basis(z)
        if self.is_least_squares(target):
            return self._least_squares(basis, z, target)
        return side_by_side([self._fit_column(basis, z, column) for column in single_columns(target)])

    def left_out(self, z: Columns, target: Columns, plan: FitPlan) -> OutOfFold:
        if plan.design.units is not None or not self.is_least_squares(target):
            return super().left_out(z, target, plan._replace(n_jobs=1))
        basis, dense = self.basis(z), target.dense()
        fit = self._least_squares(basis, z, target)
        leverage = np.concatenate([((c @ basis.root) ** 2).sum(axis=1) for _, c in basis.centred_chunks(z)])
        leverage = np.broadcast_to(np.minimum(leverage + 1 / len(z), 0.98)[:, None], dense.shape)
        return OutOfFold(dense - (dense - fit.predict(z)) / (1 - leverage), fit.description, leverage)

    def _least_squares(self, basis: Orthogonal, z: Columns, target: Columns) -> LinearFit:
        dense = target.dense()
        mean = dense.mean(axis=0)
        return LinearFit(basis, mean, basis.coefficients(z, dense - mean), self.description)

    def _fit_column(self, basis: Orthogonal, z: Columns, column: Columns) -> LinearFit:
        if (classes := as_classes(column)) is None:
            return self._least_squares(basis, z, column)
        codes, values = classes
        root = basis.root * np.sqrt(len(z))
        weights = fit_logistic(basis.centred(z) @ root, codes, len(values))
        return LinearFit(basis, weights[0], root @ weights[1:], "logistic regression", values)
