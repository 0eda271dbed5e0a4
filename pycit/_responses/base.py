"""What an outcome must say of itself: link(mean) = b x + f(z), and the score for b."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from pycit._base import Array, Rows
from pycit._data import Columns


class Terms(NamedTuple):
    """A score's parts by row, without the design's weights. x is centred by the `variances`."""

    variances: Array  # of each row's residual under the model: the working weights
    residuals: Array  # observed less expected
    centred: Array  # rows x columns
    scores: Array  # rows x columns; `residuals` times `centred`, unless the centre moves with time
    information: Array  # minus the derivative of the weighted sum of `scores`, in b


class Response(ABC):
    """The outcome in some rows, with their `weights`. The intercept is its own business: it is fitted at each call."""

    name: str  # of f, in the summary

    def __init__(self, y: Array, weights: Array | None) -> None:
        self.y, self.weights = y, np.ones(len(y)) if weights is None else weights

    @staticmethod
    @abstractmethod
    def read(y: Columns) -> tuple[Array, str]:
        """The values that the constructor takes, and the estimand in words. Raises for a y of another kind."""

    @classmethod
    def within(cls, sets: Array, y: Array) -> tuple[type["Response"], Array] | None:
        """The class and values whose in-sample score is free of the effects of many small `sets`, if there are any."""
        return cls, y

    @staticmethod
    def order(y: Array) -> Rows:
        """In which the constructor needs the rows."""
        return slice(None)

    @abstractmethod
    def terms(self, predictor: Array, x: Array, leverage: Array | None = None) -> Terms:
        """At this linear `predictor`. With `leverage`, each row's was fitted without that row, and so is noisy."""

    @abstractmethod
    def searched(self) -> Array:
        """A number a row whose mean given z has the terms that f needs."""

    @property
    def importance(self) -> Array:
        """How much each row tells, beside the other rows of its kind."""
        return np.ones(len(self.y))

    @staticmethod
    def event_share(y: Array) -> float:
        """Of the rows, by which the model's size is limited."""
        return float(np.mean(y > 0))

    def periods(self, most: int) -> list["Response"]:
        """Parts whose `terms` add up, and in each of which f may differ. A part has the last so many of the rows."""
        return [self]

    def spread(self, terms: Terms, shift: Array) -> Array:
        """Up to a constant, the residuals' standard deviation, where x adds `shift` to the predictor."""
        return np.sqrt(terms.variances + 1e-3 * terms.variances.mean())

    def model_variance(self, terms: Terms) -> tuple[float, float]:
        """Of the sum of one column of scores, and the number of events that would make it as near to normal."""
        squares = terms.centred[:, 0] ** 2
        own, dispersion = self.weights**2 * terms.variances * squares, self.dispersion(terms)
        return dispersion * float(own.sum()), float(
            own.sum() ** 2 / (dispersion * own @ (self.weights**2 * squares) + 1e-300)
        )

    def dispersion(self, terms: Terms) -> float:
        """The residuals' variance over the model's."""
        return 1.0

    def centred_terms(self, variances: Array, residuals: Array, x: Array) -> Terms:
        """For an outcome with one intercept."""
        weights = self.weights * variances
        centred = x - weights @ x / weights.sum()
        return Terms(variances, residuals, centred, centred * residuals[:, None], (centred.T * weights) @ centred)
