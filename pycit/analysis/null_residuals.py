"""Null responses from a flexible fit of y on z, plus the residuals of rows with similar z."""

from dataclasses import replace

import numpy as np

from pycit._base import Array
from pycit._data import Columns, Sample
from pycit._data.checks import MAX_LEVELS
from pycit._learners.absorption import Absorber, absorbed_effects, without
from pycit._learners.base import as_classes, single_columns
from pycit._nuisance.inferred import design_in
from pycit.analysis.null_donors import SharedShocks, donors_for
from pycit.analysis.null_surface import smooth, standardised

_MOST_COORDINATES = 6
_LEAST_RELEVANCE = 0.1
_MOST_LEVERAGE = 0.9
_LEAST_PROBABILITY = 1e-3
# A y with so few distinct values a row, or with one value so common, keeps to the values that it has.
_DISCRETE_SHARE = 0.2


def covariates(sample: Sample) -> Array:
    """z as numbers, less the categories that are absorbed."""
    z = without(sample.z, absorbed_effects(sample.z, MAX_LEVELS), MAX_LEVELS)
    return standardised(z.select(z.informative).dense())


class ResidualNull:
    """Draws samples whose y depends on z as the real one does, and on x only by the `shift` asked for."""

    def __init__(self, sample: Sample) -> None:
        self._sample, self._design = sample, design_in(sample)
        z, x, y, cluster = covariates(sample), standardised(sample.x.dense()), sample.y.dense(), self._design.units
        fixed_effects = np.zeros_like(y)
        if effects := absorbed_effects(sample.z, MAX_LEVELS):
            x, within = (Absorber(effects, sample.z, None).residuals(values.T).T for values in (x, y))
            y, fixed_effects = within, y - within
        # A fit to y copies a little of each row's y, and a real effect of x with it. So the part of y
        # that follows x's residuals is taken out first.
        of_x = smooth(z, x, cluster)
        x_left = x - of_x.fitted
        of_y = smooth(z, y, cluster, others=x_left)
        self._mean, self._effect_of_x = of_y.fitted.copy(), np.empty_like(y)
        for j, smoothed in enumerate(of_y.others):
            slopes = np.linalg.lstsq(x_left - smoothed, y[:, j] - of_y.fitted[:, j], rcond=1e-8)[0]
            self._mean[:, j] -= smoothed @ slopes
            self._effect_of_x[:, j] = x_left @ slopes
        self._residual = (y - self._mean - self._effect_of_x) / np.sqrt(1 - of_y.leverage.clip(0, _MOST_LEVERAGE))
        self._mean += fixed_effects
        self._shocks = SharedShocks(self._design, self._residual)
        self._residual -= self._shocks.observed

        relevance = np.maximum(np.maximum(of_x.relevance, of_y.relevance), _LEAST_RELEVANCE)
        chosen = np.argsort(-relevance, kind="stable")[:_MOST_COORDINATES]
        place = z[:, chosen] * relevance[chosen]
        self._columns = single_columns(sample.y)
        self._classes = [as_classes(column) for column in self._columns]
        if None in self._classes:
            size = np.abs(standardised(self._residual)).mean(axis=1, keepdims=True)
            place = np.column_stack([place, 3 * smooth(z, size, cluster).fitted])
        self._donors = donors_for(place, self._design)
        self._local_bias = self._donors.average(self._residual)
        self._supports = [_support(column.values[:, 0]) for column in self._columns]
        self.description = "a Gaussian process on z, plus the residuals of " + self._donors.description

    def draw(self, rng: np.random.Generator, shift: Array | float = 0.0) -> Sample:
        """`shift` is added to a number, and to the log odds of the last of several classes."""
        rows, signs = self._donors.draw(rng)
        # With a random sign, x's part gives y its full spread again and says nothing of any row's x.
        numbers = self._mean + self._residual[rows] + signs[:, None] * self._effect_of_x[rows] + self._shocks.draw(rng)
        drawn, start = [], 0
        for classes, support, column in zip(self._classes, self._supports, self._columns, strict=True):
            own = slice(start, start + column.dense_width)
            start = own.stop
            if classes is None:
                drawn.append(_rounded(numbers[:, own.start] + shift, support, rng))
            else:
                probabilities = _probabilities(self._mean[:, own] + self._local_bias[:, own], column)
                codes = _draw_classes(probabilities, shift, self._uniform(rows, classes[0], probabilities, rng))
                drawn.append(codes if column.levels[0] else classes[1][codes, 0])
        return replace(self._sample, y=self._sample.y.with_values(np.column_stack(drawn)))

    def _uniform(self, rows: Array, codes: Array, probabilities: Array, rng: np.random.Generator) -> Array:
        """Uniform numbers that are as alike within a cluster as the donor's classes are."""
        fresh = rng.random(len(codes))
        if self._design.units is None:
            return fresh
        own = np.arange(len(codes)), codes
        return (probabilities.cumsum(axis=1)[own] - fresh * probabilities[own])[rows]


def _support(values: Array) -> Array | None:
    distinct, counts = np.unique(values, return_counts=True)
    limit = _DISCRETE_SHARE * len(values)
    return distinct if len(distinct) <= limit or counts.max() >= limit else None


def _rounded(values: Array, support: Array | None, rng: np.random.Generator) -> Array:
    """Move each value to the observed one below or above it, with probabilities that keep its mean."""
    if support is None:
        return values
    places = np.interp(values, support, np.arange(len(support)))
    return support[np.minimum(places + rng.random(len(values)), len(support) - 1).astype(np.intp)]


def _probabilities(mean: Array, column: Columns) -> Array:
    """Each class's probability, from the mean of a factor's dummies or of a two-valued number."""
    if not column.levels[0]:
        mean = (mean - column.values.min()) / np.ptp(column.values)
    probabilities = np.column_stack([1 - mean.sum(axis=1), mean]).clip(_LEAST_PROBABILITY, None)
    return probabilities / probabilities.sum(axis=1, keepdims=True)


def _draw_classes(probabilities: Array, shift: Array | float, uniform: Array) -> Array:
    odds = probabilities.copy()
    odds[:, -1] *= np.exp(np.clip(shift, -50, 50))
    bounds = odds.cumsum(axis=1)
    return (uniform[:, None] * bounds[:, -1:] > bounds[:, :-1]).sum(axis=1)
