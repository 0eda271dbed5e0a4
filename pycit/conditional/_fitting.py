"""Learning the law of one x column. Each fit gives the law at new rows, and at its own rows left out."""

from dataclasses import dataclass
from typing import Protocol, cast

import numpy as np

from pycit._base import Array, Option, cached
from pycit._chunks import spaced_rows
from pycit._data import Columns
from pycit._learners import Fit, FitPlan, Learner, OutOfFold
from pycit._learners.auto import AutoFit
from pycit._learners.fit import numbers
from pycit._learners.logistic import fit_logistic, probabilities
from pycit._learners.losses import all_classes
from pycit.conditional._marginals import Classes, Continuous, Marginal, binary
from pycit.conditional._shape import fit_shape

# A fitted scale stays above this share of the typical one, so that no row is taken to be certain.
_LEAST_SCALE = 0.15
_LARGEST_FLOOR = 0.01  # a probability is at least min(this, half a row's share), over the number of classes
_CALIBRATION_ROWS = 20_000
_LEAST_DF = 10  # that a fitted probability's standard error allows for


class Curve(Protocol):
    """A function of z. `at(None)` gives its values on the training rows, each left out of the fit."""

    @property
    def description(self) -> str: ...

    def at(self, z: Columns | None) -> Array: ...


class MarginalFit(Protocol):
    @property
    def description(self) -> str: ...

    def at(self, z: Columns | None) -> Marginal: ...


@dataclass
class Regression:
    """A learner's mean of `target`, fitted only in the ways that are asked for."""

    learner: Learner
    z: Columns
    target: Columns
    plan: FitPlan

    @cached
    def fit(self) -> Fit:
        return self.learner.fit(self.z, self.target, self.plan)

    @property
    def is_constant(self) -> bool:
        """Whether a learner that selects its terms found none."""
        return self.learner.selects_terms and cast(AutoFit, self.fit).is_constant

    @cached
    def left_out(self) -> OutOfFold:
        if self.learner.selects_terms:
            return cast(AutoFit, self.fit).left_out
        return self.learner.left_out(self.z, self.target, self.plan)

    @property
    def description(self) -> str:
        return (self.fit if "fit" in vars(self) else self.left_out).description

    def at(self, z: Columns | None) -> Array:
        return self.left_out.prediction if z is None else self.fit.predict(z)


@dataclass(frozen=True)
class Known:
    """A number, or the user's function of z."""

    value: Option
    z: Columns
    keyword: str
    width: int = 1
    description = "known"

    def at(self, z: Columns | None) -> Array:
        z = self.z if z is None else z
        values = np.asarray(self.value(np.array(z.dense())) if callable(self.value) else self.value, dtype=float)
        if values.ndim == 1 and self.width == 1:
            values = values[:, None]
        if values.ndim > 2 or values.shape not in ((), (self.width,), (1, self.width), (len(z), self.width)):
            raise ValueError(f"{self.keyword} gave the shape {values.shape}, not ({len(z)}, {self.width}).")
        if not np.isfinite(values).all():
            raise ValueError(f"{self.keyword} gave NaN or infinite values.")
        return np.broadcast_to(values, (len(z), self.width))


class RelativeSize:
    """How positive `sizes` move with z and with x's mean, relative to their average."""

    def __init__(self, learner: Learner | None, z: Columns, mean: Curve, sizes: Array, plan: FitPlan) -> None:
        self._mean, self._regression = mean, None
        self._n_rows = len(z)
        if learner is not None and z.informative:
            quick_mean = not isinstance(mean, Regression) or mean.learner.closed_form
            self._with_mean = learner.selects_terms and quick_mean
            # The mean is the full fit's: from a left-out one, the learner could recover the row's own residual.
            regression = Regression(learner, self._covariates(z), numbers(sizes / (sizes.mean() or 1.0)), plan.child(1))
            self._regression = None if regression.is_constant else regression

    @property
    def varies(self) -> bool:
        return self._regression is not None

    def at(self, z: Columns | None) -> Array:
        if self._regression is None:
            return np.ones(self._n_rows if z is None else len(z))
        relative = self._regression.at(None if z is None else self._covariates(z))[:, 0]
        return np.hypot(np.maximum(relative, 0), _LEAST_SCALE)

    def _covariates(self, z: Columns) -> Columns:
        return z.beside(numbers(self._mean.at(z))) if self._with_mean else z


class FittedScale:
    """The standard deviation of x about `mean`; constant without a `learner`."""

    def __init__(self, learner: Learner | None, z: Columns, x: Array, mean: Curve, plan: FitPlan) -> None:
        residual = x - mean.at(None)[:, 0]
        self._relative = RelativeSize(learner and learner.for_prediction(), z, mean, np.abs(residual), plan)
        relative = self._relative.at(None)
        # Weighted toward the rows of large scale, which carry a statistic's variance.
        weights = 1.0 if plan.design.weights is None else plan.design.weights
        self._level = np.sqrt(weights * residual @ residual / (weights * relative @ relative)) or 1e-300
        self.standardised = (residual / (self._level * relative))[plan.rows_by_weight(residual)]
        self.description = "varying" if self._relative.varies else "constant"

    def at(self, z: Columns | None) -> Array:
        return self._level * self._relative.at(z)[:, None]


class ContinuousFit:
    def __init__(self, mean: Curve, scale: Curve, residuals: Array | None = None) -> None:
        """With standardised `residuals`, their shape replaces the Gaussian one where it differs."""
        self._mean, self._scale = mean, scale
        self._shape = None if residuals is None else fit_shape(residuals / (residuals.std() or 1.0))

    @property
    def description(self) -> str:
        family = "Gaussian" if self._shape is None else "fitted shape"
        return f"{family}; mean: {self._mean.description}; scale: {self._scale.description}"

    def at(self, z: Columns | None) -> Continuous:
        scale = self._scale.at(z)[:, 0]
        if scale.min() <= 0:
            raise ValueError("Gaussian's scale must be positive.")
        return Continuous(self._mean.at(z)[:, 0], scale, self._shape)


class FittedClasses:
    """Class probabilities (rows x classes) from a regression of the classes' indicators."""

    def __init__(self, learner: Learner, z: Columns, x: Columns, plan: FitPlan) -> None:
        factor = x.as_factor()
        self._regression = Regression(learner, z, factor, plan)
        self._floor = min(0.5 / len(z), _LARGEST_FLOOR)
        self._calibration = _Calibration(self._regression.left_out, factor, plan) if learner.selects_terms else None

    @property
    def description(self) -> str:
        return self._regression.description

    def at(self, z: Columns | None) -> Array:
        table = all_classes(self._regression.at(z))
        if self._calibration is not None:
            self._calibration.apply(table)
        if table.shape[1] == 2:
            table[:, 0] = 1 - table[:, 1]
        table = np.maximum(table, self._floor / table.shape[1])
        return table / table.sum(axis=1, keepdims=True)


class _Calibration:
    """Least squares strays outside (0, 1), so each class has a logistic regression on its fitted value p.

    The features are p and asinh(p / e) - asinh((1 - p) / e), where e is the fit's standard error. The second is
    also the offset: it is the logit of p, but finite within e of 0 and 1, and beyond them.
    """

    def __init__(self, fit: OutOfFold, factor: Columns, plan: FitPlan) -> None:
        rows = spaced_rows(len(factor), _CALIBRATION_ROWS)
        raw, codes = all_classes(fit.in_sample(factor.dense()))[rows], factor.values[rows, 0]
        self._centre = raw.mean(axis=0)
        self._spread = raw.std(axis=0) + 0.05 * self._centre + 1e-9
        leverage = max(0.0 if fit.leverage is None else fit.leverage.mean(), _LEAST_DF / len(factor))
        self._error = np.sqrt(np.abs(self._centre * (1 - self._centre)) * leverage) + 1e-4
        self._coefficients, weights = {}, plan.design.take(rows).weights
        for k in [1] if raw.shape[1] == 2 else range(raw.shape[1]):
            features, offset = self._features(raw, k)
            self._coefficients[k] = fit_logistic(features, (codes == k).astype(np.intp), 2, 1.0, offset, weights)

    def apply(self, table: Array) -> None:
        """In place. Of two classes, only the second is calibrated."""
        for k, coefficients in self._coefficients.items():
            features, offset = self._features(table, k)
            table[:, k] = probabilities(offset + coefficients[0] + features @ coefficients[1:])[:, 1]

    def _features(self, raw: Array, k: int) -> tuple[Array, Array]:
        p = raw[:, [k]]
        log_odds = np.arcsinh(p / self._error[k]) - np.arcsinh((1 - p) / self._error[k])
        return np.hstack([(p - self._centre[k]) / self._spread[k], log_odds]), log_odds


@dataclass(frozen=True)
class ClassesFit:
    """`table` gives all classes' probabilities, or the second's alone; `values` are a number's classes."""

    table: Curve
    values: Array
    keyword: str

    @property
    def description(self) -> str:
        return f"{'Bernoulli' if len(self.values) == 2 else 'categorical'}: {self.table.description}"

    def at(self, z: Columns | None) -> Marginal:
        table = self.table.at(z)
        sums = table.sum(axis=1, keepdims=True) if table.shape[1] > 1 else 1.0
        if table.min() < -1e-6 or table.max() > 1 + 1e-6 or np.abs(sums - 1).max() > 1e-3:
            raise ValueError(f"{self.keyword} must give probabilities, which lie in [0, 1] and sum to 1.")
        table = np.clip(table / sums, 0, 1)
        return binary(self.values, table[:, -1]) if len(self.values) == 2 else Classes(table)
