"""What every regression offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pycit._base import Array, child_seed
from pycit._data import Columns
from pycit._data.checks import MAX_LEVELS
from pycit._learners.absorption import absorbed_effects
from pycit._learners.backfitting import backfit, backfit_left_out
from pycit._learners.fit import Fit, FitPlan, OutOfFold
from pycit._learners.folds import class_codes
from pycit._learners.losses import Loss
from pycit._parallel import fan_out, fit_cost, passes_of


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
    def fit_columns(self, z: Columns, target: Columns, plan: FitPlan) -> Fit:
        """On a z whose categories are small enough to be dummies, with the design's weights."""

    def fit(self, z: Columns, target: Columns, plan: FitPlan) -> Fit:
        if not self.frozen and (effects := absorbed_effects(z, MAX_LEVELS)):
            return backfit(self.for_absorbed().fit, effects, z, target, plan)
        return self.fit_columns(z, target, plan)

    def left_out(self, z: Columns, target: Columns, plan: FitPlan) -> OutOfFold:
        if effects := absorbed_effects(z, MAX_LEVELS):
            return backfit_left_out(self.for_absorbed().left_out, effects, z, target, plan)
        folds = plan.folds(target)
        cost = fit_cost(len(z), len(z.names), self.passes)
        shared = (self, z, target, folds, plan)
        parts = fan_out(_predict_fold, range(folds.max() + 1), n_jobs=plan.n_jobs, shared=shared, cost=cost)
        prediction = np.empty((len(z), parts[0].shape[1]))
        for fold, part in enumerate(parts):
            prediction[folds == fold] = part
        return OutOfFold(prediction, self.name)

    def left_out_together(self, z: Columns, targets: Sequence[Columns], plan: FitPlan) -> list[OutOfFold] | None:
        """The same for several targets at once, if that is better than one by one."""
        return None

    def is_smoother(self, target: Columns) -> bool:
        """Whether its fit of this target is linear, and so leaves rows and units out in closed form."""
        return self.selects_terms

    def for_absorbed(self) -> "Learner":
        """What regresses a target less its fixed effects, which is a number even where the target is a class."""
        return self.for_numbers() if self.wants_classes() else self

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


def _predict_fold(fold: int, learner: Learner, z: Columns, target: Columns, folds: Array, plan: FitPlan) -> Array:
    train = folds != fold
    fit = learner.fit(z.take(train), target.take(train), FitPlan(child_seed(plan.seed, fold), plan.design.take(train)))
    return fit.predict(z.take(~train))


@dataclass(frozen=True)
class Constant:
    """The fit on a z that says nothing."""

    mean: Array
    description: str = "the mean"

    @classmethod
    def of(cls, target: Columns, plan: FitPlan) -> "Constant":
        return cls(np.average(target.dense(), axis=0, weights=plan.design.weights))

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
