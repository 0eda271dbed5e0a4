"""The law of one x column, row by row."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from pycit._base import Array, Rows, cached
from pycit._kernels.odds import Exponential, LocationScale, Lookup, Odds
from pycit._kernels.streams import categories
from pycit.conditional._shape import Shape

_HERMITE_NODES, _HERMITE_WEIGHTS = hermegauss(20)
_HERMITE_WEIGHTS /= _HERMITE_WEIGHTS.sum()


@dataclass(frozen=True)
class Continuous:
    """x = mean + scale * noise, the noise standard normal unless it has a `shape`."""

    location: Array
    spread: Array
    shape: Shape | None = None

    @property
    def mean(self) -> Array:
        return self.location[:, None]

    @property
    def scale(self) -> Array:
        return self.spread[:, None]

    def take(self, rows: Rows) -> "Continuous":
        return Continuous(self.location[rows], self.spread[rows], self.shape)

    def from_normal(self, scores: Array) -> Array:
        x = self.scale * (scores if self.shape is None else self.shape.from_normal(scores))
        x += self.mean
        return x

    def nodes(self) -> tuple[Array, Array]:
        noise, weights = (_HERMITE_NODES, _HERMITE_WEIGHTS) if self.shape is None else self.shape.nodes
        return self.mean + self.scale * noise, np.broadcast_to(weights, (len(self.location), len(weights)))

    @property
    def first_statistic(self) -> tuple[float, float]:
        """The centre and the unit of x in `natural`."""
        return self.location.mean(), self.spread.mean()

    def natural(self, x: Array) -> Exponential:
        """The Gaussian form, whatever the shape."""
        centre, unit = self.first_statistic
        t, precision = (x[:, None] - centre) / unit, (unit / self.scale) ** 2
        eta = (self.mean - centre) / unit * precision
        if np.ptp(self.spread) == 0:
            return Exponential(t, eta)
        return Exponential(np.hstack([t, t * t]), np.hstack([eta, -precision / 2]))

    def odds(self, x: Array) -> Odds:
        if self.shape is None:
            return self.natural(x)
        return LocationScale(x, self.location, self.spread, *self.shape.log_density)


class _Finite(ABC):
    """What laws on a few values share."""

    @property
    @abstractmethod
    def support(self) -> Array: ...

    @property
    @abstractmethod
    def probabilities(self) -> Array:
        """Rows x values."""

    def from_normal(self, scores: Array) -> Array:
        from scipy.special import ndtri

        # Compared as normal scores, which saves a distribution function for every draw.
        thresholds = ndtri(np.clip(self.probabilities.cumsum(axis=1), 1e-300, 1 - 1e-16))
        return self.support.take(categories(thresholds, scores))

    def nodes(self) -> tuple[Array, Array]:
        weights = self.probabilities
        return np.broadcast_to(self.support, weights.shape), weights


@dataclass(frozen=True)
class Classes(_Finite):
    """A factor: `table` is rows x levels."""

    table: Array
    first_statistic = (0.0, 1.0)

    @property
    def support(self) -> Array:
        return np.arange(float(self.table.shape[1]))

    @property
    def probabilities(self) -> Array:
        return self.table

    @property
    def mean(self) -> Array:
        return self.table[:, 1:]

    @cached
    def scale(self) -> Array:
        return np.sqrt(self.mean * (1 - self.mean))

    def take(self, rows: Rows) -> "Classes":
        return Classes(self.table[rows])

    def natural(self, x: Array) -> Exponential:
        logs = np.log(np.maximum(self.table, 1e-12))
        return Exponential(1.0 * (x[:, None] == self.support[1:]), logs[:, 1:] - logs[:, :1])

    def odds(self, x: Array) -> Odds:
        return Lookup(x.astype(np.intp), np.log(np.maximum(self.table, 1e-300)))


@dataclass(frozen=True)
class Tilted(_Finite):
    """A number on a few `values`, with probability proportional to base * exp(eta . powers of x).

    Binary, Poisson and binomial laws all have this form. The powers are of (x - centre) / unit.
    """

    values: Array
    log_base: Array
    first_statistic: tuple[float, float]  # that centre and unit
    eta: Array
    first_moments: Array  # rows x 2: the mean and the standard deviation

    @property
    def support(self) -> Array:
        return self.values

    @property
    def probabilities(self) -> Array:
        return tilt(self.log_base, self._powers(self.values), self.eta)

    @property
    def mean(self) -> Array:
        return self.first_moments[:, :1]

    @property
    def scale(self) -> Array:
        return self.first_moments[:, 1:]

    def take(self, rows: Rows) -> "Tilted":
        return replace(self, eta=self.eta[rows], first_moments=self.first_moments[rows])

    def natural(self, x: Array) -> Exponential:
        return Exponential(self._powers(x), self.eta.copy())

    def odds(self, x: Array) -> Odds:
        return self.natural(x)

    def _powers(self, x: Array) -> Array:
        centre, unit = self.first_statistic
        return powers((x - centre) / unit, self.eta.shape[1])


Marginal = Continuous | Classes | Tilted


def powers(values: Array, count: int) -> Array:
    return values[:, None] if count == 1 else np.column_stack([values, values * values])


def tilt(log_base: Array, statistics: Array, eta: Array) -> Array:
    """Rows x values: the probabilities at each row's natural parameters."""
    logs = np.dot(statistics, eta.T) + log_base[:, None]
    weights = np.exp(np.maximum(logs - logs.max(axis=0), -300))
    return (weights / weights.sum(axis=0)).T


def binary(values: Array, probability: Array) -> Tilted:
    """The law that takes the second of two `values` with the given probabilities."""
    low, gap = values[0], values[1] - values[0]
    safe = np.clip(probability, 1e-15, 1 - 1e-15)
    moments = np.column_stack([low + gap * probability, gap * np.sqrt(safe * (1 - safe))])
    return Tilted(values, np.zeros(2), (low, gap), np.log(safe / (1 - safe))[:, None], moments)
