"""Rows that summarise other rows, recognised by their values and so in any language.

The evidence against a row is the chance that an ordinary row would agree as closely with a sum, a mean or another
statistic of the rest: the product, over its columns, of the share of values that lie as near.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import Enum
from math import comb, prod, sqrt

import numpy as np

from pycit._base import Array

FOOTER_ROWS = 12
_CERTAIN, _UNCLEAR = 1e-8, 1e-5  # chances below which a row is left out, and below which the run stops
_LIKELY = 1e-3  # the chance below which a row that summaries follow is one of them
_SAMPLED_ROWS = 10_000
_SUBTOTAL_ROWS = 20_000  # a table with subtotals has the first few of them by here
_MOST_SUBTOTALS = 30
_MOST_GROUP_ENDS = 3  # candidates for the first subtotal
_PIECE_ROWS = 2**16
_VALUES_FOR_UNIT = 200  # the values whose last digits show how a column was rounded
_RELATIVE_ERROR = 1e-12  # of a spreadsheet's arithmetic
_STATISTICS_TRIED = 10  # about so many; a later row may match any of them by chance
_NEIGHBOURS = 5
_COMMON = 3  # a value that occurs this often is no evidence: binary data are all minima and maxima


class RowLabel(Enum):
    """How a row begins, with the factor by which that makes a match less likely to be chance."""

    ORDINARY = 1.0
    UNUSUAL = 1e-4  # a gap in a full column, or a new word among repeated labels or among ids
    WORD_AMONG_NUMBERS = 1e-9


class Unclear(Exception):
    """This row may be data or a summary."""

    def __init__(self, row: int) -> None:
        super().__init__(row)
        self.row = row


class _Column:
    """A column's statistics down to any of its last rows, and how common a value is in it."""

    def __init__(self, values: Array, n_last: int) -> None:
        self.values, self._start = values, len(values) - n_last
        self.sample = _finite(values[: self._start : len(values) // _SAMPLED_ROWS + 1])
        self._centre = float(self.sample.mean()) if len(self.sample) else 0.0
        # In pieces, so that a long column is not copied.
        pieces = (values[at : min(at + _PIECE_ROWS, self._start)] for at in range(0, self._start, _PIECE_ROWS))
        self._moments = [self._moments_of(piece) for piece in pieces]
        few = self.sample[:: len(self.sample) // _VALUES_FOR_UNIT + 1]
        self.unit = min(map(_last_digit, few.tolist()), default=1.0)

    def _moments_of(self, values: Array) -> Array:
        values = _finite(values)
        centred = values - self._centre
        ends = values.min(initial=np.inf), values.max(initial=-np.inf)
        return np.array([len(values), centred.sum(), centred @ centred, *ends])

    def statistics(self, end: int) -> dict[str, float]:
        """Return the statistics of the rows above `end`."""
        moments = np.array([*self._moments, self._moments_of(self.values[self._start : end])])
        count, total, squares = moments[:, :3].sum(axis=0).tolist()
        if count < 2:
            return {}
        mean, squares = self._centre + total / count, max(squares - total**2 / count, 0.0)
        variance = squares / (count - 1)
        found = {"sum": mean * count, "count": count, "rows": end, "mean": mean, "variance": variance}
        found |= {"sd": sqrt(variance), "population sd": sqrt(squares / count), "se": sqrt(variance / count)}
        found |= {"min": moments[:, 3].min(), "max": moments[:, 4].max()}
        quartiles = np.quantile(_finite(self.values[:end]), [0.25, 0.5, 0.75]) if end <= _SUBTOTAL_ROWS else ()
        return found | dict(zip(("q1", "median", "q3"), quartiles, strict=False))

    def slack(self, n_terms: Array | int) -> Array | float:
        """Return how far a sum may lie from that of cells which were rounded for display."""
        return self.unit * np.sqrt(n_terms) * (self.unit < 1)

    def is_expected(self, row: int) -> bool:
        """Say whether a value is common, or carries on from the rows above as sorted values and row numbers do."""
        value, last, before = (float(self.values[max(row - back, 0)]) for back in range(3))
        return value in (last, 2 * last - before) or int(np.count_nonzero(self.sample == value)) >= _COMMON

    def chance(self, value: float, tolerance: float, itself: int = 0) -> float:
        """Return the chance that an ordinary value lies this near to `value`, which is `itself` times in the sample."""
        distances = np.sort(np.abs(self.sample - value))[itself:]
        if not len(distances):
            return 1.0
        k = min(_NEIGHBOURS, len(distances))
        reach = max(distances[k - 1], tolerance)
        # The density from the nearest values, which outside the column's range falls with the squared distance.
        density = k / len(distances) / reach * min(1.0, max(np.ptp(self.sample), self.unit) / reach) ** 2
        if self.unit == 1 and value % 1:  # a fraction among whole numbers
            density /= len(distances)
        return min(1.0, max(float(np.mean(distances <= tolerance)), float(density * tolerance)))


def find_footer(numbers: list[Array], n: int, label_of: Callable[[int], RowLabel]) -> int:
    """Return the first of the last rows that are statistics of those above, or `n`; raise `Unclear` in doubt."""
    n_last = min(FOOTER_ROWS, n // 2)
    columns = [_Column(values, n_last) for values in numbers]
    best, start, is_clear = _UNCLEAR, n, True
    for at in range(n - 1, n - n_last - 1, -1) if columns else ():
        statistics = [column.statistics(at) for column in columns]
        first = _chance_of_row(columns, statistics, at, label_of(at))
        # The rows after a summary are summaries too, and add to the evidence.
        later = range(at + 1, n)
        if all(_agrees(columns, statistics, row, label_of(row)) for row in later):
            if first == 1 and not _agrees(columns, statistics, at, RowLabel.ORDINARY):
                continue
            chances = (_chance_of_row(columns, statistics, row, label_of(row)) for row in later)
            chance = first * prod(min(1, _STATISTICS_TRIED * other) for other in chances)
            if chance < best:
                best, start, is_clear = chance, at, chance < _CERTAIN and first < _LIKELY
        elif first < _CERTAIN:
            raise Unclear(at)
    if not is_clear:
        raise Unclear(start)
    return start


def _matches(columns: list[_Column], statistics: list[dict[str, float]], row: int) -> Iterator[dict[int, float]]:
    """For each statistic, yield the columns in which the row equals it to its last digit, with that tolerance."""
    values = {j: float(column.values[row]) for j, column in enumerate(columns) if np.isfinite(column.values[row])}
    digits = {j: _last_digit(value) / 2 + _RELATIVE_ERROR * abs(value) for j, value in values.items()}
    for name in dict.fromkeys(name for found in statistics for name in found):
        tolerances = {j: digits[j] + (columns[j].slack(row) if name == "sum" else 0) for j in values}
        if name in ("min", "max"):  # an extreme is one of the column's cells, and may end in one 0
            tolerances |= {j: columns[j].unit / 2 for j in values if digits[j] < 10 * columns[j].unit}
        yield {
            j: float(tolerances[j]) for j in values if abs(values[j] - statistics[j].get(name, np.nan)) <= tolerances[j]
        }


def _chance_of_row(columns: list[_Column], statistics: list[dict[str, float]], row: int, label: RowLabel) -> float:
    """Return the chance that an ordinary row matches some statistic as well as this one does."""
    present = [j for j, column in enumerate(columns) if np.isfinite(column.values[row])]
    values = [column.values[row] for column in columns]
    outside = [not statistics[j]["min"] <= values[j] <= statistics[j]["max"] for j in present if statistics[j]]
    # A total of rows that have since been edited matches nothing.
    stale = any(outside) and (label is RowLabel.WORD_AMONG_NUMBERS or (label is RowLabel.UNUSUAL and all(outside)))
    best = _UNCLEAR / 2 if stale else 1.0
    for matched in filter(None, _matches(columns, statistics, row)):
        rare = {j: near for j, near in matched.items() if not columns[j].is_expected(row)}
        chance = comb(len(present), len(rare)) * prod(columns[j].chance(values[j], near) for j, near in rare.items())
        if chance < _UNCLEAR and _repeats_earlier_row([columns[j].values[: row + 1] for j in rare]):
            chance = 1.0
        best = min(best, min(chance, 1.0) * (label.value if len(matched) == len(present) else 1.0))
    return best


def _repeats_earlier_row(columns: list[Array]) -> bool:
    """Say whether an earlier row has the last row's values, as repeated measurements do."""
    return len(columns) > 1 and np.logical_and.reduce([values[:-1] == values[-1] for values in columns]).any()


def _agrees(columns: list[_Column], statistics: list[dict[str, float]], row: int, label: RowLabel) -> bool:
    """Say whether all of a row's numbers equal one statistic, or its label rules out that it is data."""
    n_present = sum(np.isfinite(column.values[row]) for column in columns)
    n_matched = max(map(len, _matches(columns, statistics, row)), default=0)
    return n_matched == n_present or label is RowLabel.WORD_AMONG_NUMBERS


def find_subtotal(numbers: list[Array]) -> int | None:
    """Return a row that holds the sums or means of the group of rows above it, or below it, if more such follow."""
    if not numbers or len(numbers[0]) <= 3:
        return None
    n = len(numbers[0])
    for rows in (slice(_SUBTOTAL_ROWS), slice(-1, -_SUBTOTAL_ROWS - 1, -1)):
        columns = [_Column(values[rows].astype(float), 0) for values in numbers]
        table = np.column_stack([column.values for column in columns])
        for mean in (False, True):
            for first, chance in _group_ends(columns, table, 0, mean):
                row = first
                for _ in range(_MOST_SUBTOTALS):
                    row, link = next(_group_ends(columns, table, row + 1, mean), (len(table), 1.0))
                    chance *= link
                if chance < _CERTAIN:
                    return first if rows.start is None else n - 1 - first
    return None


def _group_ends(columns: list[_Column], table: Array, start: int, mean: bool) -> Iterator[tuple[int, float]]:
    """Yield the first few rows that are the sum or the mean of those from `start` on, with the chance of that."""
    rest = table[start:]
    present = np.isfinite(rest)
    counts, sums = np.cumsum(present, axis=0)[1:-1], np.cumsum(np.where(present, rest, 0), axis=0)[1:-1]
    cells, units = rest[2:], np.array([column.unit for column in columns])
    if mean:
        expected = sums / np.maximum(counts, 1)
        tolerances = np.broadcast_to(np.where(units < 1, units, 0.5), sums.shape)
    else:
        expected = sums
        tolerances = units / 2 + np.column_stack([column.slack(counts[:, j]) for j, column in enumerate(columns)])
    tolerances = tolerances + _RELATIVE_ERROR * np.abs(expected)
    # A gap, or the group's own code, is no evidence either way.
    neutral = ~present[2:] | (cells == rest[1:-1])
    matched = (np.abs(cells - expected) <= tolerances) & ~neutral
    for at in np.flatnonzero((matched | neutral).all(axis=1) & matched.any(axis=1))[:_MOST_GROUP_ENDS].tolist():
        own = np.flatnonzero(matched[at]).tolist()
        # A series that changes slowly is always near the mean of its last values.
        drift = tolerances[at, own] / np.abs(cells[at, own] - rest[at + 1, own]) if mean else np.zeros(len(own))
        chances = [columns[j].chance(cells[at, j], tolerances[at, j], itself=1) for j in own]
        chance = float(np.prod(np.minimum(np.fmax(chances, drift), 1)))
        n_repeats = np.count_nonzero((table[:, own] == cells[at, own]).all(axis=1)) - 1
        # Each row of the group was another chance to match.
        yield start + at + 2, min(1.0, (at + 2) * max(chance, n_repeats / len(table)))


def _finite(values: Array) -> Array:
    return values[np.isfinite(values)].astype(float, copy=False)


def _last_digit(value: float) -> float:
    """Return the place value of a number's last digit, or 1 if it is whole."""
    mantissa, _, exponent = f"{value:.14e}".partition("e")
    return 10.0 ** min(0, int(exponent) - len(mantissa.partition(".")[2].rstrip("0")))
