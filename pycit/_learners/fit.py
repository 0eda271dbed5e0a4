"""What a regression is told, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from pycit._base import Array, Rows, child_seed
from pycit._data import Columns
from pycit._designs import Design
from pycit._learners.folds import DEFAULT_FOLDS, assign_folds, strata_of

_INDEPENDENT = Design()


class Fit(Protocol):
    @property
    def description(self) -> str: ...

    def predict(self, z: Columns) -> Array:
        """The mean of the target's dense columns: a number's value, a factor's class probabilities."""


class FitPlan(NamedTuple):
    """How one fit may use randomness, groups of rows and cores."""

    seed: int
    design: Design = _INDEPENDENT
    n_jobs: int | None = 1
    unit_effects: bool = False  # z singles out the design's units, so a fold needs rows of each
    event_share: float = 1.0  # of the rows; a model of events can afford terms by their number, not the rows'

    def folds(self, target: Columns) -> Array:
        strata, units = strata_of(target), self.design.units
        if self.unit_effects and units is not None:
            strata, units = [units, *strata], None
        return assign_folds(len(target), DEFAULT_FOLDS, strata, units, self.seed)

    def rows_by_weight(self, values: Array) -> Rows:
        """As many rows as there are, each about as often as its weight says: the quantiles of `values`."""
        if self.design.weights is None:
            return slice(None)
        order = np.argsort(values)
        bounds = self.design.weights[order].cumsum()
        return order[np.searchsorted(bounds, (np.arange(len(order)) + 0.5) * bounds[-1] / len(order))]

    def child(self, label: int) -> "FitPlan":
        return self._replace(seed=child_seed(self.seed, label))


@dataclass(frozen=True)
class OutOfFold:
    """Predictions for the training rows, each made without that row."""

    prediction: Array
    description: str
    leverage: Array | None = None  # of the same shape, where rows were left out one at a time
    fitted: Array | None = None  # the in-sample values, where whole units were left out in closed form
    # Regresses more values of the same rows on the same terms, and on those that some other columns need.
    further: Callable[[Array, Array | None], "OutOfFold"] | None = None

    def in_sample(self, target: Array) -> Array:
        """The fitted values of these rows, whose dense `target` this is."""
        if self.fitted is not None:
            return self.fitted
        return self.prediction + (0 if self.leverage is None else self.leverage * (target - self.prediction))

    def smooth(self, target: Array) -> Array:
        """The predictions, less the trace of its own row that a mean of all the other rows has."""
        return self.prediction + (0 if self.leverage is None else (target - self.prediction) / len(target))

    def select(self, columns: slice) -> "OutOfFold":
        return self._indexed((slice(None), columns))

    def take(self, rows: Rows) -> "OutOfFold":
        whole = isinstance(rows, slice) and rows.indices(len(self.prediction)) == (0, len(self.prediction), 1)
        return self if whole else replace(self._indexed((rows, slice(None))), further=None)

    def _indexed(self, index: tuple[Rows, slice]) -> "OutOfFold":
        leverage, fitted = (None if values is None else values[index] for values in (self.leverage, self.fitted))
        return replace(self, prediction=self.prediction[index], leverage=leverage, fitted=fitted)


def numbers(values: Array, name: str = "target") -> Columns:
    """Values that pycit worked out, as columns to regress or to regress on."""
    values = np.ascontiguousarray(values if values.ndim == 2 else values.reshape(len(values), -1), dtype=float)
    width = values.shape[1]
    return Columns(values, (name,) * width, (None,) * width, tuple(range(width)), named=False)
