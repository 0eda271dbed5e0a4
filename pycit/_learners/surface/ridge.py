"""The ridge fit of a chosen basis, with the prediction of each row, or each unit, from the others in closed form."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.linalg.blas import dtrmm

from pycit._base import Array, Rows
from pycit._chunks import row_tiles
from pycit._data import Columns
from pycit._designs import Design
from pycit._kernels.groups import add_group_values
from pycit._learners.absorption import Absorber, Effects, subtract, without
from pycit._learners.fit import OutOfFold
from pycit._learners.folds import within_one_unit
from pycit._learners.leave_out import slack_of, whole_units, without_own_unit
from pycit._learners.surface.features import Features, Sparse, as_dense, inverse_root
from pycit._learners.surface.inputs import Scaler
from pycit._learners.surface.terms import Term

MAX_DENSE_GROUPS = 64  # beside absorbed effects a grouping is held as dummies, so it must be small
_CHUNK_ROWS = 4096
_KEPT_CELLS = 30_000_000  # of features; more are computed again in each pass


@dataclass(frozen=True)
class Basis:
    """Terms in the order in which they build on each other, with a ridge penalty for each feature."""

    scaler: Scaler
    terms: tuple[Term, ...]
    penalty: Array
    effects: Sequence[Effects] = ()  # absorbed

    @property
    def kinds(self) -> list[str]:
        absorbed = ["fixed effects" if effect.centres is None else "slopes by group" for effect in self.effects]
        return list(dict.fromkeys([*absorbed, *(term.kind for term in self.terms[1:])]))

    @property
    def chunk_rows(self) -> int:
        # Each chunk adds a whole Gram matrix, or reads a whole table of effects.
        return max(_CHUNK_ROWS, 16 * len(self.penalty), *(effect.size for effect in self.effects))

    def features(self, z: Columns) -> Features:
        inputs = self.scaler(without(z, self.effects, MAX_DENSE_GROUPS))
        blocks = [inputs.evaluate(term) for term in self.terms]
        blocks = [as_dense(block) for block in blocks] if self.effects else blocks
        return Features(len(inputs), blocks, sum(len(block) for block in blocks if not isinstance(block, Sparse)))


@dataclass(frozen=True)
class Surface:
    """`coefficients` are targets x features, and `tables` those of the absorbed effects."""

    basis: Basis
    mean: Array
    coefficients: Array
    tables: Sequence[Array]
    left_out: OutOfFold

    def predict(self, z: Columns) -> Array:
        parts = [z.take(rows) for rows in row_tiles(len(z), self.basis.chunk_rows)]
        negated = np.hstack([self.basis.features(part).combine(-self.coefficients) for part in parts])
        return self.mean - subtract(self.basis.effects, self.tables, z, negated).T


class Smoother:
    """A basis factored on z's rows, on which any targets can then be regressed.

    `known` holds z's features and their Gram matrix, if the search has them.
    """

    def __init__(self, basis: Basis, z: Columns, design: Design, known: tuple[Features, Array] | None = None) -> None:
        self.basis, self._z, self._units, self._weights = basis, z, design.units, design.weights
        self._absorber = Absorber(basis.effects, z, design.weights) if basis.effects else None
        self._tables: list[Array] = []
        self._leverage: Array | None = None
        self._kept: list[tuple[Rows, Features]] | None = None
        if known is not None and self._units is None and self._weights is None and not basis.effects:
            self._kept, self._gram = [(slice(None), known[0])], known[1]
            self._inverse = _Inverse(self._gram, basis.penalty, known[0], [])
            return
        if self._absorber is not None:
            sums = None
            for tile in row_tiles(len(z), basis.chunk_rows):
                sums = self._absorber.sums(basis.features(z.take(tile)).dense, tile, sums)
            self._tables = self._absorber.solve(sums or [])
        if len(z) * len(basis.penalty) <= _KEPT_CELLS:
            self._kept = list(self._chunks())
        self._gram, groups = np.zeros((len(basis.penalty),) * 2), []
        for rows, features in self._chunks():
            self._gram += features.gram()
            groups += (
                [[(self._units[rows], block.codes) for _, block in features.sparse]] if self._units is not None else []
            )
        # A unit's own effects stay in its prediction: no other unit says anything of them.
        joined = (map(np.concatenate, zip(*block, strict=True)) for block in zip(*groups, strict=True))
        own = [not design.ordered and _nested(*pair) for pair in joined]
        self._inverse = _Inverse(self._gram, basis.penalty, features, own)

    def fit(self, targets: Array, description: str) -> Surface:
        """Of `targets` (rows x targets)."""
        mean = np.average(targets, axis=0, weights=self._weights)
        centred, tables = np.ascontiguousarray((targets - mean).T), []
        if self._absorber is not None:
            tables = self._absorber.solve(self._absorber.sums(centred))
            subtract(self.basis.effects, tables, self._z, centred)
        scale = 1.0 if self._weights is None else np.sqrt(self._weights)
        centred *= scale
        moments = sum(features.times(centred[:, rows]) for rows, features in self._chunks())
        coefficients = self._inverse.solve(np.asarray(moments))
        tables = [own - coefficients @ of_features for own, of_features in zip(tables, self._tables, strict=True)]

        residuals, outside = np.empty_like(centred), np.empty_like(centred)
        leverage = np.zeros(len(targets)) if self._absorber is None else self._absorber.leverage
        for rows, features in self._chunks():
            residuals[:, rows] = inside = centred[:, rows] - features.combine(coefficients)
            if self._units is not None:
                outside[:, rows] = without_own_unit(inside, self._inverse.whitened(features), self._units[rows])
            elif self._leverage is None:
                leverage[rows] += self._inverse.leverage(features)
        if self._units is not None:
            left_out = OutOfFold(targets - (outside / scale).T, description, fitted=targets - (residuals / scale).T)
        else:
            self._leverage = leverage if self._leverage is None else self._leverage
            slack = slack_of(self._leverage)
            used = np.broadcast_to(1 - slack[:, None], targets.shape)
            left_out = OutOfFold(targets - (residuals / (slack * scale)).T, description, used)
        return Surface(self.basis, mean, coefficients, tables, left_out)

    def _chunks(self) -> Iterator[tuple[Rows, Features]]:
        """The features less the absorbed effects, times the root of the weights."""
        if self._kept is not None:
            yield from self._kept
            return
        for rows in whole_units(self._units, len(self._z), self.basis.chunk_rows):
            features = self.basis.features(z := self._z.take(rows))
            subtract(self.basis.effects, self._tables, z, features.dense)
            if self._weights is not None:
                features.scale_rows(np.sqrt(self._weights[rows]))
            yield rows, features


def _nested(units: Array, codes: Array) -> bool:
    """Whether most rows are in groups that lie within one unit."""
    return bool(within_one_unit(codes, units)[codes].mean() > 0.5)


class _Inverse:
    """The penalised Gram matrix's inverse, factored with the groups first so that leverages need only look-ups.

    The groupings that are a unit's `own` come before the others.
    """

    def __init__(self, gram: Array, penalty: Array, layout: Features, own: list[bool]) -> None:
        self._blocks = sorted(range(len(layout.sparse)), key=lambda k: not own[k]) if own else range(len(layout.sparse))
        grouped = [np.arange(gram.shape[0])[layout.sparse[k][0]] for k in self._blocks]
        self._order = np.concatenate([*grouped, layout.dense_places])
        self._starts = np.cumsum([0, *map(len, grouped)])
        self._n_own = self._starts[sum(own)]
        penalty = penalty[self._order] + 1e-11 * max(gram.diagonal().max(), layout.dense.shape[1])
        self._root = inverse_root(gram[np.ix_(self._order, self._order)] if grouped else gram, penalty)
        groups = self._root[: self._starts[-1], : self._starts[-1]]
        self._among_groups = groups.T @ groups

    def solve(self, moments: Array) -> Array:
        """Targets x features."""
        coefficients = np.empty(moments.shape[::-1])
        coefficients[:, self._order] = (self._root @ moments[self._order]).T @ self._root
        return coefficients

    def whitened(self, features: Features, start: int | None = None) -> Array:
        """The features, made orthonormal in order, from the `start`-th on: by default, all but the units' own."""
        first, start = self._starts[-1], self._n_own if start is None else start
        whitened = dtrmm(1.0, self._root[first:, first:], features.dense.T, side=1, lower=1, trans_a=1).T
        if start < first:
            whitened = np.concatenate([np.zeros((first - start, whitened.shape[1])), whitened])
        for place, sparse in self._in_order(features):
            table = np.ascontiguousarray(self._root[start:, place : place + sparse.size])
            add_group_values(sparse.codes, sparse.values, table, whitened)
        return whitened

    def leverage(self, features: Features) -> Array:
        first, blocks = self._starts[-1], self._in_order(features)
        whitened = self.whitened(features, first)
        leverage = np.einsum("pn,pn->n", whitened, whitened)
        for (start, a), (other, b) in product(blocks, blocks):
            if start <= other:
                entries = self._among_groups.take((start + a.codes) * first + other + b.codes)
                leverage += (1 + (start < other)) * entries * a.values * b.values
        return leverage

    def _in_order(self, features: Features) -> list[tuple[int, Sparse]]:
        return [(start, features.sparse[k][1]) for start, k in zip(self._starts, self._blocks, strict=False)]
