"""Features for a shared smoother: slopes, general curves, and the terms that the default learner finds."""

from dataclasses import dataclass

import numpy as np

from pycit._base import Array, Rows
from pycit._data import Columns
from pycit._learners import Auto, FitPlan
from pycit._learners.auto import AutoFit
from pycit._learners.fit import numbers
from pycit._learners.surface.features import as_dense

SHARED = "auto (shared by the screen)"  # how a result describes such a fit
_SAME = 1 - 1e-9  # a correlation
MAX_CELLS, _MAX_FEATURES = 250_000_000, 1000  # a shared smoother is held whole


class TooLarge(Exception):
    """The learner's terms are too many to hold as dense columns. A single test does without that."""


def standardised(values: Array) -> Array:
    """Columns x rows, each with mean 0 and variance 1, or all zero."""
    centred = values - values.mean(axis=1, keepdims=True)
    spread = np.sqrt(np.einsum("kn,kn->k", centred, centred) / centred.shape[1])[:, None]
    centred /= np.where(spread > 1e-14 * np.abs(values[:, :1]), spread, np.inf)
    return centred


def slopes_of(z: Columns) -> Array:
    """The numbers and the dummies, standardised."""
    return standardised(np.ascontiguousarray(z.dense().T))


def rank_cosines(values: Array, degrees: range) -> Array:
    """Cosines of one column's ranks, in which ties share a rank."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    angles = np.pi * (counts.cumsum() - counts / 2) / len(values)
    return np.cos(np.outer(degrees[: max(len(counts) - degrees.start, 0)], angles)).take(codes, axis=1)


def curve_basis(values: Array) -> Array:
    """A few curves in one standardised column, each uncorrelated with it."""
    bounded = np.clip(values, -4, 4)
    curves = standardised(np.vstack([bounded * bounded, rank_cosines(values, range(1, 5))]))
    return curves - np.outer(curves @ values / len(values), values)


@dataclass(frozen=True)
class LearnedTerms:
    """The default learner's terms in `z`, which are some of a table's `columns`: all but the plain slopes."""

    columns: tuple[int, ...]
    z: Columns
    fit: AutoFit
    kept: Array
    features: Array
    penalty: Array
    n_wide: int  # how many of the fit's wide groupings these include

    @classmethod
    def search(
        cls, table: Columns, columns: tuple[int, ...], targets: Array, order: Rows = slice(None), partly: bool = False
    ) -> "LearnedTerms":
        """For these `targets` (targets x rows). The learner sees the rows in this `order`.

        If `partly` will do, groupings that are too wide to hold are left out.
        """
        z = table.select(columns)
        fit = Auto().fit(z.take(order), numbers(targets.T[order]), FitPlan(0))
        basis = fit.surface.basis
        sizes = np.cumsum([len(basis.penalty), *map(len, basis.evaluate(z.take(slice(1)))[1])])
        n_wide = int(np.count_nonzero(sizes <= min(_MAX_FEATURES, MAX_CELLS / len(z)))) - 1
        if n_wide < (0 if partly else len(basis.wide)):
            raise TooLarge
        features, penalty = _features(fit, z, n_wide)
        unit = standardised(features)
        lines = slopes_of(z.select(j for j, levels in enumerate(z.levels) if len(levels or ()) <= 2))
        kept = unit.any(axis=1) & (np.abs(unit @ lines.T).max(axis=1, initial=0) < _SAME * len(z))
        return cls(columns, z, fit, kept, features[kept], penalty[kept], n_wide)

    def involving(self, columns: tuple[int, ...]) -> Array:
        """The features that change when any of these columns does."""
        moved = np.isin(self.columns, columns)
        if not moved.any():
            return np.zeros(0, np.intp)
        other = self.z.with_values(np.where(moved, np.roll(self.z.values, 1, axis=0), self.z.values))
        change = np.abs(_features(self.fit, other, self.n_wide)[0][self.kept] - self.features).max(axis=1, initial=0)
        return np.flatnonzero(change > 1e-10 * np.abs(self.features).max(axis=1, initial=0))


def _features(fit: AutoFit, z: Columns, n_wide: int) -> tuple[Array, Array]:
    """With groups as dummies, and their penalties."""
    basis = fit.surface.basis
    features, wide = basis.evaluate(z)
    wide = wide[:n_wide]
    penalty = np.repeat(
        [*basis.penalty, *(term.penalty for term in basis.wide[:n_wide])], [1] * features.size + list(map(len, wide))
    )
    dense = np.empty((len(penalty), len(z)))
    dense[features.dense_places] = features.dense
    for place, groups in features.sparse:
        dense[place] = as_dense(groups)
    if wide:
        dense[features.size :] = np.concatenate(list(map(as_dense, wide)))
    return dense, penalty
