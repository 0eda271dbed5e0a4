"""Which terms in z's numbers are worth a trial, given the residual so far."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from math import comb, log

import numpy as np

from pycit._base import Array
from pycit._learners.surface.evidence import Evidence
from pycit._learners.surface.pursuit import find_box, find_single_index
from pycit._learners.surface.screen import SHORTLIST, Screen, log_likelihood_ratio
from pycit._learners.surface.terms import (
    Axes,
    Linear,
    Products,
    RadialBasis,
    Reduced,
    SingleIndex,
    Term,
    link_basis,
    n_centres,
)

_MAX_JOINT_AXES = 6
_MAX_PRODUCT_COLUMNS = 200
_PER_KIND = 3
_MANY_CURVES = 4
_FEW_RESIDUAL_DF = 30
# Shares of the log of the rivals that a term must gain. Under 1, as a missed term biases and a needless one does not.
_CURVE_COST, _SURFACE_COST, _PRODUCT_COST = 0.7, 0.8, 0.9
_INDEX_COST = 0.3  # nats a column, for the direction that was fitted
_SCREENED_SHARE = 0.8  # of its cost that a screen must show, since a screen sees less than the trial will
_CURVE_MARGIN, _SURFACE_MARGIN, _POOL_MARGIN = 0.5, 1.5, 2.0  # further nats, which spare most trials of noise
_FINE_WAVE_COST = 1.5  # at most: fine wiggles have more chances to turn up in noise
_AMPLE_ROWS, _LENIENCY_POWER = 400, 0.35  # with fewer rows, costs fall as this power of them
_SMALL_SAMPLE = 0.7  # a `penalty_multiplier` below which any bend calls for a surface over all columns
_SAME_DIRECTION, _ONE_COLUMN = 0.9, 0.985  # correlations past which an index is nothing new


@dataclass(frozen=True, eq=False)
class Proposal:
    term: Term
    cost: float  # nats that choosing this term among its kind could gain by chance


class Proposer:
    """Proposes each term once, when a screen first points to it."""

    def __init__(self, screen: Screen, model: Evidence, undersmooth: bool) -> None:
        self._screen, self._model, self._target = screen, model, model.target
        self._width, self._undersmooth = len(screen.order), undersmooth
        self.shortlist = np.arange(0)
        self._proposed: set[Hashable] = set()
        self._curved: dict[int, None] = {}
        self._seemed_curved: set[int] = set()
        self._surfaces: list[Axes] = []
        self._directions: list[Array] = []
        self._interacting: list[int] = []
        self._n_accepted = 0
        self._diffuse = False

    def __call__(self, residual: Array, room: int) -> list[Proposal]:
        """New proposals for a residual of unit variance, none with more than `room` features."""
        if not self._width:
            return []
        self._room = room
        curves, spread = self._screen.curves(residual), self._screen.spread(residual)
        priority = curves.max(axis=1) + spread
        if self._width > SHORTLIST:
            priority += (self._screen.inputs.linear @ self._target) ** 2 / self._model.n
        priority[list(self._curved)] = np.inf
        ranked = np.argsort(-priority)
        self.shortlist = shortlist = np.sort(ranked[:SHORTLIST])
        proposals = [
            *self._curves(curves),
            *self._interactions(residual, shortlist, spread),
            *self._quadratics(residual, np.sort(ranked[:_MAX_PRODUCT_COLUMNS]), shortlist),
        ]
        if box := find_box(self._screen, self._model, shortlist, self._interacting, self.penalty_multiplier):
            proposals.append(Proposal(*box))
        return proposals

    def after(self, term: Term, room: int) -> list[Proposal]:
        """What accepting `term` makes worth trying: the same shape, finer."""
        self._room = room
        self._n_accepted += 1
        self._diffuse |= isinstance(term, SingleIndex) or (isinstance(term, Products) and len(term.left) > 1)
        if isinstance(term, SingleIndex):
            if len(leading := term.index.leading) <= 3:
                self._curved.update(dict.fromkeys(leading.tolist()))
            return [p for level in (0, 1) for p in self._radial((term.index,), level, 0)]
        if isinstance(term, Products) and len(term.left) == 1:
            axes: Axes = tuple({int(term.left[0]): None, int(term.right[0]): None})
            level = 0
        elif isinstance(term, RadialBasis):
            axes, level = term.axes, term.level + 1
        else:
            return []
        self._curved.update({a: None for a in axes if isinstance(a, int)})
        if len(axes) > 1:
            self._surfaces.append(axes)
        return [] if isinstance(term, RadialBasis) and term.saturated else list(self._radial(axes, level, 0))

    def catch_all(self, room: int) -> list[Proposal]:
        """One surface over all the columns known to bend, for what was too faint to find by itself."""
        self._room = room
        self._proposed.clear()
        spread_out = (
            self._diffuse or (self.penalty_multiplier < _SMALL_SAMPLE and self._n_accepted)
        ) and self._width <= _MAX_JOINT_AXES
        axes = tuple(range(self._width) if spread_out else self._curved)[:_MAX_JOINT_AXES]
        return list(self._radial(axes, int(len(axes) > 3), 0)) if len(axes) > 2 else []

    def other_curves(self) -> list[Term]:
        """Where the screen saw many columns bend, a curve in each that has none: too faint alone, they add up."""
        columns = np.flatnonzero(self._screen.n_values > 2).tolist()
        if len(self._seemed_curved) < max(_MANY_CURVES, len(columns) / 3):
            return []
        terms = (term.term if isinstance(term, Reduced) else term for term in self._model.places)
        fitted = {term.axes for term in terms if isinstance(term, RadialBasis)}
        return [RadialBasis.over((j,), 0, self._screen.inputs) for j in columns if (j,) not in fitted]

    @property
    def penalty_multiplier(self) -> float:
        """Scales what a search could gain by chance.

        A missed term of given strength biases a test more in a small sample, so the bar is lower there,
        until the residual degrees of freedom run short.
        """
        lenient = min(1.0, (self._model.n / _AMPLE_ROWS) ** _LENIENCY_POWER) if self._undersmooth else 1.0
        return max(lenient, _FEW_RESIDUAL_DF / max(self._model.n - self._model.df, 0.3 * self._model.n))

    def _is_new(self, key: Hashable) -> bool:
        new = key not in self._proposed
        self._proposed.add(key)
        return new

    def _radial(self, axes: Axes, level: int, cost: float) -> Iterator[Proposal]:
        if n_centres(axes, level) <= self._room and self._is_new((frozenset(axes), level)):
            yield Proposal(RadialBasis.over(axes, level, self._screen.inputs), cost)

    def _curves(self, curves: Array) -> Iterator[Proposal]:
        cost = _CURVE_COST * self.penalty_multiplier * log(self._width)
        curves = curves - np.minimum(np.arange(curves.shape[1]), _FINE_WAVE_COST)
        best = curves.max(axis=1) * (self._screen.n_values > 2)
        for column in np.argsort(-best)[: 3 * _PER_KIND]:
            if best[column] > _SCREENED_SHARE * cost + _CURVE_MARGIN:
                self._seemed_curved.add(int(column))
                for level in {0, int(curves[column].argmax())}:
                    yield from self._radial((int(column),), level, cost)

    def _interactions(self, residual: Array, columns: Array, spread: Array) -> Iterator[Proposal]:
        columns = columns[self._screen.n_values[columns] > 2]  # two values group the rows instead
        pairs = self._screen.pairs(residual, columns) if len(columns) > 1 else np.zeros((1, 0, 0))
        self._interacting = []
        best = np.triu(pairs.max(axis=0), 1)
        for flat in np.argsort(-best, axis=None)[:_PER_KIND]:
            a, b = divmod(flat, len(columns))
            axes = (int(columns[a]), int(columns[b]))
            cost = self._cost(axes)
            if best[a, b] > _SCREENED_SHARE * cost + _SURFACE_MARGIN:
                self._interacting += [axis for axis in axes if axis not in self._interacting]
                for level in range(int(pairs[:, a, b].argmax()) + 1):
                    yield from self._radial(axes, level, cost)
        hinted = {int(j) for j in np.flatnonzero(spread > log(self._width) + 1)}
        joined = {a for surface in self._surfaces for a in surface if isinstance(a, int)}
        grown: list[set] = [{*s, j} for s in self._surfaces[-1:] if len(s) == 2 for j in list(self._curved)[:4]]
        groups: list[set] = [hinted, joined, hinted | set(self._curved), *grown]
        for group in groups:
            if 2 <= len(group) <= _MAX_JOINT_AXES:
                yield from self._radial(tuple(sorted(group)), 0, 1.0)

    def _cost(self, axes: tuple[int, ...]) -> float:
        fresh = sum(a not in self._curved for a in set(axes))
        rivals = comb(self._width, fresh) * max(len(self._curved), 1) ** (len(set(axes)) - fresh)
        return _SURFACE_COST * self.penalty_multiplier * log(rivals)

    def _quadratics(self, residual: Array, columns: Array, shortlist: Array) -> Iterator[Proposal]:
        """Single products, all of them pooled, and curves along the directions that they point to."""
        values, n, k = self._screen.inputs.linear[columns], self._model.n, len(columns)
        moments = (values * residual) @ values.T / np.sqrt(n)
        scores = moments**2 * self._screen.product_precisions(columns)
        cost = _PRODUCT_COST * self.penalty_multiplier**0.5 * log(self._width * (self._width + 1) / 2)
        for flat in np.argsort(-scores, axis=None)[:_PER_KIND]:
            a, b = divmod(flat, k)
            if scores[a, b] / 2 > cost + _SURFACE_MARGIN and self._is_new(("product", columns[a], columns[b])):
                yield Proposal(Products(columns[[a]], columns[[b]]), cost)
        size = k * (k + 1) // 2
        if (
            k > 1
            and size <= self._room
            and log_likelihood_ratio(scores.sum(), size) > _POOL_MARGIN
            and self._is_new("quadratic")
        ):
            left, right = np.triu_indices(k)
            yield Proposal(Products(columns[left], columns[right]), 0)
        if k > SHORTLIST and (5 * k > n or k > 2 * SHORTLIST + 16):
            kept = np.searchsorted(columns, shortlist)
            columns, values, moments = shortlist, values[kept], moments[np.ix_(kept, kept)]
        if 1 < len(columns) <= min(n / 4, self._room - 7):
            yield from self._single_indexes(residual, columns, values, moments)

    def _single_indexes(self, residual: Array, columns: Array, values: Array, moments: Array) -> Iterator[Proposal]:
        n, k = self._model.n, len(columns)
        whiten = self._screen.whitener(columns)
        curvature, directions = np.linalg.eigh(whiten @ moments @ whiten.T)
        strongest = np.abs(curvature).argmax()
        starts = []
        if abs(curvature[strongest]) > 2 * np.sqrt(k) + 1:
            starts.append(directions[:, strongest] @ whiten)
        if self._is_new(("slope", self._n_accepted > 0)):
            slope = whiten.T @ (whiten @ (values @ self._target))
            slope /= np.std(slope @ values) + 1e-12
            if self._model.trial(Linear(columns), link_basis(slope @ values)).gain > _POOL_MARGIN:
                starts.append(slope)
        for start in starts:
            index = start @ values
            index /= np.sqrt(index @ index) + 1e-12
            one_column = np.abs(values @ index).max() > _ONE_COLUMN * np.sqrt(n)
            if not one_column and all(abs(index @ old) < _SAME_DIRECTION for old in self._directions):
                self._directions.append(index)
                yield Proposal(find_single_index(self._screen, self._model, columns, start), _INDEX_COST * k + 1)
