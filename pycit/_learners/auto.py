"""The default learner: a searched, deliberately undersmoothed surface."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from pycit._base import Array, cached
from pycit._data import Columns
from pycit._learners.base import FitPlan, Learner, OutOfFold
from pycit._learners.losses import Loss
from pycit._learners.store import shared
from pycit._learners.surface.ridge import Basis, Surface
from pycit._learners.surface.screen import Screen
from pycit._learners.surface.search import search
from pycit._learners.surface.subsample import rows_to_search


@dataclass(frozen=True)
class AutoFit:
    surface: Surface

    @property
    def description(self) -> str:
        return f"auto ({', '.join(self.surface.kinds) or 'constant'})"

    @property
    def is_constant(self) -> bool:
        return not self.surface.kinds

    @cached
    def left_out(self) -> OutOfFold:
        prediction, leverage = self.surface.left_out, self.surface.leverage
        return OutOfFold(prediction, self.description, np.broadcast_to(leverage[:, None], prediction.shape))

    def predict(self, z: Columns) -> Array:
        return self.surface.predict(z)


@dataclass(frozen=True)
class Auto(Learner):
    """Undersmoothed for the fits that a test's level rests on; tuned for prediction otherwise."""

    undersmooth: bool = True
    name = "auto"
    closed_form = selects_terms = True

    def fit(self, z: Columns, target: Columns, plan: FitPlan) -> AutoFit:
        dense, cluster = target.dense(), plan.design.units
        arrays = [dense, z.values] if cluster is None else [dense, z.values, cluster]
        settings = z.levels, z.informative, dense.shape, self.undersmooth, cluster is None or plan.seed
        return shared(lambda: self._fit(z, target, dense, plan), arrays, settings)

    def left_out(self, z: Columns, target: Columns, plan: FitPlan) -> OutOfFold:
        return self.fit(z, target, plan).left_out

    def left_out_together(self, z: Columns, targets: Sequence[Columns], plan: FitPlan) -> list[OutOfFold]:
        """One smoother for all the targets, so that a term that shows in any is removed from each."""
        whole = self.left_out(z, reduce(Columns.beside, targets), plan)
        ends = np.cumsum([len(target.dense_names) for target in targets])
        return [whole.select(slice(start, end)) for start, end in zip([0, *ends], ends, strict=False)]

    def suited(self, loss: Loss) -> Loss:
        return loss.for_regressions()

    def for_trends(self) -> "Auto":
        return self.for_prediction()

    def for_prediction(self) -> "Auto":
        return Auto(undersmooth=False)

    def _fit(self, z: Columns, target: Columns, dense: Array, plan: FitPlan) -> AutoFit:
        units = plan.design.units
        repetition = 1.0 if units is None else _design_effect(z, dense, units)
        rows = rows_to_search(z, dense, repetition)
        screen = Screen(z if rows is None else z.take(rows))
        model = search(screen, _searched_targets(target if rows is None else target.take(rows)), self.undersmooth)
        basis = Basis(screen.scaler, tuple(model.places), model.final_penalty * repetition)
        folds = None if plan.design.units is None else plan.folds(target)
        return AutoFit(Surface(basis, z, dense, (model.features, model.gram) if rows is None else None, folds))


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

    def likeness(column: Array) -> float:
        within = column - (np.bincount(codes, column) / sizes)[codes]
        return float(1 - within @ within / (len(column) - len(sizes)) / (column.var() or 1.0))

    both = max(0, *map(likeness, target.T)) * max(0, *(likeness(z.values[:, j]) for j in z.informative))
    return 1 + (float(sizes.mean()) - 1) * both
