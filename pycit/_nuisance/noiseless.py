"""Telling a column that is an exact curve of z from one that has a little noise.

No fit is exact on such a column, and what two fits leave over would pass for dependence.
"""

from itertools import combinations, combinations_with_replacement

import numpy as np

from pycit._base import Array
from pycit._data import Columns

# Median residuals, against the column's median deviation. Below the first, a curve is fitted as finely as
# the default learner can; below the second, the fit is compared with interpolation between neighbours.
_FINEST_CURVE, _NEARLY_EXACT = 3e-5, 2e-2
_NEARLY_HALF = 0.45  # of the rows; a count settles most calls sooner than a median
_CURVED = 1e-3  # of the column's spread, left by a straight line
_FINE_ROWS = 240  # with fewer, the finest fit is coarser by the square of the ratio
_BETTER = 0.4  # interpolation's error against the fit's; with noise it is above 1
_DEGREES = {1: 3, 2: 3, 3: 2}  # of the interpolating polynomial, by the number of columns
_MAX_ROWS, _MAX_COLUMNS, _PROBES = 20_000, 12, 100


def is_noiseless(z: Columns, target: Array, residual: Array) -> bool:
    """Whether this one column's left-out `residual` is the fit's own error, rather than noise."""
    target, residual = target[:_MAX_ROWS], residual[:_MAX_ROWS]
    if np.count_nonzero(np.abs(residual) < _NEARLY_EXACT * target.std()) < _NEARLY_HALF * len(target):
        return False
    size, spread = np.median(np.abs(residual)), np.median(np.abs(target - np.median(target)))
    if size >= _NEARLY_EXACT * spread:
        return False
    points = z.values[:_MAX_ROWS, [j for j in z.informative if z.levels[j] is None]]
    points = (points - points.mean(axis=0)) / (points.std(axis=0) + 1e-300)
    centred = target - target.mean()
    off_line = centred - points @ np.linalg.lstsq(points, centred)[0]
    if not points.shape[1] or off_line.std() < _CURVED * centred.std():
        return False
    if size < _FINEST_CURVE * max(1, _FINE_ROWS / len(target)) ** 2 * spread:
        return True
    relevance = np.abs(centred @ points) + np.abs(off_line @ np.abs(points)) + np.abs(np.abs(off_line) @ points)
    columns = np.argsort(-relevance)[:_MAX_COLUMNS].tolist()
    subsets = (list(s) for count in _DEGREES for s in combinations(columns[: _MAX_COLUMNS // count], count))
    return any(_interpolation_error(points[:, subset], target) < _BETTER * size for subset in subsets)


def _interpolation_error(points: Array, target: Array) -> float:
    """The median error of a polynomial through each row's nearest neighbours."""
    from scipy.spatial import KDTree

    # Rows that repeat z may repeat the target too, noise and all.
    points, first = np.unique(points, axis=0, return_index=True)
    width, values = points.shape[1], target[first]
    powers = [list(p) for p in combinations_with_replacement(range(width + 1), _DEGREES[width])]
    if len(points) < max(len(target) / 2, 2 * len(powers)):
        return np.inf
    probes = np.arange(0, len(points), max(1, len(points) // _PROBES))
    distances, near = KDTree(points).query(points[probes], len(powers) + 2 * width)
    offsets = (points[near[:, 1:]] - points[probes, None]) / distances[:, -1:, None]
    offsets = np.concatenate([np.ones((*offsets.shape[:2], 1)), offsets], axis=2)
    weights = np.linalg.pinv(np.stack([offsets[:, :, p].prod(axis=2) for p in powers], axis=2))[:, 0]
    return float(np.median(np.abs((weights * values[near[:, 1:]]).sum(axis=1) - values[probes])))
