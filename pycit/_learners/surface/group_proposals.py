"""Which means and slopes by group are worth a trial, given the residual so far."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import log

import numpy as np

from pycit._base import Array
from pycit._kernels.groups import add_slope_scores, between_cells
from pycit._learners.surface.cycles import Cycles
from pycit._learners.surface.features import inner
from pycit._learners.surface.groupings import ByGroup, Cells, Grouping, Levels, Multiplier, Wave
from pycit._learners.surface.inputs import Inputs
from pycit._learners.surface.screen import SHORTLIST, Screen, log_likelihood_ratio
from pycit._learners.surface.terms import LinearPredictor

_ROWS_A_CELL = 2  # on average, at the least; with fewer, cell means cannot be told from noise
_TABLE_CELLS_A_ROW = 30  # bounds the scratch space for crossing two groupings
_MAX_SLOPED_GROUPINGS = 8
_PER_KIND = 4
_PARABOLA_NATS = 3.0  # groups seldom differ in their curvature alone, and noise often seems to


@dataclass(frozen=True)
class Candidate:
    """A term that the screen points to."""

    term: ByGroup
    score: float  # about the nats that it would gain
    rivals: int  # how many of its kind were screened


class GroupScreen:
    """One-way analyses of variance of a residual, each beyond the coarser groupings that it refines."""

    def __init__(self, screen: Screen, inputs: Inputs, cycles: Cycles) -> None:
        self._screen, self._inputs, self._cycles = screen, inputs, cycles
        self.columns = [Levels(j, size) for j, size in enumerate(screen.scaler.sizes)]
        self.factors = self.columns[: screen.scaler.n_factors]
        self._counts: dict[Grouping, Array] = {}
        self._centring: dict[Grouping, tuple[Array, Array]] = {}
        self._waves: list[Multiplier] = []
        self._wave_values = np.empty((0, len(inputs)))
        self._scratch = np.zeros((0, 2))

    def candidates(
        self, residuals: Array, target: Array, numbers: Array, fitted: list[Grouping], predictor: LinearPredictor | None
    ) -> list[Candidate]:
        """The best of each kind, for independent residuals (targets x rows) of unit variance.

        `fitted` are the groupings in the model.
        """
        columns = self.columns
        if len(columns) > SHORTLIST:
            size = np.abs(residuals) - np.abs(residuals).mean()
            priority = [
                sum(self._score(column, values) for values in (target[None], residuals, 2 * size)) for column in columns
            ]
            columns = [columns[j] for j in np.sort(np.argsort(priority)[-SHORTLIST:])]
        singles: list[Grouping] = [*self.columns, *self._cycles.calendar(numbers)]
        if not singles:
            return []
        means = [Candidate(ByGroup(single), self._score(single, residuals), len(singles)) for single in singles]
        coarse = list(dict.fromkeys([*fitted, *columns]))
        return [
            *sorted(means, key=lambda one: -one.score)[:_PER_KIND],
            *self._cells(residuals, coarse, columns),
            *self._slopes(residuals, coarse, numbers, predictor),
        ]

    def crossed(self, columns: list[Levels], most_cells: float) -> Grouping | None:
        """The cells of as many of the columns, smallest first, as give at most so many."""
        crossing: Grouping | None = None
        for column in sorted(columns, key=lambda column: (column.size, self._counts_of(column).max())):
            finer = column if crossing is None else Cells.over(crossing, column, self._inputs)
            if finer.size > most_cells:
                break
            crossing = finer
        return crossing

    def factors_by_strength(self, values: Array) -> list[Levels]:
        """In an order that owes nothing to the user's."""
        return sorted(self.factors, key=lambda factor: -self._between(factor, values[None])[0] / factor.size)

    def between_factors(self, values: Array) -> float:
        return sum(self._score(factor, values[None]) for factor in self.factors)

    def _counts_of(self, grouping: Grouping) -> Array:
        if grouping not in self._counts:
            self._counts[grouping] = np.bincount(self._inputs.evaluate(grouping), minlength=grouping.size)
        return self._counts[grouping]

    def _between(self, grouping: Grouping, values: Array) -> tuple[float, int]:
        """The sum of squares between the groups, averaged over the targets, and the number of groups."""
        sums, counts = inner(values, ByGroup(grouping)(self._inputs)), self._counts_of(grouping)
        return float((sums**2 / np.maximum(counts, 1)).sum() / len(values)), int(np.count_nonzero(counts))

    def _score(self, grouping: Grouping, values: Array) -> float:
        squares, count = self._between(grouping, values)
        return _chi_square_score(squares, count - 1, len(values))

    def _cells(self, residuals: Array, coarse: list[Grouping], columns: list[Levels]) -> Iterator[Candidate]:
        margins = {grouping: self._between(grouping, residuals) for grouping in coarse}
        found: dict[frozenset, tuple[float, Grouping, Levels]] = {}

        def refine(first: Grouping) -> None:
            for second in columns:
                parts = first.parts | second.parts
                if parts != first.parts and parts not in found and parts not in known:
                    found[parts] = self._beyond_margins(residuals, first, second, margins), first, second

        known = {grouping.parts for grouping in coarse}
        for grouping in coarse:
            refine(grouping)
        if not found:
            return
        # An interaction of three columns may barely show in any two.
        best = Cells.over(*max(found.values(), key=lambda entry: entry[0])[1:], self._inputs)
        if len(columns) > 2 and best.size < len(self._inputs) / _ROWS_A_CELL:
            margins[best] = self._between(best, residuals)
            refine(best)
            whole = self.crossed(columns, len(self._inputs) / (2 * _ROWS_A_CELL))
            if whole is not None and len(whole.parts) > 2 and whole.parts not in known:
                squares, count = self._between(whole, residuals)
                fitted = sum(margins[g][1] - 1 for g in columns if g.parts < whole.parts)
                yield Candidate(ByGroup(whole), _chi_square_score(squares, count - 1 - fitted, len(residuals)), 1)
        for score, first, second in sorted(found.values(), key=lambda entry: -entry[0])[:_PER_KIND]:
            if score > 0:
                yield Candidate(ByGroup(Cells.over(first, second, self._inputs)), score, len(found))

    def _beyond_margins(
        self, residuals: Array, first: Grouping, second: Grouping, margins: dict[Grouping, tuple[float, int]]
    ) -> float:
        size = first.size * second.size
        if size > _TABLE_CELLS_A_ROW * len(self._inputs):
            return 0.0
        if size > len(self._scratch):
            self._scratch = np.zeros((size, 2))
        codes = self._inputs.evaluate(first), self._inputs.evaluate(second)
        sums = [between_cells(*codes, second.size, residual, self._scratch[:size]) for residual in residuals]
        count = sums[0][1]
        if count > len(self._inputs) / _ROWS_A_CELL:
            return 0.0
        squares = sum(squares for squares, _ in sums) / len(sums) - margins[first][0] - margins[second][0]
        return _chi_square_score(squares, count - margins[first][1] - margins[second][1] + 1, len(sums))

    def _slopes(
        self, residuals: Array, coarse: list[Grouping], numbers: Array, predictor: LinearPredictor | None
    ) -> Iterator[Candidate]:
        waves: list[Multiplier] = [
            Wave(column, degree) for column in numbers[self._screen.n_values[numbers] > 2].tolist() for degree in (1, 2)
        ]
        if waves != self._waves:
            self._waves, self._centring = waves, {}
            self._wave_values = np.array([wave(self._inputs) for wave in waves]).reshape(-1, len(self._inputs))
        multipliers = waves if predictor is None else [*waves, predictor]
        groupings = [g for g in coarse if g.size <= len(self._inputs) / (2 * _ROWS_A_CELL)][:_MAX_SLOPED_GROUPINGS]
        if not groupings or not multipliers:
            return
        scores = np.zeros((len(groupings), len(multipliers)))
        for row, grouping in zip(scores, groupings, strict=True):
            if grouping not in self._centring:
                self._centring[grouping] = self._moments(grouping, self._wave_values)
            row[: len(waves)] = self._unequal_slopes(residuals, grouping, self._wave_values, *self._centring[grouping])
            if predictor is not None:
                values = self._inputs.evaluate(predictor)[None]
                row[-1:] = self._unequal_slopes(residuals, grouping, values, *self._moments(grouping, values))
        scores[:, 1 : len(waves) : 2] -= _PARABOLA_NATS
        for flat in np.argsort(-scores, axis=None)[:_PER_KIND]:
            g, m = divmod(flat, len(multipliers))
            yield Candidate(ByGroup(groupings[g], multipliers[m]), scores[g, m], scores.size)

    def _moments(self, grouping: Grouping, values: Array) -> tuple[Array, Array]:
        """Columns x groups: the means, and the sums of squares about them, which are zero if only rounding."""
        indicators, counts = ByGroup(grouping)(self._inputs), self._counts_of(grouping)
        sums = inner(values, indicators)
        means = np.ascontiguousarray(sums / np.maximum(counts, 1))
        squares = inner(values * values, indicators) - sums * means
        return means, squares * (squares > 1e-8 * counts)

    def _unequal_slopes(
        self, residuals: Array, grouping: Grouping, values: Array, means: Array, squares: Array
    ) -> Array:
        """Each row's own square is left out of the scores' squares, so that one wild row counts for nothing."""
        excess, df = np.zeros(len(values)), np.maximum(np.count_nonzero(squares, axis=1) - 1, 1)
        total = squares.sum(axis=1) + 1e-8
        for residual in residuals:
            sums = np.zeros((*means.shape, 2))
            add_slope_scores(self._inputs.evaluate(grouping), residual, values, means, sums)
            scores, own = sums[..., 0], sums[..., 1]
            each = ((scores**2 - own) / np.where(squares > 0, squares, np.inf)).sum(axis=1)
            common = (scores.sum(axis=1) ** 2 - own.sum(axis=1)) / total
            excess += (each - common) / np.maximum(own.sum(axis=1) / total, 1)
        return log_likelihood_ratio(len(residuals) * df + excess, len(residuals) * df)


def _chi_square_score(mean_squares: float, df: int, n_targets: int) -> float:
    """`log_likelihood_ratio` for one number, which is asked for too often to go through NumPy."""
    ratio = mean_squares / max(df, 1)
    return 0.5 * n_targets * df * (ratio - 1 - log(ratio)) if df > 0 and ratio > 1 else 0.0
