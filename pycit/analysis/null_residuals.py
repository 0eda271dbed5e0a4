"""Null responses from a flexible fit of y on z, plus the residuals of rows with similar z."""

from dataclasses import replace

import numpy as np

from pycit._base import Array
from pycit._data import Columns, Sample
from pycit._data.checks import MAX_LEVELS
from pycit._designs import Design
from pycit._learners.absorption import Absorber, absorbed_effects, without
from pycit._learners.base import as_classes, single_columns
from pycit._nuisance.inferred import design_in
from pycit.analysis.null_copula import GaussianCopula
from pycit.analysis.null_donors import Neighbours, SharedShocks, donors_for
from pycit.analysis.null_surface import smooth, standardised

_MOST_COORDINATES = 6
_LEAST_RELEVANCE = 0.1
_SPREAD_RELEVANCE = 3.0
_LEAST_SPREAD = 0.1
_MOST_LEVERAGE = 0.9
_LARGEST_LOG_ODDS = 50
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
        self._sample, design = sample, design_in(sample)
        z, columns = covariates(sample), single_columns(sample.y)
        self._mean, residual, effect_of_x, relevance = _decomposed(sample, z, design.units)
        relevance = np.maximum(relevance, _LEAST_RELEVANCE)
        chosen = np.argsort(-relevance, kind="stable")[:_MOST_COORDINATES]
        place = z[:, chosen] * relevance[chosen]
        # A number gets what the fit has missed with its neighbour's residual; a probability, with their mean.
        missed = Neighbours(place, design).average(residual) if design.units is None else 0.0
        ends = np.cumsum([column.dense_width for column in columns])
        self._draws = [
            _Classes(column, mean, design) if as_classes(column) else _support(column.values[:, 0])
            for column, mean in zip(columns, np.split(self._mean + missed, ends[:-1], axis=1), strict=True)
        ]
        self._starts, self._noise = [0, *ends[:-1]], None
        self.description = "classes drawn with the probabilities from a Gaussian process on z"
        if not all(isinstance(draw, _Classes) for draw in self._draws):
            self._noise = _Noise(sample, design, z, place, residual, effect_of_x)
            self.description = "a Gaussian process on z, plus the residuals of " + self._noise.donors.description

    def draw(self, rng: np.random.Generator, shift: Array | float = 0.0) -> Sample:
        """`shift` is added to a number, and to the log odds of the last of several classes."""
        numbers = self._mean + (self._noise.draw(rng) if self._noise else 0.0)
        drawn = [
            how.draw(rng, shift) if isinstance(how, _Classes) else _rounded(numbers[:, start] + shift, how, rng)
            for how, start in zip(self._draws, self._starts, strict=True)
        ]
        return replace(self._sample, y=self._sample.y.with_values(np.column_stack(drawn)))


def _decomposed(sample: Sample, z: Array, cluster: Array | None) -> tuple[Array, Array, Array, Array]:
    """y as its mean given z, a residual, and x's linear effect; and each covariate's relevance to x or y."""
    x, y = standardised(sample.x.dense()), sample.y.dense()
    fixed_effects = np.zeros_like(y)
    if effects := absorbed_effects(sample.z, MAX_LEVELS):
        x, within = (Absorber(effects, sample.z, None).residuals(values.T).T for values in (x, y))
        y, fixed_effects = within, y - within
    # A fit to y copies a little of each row's y, and a real effect of x with it. So the part of y
    # that follows x's residuals is taken out first.
    of_x = smooth(z, x, cluster)
    x_left = x - of_x.fitted
    of_y = smooth(z, y, cluster, others=x_left)
    mean, effect_of_x = of_y.fitted.copy(), np.empty_like(y)
    for j, smoothed in enumerate(of_y.others):
        slopes = np.linalg.lstsq(x_left - smoothed, y[:, j] - of_y.fitted[:, j], rcond=1e-8)[0]
        mean[:, j] -= smoothed @ slopes
        effect_of_x[:, j] = x_left @ slopes
    residual = (y - mean - effect_of_x) / np.sqrt(1 - of_y.leverage.clip(0, _MOST_LEVERAGE))
    return mean + fixed_effects, residual, effect_of_x, np.maximum(of_x.relevance, of_y.relevance)


class _Noise:
    """Another row's residual, rescaled from that row's fitted spread to this row's."""

    def __init__(
        self, sample: Sample, design: Design, z: Array, place: Array, residual: Array, effect_of_x: Array
    ) -> None:
        self._shocks, self._effect_of_x = SharedShocks(design, residual), effect_of_x
        residual = residual - self._shocks.observed
        self._spread = _spread(sample, design, z, residual)
        self._standardised = residual / self._spread
        self.donors = donors_for(np.column_stack([place, _SPREAD_RELEVANCE * self._spread.mean(axis=1)]), design)

    def draw(self, rng: np.random.Generator) -> Array:
        rows, signs = self.donors.draw(rng)
        # With a random sign, x's part gives y its full spread again and says nothing of any row's x.
        return (
            self._spread * self._standardised[rows] + signs[:, None] * self._effect_of_x[rows] + self._shocks.draw(rng)
        )


def _spread(sample: Sample, design: Design, z: Array, residual: Array) -> Array:
    """The fitted size of the residuals, in standard deviations, given z and any weights."""
    if design.weights is not None:
        # Only what x does not predict of the weights, or the responses would depend on x through them.
        logs = standardised(np.log(design.weights)[:, None])
        z = np.column_stack([z, logs - smooth(standardised(sample.x.dense()), logs, None).fitted])
    sizes = np.abs(standardised(residual))
    return np.maximum(smooth(z, sizes, design.units).fitted, _LEAST_SPREAD)


class _Classes:
    """Draws a column of classes. `mean` is the fit to a factor's dummies, or to a two-valued number."""

    def __init__(self, column: Columns, mean: Array, design: Design) -> None:
        values, levels = column.values[:, 0], column.levels[0]
        self._values = np.arange(len(levels)) if levels else np.unique(values)
        if not levels:
            mean = (mean - values.min()) / np.ptp(values)
        probabilities = np.column_stack([1 - mean.sum(axis=1), mean]).clip(_LEAST_PROBABILITY, None)
        self._probabilities = probabilities / probabilities.sum(axis=1, keepdims=True)
        # The most even split of the classes says most about their dependence.
        below = self._probabilities.cumsum(axis=1)[:, :-1]
        split = np.abs(below.mean(axis=0) - 0.5).argmin()
        self._copula = GaussianCopula(design, values <= self._values[split], below[:, split])

    def draw(self, rng: np.random.Generator, shift: Array | float) -> Array:
        odds = self._probabilities.copy()
        odds[:, -1] *= np.exp(np.clip(shift, -_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS))
        bounds = odds.cumsum(axis=1)
        return self._values[(self._copula.draw(rng)[:, None] * bounds[:, -1:] > bounds[:, :-1]).sum(axis=1)]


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
