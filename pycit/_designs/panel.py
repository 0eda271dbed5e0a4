"""Units that are followed over time."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pycit._base import Array
from pycit._designs.base import Variance
from pycit._designs.clusters import MIN_CLUSTERS, Clustered
from pycit._designs.jackknife import compact, moulton_factor
from pycit._designs.series import MIN_TIMES, Serial
from pycit._designs.summands import Summands
from pycit._designs.two_way import cells_of, crossed_variance

_SHARED_SHOCKS = 1.15  # Moulton's factor by period, past which the units are not taken to be independent
_SHARED_LEVEL = 0.01  # or the level at which the periods' totals of scores scatter too widely


@dataclass(frozen=True, eq=False)
class Panel(Clustered):
    """Clustered by unit. Where the units share shocks, also by period, with `Serial`'s variance (Thompson 2011)."""

    times: Array
    shocks: bool | None = None  # whether the units share them, once that is settled

    @property
    def periods(self) -> Array:
        return self.times

    def describe(self, summands: Summands | None) -> dict[str, str]:
        shocks = summands is not None and self._shares_shocks(summands)
        text = f"{np.count_nonzero(np.bincount(self.times)):,}" + ", with shocks that the clusters share" * shocks
        return super().describe(summands) | {"times": text}

    def settled(self, summands: Summands) -> Self:
        return replace(self, shocks=self._shares_shocks(summands))

    def variance(self, summands: Summands) -> Variance:
        by_unit, times = super().variance(summands), compact(self.times)
        if not self._shares_shocks(summands):
            return by_unit
        over_time = Serial.of(times) if times.max() + 1 >= MIN_TIMES else Clustered(times)
        by_time = over_time.variance(summands)
        cells = cells_of(self.codes, times * (int(by_time.df.max()) + 1) // (times.max() + 1))
        return crossed_variance(by_unit, by_time, Clustered(cells).variance(summands).matrix.diagonal())

    def repetition(self, summands: Summands) -> float:
        return super().repetition(summands) + moulton_factor(compact(self.times), summands) - 1

    def _shares_shocks(self, summands: Summands) -> bool:
        from scipy.special import chdtri

        if self.shocks is not None:
            return self.shocks
        times = compact(self.times)
        if times.max() + 1 < MIN_CLUSTERS:
            return False
        by_time, by_cell = (Clustered(codes).variance(summands) for codes in (times, cells_of(self.codes, times)))
        limit = chdtri(by_time.df, _SHARED_LEVEL / len(by_time.df)) / by_time.df
        scattered = (by_time.matrix.diagonal() > limit * by_cell.matrix.diagonal()).any()
        return bool(scattered) or moulton_factor(times, summands) > _SHARED_SHOCKS
