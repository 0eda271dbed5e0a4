"""What every regression offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from pycit._base import Array, child_seed
from pycit._data import Columns
from pycit._designs import Design
from pycit._learners.folds import DEFAULT_FOLDS, assign_folds, class_codes, strata_of
from pycit._learners.losses import Loss
from pycit._parallel import fan_out, fit_cost, passes_of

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

    def folds(self, target: Columns) -> Array:
        return assign_folds(len(target), DEFAULT_FOLDS, strata_of(target), self.design.units, self.seed)

    def child(self, label: int) -> "FitPlan":
        return self._replace(seed=child_seed(self.seed, label))


@dataclass(frozen=True)
class OutOfFold:
    """Predictions for the training rows, each made without that row."""

    prediction: Array
    description: str
    leverage: Array | None = None  # of the same shape, where rows were left out one at a time

    def in_sample(self, target: Array) -> Array:
        """The fitted values of these rows, whose dense `target` this is."""
        return self.prediction + (0 if self.leverage is None else self.leverage * (target - self.prediction))

    def smooth(self, target: Array) -> Array:
        """The predictions, less the trace of its own row that a mean of all the other rows has."""
        return self.prediction + (0 if self.leverage is None else (target - self.prediction) / len(target))

    def select(self, columns: slice) -> "OutOfFold":
        leverage = None if self.leverage is None else self.leverage[:, columns]
        return OutOfFold(self.prediction[:, columns], self.description, leverage)

    def take(self, rows: Array | slice) -> "OutOfFold":
        return OutOfFold(
            self.prediction[rows], self.description, None if self.leverage is None else self.leverage[rows]
        )


class Learner(ABC):
    """A way to regress any columns on others."""

    name: str
    closed_form = False  # quick, and free of the GIL: worth threads, never processes
    selects_terms = False  # so its fit knows whether it is constant, and predicts its own rows left out
    frozen = False  # was fitted by the user, and ignores the rows that it is given

    @property
    def passes(self) -> float:
        """Over the data in one fit, which settles whether other processes are worth starting."""
        return passes_of(self.name)

    @abstractmethod
    def fit(self, z: Columns, target: Columns, plan: FitPlan) -> Fit: ...

    def left_out(self, z: Columns, target: Columns, plan: FitPlan) -> OutOfFold:
        folds = plan.folds(target)
        cost = fit_cost(len(z), len(z.names), self.passes)
        shared = (self, z, target, folds, plan.seed)
        parts = fan_out(_predict_fold, range(folds.max() + 1), n_jobs=plan.n_jobs, shared=shared, cost=cost)
        prediction = np.empty((len(z), parts[0].shape[1]))
        for fold, part in enumerate(parts):
            prediction[folds == fold] = part
        return OutOfFold(prediction, self.name)

    def left_out_together(self, z: Columns, targets: Sequence[Columns], plan: FitPlan) -> list[OutOfFold] | None:
        """The same for several targets at once, if that is better than one by one."""
        return None

    def wants_classes(self) -> bool:
        """Whether a numeric target's values are to be read as labels."""
        return False

    def suited(self, loss: Loss) -> Loss:
        """The loss, as it should judge this learner's predictions."""
        return loss

    def for_trends(self) -> "Learner | None":
        """What removes a trend in z from a function of this learner's residuals, if anything should."""
        return None

    def for_numbers(self) -> "Learner":
        """What regresses numbers that pycit derives, such as variances, which a user's model may not suit."""
        return self

    def for_prediction(self) -> "Learner":
        """What to use where only power rests on the fit."""
        return self

    def refitted(self, keyword: str) -> "Learner":
        """This learner, in a place where it must learn from the rows that it is given."""
        if self.frozen:
            raise ValueError(f"{keyword} is a FrozenEstimator, but this test must refit it.")
        return self


def _predict_fold(fold: int, learner: Learner, z: Columns, target: Columns, folds: Array, seed: int) -> Array:
    train = folds != fold
    fit = learner.fit(z.take(train), target.take(train), FitPlan(child_seed(seed, fold)))
    return fit.predict(z.take(~train))


@dataclass(frozen=True)
class Constant:
    """The fit on a z that says nothing."""

    mean: Array
    description: str = "the mean"

    def predict(self, z: Columns) -> Array:
        return np.tile(self.mean, (len(z), 1))


@dataclass(frozen=True)
class SideBySide:
    """One fit for each column of a target."""

    fits: Sequence[Fit]

    @property
    def description(self) -> str:
        return "; ".join(dict.fromkeys(fit.description for fit in self.fits))

    def predict(self, z: Columns) -> Array:
        return np.concatenate([fit.predict(z) for fit in self.fits], axis=1)


def side_by_side(fits: Sequence[Fit]) -> Fit:
    return fits[0] if len(fits) == 1 else SideBySide(fits)


def single_columns(target: Columns) -> list[Columns]:
    return [target.select([j]) for j in range(len(target.names))]


def as_classes(column: Columns) -> tuple[Array, Array] | None:
    """A factor's or a two-valued column's codes, and the dense value of each code (codes x width)."""
    codes = class_codes(column, 0)
    if codes is None:
        return None
    if levels := column.levels[0]:
        return codes, np.eye(len(levels))[:, 1:]
    return codes, np.array([[column.values.min()], [column.values.max()]])


def numbers(values: Array, name: str = "target") -> Columns:
    """Values that pycit worked out, as columns to regress or to regress on."""
    values = np.ascontiguousarray(values.reshape(len(values), -1), dtype=float)
    width = values.shape[1]
    return Columns(values, (name,) * width, (None,) * width, tuple(range(width)), named=False)
