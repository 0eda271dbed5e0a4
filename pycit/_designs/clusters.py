"""Rows in independent groups."""

from dataclasses import dataclass

import numpy as np

from pycit._base import Array
from pycit._designs.base import Design, Grouped, Variance
from pycit._designs.jackknife import compact, jackknife_terms, moulton_factor, totals_by
from pycit._designs.summands import Summands

MIN_CLUSTERS = 5


@dataclass(frozen=True, eq=False)
class Clustered(Grouped):
    """The variance is the sum of the squares of the clusters' `jackknife_terms`."""

    @classmethod
    def of(cls, *codes: Array) -> Design:
        if not codes[0].any():
            raise ValueError("cluster has one label in all rows, and a test needs several clusters.")
        return cls(*codes)

    def describe(self, summands: Summands | None) -> dict[str, str]:
        text = f"{np.count_nonzero(np.bincount(self.codes)):,}"
        effective = {} if summands is None else {"effective clusters": f"{self.variance(summands).df.min() + 1:,.1f}"}
        return {"clusters": text} | effective | super().describe(summands)

    def variance(self, summands: Summands) -> Variance:
        codes = enough_clusters(self.codes)
        terms, df = jackknife_terms(codes, summands)
        totals = totals_by(codes, terms)
        return Variance(totals.T @ totals, df)

    def repetition(self, summands: Summands) -> float:
        return moulton_factor(compact(self.codes), summands)


def enough_clusters(codes: Array) -> Array:
    codes = compact(codes)
    if codes.max() + 1 < MIN_CLUSTERS:
        raise ValueError(f"cluster has {codes.max() + 1} groups in the test rows; at least {MIN_CLUSTERS} are needed.")
    return codes
