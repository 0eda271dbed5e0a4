"""The ridge fit of a chosen basis, with each row's leave-one-out prediction in closed form."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.linalg.blas import dtrmm

from pycit._base import Array
from pycit._chunks import row_tiles
from pycit._data import Columns
from pycit._kernels.groups import add_group_values
from pycit._learners.surface.features import Features, inverse_root
from pycit._learners.surface.inputs import Scaler
from pycit._learners.surface.terms import Term

_CHUNK_ROWS = 4096
_LEAST_SLACK = 0.01  # of one minus a leverage


@dataclass(frozen=True)
class Basis:
    """Terms in the order in which they build on each other, with a ridge penalty for each feature."""

    scaler: Scaler
    terms: tuple[Term, ...]
    penalty: Array

    def chunks(self, z: Columns) -> Iterator[tuple[slice, Features]]:
        # Each chunk adds a whole Gram matrix, so many groups call for long chunks.
        for rows in row_tiles(len(z), max(_CHUNK_ROWS, 16 * len(self.penalty))):
            inputs = self.scaler(z.take(rows))
            blocks = [inputs.evaluate(term) for term in self.terms]
            n_dense = sum(len(block) for block in blocks if isinstance(block, np.ndarray))
            yield rows, Features(len(inputs), blocks, n_dense)


class Surface:
    """Targets (rows x targets) regressed on one basis.

    `left_out` predicts each row from the others, or from the other `folds` where those are given. `known` holds
    z's features and their Gram matrix, if the search has them.
    """

    def __init__(
        self,
        basis: Basis,
        z: Columns,
        targets: Array,
        known: tuple[Features, Array] | None = None,
        folds: Array | None = None,
    ) -> None:
        self._basis, self._mean = basis, targets.mean(axis=0)
        centred = np.ascontiguousarray((targets - self._mean).T)
        if known is None:
            gram, moments = self._sums(z, centred)
        else:
            gram, moments = known[1], known[0].times(centred)
        penalty = basis.penalty + 1e-11 * gram.diagonal().max()
        layout = next(basis.chunks(z.take(slice(1))))[1] if known is None else known[0]
        inverse = _Inverse(gram, penalty, layout)
        self._coefficients = inverse.solve(moments)

        self.left_out, self.leverage = np.empty_like(targets), np.zeros(len(z))
        if folds is None:
            for rows, features in basis.chunks(z) if known is None else [(slice(None), known[0])]:
                slack = np.maximum(1 - inverse.leverage(features), _LEAST_SLACK)
                # Past a half, leaving a row out is extrapolation, which can be wild; go only part of the way.
                slack = np.maximum(slack, np.sqrt(slack / 2))
                residual = centred[:, rows] - features.combine(self._coefficients)
                self.left_out[rows], self.leverage[rows] = targets[rows] - (residual / slack).T, 1 - slack
            return
        for fold in range(folds.max() + 1):
            inside = z.take(folds == fold)
            own_gram, own_moments = self._sums(inside, centred[:, folds == fold])
            coefficients = _Inverse(gram - own_gram, penalty, layout).solve(moments - own_moments)
            self.left_out[folds == fold] = self._predict(inside, coefficients)

    @property
    def kinds(self) -> list[str]:
        return list(dict.fromkeys(term.kind for term in self._basis.terms[1:]))

    def predict(self, z: Columns) -> Array:
        return self._predict(z, self._coefficients)

    def _predict(self, z: Columns, coefficients: Array) -> Array:
        return self._mean + np.concatenate([features.combine(coefficients).T for _, features in self._basis.chunks(z)])

    def _sums(self, z: Columns, targets: Array) -> tuple[Array, Array]:
        size = len(self._basis.penalty)
        gram, moments = np.zeros((size, size)), np.zeros((size, len(targets)))
        for rows, features in self._basis.chunks(z):
            gram += features.gram()
            moments += features.times(targets[:, rows])
        return gram, moments


class _Inverse:
    """The penalised Gram matrix's inverse, factored with the groups first so that leverages need only look-ups."""

    def __init__(self, gram: Array, penalty: Array, layout: Features) -> None:
        grouped = [np.arange(place.start, place.stop) for place, _ in layout.sparse]
        self._order = np.concatenate([*grouped, layout.dense_places])
        self._starts = np.cumsum([0, *map(len, grouped)])
        self._root = inverse_root(gram[np.ix_(self._order, self._order)] if grouped else gram, penalty[self._order])
        groups = self._root[: self._starts[-1], : self._starts[-1]]
        self._among_groups = groups.T @ groups

    def solve(self, moments: Array) -> Array:
        """Targets x features."""
        coefficients = np.empty(moments.shape[::-1])
        coefficients[:, self._order] = (self._root @ moments[self._order]).T @ self._root
        return coefficients

    def leverage(self, features: Features) -> Array:
        first = self._starts[-1]
        blocks = [(start, sparse) for start, (_, sparse) in zip(self._starts, features.sparse, strict=False)]
        whitened = dtrmm(1.0, self._root[first:, first:], features.dense.T, side=1, lower=1, trans_a=1).T
        for start, sparse in blocks:
            table = np.ascontiguousarray(self._root[first:, start : start + sparse.size])
            add_group_values(sparse.codes, sparse.values, table, whitened)
        leverage = np.einsum("pn,pn->n", whitened, whitened)
        for (start, a), (other, b) in product(blocks, blocks):
            if start <= other:
                entries = self._among_groups.take((start + a.codes) * first + other + b.codes)
                leverage += (1 + (start < other)) * entries * a.values * b.values
        return leverage
