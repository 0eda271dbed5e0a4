"""The default learner: a searched, deliberately undersmoothed surface."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from pycit._base import Array, cached
from pycit._data import Columns
from pycit._learners.base import Folding, Learner, LeftOut
from pycit._learners.sharing import shared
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
    def left_out(self) -> LeftOut:
        prediction, leverage = self.surface.left_out, self.surface.leverage
        return LeftOut(prediction, self.description, np.broadcast_to(leverage[:, None], prediction.shape))

    def predict(self, z: Columns) -> Array:
        return self.surface.predict(z)


@dataclass(frozen=True)
class Auto(Learner):
    """Undersmoothed for the fits that a test's level rests on; tuned for prediction otherwise."""

    undersmooth: bool = True
    name = "auto"
    closed_form = True

    def fit(self, z: Columns, target: Columns, folding: Folding) -> AutoFit:
        dense, cluster = target.dense(), folding.cluster
        arrays = [dense, z.values] if cluster is None else [dense, z.values, cluster]
        settings = z.levels, z.informative, dense.shape, self.undersmooth, cluster is None or folding.seed
        return shared(lambda: self._fit(z, target, dense, folding), arrays, settings)

    def left_out(self, z: Columns, target: Columns, folding: Folding) -> LeftOut:
        return self.fit(z, target, folding).left_out

    def left_out_together(self, z: Columns, targets: Sequence[Columns], folding: Folding) -> list[LeftOut]:
        """One smoother for all the targets, so that a term that shows in any is removed from each."""
        whole = self.left_out(z, reduce(Columns.beside, targets), folding)
        ends = np.cumsum([len(target.dense_names) for target in targets])
        return [whole.select(slice(start, end)) for start, end in zip([0, *ends], ends, strict=False)]

    def for_prediction(self) -> "Auto":
        return Auto(undersmooth=False)

    def _fit(self, z: Columns, target: Columns, dense: Array, folding: Folding) -> AutoFit:
        repetition = 1.0 if folding.cluster is None else _design_effect(z, dense, folding.cluster)
        rows = rows_to_search(z, dense, repetition)
        screen = Screen(z if rows is None else z.take(rows))
        model = search(screen, _searched_targets(target if rows is None else target.take(rows)), self.undersmooth)
        basis = Basis(screen.scaler, tuple(model.places), model.final_penalty * repetition)
        folds = None if folding.cluster is None else folding.folds(target)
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
