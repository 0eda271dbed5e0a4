"""Data on which no test can say anything: rare classes, and an x or y that z determines."""

from dataclasses import replace

import numpy as np

from pycit._base import Array, warn
from pycit._chunks import spaced_rows
from pycit._data import Columns, Sample
from pycit._learners.folds import class_codes
from pycit._learners.linear import Orthogonal
from pycit._nuisance.noiseless import is_noiseless

# A residual this small, against the column's own spread, is rounding error (float32's included).
ROUNDING = 1e-6
MAX_CLASS_CELLS = 50_000_000
_LEAST_OF_TWO_CLASSES = 5
_MAX_CHECKED_LEVELS = 100
_SPARE_ROWS = 10  # beyond z's columns; with fewer, an exact fit says little


class Determined(Exception):
    """z leaves nothing of these columns to test."""

    def __init__(self, names: tuple[str, ...]) -> None:
        super().__init__(names)
        self.message = f"{', '.join(map(repr, names))} is an exact function of z, so nothing is left to test"


def check_classes(sample: Sample, n_parts: int) -> None:
    for role in (sample.x, sample.y):
        if any(role.levels) and len(role) * role.dense_width > MAX_CLASS_CELLS:
            raise ValueError(
                f"{', '.join(map(repr, role.names))} has {role.dense_width:,} dummies on {len(role):,} rows; "
                f"in x or y the limit is {MAX_CLASS_CELLS:,} cells. Merge levels."
            )
        for j, name in enumerate(role.names):
            if (codes := class_codes(role, j)) is None:
                continue
            counts = np.bincount(codes)
            needed = max(_LEAST_OF_TWO_CLASSES, n_parts)
            if len(counts) == 2 and 0 < counts[rarest := counts.argmin()] < needed:
                label = (role.levels[j] or np.unique(role.values[:, j]).tolist())[rarest]
                raise ValueError(
                    f"The class {label!r} of {name!r} has {counts[rarest]} row(s), too few to appear in each "
                    f"part; at least {needed} are needed."
                )


def without_determined(sample: Sample) -> Sample:
    """Leave out copies within x or y, and columns that are linear in z; raise if a role is then empty."""
    x, y = sample.x.select(sample.x.informative), sample.y.select(sample.y.informative)
    exact = _linear_in(sample.z, x.beside(y))
    kept = []
    for role, lost in ((x, exact[: len(x.names)]), (y, exact[len(x.names) :])):
        if lost.all():
            raise Determined(role.names)
        if lost.any():
            warn(Determined(role.select(np.flatnonzero(lost)).names).message + " in it; it is left out.")
        kept.append(role.select(np.flatnonzero(~lost)))
    unlabeled = sample.unlabeled_x
    if unlabeled is not None:
        unlabeled = unlabeled.select(sample.x.names.index(name) for name in kept[0].names)
    return replace(sample, x=kept[0], y=kept[1], unlabeled_x=unlabeled)


def is_rounding(residual: Array, target: Array) -> Array:
    """For each column, whether all that a fit left of it is rounding error."""
    centred = target - target.mean(axis=0)
    return np.einsum("nk,nk->k", residual, residual) <= ROUNDING**2 * np.einsum("nk,nk->k", centred, centred)


def check_not_determined(role: Columns, z: Columns, residual: Array) -> None:
    """Raise if a fit's left-out `residual` shows that z determines all of the role's columns."""
    target = role.dense()
    if np.ptp(target, axis=0).any() and is_rounding(residual, target).all():
        raise Determined(role.names)
    if not any(role.levels) and all(is_noiseless(z, *pair) for pair in zip(target.T, residual.T, strict=True)):
        raise Determined(role.names)


def _linear_in(z: Columns, targets: Columns) -> Array:
    # What a large category determines shows in its fit, at less cost.
    z = z.select(j for j, width in enumerate(z.dense_widths) if width < _MAX_CHECKED_LEVELS)
    width = z.dense_width
    if not z.informative or width + _SPARE_ROWS > len(z):
        return np.zeros(len(targets.names), bool)
    # What is not exact on a few rows is not exact on all, which settles nearly every call cheaply.
    for rows in (spaced_rows(len(z), 2 * (width + _SPARE_ROWS)), slice(None)):
        some, dense = z.take(rows), targets.take(rows).dense()
        basis, centred = Orthogonal(some), dense - dense.mean(axis=0)
        slopes = basis.coefficients(some, centred)
        residual = centred - np.concatenate([chunk @ slopes for _, chunk in basis.centred_chunks(some)])
        if not (exact := is_rounding(residual, centred)).any():
            return np.zeros(len(targets.names), bool)
    return np.logical_and.reduceat(exact, targets.dense_widths.cumsum() - targets.dense_widths)
