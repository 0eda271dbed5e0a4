"""A test of every value of a coefficient, as a table that can be inverted."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

_FAR = 3.0  # the statistic out to which the table is traced; beyond, it goes on in a straight line
_STEPS = (1.0, 2.0, 3.2, 5.0, 8.0, 13.0, 20.0)  # in standard errors
_STRAIGHT = 0.004  # a statistic within this of 1 at one standard error needs no more points
_MOST_EVEN_STEPS = 60
_LEAST_AT_ZERO = 0.5  # a smaller statistic (p > 0.6) decides no interval of a usual level


@dataclass(frozen=True)
class Profile:
    """The test's `statistics` at some rising `values` of the coefficient. They fall, and are interpolated linearly."""

    values: tuple[float, ...]
    statistics: tuple[float, ...]

    @classmethod
    def traced(cls, statistic: Callable[[float], float], root: float, step: float) -> "Profile":
        """Follow `statistic` both ways from its `root`. `step` is about a standard error."""
        points = [(root, 0.0)]
        for side in (-1, 1):
            reached = 0.0
            for steps in _STEPS:
                value = root + side * steps * step
                if not (distance := -side * statistic(value)) > reached:
                    continue
                points.append((value, -side * (reached := distance)))
                if steps == 1 and abs(distance - 1) < _STRAIGHT:
                    points.append((root + side * 2 * _FAR * step, -side * 2 * _FAR * distance))
                    break
                if distance > _FAR:
                    break
        return cls(*zip(*sorted(points), strict=True))

    @classmethod
    def unbounded(cls, statistic: Callable[[float], float], toward: float, step: float) -> "Profile":
        """Follow from zero a `statistic` that has no root, but fades on the side of `toward`."""
        side = math.copysign(1, toward)
        points = [(0.0, at_zero := statistic(0.0))]
        for way in (side, -side):
            size = side * at_zero
            for value in way * step * np.arange(1, _MOST_EVEN_STEPS):
                if size < _LEAST_AT_ZERO if way == side else size > _FAR:
                    break
                if way * side * (size - side * (found := statistic(value))) > 0:
                    points.append((float(value), found))
                    size = side * found
        return cls(*zip(*sorted(points), strict=True))

    def through_zero(self, statistic: float, estimate: float) -> "Profile":
        """Take this as the statistic at zero, so that an interval excludes zero exactly when that test rejects."""
        if abs(statistic) < _LEAST_AT_ZERO and abs(self.statistic(0.0)) < 2 * _LEAST_AT_ZERO:
            return self
        statistic = math.copysign(max(abs(statistic), _LEAST_AT_ZERO), estimate)
        pairs = zip(self.values, self.statistics, strict=True)
        points = [(0.0, statistic), *((value, other) for value, other in pairs if value * (statistic - other) > 0)]
        return Profile(*zip(*sorted(points), strict=True))

    def statistic(self, value: float) -> float:
        """Return the test's statistic at this value of the coefficient."""
        return _on_line(value, self.values, self.statistics)

    def interval(self, quantile: float) -> tuple[float, float]:
        """Return the values whose statistic is within `quantile` of zero."""
        rising, first, last = [-statistic for statistic in self.statistics], self.statistics[0], self.statistics[-1]
        return (
            _on_line(-quantile, rising, self.values) if first >= min(quantile, _FAR) else -math.inf,
            _on_line(quantile, rising, self.values) if -last >= min(quantile, _FAR) else math.inf,
        )


def _on_line(at: float, knots: Sequence[float], heights: Sequence[float]) -> float:
    """Interpolate, and beyond the knots extend the nearest piece."""
    if len(knots) == 1:
        return heights[0]
    k = min(max(int(np.searchsorted(knots, at)), 1), len(knots) - 1)
    return heights[k - 1] + (at - knots[k - 1]) * (heights[k] - heights[k - 1]) / (knots[k] - knots[k - 1])
