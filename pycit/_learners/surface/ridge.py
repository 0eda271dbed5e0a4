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
from pycit._learners.surface.description import describe
from pycit._learners.surface.evidence import Evidence
from pycit._learners.surface.features import Features, Sparse, as_dense, inverse_root
from pycit._learners.surface.inputs import Scaler
from pycit._learners.surface.terms import Term
from pycit._learners.surface.wide import WideFit, WideTerm, fitted_values

MAX_SEARCHED_LEVELS = 64  # an absorbed category with more is left out of the search for interactions
_CHUNK_ROWS = 4096
_KEPT_CELLS = 30_000_000  # of features; more are computed again in each pass

_Chunk = tuple[Rows, Features, list[Sparse]]


@dataclass(frozen=True)
class Basis:
    """Terms in the order in which they build on each other, with a ridge penalty for each feature."""

    scaler: Scaler
    terms: tuple[Term, ...]
    penalty: Array
    effects: Sequence[Effects] = ()  # absorbed
    wide: Sequence[WideTerm] = ()

    @property
    def is_constant(self) -> bool:
        return len(self.terms) == 1 and not self.effects and not self.wide

    def describe(self, z: Columns) -> str:
        means = [z.names[effect.column] for effect in self.effects if effect.centres is None]
        slopes = [f"{z.names[e.column]}:{z.names[e.slope_column]}" for e in self.effects if e.centres is not None]
        terms = *self.terms[1:], *(wide.term for wide in self.wide)
        return describe(terms, self.scaler, {"fixed effects": means, "slopes by group": slopes})

    @property
    def chunk_rows(self) -> int:
        # Each chunk adds a whole Gram matrix, or reads a whole table of effects.
        return max(_CHUNK_ROWS, 16 * len(self.penalty), *(effect.size for effect in self.effects))

    def features(self, z: Columns) -> Features:
        """The factored ones."""
        return self.evaluate(z)[0]

    def evaluate(self, z: Columns) -> tuple[Features, list[Sparse]]:
        """The factored features, and the wide terms' blocks."""
        inputs = self.scaler(without(z, self.effects, MAX_SEARCHED_LEVELS))
        blocks = [inputs.evaluate(term) for term in self.terms]
        blocks = [as_dense(block) for block in blocks] if self.effects else blocks
        n_dense = sum(len(block) for block in blocks if not isinstance(block, Sparse))
        return Features(len(inputs), blocks, n_dense), [wide.term(inputs) for wide in self.wide]


@dataclass(frozen=True)
class Surface:
    """`coefficients` are targets x features; the tables are those of the absorbed effects and of the wide terms."""

    basis: Basis
    mean: Array
    coefficients: Array
    tables: Sequence[Array]
    wide_tables: Sequence[Array]
    left_out: OutOfFold

    def predict(self, z: Columns) -> Array:
        parts = []
        for rows in row_tiles(len(z), self.basis.chunk_rows):
            features, wide = self.basis.evaluate(z.take(rows))
            parts.append(features.combine(self.coefficients) + (fitted_values(wide, self.wide_tables) if wide else 0))
        return self.mean - subtract(self.basis.effects, self.tables, z, -np.hstack(parts)).T


class Smoother:
    """A basis factored on z's rows, on which any targets can then be regressed.

    `known` is the search's model, if it read these very rows.
    """

    def __init__(self, basis: Basis, z: Columns, design: Design, known: Evidence | None = None) -> None:
        self.basis, self._z, self._units = basis, z, design.units
        self._weights, self._scale = design.weights, np.ones(len(z)) if design.weights is None else design.weights**0.5
        self._absorber = Absorber(basis.effects, z, design.weights) if basis.effects else None
        self._tables: list[Array] = []
        if self._absorber is not None:
            for tile in row_tiles(len(z), basis.chunk_rows):
                self._tables = self._absorber.sums(basis.features(z.take(tile)).dense, tile, self._tables)
            self._tables = self._absorber.solve(self._tables)
        self._kept: list[_Chunk] | None = None
        if known is not None and self._units is None and self._weights is None and not basis.effects:
            self._kept = [(slice(None), known.features, [wide.term(known.inputs) for wide in basis.wide])]
        else:
            known = None
            self._kept = list(self._chunks()) if len(z) * len(basis.penalty) <= _KEPT_CELLS else None
        self._factor(design, None if known is None else known.gram)
        self._slack: Array | None = None

    def _factor(self, design: Design, known_gram: Array | None) -> None:
        basis, n, size = self.basis, len(self._z), len(self.basis.penalty)
        gram = np.zeros((size, size)) if known_gram is None else known_gram
        wide = [Sparse(np.empty(n, np.intp), np.empty(n), term.term.grouping.size) for term in basis.wide]
        crossed, narrow = [np.zeros((size, block.size)) for block in wide], dict[int, Array]()
        for rows, features, blocks in self._chunks():
            if known_gram is None:
                gram += features.gram()
            for whole, products, block in zip(wide, crossed, blocks, strict=True):
                whole.codes[rows], whole.values[rows] = block.codes, block.values
                products += features.times(block)
            for k, (_, block) in enumerate(features.sparse if self._units is not None else ()):
                narrow.setdefault(k, np.empty(n, np.intp))[rows] = block.codes

        def is_own(codes: Array) -> bool:
            # A unit's own effects stay in its prediction: no other unit says anything of them.
            return self._units is not None and not design.ordered and _nested(self._units, codes)

        self._inverse = _Inverse(gram, basis.penalty, features, list(map(is_own, narrow.values())))
        self._wide = WideFit(basis.wide, wide, crossed, self._inverse.solve, self._within) if wide else None
        self._wide_leverage = (
            None if self._wide is None else self._wide.leverage([is_own(block.codes) for block in wide])
        )

    def fit(self, targets: Array, description: str) -> Surface:
        """Of `targets` (rows x targets)."""
        mean, scale, wide_tables = np.average(targets, axis=0, weights=self._weights), self._scale, []
        centred = np.empty(targets.shape[::-1])
        for tile in row_tiles(len(targets), _CHUNK_ROWS):  # transposing a long array at once thrashes the cache
            np.multiply((targets[tile] - mean).T, scale[tile], out=centred[:, tile])
        if self._wide is not None:
            within = self._within(centred)
            wide_tables = self._wide.solve(within, self._moments(within))
            centred -= self._wide.values(wide_tables)
        tables = []
        if self._absorber is not None:
            tables = self._absorber.solve(self._absorber.sums(centred := centred / scale))
            centred = subtract(self.basis.effects, tables, self._z, centred) * scale
        coefficients = self._inverse.solve(self._moments(centred))
        tables = [own - coefficients @ of_features for own, of_features in zip(tables, self._tables, strict=True)]

        left_out = self._left_out(targets, centred, coefficients, description)
        return Surface(self.basis, mean, coefficients, tables, wide_tables, left_out)

    def _left_out(self, targets: Array, centred: Array, coefficients: Array, description: str) -> OutOfFold:
        prediction, fitted = np.empty(targets.shape), None if self._units is None else np.empty(targets.shape)
        known, slack = self._slack is not None, np.empty(len(targets)) if self._slack is None else self._slack
        absorbed = np.zeros(len(targets))
        if self._absorber is not None and self._units is None and not known:
            absorbed = self._absorber.leverage
        for rows, features, _ in self._chunks():
            residuals = (centred[:, rows] - features.combine(coefficients)) / self._scale[rows]
            if not known:
                own = self._inverse.leverage(features) if self._units is None else 0.0
                slack[rows] = slack_of(self._with_wide(absorbed[rows] + own, rows))
            if fitted is not None and self._units is not None:
                fitted[rows], scale = targets[rows] - residuals.T, self._scale[rows]
                residuals = (
                    without_own_unit(residuals * scale, self._inverse.whitened(features), self._units[rows]) / scale
                )
            prediction[rows] = targets[rows] - (residuals / slack[rows]).T
        self._slack = slack
        leverage = np.broadcast_to(1 - slack[:, None], targets.shape) if fitted is None else None
        return OutOfFold(prediction, description, leverage, fitted)

    def _with_wide(self, leverage: Array, rows: Rows) -> Array:
        """Leverages add while they are small, and never reach 1."""
        if self._wide_leverage is None:
            return leverage
        slack = np.maximum(1 - leverage, 1e-6)
        return leverage + slack * np.tanh(self._wide_leverage[rows] / slack)

    def _moments(self, columns: Array) -> Array:
        return np.asarray(sum(features.times(columns[:, rows]) for rows, features, _ in self._chunks()))

    def _within(self, columns: Array) -> Array:
        return columns if self._absorber is None else self._absorber.residuals(columns / self._scale) * self._scale

    def _chunks(self) -> Iterator[_Chunk]:
        """The features less the absorbed effects, and the wide blocks, times the root of the weights."""
        if self._kept is not None:
            yield from self._kept
            return
        for rows in whole_units(self._units, len(self._z), self.basis.chunk_rows):
            features, wide = self.basis.evaluate(z := self._z.take(rows))
            subtract(self.basis.effects, self._tables, z, features.dense)
            if self._weights is not None:
                features.scale_rows(self._scale[rows])
                wide = [block.scaled(self._scale[rows]) for block in wide]
            yield rows, features, wide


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
