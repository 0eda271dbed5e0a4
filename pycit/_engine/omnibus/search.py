"""The parts of the search, their weights, and the few that are worth an exact p-value."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from math import expm1, log1p
from typing import NamedTuple

import numpy as np

from pycit._base import Array, cached
from pycit._chunks import row_tiles
from pycit._data import Sample
from pycit._designs.jackknife import intraclass_correlation
from pycit._engine.means import studentised_mean
from pycit._engine.omnibus.functions import finest_degree
from pycit._engine.omnibus.modifiers import Modifiers
from pycit._engine.omnibus.sides import Side
from pycit._engine.outcome import SMALLEST_PVALUE, Outcome
from pycit._engine.scores import Scores
from pycit._product_law import FAR_TAIL

# The level's shares: the covariances of gcm, other pairs of functions, and pairs times a function of z.
_PLAIN, _CURVED, _MODIFIED = 0.55, 0.30, 0.15
_RANK_SLOPE = 0.25  # of its weight by degree, since it mostly repeats the plain covariance
_HALVING_DF = 15  # the finer parts have half their weight at so few degrees of freedom
_UNIT_LEVEL = 0.8  # an intraclass correlation
_MAX_MODIFIED = 20_000
_TILE_ROWS = 4096
_LEAST_EXAMINED, _MOST_EXAMINED = 3, 8
_WORTH_EXAMINING = 0.3  # a screened, adjusted p-value


class Part(NamedTuple):
    """A function of x times one of y, and perhaps times a modifier, by number; with its share of the level."""

    x: int
    y: int
    modifier: int | None
    weight: float


class Tested(NamedTuple):
    part: Part
    outcome: Outcome

    @property
    def adjusted(self) -> float:
        return adjusted(self.outcome.pvalue, self.part.weight)


def adjusted(pvalue: float, weight: float) -> float:
    """Šidák's, with weights. The least of these is a p-value for normal statistics of any correlation (Šidák 1967)."""
    return 1.0 if pvalue >= 1 else max(-expm1(log1p(-pvalue) / weight), SMALLEST_PVALUE)


class Search:
    """Every part is screened as if the rows were independent; only the best get the design's own p-value.

    A part that is passed over counts as p = 1, so the screen can cost power but never size.
    """

    def __init__(self, sample: Sample, x: Side, y: Side) -> None:
        self.sample, self.x, self.y = sample, x, y
        self.modifiers = Modifiers(sample.z, self._fitted_means())
        self._leverage = None if x.leverage is None or y.leverage is None else min(x.leverage, y.leverage, key=np.sum)
        self._x_leads, df = self._orientation()
        self._weigh(df)

    @property
    def n_parts(self) -> int:
        return int(np.count_nonzero(self._all_weights))

    def scores(self, part: Part) -> Scores:
        return self._scores(part, self._x_leads)

    def modifier_at_rows(self, k: int) -> Array:
        tiles = row_tiles(len(self.sample), 16 * _TILE_ROWS)
        return np.concatenate([self.modifiers.at(rows, slice(k, k + 1))[0] for rows in tiles])

    def test(self, part: Part) -> Tested:
        return Tested(part, studentised_mean(self.scores(part), "two-sided"))

    def strongest(self) -> Tested | None:
        """None if nothing varies."""
        found = map(self.test, self.shortlist())
        return min(found, key=lambda each: (each.adjusted, -abs(each.outcome.statistic)), default=None)

    def shortlist(self) -> list[Part]:
        """The best few by the screen, and the best plain part."""
        places, logs = self._ranked
        count = np.clip(np.count_nonzero(logs < np.log(_WORTH_EXAMINING)), _LEAST_EXAMINED, _MOST_EXAMINED)
        chosen = [*places[:count], *places[np.isin(places, np.flatnonzero(self._plain))][:1]]
        return [self._part(place) for place in dict.fromkeys(chosen)]

    def promising(self, level: float) -> Iterator[Part]:
        """The parts whose adjusted p-value by the screen is under `level`, best first."""
        places, logs = self._ranked
        return map(self._part, places[logs < np.log(level)])

    def with_y(self, values: Array) -> "Search":
        """The same parts, for other values of y's functions."""
        other = copy(self)
        other.y = replace(self.y, values=values, left_out=None)
        vars(other).pop("_ranked", None)
        return other

    @cached
    def _ranked(self) -> tuple[Array, Array]:
        """The parts' places among all the weights, and the logs of their screened p-values over those weights."""
        from scipy.special import log_ndtr

        places = np.flatnonzero(self._all_weights)
        logs = log_ndtr(-np.abs(np.append(*self._screened())[places])) + np.log(2 / self._all_weights[places])
        order = np.argsort(logs, kind="stable")
        return places[order], logs[order]

    def _part(self, place: int) -> Part:
        weight = self._all_weights[place]
        if place < self._weights.size:
            return Part(*divmod(int(place), self._weights.shape[1]), None, float(weight))
        pair, modifier = divmod(int(place) - self._weights.size, len(self.modifiers.terms))
        return Part(int(self._pairs[0][pair]), int(self._pairs[1][pair]), modifier, float(weight))

    def _scores(self, part: Part, x_leads: bool) -> Scores:
        (first, i), (second, j) = ((self.x, part.x), (self.y, part.y))[:: 1 if x_leads else -1]
        fitted = np.column_stack([first.fitted[:, i], second.fitted[:, j]])
        left_out = None if first.left_out is None else first.left_out[:, i : i + 1]
        pair = first.column(i), second.column(j)
        scores = Scores(self.sample, None, *pair, fitted, FAR_TAIL, self._leverage, left_out, pair)
        if part.modifier is None:
            return scores
        modifier = self.modifier_at_rows(part.modifier)[:, None]
        return scores.mapped(lambda left: left * modifier)

    def _orientation(self) -> tuple[bool, float]:
        """Whether x is the regressor of the design's jackknife, and the degrees of freedom that this leaves.

        So that neither need be called x, it is the side that belongs to whole units, as a treatment does; or else
        the side that leaves fewer degrees of freedom, or else the larger variance.
        """
        shapes = [_shape(side) for side in (self.x, self.y)]
        n = len(self.sample)
        rows = n if self._leverage is None else n - float(self._leverage.sum())
        if (units := self.sample.design.units) is None or not (self.x.squares.any() and self.y.squares.any()):
            return max(shapes[0])[0] >= max(shapes[1])[0], rows
        part = Part(max(shapes[0])[1], max(shapes[1])[1], None, 1.0)
        keys = []
        for x_leads, shape in zip((True, False), shapes, strict=True):
            scores = self._scores(part, x_leads)
            by_unit, variance = intraclass_correlation(units, scores.left) > _UNIT_LEVEL, scores.variance()
            df, size = round(float(variance.df[0]), 6), float(f"{variance.matrix[0, 0]:.8g}")
            keys.append((by_unit, -df, size, max(shape)[0]))
        return keys[0] >= keys[1], min(rows, -max(keys)[1])

    def _weigh(self, df: float) -> None:
        """A pair of degrees i and j has a weight in proportion to 1 / (i j)^2."""

        def table(field: str) -> Array:
            x, y = (np.array([getattr(function, field) for function in side.functions]) for side in (self.x, self.y))
            return np.outer(x, y)

        def coarse(side: Side) -> list[bool]:
            return [function.degree <= max(1, finest_degree(len(self.sample)) // 3) for function in side.functions]

        shares = table("share") * np.outer(self.x.squares > 0, self.y.squares > 0)
        self._plain, degrees = table("plain") & (shares > 0), table("degree")
        bounded = shares * table("bounded") / degrees**2
        curved = bounded * ~self._plain * np.where(degrees == 1, _RANK_SLOPE, 1.0)
        modified = bounded * np.outer(coarse(self.x), coarse(self.y))
        terms = np.array([term.weight for term in self.modifiers.terms])
        for allowed in (modified, modified * (degrees == 1), 0 * modified):
            if np.count_nonzero(modified := allowed) * len(terms) <= _MAX_MODIFIED:
                break
        self._pairs = np.nonzero(modified)
        tables = [shares * self._plain, curved, np.outer(modified[self._pairs], terms)]
        trust = df / (df + _HALVING_DF)
        # Fewer functions, as of a binary or a rating, leave more of the level to the covariance.
        wanted = [_PLAIN, trust * _CURVED * min(1.0, curved.sum()), trust * _MODIFIED * bool(tables[2].size)]
        plain, curved, self._modified_weights = (
            weights * (share / sum(wanted) / (weights.sum() or 1.0))
            for weights, share in zip(tables, wanted, strict=True)
        )
        self._weights = plain + curved
        self._all_weights = np.append(self._weights, self._modified_weights)

    def _screened(self) -> tuple[Array, Array]:
        """Each sum, over the root of the mean of two variances: its squares', and that of independent factors.

        For rare coincidences this is close to Poisson's likelihood ratio, which either variance alone is not.
        """
        summands = Scores(self.sample, None, self.x.values, self.y.values).summands
        n, (i, j) = len(self.sample), self._pairs
        sums, squares = np.zeros((2, *self._weights.shape))
        modified_sums, modified_squares = np.zeros((2, *self._modified_weights.shape))
        weighted = summands.weighted(summands.left)
        for rows in row_tiles(n, _TILE_ROWS):
            left, right = weighted[rows], summands.right[rows]
            sums += left.T @ right
            squares += (left * left).T @ (right * right)
            if modified_sums.size:
                products, modifiers = left[:, i] * right[:, j], self.modifiers.at(rows)
                modified_sums += (modifiers @ products).T
                modified_squares += ((modifiers * modifiers) @ (products * products)).T
        stretch = 1.0 if summands.weights is None else np.mean(summands.weights**2)
        independent = np.outer(self.x.squares, self.y.squares) * (stretch / n) + 1e-300
        return (
            sums / np.sqrt((squares + independent) / 2),
            modified_sums / np.sqrt((modified_squares + independent[i, j, None]) / 2),
        )

    def _fitted_means(self) -> dict[str, Array]:
        """Of a lone x or y: the combinations of z's columns along which an effect most often changes."""
        means = {}
        for side, role in ((self.x, self.sample.x), (self.y, self.sample.y)):
            fitted = side.fitted[:, 0]
            lone = sum(function.plain for function in side.functions) == 1
            if lone and len(self.sample.z.informative) > 1 and fitted.var() > 0.05 * side.values[:, 0].var():
                means[f"the expected {role.names[0]}" + " " * len(means)] = fitted
        return means


def _shape(side: Side) -> list[tuple[float, int]]:
    """Each plain residual's kurtosis, and its place."""
    plain = [j for j, function in enumerate(side.functions) if function.plain]
    units = side.values[:, plain] ** 2 / (side.squares[plain] + 1e-300)
    return list(zip(np.einsum("nk,nk->k", units, units).round(12).tolist(), plain, strict=True))
