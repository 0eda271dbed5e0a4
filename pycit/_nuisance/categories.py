"""Categories in z whose levels a split could keep from the training rows, and so leave unadjusted."""

import numpy as np

from pycit._base import Array
from pycit._data import Columns, Sample
from pycit._learners.folds import class_codes, within_one_unit

_FEW_ROWS_A_LEVEL = 10
_TOO_FEW_TO_SPLIT = 5  # rows a level
_FEW_LEVELS = 5  # so many are never thin, however few the rows
_LEAST_UNIT_EFFECTS, _LEAST_SHARE_OF_ROWS = 3, 0.05  # fewer clusters may be singled out by chance
_UNSEEN_ROWS = 1.0  # times the root of all the rows, which would bias a statistic by about as much


def has_unit_effects(sample: Sample) -> bool:
    """Whether z singles out clusters, as fixed effects do. Only a cluster's own rows can then predict it."""
    units = sample.design.units
    if units is None or sample.design.ordered:
        return False
    singled_out = np.zeros(units.max() + 1, bool)
    for j in sample.z.informative:
        if (codes := class_codes(sample.z, j)) is not None:
            singled_out[units[within_one_unit(codes, units)[codes]]] = True
        elif _is_cluster_number(sample.z.values[:, j], units):
            singled_out[:] = True
    sizes = np.bincount(units)[singled_out]
    return bool((sizes > 1).sum() >= _LEAST_UNIT_EFFECTS or sizes[sizes > 1].sum() > _LEAST_SHARE_OF_ROWS * len(sample))


def _is_cluster_number(column: Array, cluster: Array) -> bool:
    """Whether this is the clusters' own id, read from a file as a number."""
    by_cluster = np.zeros(cluster.max() + 1)
    by_cluster[cluster] = column
    ordered = (np.diff(by_cluster) > 0).all() and (by_cluster == np.round(by_cluster)).all()
    return bool(ordered and (by_cluster[cluster] == column).all())


def _thin(z: Columns, rows_a_level: int) -> list[int]:
    return [j for j, levels in enumerate(z.levels) if levels and len(levels) > max(_FEW_LEVELS, len(z) / rows_a_level)]


def without_thin_categories(z: Columns) -> list[int]:
    """The other columns. The left-out residuals of a level with few rows depend strongly on each other."""
    thin = _thin(z, _FEW_ROWS_A_LEVEL)
    return [j for j in range(len(z.names)) if j not in thin]


def matched_sets(z: Columns) -> list[int]:
    """The categories with too few rows a level for a split to leave some of each in every part."""
    return _thin(z, _TOO_FEW_TO_SPLIT)


def check_splittable(z: Columns, test_share: float) -> None:
    """A row whose level has no training row keeps that level's effect in both of its residuals."""
    for j in _thin(z, _FEW_ROWS_A_LEVEL):
        sizes = np.bincount(z.values[:, j].astype(np.intp))
        unseen = sizes @ test_share ** np.maximum(sizes - 1, 0)
        if j in matched_sets(z) or unseen > _UNSEEN_ROWS * np.sqrt(len(z)):
            raise ValueError(
                f"{z.names[j]!r} has about {len(z) / len(sizes):.0f} rows a level, too few to adjust for under the "
                "split asked for. The test's own split allows for this: leave out test_size, n_folds and n_repeats."
            )
