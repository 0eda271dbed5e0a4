"""hazard(t) = baseline(t) exp(b x + f(z)), for censored times: Cox's score, with Efron's rule for ties."""

from itertools import pairwise

import numpy as np

from pycit._base import Array
from pycit._data import Columns
from pycit._kernels.jit import plain
from pycit._kernels.risk_sets import risk_set_terms
from pycit._responses.base import Response, Terms
from pycit._responses.sets import Sets

# The periods grow as the cube root of the events over this, so that what they miss shrinks against the standard error.
_EVENTS_FOR_ONE_PERIOD = 25
_LEAST_EVENTS = 150  # in a period
_LEAST_LOG_RISK = -200.0  # below the largest, so that no risk set is empty by underflow
_LARGEST_SHIFT = 7.0  # of the log hazard, in the chance of an event


class Hazard(Response):
    """The rows, or each set's, are sorted by time. `y` is positive for an event; only those before row `stop` count."""

    name = "hazard"

    def __init__(self, y: Array, weights: Array | None, sets: Array | None = None, stop: int | None = None) -> None:
        super().__init__(y, weights, sets)
        is_event, self._opens_set = y[:stop] > 0, np.arange(len(y)) == 0
        if self.sets is not None:
            self._opens_set = self.sets.opens
            # The last of a set is alone at risk unless it is tied, and then its event says nothing.
            is_event &= ~np.append(self._opens_set[1:], True) | (~self._opens_set & (np.diff(y, prepend=0) == 0))
        self.events = np.flatnonzero(is_event)
        opens_time = self._opens_set | (np.diff(y, prepend=0) != 0)
        firsts = np.flatnonzero(opens_time[self.events])
        self._ties = np.zeros(len(y), np.intp)
        self._ties[self.events[firsts]] = np.diff(firsts, append=len(self.events))

    @staticmethod
    def read(y: Columns) -> tuple[Array, str]:
        return y.values[:, 0], "hazard ratio: factor on the hazard for a unit of x, given z"

    @staticmethod
    def order(y: Array) -> Array:
        return np.argsort(2 * np.abs(y) + (y < 0), kind="stable")  # at a tie, the censored are still at risk

    def terms(self, predictor: Array, x: Array, leverage: Array | None = None, in_time: Array | None = None) -> Terms:
        """`in_time` has a factor for each event, the same at a tie, by which that moment is weighted.

        With it, only the residuals and the scores have a meaning.
        """
        risks, factors = np.exp(np.maximum(predictor - predictor.max(), _LEAST_LOG_RISK)), np.ones(len(x))
        if in_time is not None:
            factors[self.events] = in_time
        weights, x = plain(self.weights, float), plain(x, float)
        expected, centred, scores = risk_set_terms(self._ties, self._opens_set, weights, risks, x, factors)
        information, residuals = (x.T * weights) @ centred, -expected
        residuals[self.events] += factors[self.events]
        centred /= (expected + 1e-300)[:, None]
        return Terms(expected, residuals, centred, scores, information)

    def searched(self) -> Array:
        """The log-rank scores."""
        return self.terms(np.zeros(len(self.y)), np.empty((len(self.y), 0))).residuals

    def effective_events(self, sets: Sets) -> Array:
        """1 - 1 / r for an event among r at risk."""
        counts = np.zeros(len(self.y))
        counts[self.events] = 1 - 1 / (sets.starts[sets.codes] + sets.sizes - np.arange(len(self.y)))[self.events]
        return counts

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
        if self.sets is not None:
            return [self]
        starts = [0, *np.searchsorted(np.abs(self.y), self._cuts(most)).tolist(), len(self.y)]
        if len(starts) == 2:
            return [self]
        return [Hazard(self.y[a:], self.weights[a:], stop=b - a) for a, b in pairwise(starts)]

    def spread(self, terms: Terms, shift: Array) -> Array:
        """A row's own expected count follows its outcome, so the chance of an event stands in for it."""
        factors = np.exp(np.clip(shift, -_LARGEST_SHIFT, _LARGEST_SHIFT))
        return np.sqrt(-np.expm1(-factors * len(self.events) / len(self.y)))
