"""GCM's regressions for each feature given all the others, from fits that the features share.

As in a single test, one smoother serves x and y, so a term that shows in either is removed from both. It holds
every slope, and y's terms, less what involves the feature. The feature's own terms are added where its residual
shows any. Only a small p-value can be a false discovery, so such a row is searched in full, for x and y together.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import log, sqrt
from typing import NamedTuple

import numpy as np

from pycit._base import Array, Options
from pycit._data import Columns, Sample
from pycit._designs import Design
from pycit._engine.row_order import canonical_order
from pycit._learners import Fit, FitPlan, Learner, OutOfFold
from pycit._learners.surface.features import inverse_root
from pycit._nuisance.degenerate import check_not_determined
from pycit._nuisance.inferred import residual_design
from pycit.analysis.screens.hat_matrix import HatMatrix
from pycit.analysis.screens.residual_scan import ResidualScan
from pycit.analysis.screens.ridge import Ridge
from pycit.analysis.screens.terms import SHARED, LearnedTerms, curve_basis, slopes_of, standardised
from pycit.methods import gcm
from pycit.results import Result

_SEARCHED_FROM = 0.07  # a first p-value under this leads to the full search
# Short of that search, a term only sharpens a row, so its evidence must pass these: nats, and nats a row.
_CLEAR_NATS, _CLEAR_SHARE = 3.0, 0.003
_MAX_ROUNDS = {False: 2, True: 6}  # by whether it is that search
_MAX_FLAGGED, _HINTED, _HINTED_BESIDE_FLAGS = 16, 12, 3  # columns in one search
_MAX_SCANNED = 4  # of a category's or a group's columns, through their leading combinations
_LEFTOVER_SLOPES = 2.0  # the normal score at which the slopes are shrunk less
_SIGNIFICANT_FALL = 1.5  # standard errors
_MOST_DF = 0.8  # of the rows
_PREDICTABLE = 0.05  # the squared correlation with its left-out prediction from which a target gets a link
_LINK_PENALTY = 1.0  # one row's worth
_NEARLY_EXACT = 0.03  # a median residual under which a target may be an exact function of the rest
_ALL = slice(None)


class _Addition(NamedTuple):
    """Features that make one part of a smoother: the learner's terms, or slopes that were freed."""

    features: Array
    whitener: Array
    source: LearnedTerms | tuple[int, ...]


@dataclass(frozen=True)
class _Model:
    """A smoother that does without the `excluded` columns, what went into it, and its residuals for the `targets`.

    The targets are the excluded columns' standardised values, and then y's.
    """

    smoother: HatMatrix
    ridge: Ridge
    targets: Array
    residuals: Array
    unexplained: Array | None  # where slopes are shrunk: each one's inner product with its own residual
    excluded: tuple[int, ...] = ()
    added: tuple[_Addition, ...] = ()

    @property
    def found(self) -> list[LearnedTerms]:
        return [addition.source for addition in self.added if isinstance(addition.source, LearnedTerms)]

    @property
    def freed(self) -> list[int]:
        return [k for addition in self.added if isinstance(addition.source, tuple) for k in addition.source]

    @property
    def left_out(self) -> Array:
        """Each row's residual from the fit to the others."""
        return self.residuals / self.smoother.slack

    @property
    def slack(self) -> Array:
        """One minus each row's effective leverage."""
        return np.minimum(self.smoother.slack * self.ridge.slack_factor, 1.0)


class SharedFits:
    """`sample` has every column of the screen in x or z, and `names` gives their order in a result."""

    def __init__(self, sample: Sample, names: Sequence[str]) -> None:
        self._sample = sample = sample.in_own_order(x=False)
        self._order = canonical_order(sample)
        self._columns, self._names = sample.x.beside(sample.z), tuple(names)
        self._places = {name: place for place, name in enumerate(self._columns.names)}
        copied = {place for pair in self._columns.copies for place in pair}
        self._within = {place: k for k, place in enumerate(self._columns.informative) if place not in copied}
        self._table = self._columns.select(self._columns.informative).take(self._order)
        self._slopes = slopes_of(self._table)
        widths = self._table.dense_widths
        self._owners, self._starts = np.repeat(np.arange(len(widths)), widths), np.cumsum([0, *widths])
        self._scan = ResidualScan(self._table, self._slopes, self._owners)
        path = Ridge.path(self._slopes)
        self._slopes32 = self._slopes.astype(np.float32) if path[0].is_shrunk else self._slopes[:0]
        self._y = standardised(np.ascontiguousarray(sample.y.take(self._order).dense().T))

        first = self._with_terms(self._with_slopes(self._slopes_only(path[0]), _ALL), _ALL, thorough=True)
        later = [
            self._with_slopes(self._with_found(self._slopes_only(ridge), *first.found), _ALL) for ridge in path[1:]
        ]
        self._y_models = [first, *later]
        while len(self._y_models) > 1 and self._leaves_slopes(self._y_models[0], _ALL):
            del self._y_models[0]

    def test(self, names: Sequence[str], options: Options) -> Result | None:
        """GCM for these columns given the rest; None if they need a test of their own."""
        places = [self._places[name] for name in names]
        if not all(place in self._within for place in places):
            return None
        own = tuple(self._within[place] for place in places)
        tested = self._columns.select(places).in_own_order()
        values, x = slopes_of(tested.take(self._order)), slice(tested.dense_width)
        first, last = self._y_models[0], self._y_models[-1]
        model = self._for_feature(first, own, values)
        if first is not last and self._leaves_slopes(model, x):
            first, model = last, self._for_feature(last, own, values)
        model = self._with_terms(model, x, thorough=False)
        if _looks_dependent(*np.split(model.residuals, [x.stop])):
            # Terms that neither predict nor move the answer would only cost degrees of freedom.
            searched = self._with_links(self._with_terms(model, _ALL, thorough=True))
            errors = [(each.left_out**2).sum(axis=1) for each in (searched, model)]
            if (errors[0] < errors[1]).any() or _falls(model, searched, x.stop):
                model = searched
            if first is not last:
                freer = self._with_found(self._for_feature(last, own, values), *model.found[len(first.found) :])
                freer = self._with_links(freer) if model is searched else freer
                model = freer if _falls(model, freer, x.stop) else model
        if model.smoother.leverage.mean() > _MOST_DF:
            return None
        return self._concluded(model, tested, options)

    def _for_feature(self, y_model: _Model, own: tuple[int, ...], x: Array) -> _Model:
        return self._with_slopes(self._without(y_model, own, x), _ALL if self._is_in(y_model, own) else slice(len(x)))

    def _slopes_in(self, columns: tuple[int, ...]) -> Array:
        return np.array([k for j in columns for k in range(self._starts[j], self._starts[j + 1])], np.intp)

    def _slopes_only(self, ridge: Ridge) -> _Model:
        unexplained = ridge.unexplained if ridge.is_shrunk else None
        return _Model(ridge.smoother, ridge, self._y, ridge.smoother.residuals(self._y), unexplained)

    def _is_in(self, model: _Model, own: tuple[int, ...]) -> bool:
        used = {*self._owners[model.freed].tolist(), *(j for found in model.found for j in found.columns)}
        return not used.isdisjoint(own)

    def _without(self, model: _Model, own: tuple[int, ...], x: Array) -> _Model:
        """y's model is kept, less these columns' slopes and any features that involve them.

        With F those features and P the precision of all, the smoother loses the root of (P F)' P_FF^-1 (P F).
        """
        slopes = self._slopes_in(own)
        lost = model.ridge.removal(slopes)
        precision = np.eye(len(lost))
        for (features, whitener, source), (part, _) in zip(model.added, model.smoother.parts[1:], strict=True):
            gone = (
                source.involving(own) if isinstance(source, LearnedTerms) else np.flatnonzero(np.isin(source, slopes))
            )
            overlap = np.vstack([lost @ features.T @ whitener.T, -whitener.T[gone]])
            if len(gone):
                precision, lost = np.pad(precision, (0, len(gone))), np.pad(lost, ((0, len(gone)), (0, 0)))
            precision += overlap @ overlap.T
            lost -= overlap @ part
        targets, residuals = np.vstack([x, model.targets]), np.vstack([model.smoother.residuals(x), model.residuals])
        model = replace(model, targets=targets, residuals=residuals, excluded=own)
        return self._with_part(model, inverse_root(precision, 0.0) @ lost, -1)

    def _with_part(self, model: _Model, root: Array, sign: int) -> _Model:
        unexplained, residuals = model.unexplained, model.residuals - (model.targets @ root.T * sign) @ root
        if unexplained is not None:
            unexplained = unexplained - sign * ((root.astype(np.float32) @ self._slopes32.T) ** 2).sum(axis=0)
        smoother = model.smoother.with_part(root, sign)
        return replace(model, smoother=smoother, residuals=residuals, unexplained=unexplained)

    def _plus(
        self, model: _Model, features: Array, penalty: Array | float, source: LearnedTerms | tuple[int, ...]
    ) -> _Model:
        if not len(features):
            return model
        root, whitener = model.smoother.extension(features, penalty)
        return replace(self._with_part(model, root, 1), added=(*model.added, _Addition(features, whitener, source)))

    def _with_found(self, model: _Model, *found: LearnedTerms) -> _Model:
        for one in found:
            model = self._plus(model, one.features, one.penalty, one)
        return model

    def _with_slopes(self, model: _Model, which: slice) -> _Model:
        """Free the shrunk slopes whose squared t for some target exceeds 2 log(columns) - 1, by forward selection."""
        width, n = self._slopes.shape
        while model.unexplained is not None and (room := n // 4 - len(model.freed)) > 0:
            noises = np.maximum(np.einsum("kn,kn->k", model.residuals, model.targets)[which] / n, 1e-9)
            residuals = (model.residuals[which] / np.sqrt(noises)[:, None]).astype(np.float32)
            scores = np.max([(self._slopes32 @ residual) ** 2 for residual in residuals], axis=0)
            scores /= np.maximum(model.unexplained, 0) + 1e-3 * n * model.ridge.kept.mean()
            scores[self._slopes_in(model.excluded)] = scores[model.freed] = 0
            large = np.flatnonzero(scores > 2 * log(width) - 1)
            if not len(best := large[np.argsort(-scores[large])][: min(1 + len(model.freed) // 4, room)]):
                break
            model = self._plus(model, self._slopes[best], 0.0, tuple(best.tolist()))
        return model

    def _leaves_slopes(self, model: _Model, which: slice) -> bool:
        return model.ridge.leftover_score(model.residuals[which], self._slopes_in(model.excluded)) > _LEFTOVER_SLOPES

    def _with_terms(self, model: _Model, which: slice, thorough: bool) -> _Model:
        """Let the default learner search the columns that the residuals point to, until they point to no new one."""
        searched: set[int] = set()
        targets = model.targets[which]
        bar = 0.0 if thorough else max(_CLEAR_NATS, _CLEAR_SHARE * targets.shape[1])
        for _ in range(_MAX_ROUNDS[thorough]):
            scores = self._scan(*_leading(model.residuals[which], targets), model.excluded, thorough)
            flagged = [j for j in np.argsort(-scores.excess)[:_MAX_FLAGGED].tolist() if scores.excess[j] > bar]
            if searched.issuperset(flagged) and (searched or not thorough):
                break
            hinted = np.argsort(-scores.hints)[: _HINTED if thorough and not searched else _HINTED_BESIDE_FLAGS]
            if not (columns := tuple(sorted({*flagged, *hinted.tolist()} - set(model.excluded)))):
                break
            searched.update(columns)
            # With their slopes put back, as the learner finds an index from its linear part.
            lines, left_out = self._slopes[self._slopes_in(columns)], model.left_out[which]
            whitened = inverse_root(lines @ lines.T, 1e-6 * lines.shape[1]) @ lines
            partial = left_out + (targets - left_out) @ whitened.T @ whitened
            found = LearnedTerms.search(self._table, columns, partial, partly=not thorough or not model.excluded)
            model = self._with_slopes(self._with_found(model, found), which)
            if not flagged:
                break
        return model

    def _with_links(self, model: _Model) -> _Model:
        """Curves in each fitted value, whose index may be spread over more columns than a search is given."""
        # Not by R-squared, which undersmoothing on many columns makes negative even where the index is clear.
        predictable = (standardised(model.targets - model.left_out) * model.targets).mean(axis=1) > sqrt(_PREDICTABLE)
        indexes = standardised(model.targets - model.left_out * model.slack)[predictable]
        curves = [curve_basis(index) for index in indexes[-_MAX_SCANNED:]]
        return self._plus(model, np.concatenate(curves), _LINK_PENALTY, ()) if curves else model

    def _concluded(self, model: _Model, x: Columns, options: Options) -> Result | None:
        """The test itself takes it from the fits, in the rows' own order, unless that order turns out to be time."""
        sample, order = self._sample, self._order
        targets = x.beside(sample.y).dense()[order].T
        left_out = model.left_out * targets.std(axis=1, keepdims=True)
        if np.median(np.abs(model.left_out), axis=1).min() < _NEARLY_EXACT:
            searched = {j for found in model.found for j in found.columns} - set(model.excluded)
            for role, residual in zip((x, sample.y), np.split(left_out, [x.dense_width]), strict=True):
                check_not_determined(role.take(order), self._table.select(sorted(searched)), residual.T)
        fits = np.empty((len(sample), len(targets) + 1))
        fits[order] = np.vstack([targets - left_out, 1 - model.slack]).T
        pair = np.split(x.beside(sample.y).dense() - fits[:, :-1], [x.dense_width], axis=1)
        sample = replace(sample, x=x, design=Design(declared=True))
        if not self._sample.design.declared and residual_design(sample, *pair):
            return None
        precomputed = Columns(fits, ("fit",) * fits.shape[1], (None,) * fits.shape[1], (), named=False)
        result = gcm(replace(sample, z=precomputed), **{**options, "learner": _PRECOMPUTED, "x_model": _PRECOMPUTED})
        return replace(result, z_names=tuple(name for name in self._names if name not in x.names))


def _leading(residuals: Array, targets: Array) -> tuple[Array, Array]:
    """Of many targets, the combinations that are best predicted."""
    if len(targets) <= _MAX_SCANNED:
        return residuals, targets
    fitted = targets - residuals
    turn = np.linalg.eigh(fitted @ fitted.T)[1].T[-_MAX_SCANNED:]
    return np.vstack([turn @ residuals, residuals[-1:]]), np.vstack([turn @ targets, targets[-1:]])


def _looks_dependent(rx: Array, ry: Array) -> bool:
    """By Bonferroni's bound on the products' means, each over the smaller of two standard errors; or by their sum."""
    from scipy.special import chdtrc

    pooled = np.outer((rx**2).mean(axis=1), (ry**2).sum(axis=1))
    squares = (rx @ ry.T) ** 2 / (np.minimum(rx**2 @ ry.T**2, pooled) + 1e-300)
    return bool(
        min(chdtrc(1, squares.max()) * sqrt(squares.size), chdtrc(squares.size, squares.sum())) < _SEARCHED_FROM
    )


def _falls(smaller: _Model, larger: _Model, n_x: int) -> bool:
    """Hausman's comparison: whether the largest correlation falls, in the larger model, by more than chance.

    What x and y share, such as many small slopes, can escape notice in each of them alone.
    """
    units = [standardised(model.residuals) for model in (smaller, larger)]
    sums = units[0][:n_x] @ units[0][n_x:].T
    j, k = np.unravel_index(np.abs(sums).argmax(), sums.shape)
    fall = (units[0][j] * units[0][n_x + k] - units[1][j] * units[1][n_x + k]) * np.sign(sums[j, k])
    return bool(fall.sum() > _SIGNIFICANT_FALL * np.linalg.norm(fall))


@dataclass(frozen=True)
class _Precomputed(Learner):
    """Reads fits that were made already from z, which holds each target's prediction and then the leverage."""

    name = "auto"
    closed_form = True

    def fit_columns(self, z: Columns, target: Columns, plan: FitPlan) -> Fit:
        raise TypeError("The fits of a screen serve only the rows that they were made on.")

    def left_out_together(self, z: Columns, targets: Sequence[Columns], plan: FitPlan) -> list[OutOfFold]:
        ends = np.cumsum([target.dense_width for target in targets])
        *predictions, leverage = np.split(z.values, ends, axis=1)
        return [OutOfFold(values, SHARED, np.broadcast_to(leverage, values.shape)) for values in predictions]


_PRECOMPUTED = _Precomputed()
