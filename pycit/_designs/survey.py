"""A stratified sample of primary units, drawn with replacement."""

from dataclasses import dataclass

import numpy as np

from pycit._base import Array
from pycit._designs.base import Design, Variance
from pycit._designs.clusters import Clustered, enough_clusters
from pycit._designs.jackknife import compact, jackknife_terms, totals_by
from pycit._designs.summands import Summands
from pycit._designs.two_way import cells_of


@dataclass(frozen=True, eq=False)
class Stratified(Clustered):
    """The variance sums, over strata of m units, m / (m - 1) times the squares of their totals about their mean.

    It has units less strata degrees of freedom. A unit alone in its stratum is compared with the overall mean.
    """

    strata: Array
    single_rows: bool = False  # each row is its own unit

    @classmethod
    def of(cls, *codes: Array) -> Design:
        strata, *clusters = codes
        # Surveys number their units afresh in each stratum.
        units = cells_of(strata, clusters[0]) if clusters else np.arange(len(strata))
        if units.max() == strata.max():
            raise ValueError("strata has one primary unit in each stratum, which leaves no variance to estimate.")
        return cls(units, strata, single_rows=not clusters)

    @property
    def units(self) -> Array | None:
        return None if self.single_rows else self.codes

    def describe(self, summands: Summands | None) -> dict[str, str]:
        units = Design.describe(self, summands) if self.single_rows else super().describe(summands)
        return {"strata": f"{np.count_nonzero(np.bincount(self.strata)):,}"} | units

    def variance(self, summands: Summands) -> Variance:
        codes = enough_clusters(self.codes)
        terms, df = jackknife_terms(codes, summands)
        totals, count = totals_by(codes, terms), codes.max() + 1
        stratum = np.empty(count, np.intp)
        stratum[codes] = compact(self.strata)
        sizes = np.bincount(stratum)[:, None]
        means = np.where(sizes > 1, totals_by(stratum, totals) / sizes, totals.mean(axis=0))
        # The terms already make up for one mean.
        deviations = (totals - means[stratum]) * np.sqrt(sizes / np.maximum(sizes - 1, 1) * (1 - 1 / count))[stratum]
        spare = count - max(1, np.count_nonzero(sizes > 1))
        return Variance(deviations.T @ deviations, np.maximum(df * spare / (count - 1), 1))
