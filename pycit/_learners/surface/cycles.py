"""Cycles along a column: those of the calendar, and any that the periodogram shows."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import log

import numpy as np

from pycit._base import Array
from pycit._learners.surface.groupings import ByGroup, Phases
from pycit._learners.surface.screen import Screen
from pycit._learners.surface.terms import Harmonics, Term

# In steps of an evenly spaced column: working days, days, months (and so quarters), hours.
_CALENDAR = (5, 7, 12, 24)
_LEAST_VALUES = 30
_MAX_STEPS = 1 << 17
_LEAST_CYCLES = 4  # slower waves are a smooth curve's
_MAX_PHASES = 60
_ROWS_A_HARMONIC, _MAX_HARMONICS = 100, 16
_PEAK_NATS = 3.0  # above the highest peak of noise, which passes it one time in twenty


@dataclass(frozen=True)
class _Axis:
    """A column as whole steps from its lowest value: its own steps if it has `exact` ones, and bins otherwise."""

    column: int
    origin: float
    step: float
    n_steps: int
    exact: bool

    def phases(self, period: int) -> Phases:
        return Phases(self.column, self.origin, self.step, period)


class Cycles:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._cyclic: set[int] = set()
        self._axes: dict[int, _Axis] = {}

    def calendar(self, columns: Array) -> list[Phases]:
        axes = [axis for axis in self._axes_of(columns) if axis.exact]
        return [axis.phases(period) for axis in axes for period in _CALENDAR if axis.n_steps >= _LEAST_CYCLES * period]

    def strongest(self, residual: Array, columns: Array, independent: bool) -> tuple[Term, float] | None:
        """The highest peak that chance would not give, for a residual of unit variance; and the nats it must gain.

        Only where the rows are `independent` is the peak's height itself most of the evidence.
        """
        axes, best = list(self._axes_of(columns)), None
        for axis in axes:
            places = (self._screen.inputs.linear[axis.column] - axis.origin) / axis.step
            sums = np.bincount((places + 0.5).astype(np.intp), residual)
            length = 2 << axis.n_steps.bit_length()
            lowest = _LEAST_CYCLES * length // axis.n_steps
            power = np.abs(np.fft.rfft(sums, length)[lowest:])
            by_chance = log(axis.n_steps * len(axes))
            excess = power.max() ** 2 / len(residual) - by_chance
            if excess > max(0 if axis.column in self._cyclic else _PEAK_NATS, best[0] if best else 0):
                best = excess, by_chance, axis, sums, (lowest + power.argmax()) / length, 1 / length
        if best is None:
            return None
        if best[0] > 2 * _PEAK_NATS:
            self._cyclic.add(best[2].column)  # a column with one clear cycle probably has more
        return _cycle(*best[2:], len(residual)), best[1] - 2 * _PEAK_NATS * independent

    def _axes_of(self, columns: Array) -> Iterator[_Axis]:
        for column in columns[self._screen.n_values[columns] >= _LEAST_VALUES].tolist():
            if column not in self._axes:
                self._axes[column] = _axis(column, self._screen.ordered[column])
            yield self._axes[column]


def _axis(column: int, ordered: Array) -> _Axis:
    gaps, span = np.diff(ordered), float(ordered[-1] - ordered[0])
    n_steps = round(min(span / gaps.min(where=gaps > 0, initial=span), 1e18))
    if n_steps < min(_MAX_STEPS, 20 * len(ordered)):
        steps = gaps * (n_steps / span)
        if np.abs(steps - np.rint(steps)).max() < 0.01:
            return _Axis(column, ordered[0], span / n_steps, n_steps, True)
    n_steps = min(1 << len(ordered).bit_length(), _MAX_STEPS) // 2 - 1
    return _Axis(column, ordered[0], span / n_steps, n_steps, False)


def _cycle(axis: _Axis, sums: Array, frequency: float, spacing: float, n_rows: int) -> Term:
    """The term for a peak near this many cycles a step."""
    for _ in range(3):
        near = frequency + spacing * np.array([-1, 0, 1])
        below, at, above = np.abs(np.exp(2j * np.pi * np.outer(near, np.arange(len(sums)))) @ sums)
        frequency += spacing * np.clip(0.5 * (above - below) / max(2 * at - above - below, 1e-300), -1, 1)
        spacing /= 4
    for multiple in (1, 2, 3):  # the peak may be a harmonic
        period = round(multiple / frequency)
        # A whole period will do if it drifts by under a tenth of a cycle from end to end.
        if axis.exact and period <= _MAX_PHASES and abs(multiple / period - frequency) * axis.n_steps < 0.1:
            return ByGroup(axis.phases(period))
    return Harmonics(
        axis.column, 2 * np.pi * frequency / axis.step, min(2 + n_rows // _ROWS_A_HARMONIC, _MAX_HARMONICS)
    )
