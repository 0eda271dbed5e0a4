"""Null responses as Polo, Sun and Banerjee (2023) make them: z on a grid, and y shuffled in each cell."""

from dataclasses import replace

import numpy as np

from pycit._base import Array
from pycit._data import Columns, Sample

_MOST_GRID_VALUES = 20
_LEAST_TYPICAL_STRATUM = 5


class StrataNull:
    """The test sees the moved z, given which the null holds. Clusters trade places whole."""

    def __init__(self, sample: Sample) -> None:
        if sample.design.periods is not None or sample.design.crossed_units is not None:
            raise ValueError(
                "null='strata' would undo the rows' order in time, or their second clustering. Use null='residuals'."
            )
        units = np.arange(len(sample)) if sample.design.units is None else sample.design.units
        for n_values in range(_MOST_GRID_VALUES, 1, -1):
            z = _on_grid(sample.z, sample.z, n_values)
            cells = np.unique(z.values[:, list(z.informative)], axis=0, return_inverse=True)[1].ravel()
            self._order = np.lexsort((cells, units))
            self._sizes = np.unique(units, return_counts=True)[1]
            self._strata = cells if sample.design.units is None else _alike(cells[self._order], self._sizes)
            counts = np.bincount(self._strata)
            if np.median(counts[self._strata]) >= _LEAST_TYPICAL_STRATUM:
                break
        else:
            kind = "rows" if sample.design.units is None else "clusters of one size"
            raise ValueError(
                f"null='strata' needs {_LEAST_TYPICAL_STRATUM} {kind} in a typical cell of z, and even the "
                "coarsest grid has fewer. Use null='residuals'."
            )
        unlabeled = None if sample.unlabeled_z is None else _on_grid(sample.unlabeled_z, sample.z, n_values)
        self._sample = replace(sample, z=z, unlabeled_z=unlabeled)
        self.description = (
            f"z moved to at most {n_values} values a column, and y shuffled "
            f"{'' if sample.design.units is None else 'by whole clusters '}within {len(counts):,} strata"
        )

    def draw(self, rng: np.random.Generator) -> Sample:
        strata, sizes = self._strata, self._sizes
        donors = np.empty(len(strata), np.intp)
        donors[np.argsort(strata, kind="stable")] = np.lexsort((rng.random(len(strata)), strata))
        starts = np.cumsum(sizes) - sizes
        rows = np.empty_like(self._order)
        rows[self._order] = self._order[np.arange(len(rows)) + np.repeat(starts[donors] - starts, sizes)]
        return replace(self._sample, y=self._sample.y.take(rows))


def _on_grid(z: Columns, reference: Columns, n_values: int) -> Columns:
    """Move each column with more values than that to the nearest of equally spaced interior ones."""
    values = z.values.copy()
    for j, column in enumerate(reference.values.T):
        if z.levels[j] is None and len(np.unique(column)) > n_values:
            grid = np.linspace(column.min(), column.max(), n_values + 2)[1:-1]
            values[:, j] = grid[np.searchsorted((grid[1:] + grid[:-1]) / 2, values[:, j])]
    return z.with_values(values)


def _alike(cells: Array, sizes: Array) -> Array:
    """One code for the clusters whose rows lie in the same cells."""
    codes: dict[bytes, int] = {}
    return np.array([codes.setdefault(c.tobytes(), len(codes)) for c in np.split(cells, sizes.cumsum()[:-1])])
