"""Independent rows, and what every other design overrides."""

from dataclasses import dataclass, fields, replace
from math import inf
from typing import NamedTuple, Self

import numpy as np

from pycit._base import Array, Rows


class Variance(NamedTuple):
    """The covariance of some sums, and the degrees of freedom of the t law that it calls for."""

    matrix: Array
    df: float


@dataclass(frozen=True, eq=False)
class Design:
    """Owns which rows stay together in folds, and the variance of a sum of scores. Its arrays have one entry a row."""

    @property
    def units(self) -> Array | None:
        """Codes of the rows that are too alike to predict each other; None if each row stands alone."""
        return None

    @property
    def arrays(self) -> dict[str, Array]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def take(self, rows: Rows) -> Self:
        return replace(self, **{name: values[rows] for name, values in self.arrays.items()})

    def with_independent_rows(self, count: int) -> "Design":
        """The design for fitting, once so many more rows stand below these."""
        return self

    def describe(self) -> dict[str, str]:
        """For the summary."""
        return {}

    def variance(self, scores: Array, leverage: Array | None) -> Variance:
        """Of the sum of each column of `scores`."""
        terms = (scores - scores.mean(axis=0)) * np.sqrt(row_inflation(leverage)).reshape(-1, 1)
        return Variance(terms.T @ terms, inf)

    def inflation(self, scores: Array, leverage: Array | None, sizes: Array | None) -> Array:
        """For each column, the variance of the sum over the sum of squares. `sizes` says which rows carry it."""
        factors = row_inflation(leverage)
        return np.full(scores.shape[1], np.average(factors, weights=sizes if np.ndim(factors) else None))


def row_inflation(leverage: Array | None) -> Array | float:
    """How much each product of left-out residuals adds to their sum's variance, over its own.

    A row helps to fit its neighbours, so their products are dependent: in a cell of k rows the factor is
    k / (k - 1). Three more degrees of freedom in all allow for the tails of a small sample.
    """
    if leverage is None:
        return 1.0
    neighbours = np.maximum(np.minimum(leverage, 0.5), leverage.mean())
    return (1 + leverage / (1 - neighbours)) * (1 + 3 / len(leverage))
