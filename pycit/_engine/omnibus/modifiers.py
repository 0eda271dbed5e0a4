"""Functions of z along which a dependence may change."""

from collections import Counter
from itertools import combinations, combinations_with_replacement
from math import comb
from typing import NamedTuple

import numpy as np

from pycit._base import Array
from pycit._data import Columns
from pycit._engine.omnibus.functions import finest_degree
from pycit._learners.surface.inputs import Scaler

_SCALING_ROWS = 10_000
_LEAST_LEVEL_ROWS, _LEAST_LEVEL_SHARE = 20, 0.005
_BOUND = 2.5  # in standard deviations
_PRODUCTS_A_DEGREE = 10
_MAX_CURVED_COLUMNS = 40
_JOINT_DISCOUNT = 0.5


class Source(NamedTuple):
    """A number in z, a fitted mean, or the indicator of a `level`."""

    name: str
    level: str | None = None
    share: float = 1.0  # of its column


class Modifier(NamedTuple):
    """The product of some sources, by number; one that stands d times enters as a wave of degree d."""

    sources: tuple[int, ...]
    weight: float


class Modifiers:
    """Each is bounded, and centred and scaled on the rows that it was learned from."""

    def __init__(self, z: Columns, means: dict[str, Array]) -> None:
        n, self._z = len(z), z
        some = slice(None, None, -(-n // _SCALING_ROWS))
        numbers = [j for j in z.informative if len(z.levels[j] or ()) <= 2]
        self._columns = z.select(numbers)
        if means:
            names = tuple(means)
            fitted = Columns(
                np.column_stack([*means.values()]), names, (None,) * len(names), (*range(len(names)),), True
            )
            self._columns = self._columns.beside(fitted)
        sampled = self._columns.take(some)
        self._scaler = Scaler(sampled)
        self.sources = [
            Source(name, None if count > 2 else str(levels[1]) if levels else f"{values.max():g}")
            for name, levels, count, values in zip(
                sampled.names, sampled.levels, self._scaler.n_values, sampled.values.T, strict=True
            )
        ]
        self._levels: list[tuple[int, int]] = []
        for j in sorted(set(z.informative) - set(numbers)):
            counts = np.bincount(z.values[:, j].astype(np.intp))
            common = np.flatnonzero(counts >= max(_LEAST_LEVEL_ROWS, _LEAST_LEVEL_SHARE * n))
            self._levels += [(j, code) for code in common]
            self.sources += [Source(z.names[j], str((z.levels[j] or ())[code]), 1 / len(common)) for code in common]
        self.terms = self._terms(n, range(len(numbers), len(numbers) + len(means)))
        self._means = self._sources(some).mean(axis=1, keepdims=True) if self.terms else np.zeros((0, 1))
        self._centre, self._scale = np.zeros((len(self.terms), 1)), np.ones((len(self.terms), 1))
        values = self.at(some)
        self._centre, spread = values.mean(axis=1, keepdims=True), values.std(axis=1, keepdims=True)
        self._scale = 1 / np.where(spread > 1e-6, spread, np.inf)
        self._whole = (values - self._centre) * self._scale if n <= _SCALING_ROWS else None

    def at(self, rows: slice, chosen: slice = slice(None)) -> Array:
        """Modifiers x rows."""
        if getattr(self, "_whole", None) is not None:
            return self._whole[chosen, rows]
        terms = self.terms[chosen]
        sources = self._sources(rows)
        values = np.empty((len(terms), sources.shape[1]))
        if not terms:
            return values
        waves = {(j, 1): source for j, source in enumerate(sources - self._means)}
        for out, term in zip(values, terms, strict=True):
            first, *others = Counter(term.sources).items()
            for j, degree in (first, *others):
                if (j, degree) not in waves:
                    waves[j, degree] = np.cos((degree * np.pi / 2) * (1 - sources[j] / _BOUND))
            out[:] = waves[first]
            for key in others:
                out *= waves[key]
        values -= self._centre[chosen]
        values *= self._scale[chosen]
        return values

    def _sources(self, rows: slice) -> Array:
        numbers = _BOUND * np.tanh(self._scaler(self._columns.take(rows)).warped / _BOUND)
        if not self._levels:
            return numbers
        columns, codes = np.array(self._levels).T
        return np.concatenate([numbers, self._z.values[rows].T[columns] == codes[:, None]])

    def _terms(self, n: int, means: range) -> list[Modifier]:
        """Each order has the weight 1 / order^2, which its terms share. An order is taken whole or not at all."""
        finest, shares = finest_degree(n), np.array([source.share for source in self.sources])
        terms = [Modifier((j,), share / shares.sum()) for j, share in enumerate(shares)]
        curved = [j for j, source in enumerate(self.sources) if source.level is None]
        own, room = [j for j in range(len(self.sources)) if j not in means], _PRODUCTS_A_DEGREE * finest
        for order in range(2, finest // 2 + 1):
            waves = [(j,) * order for j in curved if self._scaler.n_values[j] > order]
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
