"""Null responses from a flexible fit of y on z, plus the residuals of rows with similar z."""

from dataclasses import replace

import numpy as np

from pycit._base import Array
from pycit._data import Columns, Sample
from pycit._learners.base import as_classes, single_columns
from pycit.analysis.null_surface import smooth, standardised

_NEIGHBOURS = 20
_MOST_COORDINATES = 6
_LEAST_RELEVANCE = 0.1
_MOST_LEVERAGE = 0.9
_LEAST_PROBABILITY = 1e-3
# A y with so few distinct values a row, or with one value so common, keeps to the values that it has.
_DISCRETE_SHARE = 0.2


def covariates(sample: Sample) -> Array:
    return standardised(sample.z.select(sample.z.informative).dense())


class ResidualNull:
    """Draws samples whose y depends on z as the real one does, and on x only by the `shift` asked for."""

    def __init__(self, sample: Sample) -> None:
        self._sample, cluster = sample, sample.design.units
        z, x, y = covariates(sample), standardised(sample.x.dense()), sample.y.dense()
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

        relevance = np.maximum(np.maximum(of_x.relevance, of_y.relevance), _LEAST_RELEVANCE)
        chosen = np.argsort(-relevance, kind="stable")[:_MOST_COORDINATES]
        place = z[:, chosen] * relevance[chosen]
        self._columns = single_columns(sample.y)
        self._classes = [as_classes(column) for column in self._columns]
        if None in self._classes:
            size = np.abs(standardised(self._residual)).mean(axis=1, keepdims=True)
            place = np.column_stack([place, 3 * smooth(z, size, cluster).fitted])
        self._donors = _Donors(place, cluster)
        self._local_bias = self._donors.average(self._residual)
        self._supports = [_support(column.values[:, 0]) for column in self._columns]
        self.description = "a Gaussian process on z, plus the residuals of " + (
            "rows with similar z" if cluster is None else "whole clusters with similar z"
        )

    def draw(self, rng: np.random.Generator, shift: Array | float = 0.0) -> Sample:
        """`shift` is added to a number, and to the log odds of the last of several classes."""
        rows, signs = self._donors.draw(rng)
        # With a random sign, x's part gives y its full spread again and says nothing of any row's x.
        numbers = self._mean + self._residual[rows] + signs[:, None] * self._effect_of_x[rows]
        drawn, start = [], 0
        for classes, support, column in zip(self._classes, self._supports, self._columns, strict=True):
            own = slice(start, start + len(column.dense_names))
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
        if self._sample.design.units is None:
            return fresh
        own = np.arange(len(codes)), codes
        return (probabilities.cumsum(axis=1)[own] - fresh * probabilities[own])[rows]


class _Donors:
    """For each row, or whole cluster, the similar ones whose residuals it may take: never its own."""

    def __init__(self, place: Array, cluster: Array | None) -> None:
        from scipy.spatial import KDTree

        self._clustered = cluster is not None
        self._unit = np.arange(len(place)) if cluster is None else np.unique(cluster, return_inverse=True)[1]
        self._order, self._sizes = np.argsort(self._unit, kind="stable"), np.bincount(self._unit)
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._position = np.argsort(self._order) - self._starts[self._unit]
        centres = np.add.reduceat(place[self._order], self._starts) / self._sizes[:, None]
        # Without the last coordinate, all the rows that tie would have the same few donors.
        ties = 1e-3 * np.random.default_rng(0).random(len(centres))
        centres = np.column_stack([centres, np.log(self._sizes), ties])
        nearest = KDTree(centres).query(centres, min(_NEIGHBOURS + 1, len(centres)))[1]
        self._neighbours = nearest[:, 1:]

    def draw(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Each row's donor row, and a sign for each unit. A cluster takes its donor's rows in their order."""
        n_units, count = self._neighbours.shape
        donor = self._neighbours[np.arange(n_units), rng.integers(count, size=n_units)][self._unit]
        rows = self._order[self._starts[donor] + self._position % self._sizes[donor]]
        return rows, rng.choice([-1.0, 1.0], n_units)[self._unit]

    def average(self, values: Array) -> Array:
        """The mean of each row's donors; zero with clusters, whose classes follow one donor instead."""
        if self._clustered:
            return np.zeros_like(values)
        return sum(values[donors] for donors in self._neighbours.T) / self._neighbours.shape[1]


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
