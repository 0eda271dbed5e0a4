"""Independent rows, and what every other design overrides."""

from dataclasses import KW_ONLY, dataclass, fields, replace
from math import inf
from typing import ClassVar, NamedTuple, Self

import numpy as np

from pycit._base import Array, Rows
from pycit._designs.summands import Summands


class Variance(NamedTuple):
    """The covariance of some sums, and for each the degrees of freedom of the t law that it calls for."""

    matrix: Array
    df: Array


@dataclass(frozen=True, eq=False)
class Design:
    """Owns which rows stay together in folds, their weights, and the variance of a sum of scores.

    Its arrays have one entry a row. Unless it was `declared`, the rows may yet turn out to be dependent.
    """

    _: KW_ONLY
    weights: Array | None = None
    declared: bool = False
    ordered: ClassVar[bool] = False  # its units are stretches of time, which have no effects of their own

    @classmethod
    def of(cls, *codes: Array) -> "Design":
        """From the columns that `DESIGNS` lists for it, as codes 0, 1, ..."""
        return cls(*codes)

    @property
    def units(self) -> Array | None:
        """Codes of the rows that are too alike to predict each other; None if each row stands alone."""
        return None

    @property
    def crossed_units(self) -> Array | None:
        """A second grouping, which a training and a test part must not share either."""
        return None

    @property
    def periods(self) -> Array | None:
        """Codes of the times, in their order."""
        return None

    @property
    def arrays(self) -> dict[str, Array]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def take(self, rows: Rows) -> Self:
        return replace(self, **{name: values[rows] for name, values in self.arrays.items()})  # type: ignore[arg-type]

    def with_independent_rows(self, count: int) -> "Design":
        """The design for fitting, once so many more rows stand below these."""
        weights = None if self.weights is None else np.append(self.weights, np.ones(count))
        if self.units is None:
            return Design(weights=weights)
        return Grouped(np.append(self.units, self.units.max() + 1 + np.arange(count)), weights=weights)

    def describe(self, summands: Summands | None) -> dict[str, str]:
        """For the summary."""
        if self.weights is None:
            return {}
        return {"weights": f"as informative as {self.weights.sum() ** 2 / (self.weights @ self.weights):,.0f} rows"}

    def settled(self, summands: Summands) -> Self:
        """With the form of variance that these scores call for, so that an interval uses the same as its test."""
        return self

    def check_persistence(self, summands: Summands) -> None:
        """Raise if these residuals depend on each other over so many rows that no variance can be had."""

    def variance(self, summands: Summands) -> Variance:
        """Of the sum of each column of scores."""
        scores = summands.matrix()
        terms = (scores - scores.mean(axis=0)) * np.sqrt(row_inflation(summands.leverage)).reshape(-1, 1)
        return Variance(terms.T @ terms, np.full(scores.shape[1], inf))

    def repetition(self, summands: Summands) -> float:
        """Moulton's factor: how many rows' products say no more than one would, judged from each factor alone."""
        return 1.0

    def inflation(self, summands: Summands, sizes: Array | None) -> Array:
        """For each column, the variance of the sum over the sum of squares. `sizes` says which rows carry it."""
        factors = row_inflation(summands.leverage)
        width = 1 if summands.values is not None else summands.left.shape[1] * summands.right.shape[1]
        return np.full(width, np.average(factors, weights=sizes if np.ndim(factors) else None))


@dataclass(frozen=True, eq=False)
class Grouped(Design):
    """Rows in units. It serves for fitting; its subclasses give the variance."""

    codes: Array

    @property
    def units(self) -> Array | None:
        return self.codes

    def inflation(self, summands: Summands, sizes: Array | None) -> Array:
        independent = (summands.influence()[0] ** 2).sum(axis=0) + 1e-300
        return np.maximum(self.variance(summands).matrix.diagonal() / independent, self.repetition(summands))


def row_inflation(leverage: Array | None) -> Array | float:
    """How much each product of left-out residuals adds to their sum's variance, over its own.

    A row helps to fit its neighbours, so their products are dependent: in a cell of k rows the factor is
    k / (k - 1). Three more degrees of freedom in all allow for the tails of a small sample.
    """
    if leverage is None:
        return 1.0
    neighbours = np.maximum(np.minimum(leverage, 0.5), leverage.mean())
    return (1 + leverage / (1 - neighbours)) * (1 + 3 / len(leverage))
