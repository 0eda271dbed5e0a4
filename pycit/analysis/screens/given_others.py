"""GCM's regressions for each feature given all the others, from fits that the features share.

As in a single test, one smoother serves x and y, so a term that shows in either is removed from both. It holds
every slope, and y's terms, less what involves the feature. The feature's own terms are added where its residual
shows any. Only a small p-value can be a false discovery, so such a row is searched in full, for x and y together.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import log, sqrt

import numpy as np

from pycit._base import Array, Options
from pycit._data import Columns, Sample
from pycit._engine.row_order import canonical_order
from pycit._learners import Fit, FitPlan, Learner, OutOfFold
from pycit._learners.surface.features import inverse_root
from pycit._nuisance.degenerate import check_not_determined
from pycit.analysis.screens.ridge import Ridge
from pycit.analysis.screens.smoother import Smoother
from pycit.analysis.screens.survey import Survey
from pycit.analysis.screens.terms import Found, bends, slopes_of, standardised
from pycit.methods import gcm
from pycit.results import Result

_SEARCHED_FROM = 0.11  # a first p-value under this earns the full search
_MAX_ROUNDS = 6
_MAX_FLAGGED, _HINTED, _HINTED_BESIDE_FLAGS = 16, 12, 3  # columns in one search
_MAX_SURVEYED = 4  # of a category's or a group's columns, through their leading combinations
_LEFTOVER_SLOPES = 2.5  # the normal score at which the slopes are shrunk less
_MOST_DF = 0.8  # of the rows
_PREDICTABLE = 0.05  # the R-squared from which a target's mean may be a curve in its fitted value
_BEND_PENALTY = 1.0
_DESCRIPTION = "auto (shared by the screen)"


@dataclass(frozen=True)
class _Model:
    """A smoother that does without the `excluded` columns, and what went into it."""

    smoother: Smoother
    ridge: Ridge
    excluded: tuple[int, ...]
    unexplained: Array | None  # where slopes are shrunk: each one's inner product with its own residual
    freed: tuple[int, ...] = ()
    found: tuple[Found, ...] = ()
    added: tuple[Array, ...] = ()  # each added block of features, in the coordinates of its part


class SharedFits:
    """`sample` has every column of the screen in x or z."""

    def __init__(self, sample: Sample, names: Sequence[str]) -> None:
        self._sample, self._order = sample, canonical_order(sample)
        columns = sample.x.beside(sample.z)
        self._places = {name: place for place, name in enumerate(columns.names)}
        self._columns, self._names = columns, tuple(names)
        self._copied = {place for pair in columns.copies for place in pair}
        self._within = {place: k for k, place in enumerate(columns.informative)}
        self._table = columns.select(columns.informative).take(self._order)
        self._slopes = slopes_of(self._table)
        widths = [len(levels) - 1 if levels else 1 for levels in self._table.levels]
        self._owners = np.repeat(np.arange(len(widths)), widths)
        self._survey = Survey(self._table, self._slopes, self._owners)
        self._ladder = Ridge.ladder(self._slopes)
        self._rough = self._slopes.astype(np.float32) if self._ladder[0].is_shrunk else self._slopes[:0]
        self._y = standardised(np.ascontiguousarray(sample.y.take(self._order).dense().T))
        self._fit_y()

    def _fit_y(self) -> None:
        """y's terms once, and its model at each penalty that leaves no trace of slopes in it."""
        found: tuple[Found, ...] = ()
        self._y_models: list[_Model] = []
        for ridge in self._ladder:
            model = self._with_slopes(self._with_found(self._bare(ridge), found), self._y)
            if not self._y_models:
                model = self._with_terms(model, self._y, thorough=True)
                found = model.found
            if ridge is self._ladder[-1] or self._y_models or not self._leaves_slopes(model, self._y):
                self._y_models.append(model)

    def test(self, names: Sequence[str], options: Options) -> Result | None:
        """GCM for these columns given the rest; None if they need a test of their own."""
        places = [self._places[name] for name in names]
        if not all(place in self._within and place not in self._copied for place in places):
            return None
        own = tuple(self._within[place] for place in places)
        x = self._slopes[np.isin(self._owners, own)]
        both = np.concatenate([x, self._y])
        for y_model in self._y_models:
            model = self._with_slopes(self._without(y_model, own), both if self._is_in(y_model, own) else x)
            if y_model is self._y_models[-1] or not self._leaves_slopes(model, x):
                break
        model = self._with_terms(model, x, thorough=False)
        if _looks_dependent(*np.split(model.smoother.residuals(both), [len(x)])):
            model = self._with_bends(self._with_terms(model, both, thorough=True), both)
        if model.smoother.leverage.mean() > _MOST_DF:
            return None
        return self._concluded(model, self._columns.select(places), options)

    def _bare(self, ridge: Ridge) -> _Model:
        return _Model(ridge.smoother, ridge, (), ridge.unexplained() if ridge.is_shrunk else None)

    def _is_in(self, model: _Model, own: tuple[int, ...]) -> bool:
        used = {*self._owners[list(model.freed)].tolist(), *(j for found in model.found for j in found.columns)}
        return not used.isdisjoint(own)

    def _without(self, model: _Model, own: tuple[int, ...]) -> _Model:
        """y's model is kept, unless these columns are in it."""
        if self._is_in(model, own):
            return self._with_found(self._without(self._bare(model.ridge), own), model.found)
        root = model.ridge.removal(np.flatnonzero(np.isin(self._owners, own)))
        precision, lost = np.eye(len(root)), root.copy()
        for features, (part, _) in zip(model.added, model.smoother.parts[1:], strict=True):
            overlap = lost @ features.T
            precision += overlap @ overlap.T
            lost -= overlap @ part
        return replace(self._with_part(model, inverse_root(precision, 0.0) @ lost, -1), excluded=own)

    def _with_part(self, model: _Model, root: Array, sign: int) -> _Model:
        unexplained = model.unexplained
        if unexplained is not None:
            unexplained = unexplained - sign * ((root.astype(np.float32) @ self._rough.T) ** 2).sum(axis=0)
        return replace(model, smoother=model.smoother.with_part(root, sign), unexplained=unexplained)

    def _plus(self, model: _Model, features: Array, penalty: Array | float) -> _Model:
        if not len(features):
            return model
        root, whitened = model.smoother.extension(features, penalty)
        return replace(self._with_part(model, root, 1), added=(*model.added, whitened))

    def _with_found(self, model: _Model, found: tuple[Found, ...]) -> _Model:
        for one in found:
            model = self._plus(model, *one.features(self._table, model.excluded))
        return replace(model, found=model.found + found)

    def _with_slopes(self, model: _Model, targets: Array) -> _Model:
        """Free the shrunk slopes that stand out, by forward selection."""
        width, n = self._slopes.shape
        while model.unexplained is not None and (room := n // 4 - len(model.freed)) > 0:
            residuals = model.smoother.residuals(targets)
            noise = np.einsum("kn,kn->k", residuals, targets) / n
            scores = (residuals.astype(np.float32) @ self._rough.T) ** 2 / np.maximum(noise, 1e-9)[:, None]
            scores = scores.max(axis=0) / (np.maximum(model.unexplained, 0) + 1e-3 * n * model.ridge.kept.mean())
            scores[np.isin(self._owners, model.excluded)] = scores[list(model.freed)] = 0
            best = np.argsort(-scores)[: min(1 + len(model.freed) // 4, room)]
            if not len(best := best[scores[best] > 2 * log(width) - 1]):
                break
            model = replace(self._plus(model, self._slopes[best], 0.0), freed=(*model.freed, *best.tolist()))
        return model

    def _leaves_slopes(self, model: _Model, targets: Array) -> bool:
        removal = (
            model.ridge.removal(np.flatnonzero(np.isin(self._owners, model.excluded)))
            if model.excluded
            else targets[:0]
        )
        return model.ridge.trace_of_slopes(model.smoother.residuals(targets), removal) > _LEFTOVER_SLOPES

    def _with_terms(self, model: _Model, targets: Array, thorough: bool) -> _Model:
        """Let the default learner search the columns that the residuals point to, until they point to no new one."""
        searched: set[int] = set()
        for _ in range(_MAX_ROUNDS):
            residuals = model.smoother.residuals(targets)
            leads = self._survey(*_leading(residuals, targets), model.excluded)
            flagged = [j for j in np.argsort(-leads.excess)[:_MAX_FLAGGED].tolist() if leads.excess[j] > 0]
            if searched.issuperset(flagged) and (searched or not thorough):
                break
            hinted = np.argsort(-leads.hints)[: _HINTED if thorough and not searched else _HINTED_BESIDE_FLAGS]
            if not (columns := tuple(sorted({*flagged, *hinted.tolist()} - set(model.excluded)))):
                break
            searched.update(columns)
            # With their slopes put back, as the learner finds an index from its linear part.
            lines, left_out = self._slopes[np.isin(self._owners, columns)], residuals / model.smoother.slack
            whitened = inverse_root(lines @ lines.T, 1e-6 * lines.shape[1]) @ lines
            partial = left_out + (targets - left_out) @ whitened.T @ whitened
            model = self._with_found(model, (Found.search(self._table, columns, partial),))
            model = self._with_slopes(model, targets)
        return model

    def _with_bends(self, model: _Model, targets: Array) -> _Model:
        """Curves in each fitted value, whose index may be spread over more columns than a search is given."""
        left_out, slack = _left_out(model, targets)
        indexes = standardised(targets - left_out * slack)[(left_out**2).mean(axis=1) < 1 - _PREDICTABLE]
        curves = [bends(index) for index in indexes[:_MAX_SURVEYED]]
        return self._plus(model, np.concatenate(curves), _BEND_PENALTY) if curves else model

    def _concluded(self, model: _Model, x: Columns, options: Options) -> Result:
        """The test itself takes it from the fits, in the rows' own order."""
        sample, order = self._sample, self._order
        targets = np.ascontiguousarray(x.beside(sample.y).dense()[order].T)
        left_out, slack = _left_out(model, targets - targets.mean(axis=1, keepdims=True))
        used = self._table.select(sorted({j for found in model.found for j in found.columns} - set(model.excluded)))
        for role, residual in zip((x, sample.y), np.split(left_out, [len(x.dense_names)]), strict=True):
            check_not_determined(role.take(order), used, residual.T)
        fits = np.empty((len(sample), len(targets) + 1))
        fits[order] = np.vstack([targets - left_out, 1 - slack]).T
        carried = Columns(fits, ("fit",) * fits.shape[1], (None,) * fits.shape[1], (), named=False)
        result = gcm(replace(sample, x=x, z=carried), **{**options, "learner": _CARRIED, "x_model": _CARRIED})
        return replace(result, z_names=tuple(name for name in self._names if name not in x.names))


def _left_out(model: _Model, targets: Array) -> tuple[Array, Array]:
    """Each row's residual from the fit to the others, and one minus its effective leverage."""
    slack = model.smoother.slack
    return model.smoother.residuals(targets) / slack, np.minimum(slack * model.ridge.slack_factor, 1.0)


def _leading(residuals: Array, targets: Array) -> tuple[Array, Array]:
    """Of many targets, the combinations that are best predicted."""
    if len(targets) <= _MAX_SURVEYED:
        return residuals, targets
    fitted = targets - residuals
    turn = np.linalg.eigh(fitted @ fitted.T)[1].T[-_MAX_SURVEYED:]
    return np.vstack([turn @ residuals, residuals[-1:]]), np.vstack([turn @ targets, targets[-1:]])


def _looks_dependent(rx: Array, ry: Array) -> bool:
    """By Bonferroni's bound on the products' means, each over the smaller of two standard errors; or by their sum."""
    from scipy.special import chdtrc

    pooled = np.outer((rx**2).mean(axis=1), (ry**2).sum(axis=1))
    squares = (rx @ ry.T) ** 2 / (np.minimum(rx**2 @ ry.T**2, pooled) + 1e-300)
    return bool(
        min(chdtrc(1, squares.max()) * sqrt(squares.size), chdtrc(squares.size, squares.sum())) < _SEARCHED_FROM
    )


@dataclass(frozen=True)
class _Carried(Learner):
    """Reads fits that were made already from z, which holds each target's prediction and then the leverage."""

    name = "auto"
    closed_form = True

    def fit_columns(self, z: Columns, target: Columns, plan: FitPlan) -> Fit:
        raise TypeError("The fits of a screen serve only the rows that they were made on.")

    def left_out_together(self, z: Columns, targets: Sequence[Columns], plan: FitPlan) -> list[OutOfFold]:
        ends = np.cumsum([len(target.dense_names) for target in targets])
        *predictions, leverage = np.split(z.values, ends, axis=1)
        return [OutOfFold(values, _DESCRIPTION, np.broadcast_to(leverage, values.shape)) for values in predictions]


_CARRIED = _Carried()
