"""Functions of z along which a dependence may change."""

from collections.abc import Hashable
from functools import cache, reduce
from itertools import combinations, combinations_with_replacement
from math import comb
from typing import NamedTuple

import numpy as np

from pycit._base import Array
from pycit._chunks import row_tiles
from pycit._data import Columns
from pycit._engine.omnibus.functions import finest_degree
from pycit._learners.fit import numbers as as_columns
from pycit._learners.surface.inputs import Scaler
from pycit._nuisance.degenerate import ROUNDING

_SCALING_ROWS = 10_000
_LEAST_LEVEL_ROWS, _LEAST_LEVEL_SHARE = 20, 0.005
_BOUND = 2.5  # the standard deviations that tanh takes as one
_PRODUCTS_A_DEGREE = 10
_MAX_CURVED_COLUMNS = 40
_JOINT_DISCOUNT = 0.5  # the products' weight, against that of the waves of their order
_ALIKE = 0.8  # a prediction's correlation with a column of z, from which it is left out


class Source(NamedTuple):
    """A number in z, a fitted mean, or the indicator of a `level`."""

    name: str
    level: str | None = None
    share: float = 1.0  # of its column
    n_values: int = 2


class Modifier(NamedTuple):
    """The product of some sources, by number; one that stands d times enters as a wave of degree d."""

    sources: tuple[int, ...]
    weight: float

    @property
    def factors(self) -> list[tuple[int, int]]:
        """Each source with its degree."""
        return [(j, self.sources.count(j)) for j in set(self.sources)]


class Modifiers:
    """Each is bounded, with a mean of 0 and a variance of 1 on evenly spaced rows."""

    def __init__(self, z: Columns, predictions: list[tuple[str, Array]]) -> None:
        n, some = len(z), slice(None, None, -(-len(z) // _SCALING_ROWS))
        self._z, self.sources, self._numbers = z, list[Source](), list[Array]()
        self._dtype = np.float32 if n > _SCALING_ROWS else np.float64  # any function of z is valid, however rounded
        if numbers := [j for j in z.informative if len(z.levels[j] or ()) <= 2]:
            self._add_numbers(z.select(numbers), some)
        own = np.array([values[some] for values in self._numbers])
        for name, values in predictions:
            # One that follows a single column is better named by that column.
            if not len(own) or np.abs(_standardised(own) @ _standardised(values[some])).max() < _ALIKE * own.shape[1]:
                self._add_numbers(as_columns(values, name), some)
        self._levels: list[tuple[int, int]] = []
        for j in sorted(set(z.informative) - set(numbers)):
            counts = np.bincount(z.values[:, j].astype(np.intp))
            common = np.flatnonzero(counts >= max(_LEAST_LEVEL_ROWS, _LEAST_LEVEL_SHARE * n)).tolist()
            self._levels += [(j, code) for code in common]
            self.sources += [Source(z.names[j], str((z.levels[j] or ())[code]), 1 / len(common)) for code in common]
        self.terms = self._terms(n, range(len(numbers), len(self._numbers)))
        # Each factor is centred, so that a product holds no effect of one column alone.
        self._means = {factor: self._wave(*factor, some).mean() for term in self.terms for factor in term.factors}
        values = self._unscaled(self.terms, some)
        self._centre, spread = values.mean(axis=1, keepdims=True), values.std(axis=1, keepdims=True)
        self._scale = 1 / np.where(spread > ROUNDING, spread, np.inf)
        self._kept = (values - self._centre) * self._scale if n <= _SCALING_ROWS else None

    def at(self, rows: slice, chosen: slice = slice(None)) -> Array:
        """Modifiers x rows."""
        if self._kept is not None:
            return self._kept[chosen, rows]
        values = self._unscaled(self.terms[chosen], rows)
        values -= self._centre[chosen]
        values *= self._scale[chosen]
        return values

    def names(self) -> list[Hashable]:
        """Of the terms, which hold in another copy of the table too."""
        return [tuple(self.sources[j][:2] for j in term.sources) for term in self.terms]

    def one(self, k: int) -> Array:
        return self.at(slice(None), slice(k, k + 1))[0].astype(float)

    def _add_numbers(self, columns: Columns, some: slice) -> None:
        """Each is kept in (-1, 1), by a map that loses nothing."""
        scaler = Scaler(sampled := columns.take(some))
        bounded = np.empty(columns.values.shape[::-1], self._dtype)
        for rows in row_tiles(len(columns), _SCALING_ROWS):
            bounded[:, rows] = np.tanh(scaler(columns.take(rows)).warped / _BOUND)
        self._numbers += list(bounded)
        for name, levels, count, top in zip(
            columns.names, columns.levels, scaler.n_values, sampled.values.max(axis=0), strict=True
        ):
            self.sources.append(Source(name, None if count > 2 else str(levels[1]) if levels else f"{top:g}", 1, count))

    def _wave(self, j: int, degree: int, rows: slice) -> Array:
        if j >= len(self._numbers):
            column, code = self._levels[j - len(self._numbers)]
            return np.asarray(self._z.values[rows, column] == code, self._dtype)
        source = self._numbers[j][rows]
        return source if degree == 1 else np.cos((degree * np.pi / 2) * (1 - source))

    def _unscaled(self, terms: list[Modifier], rows: slice) -> Array:
        @cache
        def centred(factor: tuple[int, int]) -> Array:
            return self._wave(*factor, rows) - self._means[factor]

        values = np.empty((len(terms), len(range(len(self._z))[rows])), self._dtype)
        for out, term in zip(values, terms, strict=True):
            out[:] = reduce(np.multiply, map(centred, term.factors))
        return values

    def _terms(self, n: int, means: range) -> list[Modifier]:
        """Each order has the weight 1 / order^2, which its terms share. An order is taken whole or not at all."""
        finest, shares = finest_degree(n), np.array([source.share for source in self.sources])
        terms = [Modifier((j,), share / shares.sum()) for j, share in enumerate(shares)]
        own, room = [j for j in range(len(self.sources)) if j not in means], _PRODUCTS_A_DEGREE * finest
        for order in range(2, finest // 2 + 1):
            waves = [(j,) * order for j, source in enumerate(self.sources) if source.n_values > order]
            if len(waves) <= _MAX_CURVED_COLUMNS:
                terms += [Modifier(wave, 1 / order**2 / len(waves)) for wave in waves]
            if order <= finest // 3 and comb(len(own) + order - 1, order) <= 2 * room:
                joint = [each for each in combinations_with_replacement(own, order) if self._is_product(each)]
                terms += [Modifier(each, _JOINT_DISCOUNT / order**2 / len(joint)) for each in joint]
                room -= len(joint)
        total = sum(term.weight for term in terms)
        return [term._replace(weight=term.weight / total) for term in terms]

    def _is_product(self, sources: tuple[int, ...]) -> bool:
        """Of different columns, with no level twice."""
        pairs = combinations((self.sources[j] for j in sources), 2)
        return sources[0] != sources[-1] and not any(a.name == b.name and a.level is not None for a, b in pairs)


def _standardised(values: Array) -> Array:
    centred = values - values.mean(axis=-1, keepdims=True)
    return centred / (centred.std(axis=-1, keepdims=True) + 1e-300)
