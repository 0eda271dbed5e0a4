"""hazard(t) = baseline(t) exp(b x + f(z)), for censored times: Cox's score, with Efron's rule for ties."""

from itertools import pairwise

import numpy as np

from pycit._base import Array
from pycit._data import Columns
from pycit._responses.base import Response, Terms

# The periods grow as the cube root of the events over this, so that what they miss shrinks against the standard error.
_EVENTS_FOR_ONE_PERIOD = 25
_LEAST_EVENTS = 150  # in a period
_LEAST_LOG_RISK = -500.0  # below the largest, so that no risk set is empty by underflow
_LEAST_LOG_RISK_IN_SET = -12.0  # a set's sum is the difference of two long ones, which must not lose it
_TIMES_A_SET = 2.0**26


class Hazard(Response):
    """The rows are sorted by time, and `y` is positive for an event. Only the events before row `stop` count."""

    name = "hazard"

    def __init__(self, y: Array, weights: Array | None, stop: int | None = None) -> None:
        super().__init__(y, weights)
        self.events = np.flatnonzero(y[:stop] > 0)
        times = y[self.events]
        first = np.diff(times, prepend=0) > 0
        self._firsts, self._tie = np.flatnonzero(first), first.cumsum() - 1  # of each distinct time; of each event
        self._counts = np.diff(self._firsts, append=len(times))
        self._starts = self.events[self._firsts]  # the first row at risk
        self._passed = np.repeat(np.arange(len(self._starts) + 1), np.diff(self._starts, prepend=0, append=len(y)))
        # Efron: the l-th of d tied events finds l / d of each of them gone, and has their mean weight.
        self._gone = ((np.arange(len(times)) - self._firsts[self._tie]) / self._counts[self._tie])[:, None]
        self._mass = self._tie_means(self.weights[self.events, None])

    @staticmethod
    def read(y: Columns) -> tuple[Array, str]:
        return y.values[:, 0], "hazard ratio: factor on the hazard for a unit of x, given z"

    @classmethod
    def within(cls, sets: Array, y: Array) -> tuple[type[Response], Array]:
        return StratifiedHazard, y + np.sign(y) * sets * _TIMES_A_SET

    @staticmethod
    def order(y: Array) -> Array:
        return np.argsort(2 * np.abs(y) + (y < 0), kind="stable")  # at a tie, the censored are still at risk

    def terms(self, predictor: Array, x: Array, leverage: Array | None = None, in_time: Array | None = None) -> Terms:
        """`in_time` has a factor for each event, the same at a tie, by which that moment is weighted.

        With it, only the residuals and the scores have a meaning.
        """
        risks = self._risks(predictor)
        with_one = np.column_stack([np.ones(len(x)), x])
        sums = self._risk_set_sums(with_one * (self.weights * risks)[:, None])
        means, jumps = sums / sums[:, :1], self._mass / sums[:, :1]
        factors = np.ones((len(jumps), 1)) if in_time is None else in_time[:, None]
        integrals = self._while_at_risk(jumps * factors * means) * risks[:, None]
        expected = integrals[:, 0]
        compensator = x * expected[:, None] - integrals[:, 1:]
        scores, residuals = -compensator, -expected
        scores[self.events] += factors * (x[self.events] - self._tie_means(means[:, 1:]))
        residuals[self.events] += factors[:, 0]
        centred = compensator / np.where(expected > 0, expected, np.inf)[:, None]
        return Terms(expected, residuals, centred, scores, (x.T * self.weights) @ compensator)

    def _risks(self, predictor: Array) -> Array:
        return np.exp(np.maximum(predictor - predictor.max(), _LEAST_LOG_RISK))

    def _from_each_time_on(self, values: Array) -> Array:
        return np.add.reduceat(values, self._starts)[::-1].cumsum(axis=0)[::-1]

    def _up_to_each_row(self, running_totals: Array) -> Array:
        return running_totals.take(self._passed, axis=0)

    def _risk_set_sums(self, values: Array) -> Array:
        """Events x columns."""
        sums = self._from_each_time_on(values)
        if len(self._starts) == len(self.events):
            return sums
        return sums[self._tie] - self._gone * np.add.reduceat(values[self.events], self._firsts)[self._tie]

    def _while_at_risk(self, values: Array) -> Array:
        """Rows x columns: the sum over the events for which the row was at risk."""
        ties = len(self._starts) < len(self.events)
        by_time = np.add.reduceat(values, self._firsts) if ties else values
        totals = self._up_to_each_row(np.vstack([np.zeros(values.shape[1]), by_time.cumsum(axis=0)]))
        if ties:
            totals[self.events] -= np.add.reduceat(values * self._gone, self._firsts)[self._tie]
        return totals

    def _tie_means(self, values: Array) -> Array:
        if len(self._starts) == len(self.events):
            return values
        return (np.add.reduceat(values, self._firsts) / self._counts[:, None])[self._tie]

    def searched(self) -> Array:
        """The log-rank scores."""
        return self.terms(np.zeros(len(self.y)), np.empty((len(self.y), 0))).residuals

    def _cuts(self, most: int) -> Array:
        """The times at which periods with about equal numbers of events begin, after the first."""
        times = self.y[self.events]
        count = min(most, max(len(times) // _LEAST_EVENTS, 1), round((len(times) / _EVENTS_FOR_ONE_PERIOD) ** (1 / 3)))
        places = [0]
        for place in np.searchsorted(times, times[len(times) * np.arange(1, count) // count]).tolist():
            if min(place - places[-1], len(times) - place) >= _LEAST_EVENTS / 2:  # ties move a cut
                places.append(place)
        return times[places[1:]]

    def periods(self, most: int) -> list[Response]:
        starts = [0, *np.searchsorted(np.abs(self.y), self._cuts(most)).tolist(), len(self.y)]
        if len(starts) == 2:
            return [self]
        return [Hazard(self.y[a:], self.weights[a:], b - a) for a, b in pairwise(starts)]

    def spread(self, terms: Terms, shift: Array) -> Array:
        """A row's own expected count follows its outcome, so the chance of an event stands in for it."""
        return np.sqrt(-np.expm1(-np.exp(np.clip(shift, -7, 7)) * len(self.events) / len(self.y)))


class StratifiedHazard(Hazard):
    """With a baseline for each set of rows. The sets' times follow each other in `y`, as `within` lays them out."""

    def __init__(self, y: Array, weights: Array | None) -> None:
        super().__init__(y, weights)
        new = np.diff(np.abs(y) // _TIMES_A_SET, prepend=-1) > 0
        self._set, self._bounds = new.cumsum() - 1, np.append(np.flatnonzero(new), len(y))

    def _risks(self, predictor: Array) -> Array:
        largest = np.maximum.reduceat(predictor, self._bounds[:-1])[self._set]
        return np.exp(np.maximum(predictor - largest, _LEAST_LOG_RISK_IN_SET))

    def _from_each_time_on(self, values: Array) -> Array:
        before = np.vstack([np.zeros(values.shape[1]), values.cumsum(axis=0)])
        return before[self._bounds[self._set[self._starts] + 1]] - before[self._starts]

    def _up_to_each_row(self, running_totals: Array) -> Array:
        return running_totals[self._passed] - running_totals[np.searchsorted(self._starts, self._bounds)[self._set]]

    def periods(self, most: int) -> list[Response]:
        return [self]
