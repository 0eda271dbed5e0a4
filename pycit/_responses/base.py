"""An outcome with the model link(mean) = b x + f(z), and the score for b."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from pycit._base import Array
from pycit._data import Columns
from pycit._responses.sets import Sets

_LEAST_VARIANCE = 1e-3  # of the mean, in a residual's standard deviation


class Terms(NamedTuple):
    """A score's parts by row, without the design's weights. x is centred by the `variances`."""

    variances: Array  # of each row's residual under the model: the working weights
    residuals: Array  # observed less expected
    centred: Array  # rows x columns
    scores: Array  # rows x columns; `residuals` times `centred`, unless the rows' residuals depend on each other
    information: Array  # minus the derivative of the weighted sum of `scores`, in b


class Response(ABC):
    """The outcome in some rows, with their `weights`. `terms` fits the intercept, so a predictor needs none.

    With the labels of `sets`, in order, each set has an intercept of its own, and the score is conditional on it.
    """

    name: str  # of f, in the summary

    def __init__(self, y: Array, weights: Array | None, sets: Array | None = None) -> None:
        self.y, self.weights = y, np.ones(len(y)) if weights is None else weights
        self.sets = None if sets is None else Sets(sets)

    @staticmethod
    @abstractmethod
    def read(y: Columns) -> tuple[Array, str]:
        """The values that the constructor takes, and the estimand in words. Raises for a y of another kind."""

    @staticmethod
    def order(y: Array) -> Array:
        """In which the constructor needs the rows, or those of each set."""
        return np.arange(len(y))

    def take(self, rows: Array, weights: Array) -> "Response":
        return type(self)(self.y[rows], weights, None if self.sets is None else self.sets.codes[rows])

    @abstractmethod
    def terms(self, predictor: Array, x: Array, leverage: Array | None = None) -> Terms:
        """At this linear `predictor`. With `leverage`, each row's was fitted without that row, and so is noisy."""

    @abstractmethod
    def searched(self) -> Array:
        """A number a row whose mean given z has the terms that f needs."""

    @property
    def importance(self) -> Array:
        """The relative chance that a row is among those fitted on, within the events or within the rest."""
        return np.ones(len(self.y))

    @staticmethod
    def event_share(y: Array) -> float:
        """Of the rows, by which the model's size is limited."""
        return float(np.mean(y > 0))

    def effective_events(self, sets: Sets) -> Array:
        """What each row adds to the events that limit the model's size, once the `sets` are conditioned on."""
        return (self.y > 0) * (1 - 1 / sets.sizes)

    @property
    def informative(self) -> Array:
        """Which rows can bear on the score: all but those of a set whose outcomes its own intercept determines."""
        sets = self.sets
        return np.ones(len(self.y), bool) if sets is None else sets.sums(self.effective_events(sets)) > 0

    def chances(self, predictor: Array, sets: Sets) -> Array:
        """That each row has a given one of its set's events."""
        return sets.shares(predictor)

    def periods(self, most: int) -> list["Response"]:
        """Parts whose `terms` add up, and in each of which f may differ. A part has the last so many of the rows."""
        return [self]

    def spread(self, terms: Terms, shift: Array) -> Array:
        """Up to a constant, the residuals' standard deviation, where x adds `shift` to the predictor."""
        return np.sqrt(terms.variances + _LEAST_VARIANCE * terms.variances.mean())

    def model_variance(self, terms: Terms) -> tuple[float, float]:
        """Of the sum of one column of scores, and the number of events that would make it as near to normal."""
        squares = (self.weights * terms.centred[:, 0]) ** 2
        own, dispersion = terms.variances * squares, self.dispersion(terms)
        return dispersion * float(own.sum()), float(own.sum() ** 2 / (dispersion * own @ squares + 1e-300))

    def dispersion(self, terms: Terms) -> float:
        """The residuals' variance over the model's."""
        return 1.0

    def centred_terms(self, variances: Array, residuals: Array, x: Array) -> Terms:
        """For residuals that are independent but for the intercepts."""
        weights = self.weights * variances
        centred = x - (weights @ x / weights.sum() if self.sets is None else self.sets.means(x, weights))
        return Terms(variances, residuals, centred, centred * residuals[:, None], (centred.T * weights) @ centred)
