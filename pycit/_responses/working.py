"""The fitted working model of an outcome given z, with x's residuals under its weights."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pycit._base import Array
from pycit._responses.base import Response, Terms


class Period(NamedTuple):
    """The predictor and x's residuals, in the rows of one part of the response.

    A row's weight follows its own outcome, so its two errors of fit are correlated. The bias that this causes is
    opposite in left-out and in-sample fits, and cancels with one of each: the predictor is without its own row, or
    its own set, and x's residual is with it, scaled up by the mean leverage.
    """

    response: Response
    predictor: Array
    x: Array


@dataclass(frozen=True)
class Working:
    """The model at these `coefficients` of x. Others lie along x's residuals, where f need not be fitted again."""

    periods: Sequence[Period]
    coefficients: Array
    x_mean: Array
    unit_change: Array | None  # in x's residuals, from leaving out the row's whole unit
    leverage: Array | None = None  # where each row was left out of its predictor
    noise: Array | None = None  # where each set was: the variance of the predictor's error within the set

    def terms(self, change: Array | None = None) -> Terms:
        """Summed over the periods, with `change` added to the coefficients."""
        return summed(self._terms_in(period, change) for period in self.periods)

    def _terms_in(self, period: Period, change: Array | None) -> Terms:
        response, predictor, x = period
        if change is not None:
            predictor = predictor + x @ change
        if self.noise is not None and response.sets is not None:
            # To second order, noise moves the conditional means as a shift of -noise * chances would, which
            # inflates b. Undoing that shift is Firth's adjustment.
            predictor = predictor + self.noise * response.chances(predictor, response.sets)
        return response.terms(predictor, x, self.leverage)

    def moved(self, change: Array) -> "Working":
        periods = [period._replace(predictor=period.predictor + period.x @ change) for period in self.periods]
        return replace(self, periods=periods, coefficients=self.coefficients + change)

    def of(self, combinations: Array) -> "Working":
        """The same model, for these combinations of x's columns (columns x combinations)."""
        if np.array_equal(combinations, np.eye(len(combinations))):
            return self
        periods = [period._replace(x=period.x @ combinations) for period in self.periods]
        unit_change = None if self.unit_change is None else self.unit_change @ combinations
        return replace(self, periods=periods, unit_change=unit_change)


def summed(parts: Iterator[Terms]) -> Terms:
    """x's centred value becomes its mean over the periods, weighted by the variances."""
    total, count = next(parts), 1
    for part in parts:
        if count == 1:
            np.multiply(total.centred, total.variances[:, None], out=total.centred)
        count += 1
        for whole, own in zip(total, part._replace(centred=part.centred * part.variances[:, None]), strict=True):
            whole[-len(own) :] += own
    if count > 1:
        np.divide(total.centred, total.variances[:, None] + 1e-300, out=total.centred)
    return total
