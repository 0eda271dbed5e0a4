"""The parts of the search, and the few that are worth an exact p-value."""

from collections.abc import Iterator
from copy import copy
from itertools import islice
from math import expm1, inf, log, log1p
from typing import NamedTuple

import numpy as np

from pycit._base import Array, cached
from pycit._chunks import row_tiles
from pycit._data import Sample
from pycit._designs.jackknife import intraclass_correlation
from pycit._engine.means import studentised_mean
from pycit._engine.omnibus.modifiers import Modifiers
from pycit._engine.omnibus.sides import Side
from pycit._engine.omnibus.together import sum_of_squares
from pycit._engine.omnibus.weights import rank_correlations, weights_of
from pycit._engine.outcome import SMALLEST_PVALUE, Outcome
from pycit._engine.scores import Scores
from pycit._product_law import FAR_TAIL

_UNIT_LEVEL = 0.8  # the intraclass correlation above which a side belongs to whole units
_LEAST_FITTED = 0.05  # a prediction's variance over its residual's, below which it is no modifier
_NEGLIGIBLE_BIAS = 1.5  # of a slope's statistic, if ranks and residuals differed only by an unfitted function of z
TILE_ROWS = 4096
LISTED = 0.01  # the adjusted p-value of any finding but the first
MOST_EXAMINED = 8
SCREEN_ERROR = 4.0  # the factor by which a screened p-value may overstate the exact one


class Part(NamedTuple):
    """A function of x times one of y, and perhaps times a modifier, by number; with its share of the level.

    One part takes all the slopes `together`; its x and y are those of the strongest.
    """

    x: int
    y: int
    modifier: int | None
    weight: float
    together: bool = False


class Tested(NamedTuple):
    part: Part
    outcome: Outcome

    @property
    def adjusted(self) -> float:
        return adjusted(self.outcome.pvalue, self.part.weight)


def adjusted(pvalue: float, weight: float) -> float:
    """Šidák's, with weights. The least of these is a p-value for normal statistics of any correlation (Šidák 1967)."""
    return -expm1(log1p(-pvalue) / weight) if SMALLEST_PVALUE < pvalue < 1 else pvalue


class Search:
    """Every part is screened as if the rows were independent; only the best get the design's own p-value.

    A part that is passed over counts as p = 1, so the screen can cost power but never size.
    """

    def __init__(self, sample: Sample, x: Side, y: Side) -> None:
        self.sample, self.x, self.y = sample, x, y
        self._tested: dict[Part, Outcome] = {}
        self.modifiers = Modifiers(sample.z, self._fitted_means())
        self._x_leads, df = self._orientation()
        self._weights = weights_of(x, y, np.array([term.weight for term in self.modifiers.terms]), df)
        self._all_weights = self._weights.flat()
        self._slopes = np.zeros(self._weights.pairs.shape, bool)
        self._slopes[np.ix_(x.firsts, y.firsts)] = True

    @property
    def n_parts(self) -> int:
        return int(np.count_nonzero(self._all_weights))

    def rises(self, tested: Tested) -> bool:
        """Whether the sum of the products is positive; for those together, the strongest's."""
        part = tested.part
        return bool(
            (self.x.values[:, part.x] @ self.y.values[:, part.y] if part.together else tested.outcome.statistic) > 0
        )

    def test(self, part: Part) -> Tested:
        if part not in self._tested:
            scores = self._scores(part, self._x_leads)
            self._tested[part] = sum_of_squares(scores) if part.together else studentised_mean(scores, "two-sided")
        return Tested(part, self._tested[part])

    def strongest(self) -> Tested | None:
        """In the screen's order, until the next part is unlikely to win. None if nothing varies."""
        found, best = [], inf
        for place, screened in islice(zip(*self._ranked, strict=True), MOST_EXAMINED):
            if screened > best + log(SCREEN_ERROR):
                break
            found.append(tested := self.test(self._part(place)))
            best = min(best, log(tested.outcome.pvalue / tested.part.weight))
        # Among dependent rows the screen's order may be far out, and the slopes hold most of the level.
        if self.sample.design.units is not None:
            slopes = *self._best_among(self.x.plain, self.y.plain), *self._best_among(self.x.firsts, self.y.firsts)
            found += [self.test(self._part(place)) for place in slopes]
        return min(found, key=lambda each: (each.adjusted, -abs(each.outcome.statistic)), default=None)

    def is_slope(self, part: Part) -> bool:
        return part.modifier is None and bool(self._slopes[part.x, part.y])

    def is_nearly_plain(self, part: Part) -> bool:
        """Whether a slope's functions differ so little from the plain residuals that no trend in z can bias it much."""
        x, y = (1 - r[r > 0].min(initial=1) ** 2 for r in map(rank_correlations, (self.x, self.y)))
        return self.is_slope(part) and len(self.sample) * x * y < _NEGLIGIBLE_BIAS**2

    def has_plain_slope(self, level: float) -> bool:
        places = self._best_among(self.x.plain, self.y.plain)
        return any(self.test(self._part(place)).adjusted < level for place in places)

    def _best_among(self, of_x: list[int], of_y: list[int]) -> Iterator[int]:
        """The place of the best of these pairs by the screen, if any varies."""
        pairs = {i * len(self.y.functions) + j for i in of_x for j in of_y}
        return islice((place for place in self._ranked[0] if place in pairs), 1)

    def singles(self) -> tuple[Array, Array, Array]:
        """The parts of one pair each: their x, y and modifier or -1, their screened statistics, and their weights.

        The slopes get the weight of the part that takes them together.
        """
        weights, count = self._weights, len(self.modifiers.terms)
        slopes = weights.pairs * self._slopes
        pairs = weights.pairs + weights.together * slopes / (slopes.sum() or 1.0)
        alone = np.c_[np.argwhere(pairs >= 0), np.full(pairs.size, -1)]
        modified = np.c_[
            np.repeat(np.transpose(weights.places), count, axis=0), np.tile(np.arange(count), len(weights.modified))
        ]
        return np.r_[alone, modified].astype(np.intp), np.append(*self._screened), np.append(pairs, weights.modified)

    def examined(self) -> list[Tested]:
        """The parts of one pair that were tested, with the strongest slope in place of them all together."""
        return [self.test(part._replace(together=False)) for part in list(self._tested)]

    def promising(self, level: float) -> Iterator[Part]:
        """The parts whose adjusted p-value by the screen is under `level`, best first."""
        places, logs = self._ranked
        return map(self._part, places[logs < np.log(level)])

    def with_sides(self, x: Side, y: Side) -> "Search":
        """The same parts and weights, for other values of the functions."""
        other = copy(self)
        other.x, other.y, other._tested = x, y, {}
        for name in ("_screened", "_ranked"):
            vars(other).pop(name, None)
        return other

    @cached
    def _ranked(self) -> tuple[Array, Array]:
        """The parts' places among all the weights, and the logs of their screened p-values over those weights."""
        from scipy.special import chdtrc, log_ndtr

        (pairs, modified), places = self._screened, np.flatnonzero(self._all_weights)
        slopes = pairs[self._slopes]
        together = np.log(chdtrc(len(slopes), slopes @ slopes) + SMALLEST_PVALUE)
        logs = np.append(log_ndtr(-np.abs(np.append(pairs, modified))) + np.log(2), together)
        logs = logs[places] - np.log(self._all_weights[places])
        order = np.argsort(logs, kind="stable")
        return places[order], logs[order]

    def _part(self, place: int) -> Part:
        weight = self._all_weights[place]
        if place == len(self._all_weights) - 1:
            i, j = divmod(int((np.abs(self._screened[0]) * self._slopes).argmax()), self._weights.pairs.shape[1])
            return Part(i, j, None, float(weight), together=True)
        if place < self._weights.pairs.size:
            i, j = divmod(int(place), self._weights.pairs.shape[1])
            return Part(i, j, None, float(weight))
        pair, modifier = divmod(int(place) - self._weights.pairs.size, len(self.modifiers.terms))
        return Part(int(self._weights.places[0][pair]), int(self._weights.places[1][pair]), modifier, float(weight))

    def _scores(self, part: Part, x_leads: bool) -> Scores:
        places = (self.x.firsts, self.y.firsts) if part.together else ([part.x], [part.y])
        (first, i), (second, j) = list(zip((self.x, self.y), places, strict=True))[:: 1 if x_leads else -1]
        fitted = np.hstack([first.fitted[:, i], second.fitted[:, j]])
        left_out = None if first.left_out is None else first.left_out[:, i]
        pair = first.values[:, i], second.values[:, j]
        leverage = _least(first.leverage_of(i[0]), second.leverage_of(j[0]))
        scores = Scores(self.sample, None, *pair, fitted, FAR_TAIL, leverage, left_out, pair)
        if part.modifier is None:
            return scores
        modifier = self.modifiers.one(part.modifier)[:, None]
        return scores.mapped(lambda left: left * modifier)

    def _orientation(self) -> tuple[bool, float]:
        """Whether x is the regressor of the design's jackknife, and the degrees of freedom that this leaves.

        So that neither need be called x, it is the side that belongs to whole units, as a treatment does; or else
        the side that leaves fewer degrees of freedom, or else the larger variance.
        """
        shapes = [_shape(side) for side in (self.x, self.y)]
        leverage = _least(self.x.leverage, self.y.leverage)
        rows = len(self.sample) - (0.0 if leverage is None else float(leverage.sum()))
        if (units := self.sample.design.units) is None or not (self.x.squares.any() and self.y.squares.any()):
            return shapes[0][0] >= shapes[1][0], rows
        part = Part(shapes[0][1], shapes[1][1], None, 1.0)
        keys = []
        for x_leads, shape in zip((True, False), shapes, strict=True):
            scores = self._scores(part, x_leads)
            by_unit, variance = intraclass_correlation(units, scores.left) > _UNIT_LEVEL, scores.variance()
            df, size = round(float(variance.df[0]), 6), float(f"{variance.matrix[0, 0]:.8g}")
            keys.append((by_unit, -df, size, shape[0]))
        return keys[0] >= keys[1], min(rows, -max(keys)[1])

    @cached
    def _screened(self) -> tuple[Array, Array]:
        """Each sum, over the root of the mean of two variances: its squares', and that of independent factors.

        For rare coincidences this is close to Poisson's likelihood ratio, which either variance alone is not.
        """
        n, (i, j), weights = len(self.sample), self._weights.places, self.sample.design.weights
        mean_square = 1.0 if weights is None else np.mean(weights**2)
        independent = np.outer(self.x.squares, self.y.squares) * (mean_square / n) + 1e-300
        scales = np.sqrt(independent)
        sums, squares = np.zeros((2, *self._weights.pairs.shape))
        modified_sums, modified_squares = np.zeros((2, *self._weights.modified.shape))
        for rows in row_tiles(n, TILE_ROWS):
            left, right = self.x.values[rows], self.y.values[rows]
            left = left if weights is None else left * weights[rows, None]
            sums += left.T @ right
            squares += (left * left).T @ (right * right)
            if modified_sums.size:
                modifiers = self.modifiers.at(rows)
                products = (left[:, i] * right[:, j] / scales[i, j]).astype(modifiers.dtype)
                modified_sums += (modifiers @ products).T
                modified_squares += ((modifiers * modifiers) @ (products * products)).T
        return sums / np.sqrt((squares + independent) / 2), modified_sums / np.sqrt((modified_squares + 1) / 2)

    def _fitted_means(self) -> list[tuple[str, Array]]:
        """Of a lone x or y: the combinations of z's columns along which an effect most often changes."""
        means = []
        for side, role in ((self.x, self.sample.x), (self.y, self.sample.y)):
            fitted = side.fitted[:, 0]
            lone = len(side.plain) == 1
            if lone and len(self.sample.z.informative) > 1 and fitted.var() > _LEAST_FITTED * side.values[:, 0].var():
                means.append((f"predicted {role.names[0]}", fitted))
        return means


def _least(first: Array | None, second: Array | None) -> Array | None:
    """Of two fits' leverages. Only the terms that both have make the rows' products dependent."""
    return None if first is None or second is None else min(first, second, key=np.sum)


def _shape(side: Side) -> tuple[float, int]:
    """The largest kurtosis of a plain residual, which owes nothing to its name or units; and its place."""
    return max(zip(np.round(side.kurtoses(side.plain), 8).tolist(), side.plain, strict=True))
