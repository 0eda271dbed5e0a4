"""Rows in two crossed sets of groups, such as firms and years."""

from dataclasses import dataclass

import numpy as np

from pycit._base import Array
from pycit._designs.base import Design, Variance
from pycit._designs.clusters import Clustered
from pycit._designs.summands import Summands


@dataclass(frozen=True, eq=False)
class TwoWay(Clustered):
    """The variance is the largest of V1, V2 and V1 + V2 - V12, on the smaller of their degrees of freedom.

    V12 clusters on the cells (Cameron, Gelbach and Miller 2011; MacKinnon, Nielsen and Webb 2024).
    """

    second: Array

    @classmethod
    def of(cls, *codes: Array) -> Design:
        # The same design in either order: the fits leave out the groups of which there are fewer.
        first, second = sorted(codes, key=lambda column: (column.max(), np.bincount(column).std()))
        nested = cells_of(first, second).max() == second.max()
        return Clustered.of(first) if nested else super().of(first, second)

    @property
    def crossed_units(self) -> Array:
        return self.second

    def describe(self, summands: Summands | None) -> dict[str, str]:
        counts = (f"{np.count_nonzero(np.bincount(codes)):,}" for codes in (self.codes, self.second))
        return super().describe(summands) | {"clusters": " by ".join(counts)}

    def variance(self, summands: Summands) -> Variance:
        groupings = self.codes, self.second, cells_of(self.codes, self.second)
        first, second, both = (Clustered(codes).variance(summands) for codes in groupings)
        return crossed_variance(first, second, both.matrix.diagonal())

    def repetition(self, summands: Summands) -> float:
        return sum(Clustered(codes).repetition(summands) for codes in (self.codes, self.second)) - 1


def cells_of(first: Array, second: Array) -> Array:
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]


def crossed_variance(first: Variance, second: Variance, counted_twice: Array) -> Variance:
    """With the correlations of V1 + V2, which unlike those of V1 + V2 - V12 are those of a covariance matrix."""
    total = first.matrix + second.matrix
    largest = np.max([first.matrix.diagonal(), second.matrix.diagonal(), total.diagonal() - counted_twice], axis=0)
    scale = np.sqrt(largest / (total.diagonal() + 1e-300))
    return Variance(total * scale * scale[:, None], np.minimum(first.df, second.df))
