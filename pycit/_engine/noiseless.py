"""Telling a column that is an exact curve of z from one that has a little noise.

No fit is exact on such a column, and what two fits leave over would pass for dependence.
"""

from itertools import combinations

import numpy as np

from pycit._base import Array
from pycit._data import Columns

# Median residuals, against the column's median deviation. Below the first, a curve is fitted as finely as
# the default learner can; below the second, the residuals of neighbours are compared.
_FINEST_CURVE, _NEARLY_EXACT = 3e-5, 2e-2
_CURVED = 1e-3  # of the column's spread, left by a straight line
_AGREEING_SHARE = 0.7  # of neighbours' signs; noise gives a half, or less once each row has been left out
_AGREEING_ERRORS = 4.5
_MAX_ROWS, _MAX_COLUMNS = 5000, 10


def is_noiseless(z: Columns, target: Array, residual: Array) -> bool:
    """Whether this one column's left-out `residual` is the fit's own error, rather than noise."""
    target, residual = target[:_MAX_ROWS], residual[:_MAX_ROWS]
    if np.count_nonzero(np.abs(residual) < _NEARLY_EXACT * target.std()) < 0.45 * len(target):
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
    if size < _FINEST_CURVE * spread:
        return True
    relevance = np.abs(centred @ points) + np.abs(off_line @ np.abs(points)) + np.abs(np.abs(off_line) @ points)
    columns = np.argsort(-relevance)[:_MAX_COLUMNS].tolist()
    subsets = [
        list(subset) for count in (1, 2, 3) for subset in combinations(columns[: 2 * _MAX_COLUMNS // count], count)
    ]
    return any(_neighbours_agree(points[:, subset], residual > 0) for subset in subsets)


def _neighbours_agree(points: Array, positive: Array) -> bool:
    from scipy.spatial import KDTree

    points, first = np.unique(points, axis=0, return_index=True)
    if len(points) < len(positive) / 2:
        return False
    nearest = KDTree(points).query(points, 2)[1][:, 1]
    share = np.mean(positive[first] == positive[first][nearest])
    by_chance = 1 - 2 * np.var(positive)
    return bool(share > max(_AGREEING_SHARE, by_chance + _AGREEING_ERRORS * 0.65 / np.sqrt(len(points))))
