"""Rows in independent groups."""

from dataclasses import dataclass

import numpy as np

from pycit._base import Array
from pycit._designs.base import Design, Variance

MIN_CLUSTERS = 5


@dataclass(frozen=True, eq=False)
class Clustered(Design):
    """The variance is the sum of the squared totals of centred scores, on clusters - 1 degrees of freedom."""

    codes: Array

    @property
    def units(self) -> Array:
        return self.codes

    def with_independent_rows(self, count: int) -> Design:
        return Clustered(np.concatenate([self.codes, self.codes.max() + 1 + np.arange(count)]))

    def describe(self) -> dict[str, str]:
        return {"clusters": f"{len(np.unique(self.codes)):,}"}

    def variance(self, scores: Array, leverage: Array | None) -> Variance:
        totals = totals_by(self.codes, scores - scores.mean(axis=0))
        if len(totals) < MIN_CLUSTERS:
            raise ValueError(f"cluster has {len(totals)} groups in the test rows; at least {MIN_CLUSTERS} are needed.")
        return Variance(totals.T @ totals, len(totals) - 1.0)

    def inflation(self, scores: Array, leverage: Array | None, sizes: Array | None) -> Array:
        return np.maximum((totals_by(self.codes, scores) ** 2).sum(axis=0) / ((scores**2).sum(axis=0) + 1e-300), 1)


def totals_by(codes: Array, values: Array) -> Array:
    """Groups x columns, for the groups that have rows."""
    return np.column_stack([np.bincount(codes, column) for column in values.T])[np.bincount(codes) > 0]
