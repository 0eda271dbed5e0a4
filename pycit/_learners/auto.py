"""The default learner: a searched, deliberately undersmoothed surface for each target."""

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import ref

import numpy as np

from pycit._base import Array, cached
from pycit._data import Columns
from pycit._learners.base import Folding, Learner, LeftOut, SideBySide
from pycit._learners.sharing import shared
from pycit._learners.surface.inputs import Scaler
from pycit._learners.surface.ridge import Surface
from pycit._learners.surface.screen import Screen
from pycit._learners.surface.search import search

# Past this many rows the search reads a subsample. It grows faster than the square root of the rows, so
# that what the search misses keeps shrinking against the standard error. The fit uses every row.
_SEARCH_ALL_ROWS = 4000
_SEARCH_GROWTH = 0.55
# More targets than this share one basis, searched on their most predictable combinations.
_MAX_SEPARATE_TARGETS = 8


@dataclass(frozen=True)
class AutoFit(SideBySide):
    fits: Sequence[Surface]

    @property
    def description(self) -> str:
        kinds = dict.fromkeys(kind for fit in self.fits for kind in fit.kinds)
        return f"auto ({', '.join(kinds) or 'constant'})"

    @property
    def is_constant(self) -> bool:
        return not any(fit.kinds for fit in self.fits)

    @cached
    def left_out(self) -> LeftOut:
        prediction = np.concatenate([fit.left_out for fit in self.fits], axis=1)
        leverage = [np.broadcast_to(fit.leverage[:, None], fit.left_out.shape) for fit in self.fits]
        return LeftOut(prediction, self.description, np.concatenate(leverage, axis=1))


class Auto(Learner):
    """Undersmoothed for the fits that a test's level rests on; tuned for prediction otherwise."""

    name = "auto"
    closed_form = True

    def __init__(self, undersmooth: bool = True) -> None:
        self._undersmooth = undersmooth

    def fit(self, z: Columns, target: Columns, folding: Folding) -> AutoFit:
        dense, cluster = target.dense(), folding.cluster
        arrays = [dense, z.values] if cluster is None else [dense, z.values, cluster]
        settings = z.levels, z.informative, dense.shape, self._undersmooth, cluster is None or folding.seed
        return shared(lambda: self._fit(z, target, dense, folding), arrays, settings)

    def left_out(self, z: Columns, target: Columns, folding: Folding) -> LeftOut:
        return self.fit(z, target, folding).left_out

    def for_prediction(self) -> "Auto":
        return Auto(undersmooth=False)

    def _fit(self, z: Columns, target: Columns, dense: Array, folding: Folding) -> AutoFit:
        repetition = 1.0 if folding.cluster is None else _design_effect(z, dense, folding.cluster)
        rows = _rows_to_search(len(z), repetition, folding.cluster)
        scaler, screen = _prepare(z) if rows is None else _prepare(z.take(rows))
        searched = dense if rows is None else dense[rows]
        together = dense.shape[1] > _MAX_SEPARATE_TARGETS
        if together:
            searched = screen.predictable_combinations(searched, _MAX_SEPARATE_TARGETS // 2)
        bases = [search(screen, column, scaler.factor_sizes, self._undersmooth) for column in searched.T]
        groups = [dense] if together else [dense[:, [j]] for j in range(len(bases))]
        if together:
            bases = [[term for basis in bases for term in basis]]
        folds = None if folding.cluster is None else folding.folds(target)
        inputs = screen.inputs if rows is None else None
        return AutoFit(
            [
                Surface([(term, v / repetition) for term, v in basis], scaler, z, group, inputs, folds)
                for basis, group in zip(bases, groups, strict=True)
            ]
        )


_prepared: dict[int, tuple[object, Scaler, Screen]] = {}


def _prepare(z: Columns) -> tuple[Scaler, Screen]:
    """z's ranks and scaling, kept while z lives, since x and y are both regressed on it."""
    key = id(z)
    if key not in _prepared:
        scaler = Scaler(z)
        _prepared[key] = ref(z, lambda _: _prepared.pop(key, None)), scaler, Screen(scaler(z))
    return _prepared[key][1:]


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


def _rows_to_search(n: int, repetition: float, cluster: Array | None) -> Array | None:
    size = max(n / repetition, min(n, 20))
    if size > _SEARCH_ALL_ROWS:
        size = _SEARCH_ALL_ROWS * (size / _SEARCH_ALL_ROWS) ** _SEARCH_GROWTH
    if size > 0.95 * n:
        return None
    order = np.random.default_rng(0).permutation(n)
    if cluster is not None:
        order = order[np.argsort(cluster[order], kind="stable")]
    return np.sort(order[(np.arange(int(size)) * n / int(size)).astype(np.intp)])
