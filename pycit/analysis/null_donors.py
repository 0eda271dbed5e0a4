"""Whose residual each row takes in a simulated response, so that the rows keep their dependence."""

import numpy as np

from pycit._base import Array
from pycit._designs import Design
from pycit._designs.jackknife import compact, totals_by

_NEIGHBOURS = 20
_LEAST_SHIFT = 0.1  # of the periods


def donors_for(place: Array, design: Design) -> "Neighbours | Rotation":
    """`place` (rows x coordinates) says which rows are similar."""
    return Rotation(design.periods) if design.ordered and design.periods is not None else Neighbours(place, design)


class Neighbours:
    """For each row, or whole cluster, the similar ones whose residuals it may take: never its own."""

    def __init__(self, place: Array, design: Design) -> None:
        from scipy.spatial import KDTree

        cluster = design.units
        self.description = f"{'rows' if cluster is None else 'whole clusters'} with similar z"
        self._unit = np.arange(len(place)) if cluster is None else np.unique(cluster, return_inverse=True)[1]
        keys = [self._unit] if design.periods is None else [design.periods, self._unit]
        self._order, self._sizes = np.lexsort(keys), np.bincount(self._unit)
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._position = np.argsort(self._order) - self._starts[self._unit]
        centres = np.add.reduceat(place[self._order], self._starts) / self._sizes[:, None]
        # Without the last coordinate, all the rows that tie would have the same few donors.
        ties = 1e-3 * np.random.default_rng(0).random(len(centres))
        centres = np.column_stack([centres, np.log(self._sizes), ties])
        nearest = KDTree(centres).query(centres, min(_NEIGHBOURS + 1, len(centres)))[1]
        self._neighbours = nearest[:, 1:]

    def draw(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Each row's donor row, and a sign for each unit. A cluster takes its donor's rows in their order."""
        n_units, count = self._neighbours.shape
        donor = self._neighbours[np.arange(n_units), rng.integers(count, size=n_units)][self._unit]
        rows = self._order[self._starts[donor] + self._position % self._sizes[donor]]
        return rows, rng.choice([-1.0, 1.0], n_units)[self._unit]

    def average(self, values: Array) -> Array:
        """The mean of each unit's neighbours."""
        return sum(values[donors] for donors in self._neighbours.T) / self._neighbours.shape[1]


class Rotation:
    """The whole series of residuals, moved along in a circle, which keeps its autocorrelation."""

    description = "the series itself, moved in time"

    def __init__(self, periods: Array) -> None:
        self._order = np.argsort(periods, kind="stable")
        # It moves by whole periods, so that rows which share one stay together.
        starts = np.unique(periods[self._order], return_index=True)[1]
        least = max(round(_LEAST_SHIFT * len(starts)), 1)
        self._shifts = starts[least : len(starts) - least + 1]

    def draw(self, rng: np.random.Generator) -> tuple[Array, Array]:
        rows = np.empty_like(self._order)
        rows[self._order] = np.roll(self._order[:: rng.choice([-1, 1])], rng.choice(self._shifts))
        return rows, np.full(len(rows), rng.choice([-1.0, 1.0]))


class SharedShocks:
    """The residuals' means in each period, or in each cluster of a second kind. Exchanging units would keep them."""

    def __init__(self, design: Design, residual: Array) -> None:
        codes = design.crossed_units if design.periods is None or design.ordered else design.periods
        self._codes = np.zeros(len(residual), np.intp) if codes is None else compact(codes)
        sizes = np.bincount(self._codes)[:, None]
        self._means = totals_by(self._codes, residual) / sizes * (sizes > 1) * (codes is not None)
        self.observed = self._means[self._codes]

    def draw(self, rng: np.random.Generator) -> Array | float:
        if len(self._means) == 1:
            return 0.0
        return rng.choice([-1.0, 1.0]) * np.roll(self._means, rng.integers(1, len(self._means)), axis=0)[self._codes]
