"""Fixed effects with too many levels to be held as dummies, which are projected out instead."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pycit._base import Array
from pycit._data import Columns
from pycit._designs.jackknife import compact
from pycit._kernels.groups import add_group_sums, add_group_values
from pycit._kernels.jit import plain
from pycit._learners.fit import numbers
from pycit._learners.iterative import conjugate_gradients

EXACT, ROUGH = 1e-9, 0.1  # the relative residual at which conjugate gradients stop
_MAX_STEPS = 5000


@dataclass(frozen=True)
class Effects:
    """One coefficient a level of a category of z: its mean; or, with `centres`, its slope in another column."""

    column: int
    size: int
    slope_column: int = 0
    centres: Array | None = None
    penalty: float = 0.0

    def at(self, z: Columns) -> tuple[Array, Array]:
        """Each row's level, and what the level's coefficient multiplies."""
        codes = z.values[:, self.column].astype(np.intp)
        return codes, np.ones(len(z)) if self.centres is None else z.values[:, self.slope_column] - self.centres[codes]


def absorbed_effects(z: Columns, most_levels: int) -> list[Effects]:
    """If any category has more than `most_levels`, the means of all with three or more, largest first."""
    sizes = {j: len(z.levels[j] or ()) for j in z.informative}
    if max(sizes.values(), default=0) <= most_levels:
        return []
    return [Effects(j, size) for j, size in sorted(sizes.items(), key=lambda pair: -pair[1]) if size > 2]


def without(z: Columns, effects: Sequence[Effects], most_levels: int = 0) -> Columns:
    """z less the categories of these `effects` that have more than `most_levels`."""
    gone = {effect.column for effect in effects if effect.size > most_levels}
    return z.select(j for j in range(len(z.names)) if j not in gone)


def on_used_levels(effects: Sequence[Effects], z: Columns) -> tuple[list[Effects], Columns]:
    """The same means, for rows that have few of the levels."""
    codes = [compact(effect.at(z)[0]) for effect in effects]
    return [Effects(j, int(own.max()) + 1) for j, own in enumerate(codes)], numbers(np.column_stack(codes))


def subtract(effects: Sequence[Effects], tables: Sequence[Array], z: Columns, columns: Array) -> Array:
    """Take the effects with these coefficients (columns x levels) from `columns` (columns x rows), in place."""
    for effect, table in zip(effects, tables, strict=True):
        codes, values = effect.at(z)
        add_group_values(codes, -values, table, columns)
    return columns


class Absorber:
    """Weighted least squares on some effects, in z's rows.

    The first is eliminated exactly, and the rest are solved for by preconditioned conjugate gradients. A step reads
    one number for each pair of levels that share a row, so time and memory are linear in the rows.
    """

    def __init__(self, effects: Sequence[Effects], z: Columns, weights: Array | None, tolerance: float = EXACT) -> None:
        from scipy.sparse import csr_array, diags_array

        self.effects, self._tolerance = effects, tolerance
        self._terms = [effect.at(z) for effect in effects]
        self._weights = np.ones(len(z)) if weights is None else weights
        self._inverse_sizes = []
        for effect, (codes, values) in zip(effects, self._terms, strict=True):
            sizes = np.bincount(codes, self._weights * values**2, effect.size) + effect.penalty
            self._inverse_sizes.append(1 / np.where(sizes > 0, sizes, np.inf))
        self._ends = np.cumsum([effect.size for effect in effects[1:]], dtype=np.intp)
        if len(effects) == 1:
            return

        def indicators(terms: list[tuple[Array, Array]], ends: Array) -> csr_array:
            places = np.column_stack([codes + start for (codes, _), start in zip(terms, [0, *ends], strict=False)])
            entries = np.column_stack([values * np.sqrt(self._weights) for _, values in terms])
            return csr_array((entries.ravel(), places.ravel(), np.arange(len(z) + 1) * len(terms)), (len(z), ends[-1]))

        first, rest = indicators(self._terms[:1], np.array([effects[0].size])), indicators(self._terms[1:], self._ends)
        penalties = np.repeat([effect.penalty for effect in effects[1:]], np.diff(self._ends, prepend=0))
        self._across, self._among = first.T.tocsr() @ rest, (rest.T.tocsr() @ rest + diags_array(penalties)).tocsr()

    @property
    def df(self) -> float:
        return float(self.leverage.sum())

    @property
    def leverage(self) -> Array:
        """Exact for one effect; for several, as if each pair of them were crossed in proportion."""
        slack = np.ones(len(self._weights))
        for (codes, values), inverse in zip(self._terms, self._inverse_sizes, strict=True):
            slack *= 1 - self._weights * values**2 * inverse[codes]
        return 1 - slack

    def sums(self, columns: Array, rows: slice = slice(None), onto: list[Array] | None = None) -> list[Array]:
        """Columns x levels for each effect: the weighted sums of `columns` (columns x `rows`)."""
        onto = onto or [np.zeros((len(columns), effect.size)) for effect in self.effects]
        for (codes, values), total in zip(self._terms, onto, strict=True):
            add_group_sums(codes[rows], values[rows] * self._weights[rows], plain(columns, float), total)
        return onto

    def solve(self, sums: list[Array]) -> list[Array]:
        """The coefficients, in the same layout."""
        alone = sums[0] * self._inverse_sizes[0]
        if len(sums) == 1:
            return [alone]
        size = sum(np.einsum("kl,kl,l->k", s, s, inverse) for s, inverse in zip(sums, self._inverse_sizes, strict=True))
        scores, inverse = np.hstack(sums[1:]) - alone @ self._across, np.concatenate(self._inverse_sizes[1:])
        enough = np.maximum(self._tolerance**2 * (scores**2 @ inverse), 1e-26 * size)
        rest = conjugate_gradients(self._times, scores, inverse, enough, _MAX_STEPS)
        alone -= (self._across @ rest.T).T * self._inverse_sizes[0]
        return [alone, *map(np.ascontiguousarray, np.split(rest, self._ends[:-1], axis=1))]

    def residuals(self, columns: Array) -> Array:
        """Of `columns` (columns x rows)."""
        result = np.array(columns, dtype=float, order="C")
        for (codes, values), table in zip(self._terms, self.solve(self.sums(result)), strict=True):
            add_group_values(codes, -values, table, result)
        return result

    def _times(self, rest: Array) -> Array:
        """The other effects' Gram matrix, with the first eliminated."""
        through_first = self._across.T @ (self._across @ rest.T * self._inverse_sizes[0][:, None])
        return (self._among @ rest.T - through_first).T
