"""The default learner: a searched, deliberately undersmoothed surface."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from pycit._base import Array
from pycit._data import Columns
from pycit._data.checks import MAX_LEVELS
from pycit._learners.absorption import ROUGH, Absorber, absorbed_effects, on_used_levels, without
from pycit._learners.base import Learner
from pycit._learners.fit import FitPlan, OutOfFold
from pycit._learners.losses import Loss
from pycit._learners.store import shared
from pycit._learners.surface.level_slopes import level_slopes
from pycit._learners.surface.ridge import MAX_SEARCHED_LEVELS, Basis, Smoother, Surface
from pycit._learners.surface.screen import Screen
from pycit._learners.surface.search import Search
from pycit._learners.surface.subsample import rows_to_search


@dataclass(frozen=True)
class AutoFit:
    surface: Surface

    @property
    def description(self) -> str:
        return self.left_out.description

    @property
    def is_constant(self) -> bool:
        return self.surface.basis.is_constant

    @property
    def left_out(self) -> OutOfFold:
        return self.surface.left_out

    def predict(self, z: Columns) -> Array:
        return self.surface.predict(z)


@dataclass(frozen=True)
class Auto(Learner):
    """Undersmoothed for the fits that a test's level rests on; tuned for prediction otherwise."""

    undersmooth: bool = True
    name = "auto"
    closed_form = selects_terms = True

    def fit(self, z: Columns, target: Columns, plan: FitPlan) -> AutoFit:
        dense, design = target.dense(), plan.design
        layout = z.names, z.levels, z.informative, dense.shape, tuple(design.arrays)
        settings = layout, self.undersmooth, design.ordered, plan.unit_effects, plan.event_share
        arrays = [dense, z.values, *design.arrays.values()]
        return shared(lambda: AutoFit(_SearchedFit(z, target, plan, self.undersmooth).surface), arrays, settings)

    fit_columns = fit

    def left_out(self, z: Columns, target: Columns, plan: FitPlan) -> OutOfFold:
        return self.fit(z, target, plan).left_out

    def left_out_together(self, z: Columns, targets: Sequence[Columns], plan: FitPlan) -> list[OutOfFold]:
        """One smoother for all the targets, so that a term that shows in any is removed from each."""
        searched = _SearchedFit(z, reduce(Columns.beside, targets), plan, self.undersmooth)
        whole, ends = searched.surface.left_out, np.cumsum([target.dense_width for target in targets])
        parts = (whole.select(slice(start, end)) for start, end in zip([0, *ends], ends, strict=False))
        return [replace(part, further=searched.further) for part in parts]

    def suited(self, loss: Loss) -> Loss:
        return loss.for_regressions()

    def for_trends(self) -> "Auto":
        return self.for_prediction()

    def for_prediction(self) -> "Auto":
        return Auto(undersmooth=False)


class _SearchedFit:
    """The search and the smoother for a target, kept so that more targets can be added."""

    def __init__(self, z: Columns, target: Columns, plan: FitPlan, undersmooth: bool) -> None:
        self._z, self._design, dense = z, plan.design, target.dense()
        self._effects, units = absorbed_effects(z, MAX_LEVELS), plan.design.units
        unrepeated = units is None or plan.design.ordered or plan.unit_effects or self._effects
        self._repetition = 1.0 if unrepeated or units is None else _design_effect(z, dense, units)
        self._rows = rows = rows_to_search(z, dense, self._repetition, self._effects)
        some, design = (z, plan.design) if rows is None else (z.take(rows), plan.design.take(rows))
        self._screen = Screen(without(some, self._effects, MAX_SEARCHED_LEVELS))
        absorber = Absorber(*on_used_levels(self._effects, some), None, ROUGH) if self._effects else None
        self._search = Search(self._screen, undersmooth, design, absorber, plan.event_share)
        self._search.add_targets(_searched_targets(target if rows is None else target.take(rows)))
        self.surface = self._fit(dense)
        if self._effects and undersmooth:
            residuals = dense - self.surface.left_out.in_sample(dense)
            if slopes := level_slopes(self._effects, z, np.ascontiguousarray(residuals.T)):
                self._effects = [*self._effects, *slopes]
                self.surface = self._fit(dense)

    def further(self, values: Array, searched: Array | None) -> OutOfFold:
        """Regress more `values` on the same terms, and on those that the `searched` columns need."""
        if searched is None:
            return self._smoother.fit(values, self.surface.left_out.description).left_out
        self._search.add_targets(searched if self._rows is None else searched[self._rows])
        return self._fit(values).left_out

    def _fit(self, targets: Array) -> Surface:
        model = self._search.model
        penalty, wide = model.final_penalty * self._repetition, model.wide_terms(self._repetition)
        basis = Basis(self._screen.scaler, tuple(model.places), penalty, self._effects, wide)
        self._smoother = Smoother(basis, self._z, self._design, model if self._rows is None else None)
        return self._smoother.fit(targets, f"auto ({basis.describe(self._z)})")


def _searched_targets(target: Columns) -> Array:
    """The dense columns, with a category's most common level left out rather than its first."""
    if not any(target.levels):
        return target.values
    columns = []
    for values, levels in zip(target.values.T, target.levels, strict=True):
        common = np.argsort(np.bincount(values.astype(np.intp)), kind="stable") if levels else ()
        columns += [values == level for level in common[:-1] if len(common) > 2] or [values]
    return np.column_stack(columns).astype(float)


def _design_effect(z: Columns, target: Array, cluster: Array) -> float:
    """How many rows say no more than one would, because a cluster repeats both its z and its target."""
    _, codes, sizes = np.unique(cluster, return_inverse=True, return_counts=True)
    if len(sizes) == len(cluster) or not z.informative:
        return 1.0

    def intraclass_correlation(column: Array) -> float:
        within = column - (np.bincount(codes, column) / sizes)[codes]
        return max(0.0, float(1 - within @ within / (len(column) - len(sizes)) / (column.var() or 1.0)))

    of_z = min(intraclass_correlation(z.values[:, j]) for j in z.informative)
    return 1 + (float(sizes.mean()) - 1) * (max(map(intraclass_correlation, target.T)) * of_z)
