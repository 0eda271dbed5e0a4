"""The working model of an outcome given z, and x's mean under its weights.

Both come from iteratively reweighted least squares on one basis. A second regression in each period of time then
lets both change with time. That one is by the user's learners, if they are not the default.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pycit._base import Array
from pycit._data import Columns, Sample
from pycit._data.checks import MAX_LEVELS
from pycit._designs import Design
from pycit._engine.slopes import generalised_inverse
from pycit._learners import Auto, FitPlan, Learner, Linear
from pycit._learners.absorption import absorbed_effects
from pycit._learners.auto import AutoFit
from pycit._learners.fit import numbers
from pycit._learners.surface.ridge import Basis, Smoother
from pycit._nuisance import Fits
from pycit._nuisance.degenerate import check_not_determined
from pycit._responses.base import Response, Terms
from pycit.conditional._fitting import Regression

_MAX_PERIODS = 8
_MAX_STEPS = 100
_CONVERGED, _EXACT = 0.03, 1e-9  # a step's root mean square on the link's scale; in-sample fits repeat R's
_LARGEST_STEP = 2.0
_LEAST_WEIGHT = 1e-3  # of the mean; a floor changes the steps, and not where they lead
_LEAST_FACTOR = 0.1  # on the working model's mean, from the second regression
# Of a kind of row with more than this squared, so many times their square root are fitted on. The other rows' errors
# then add about (features / this squared) to the score's variance.
_FITTED_ROOTS = 60
_ALWAYS_FITTED = 20_000


class Period(NamedTuple):
    """The predictor and x's residuals, in the rows of one part of the response.

    A row's weight follows its own outcome, so its two errors of fit are correlated. The bias that this causes is
    opposite in left-out and in-sample fits, and cancels with one of each: the predictor is without its own row, and
    x's residual is with it, scaled up by the mean leverage.
    """

    response: Response
    predictor: Array
    x: Array


@dataclass(frozen=True)
class Working:
    """The model at these `coefficients` of x. Others lie along x's residuals, where f need not be fitted again."""

    periods: Sequence[Period]
    coefficients: Array
    leverage: Array | None
    x_mean: Array
    unit_change: Array | None  # in x's residuals, from leaving out the row's whole unit

    def terms(self, change: Array | None = None) -> Terms:
        """Summed over the periods, with `change` added to the coefficients."""
        parts = (
            response.terms(predictor if change is None else predictor + x @ change, x, self.leverage)
            for response, predictor, x in self.periods
        )
        return summed(parts)

    def along(self, change: Array, direction: Array) -> "Working":
        """The model at changed coefficients, for one combination of x's columns."""
        periods = [Period(p.response, p.predictor + p.x @ change, p.x @ direction[:, None]) for p in self.periods]
        unit_change = None if self.unit_change is None else self.unit_change @ direction[:, None]
        return replace(self, periods=periods, unit_change=unit_change)


def summed(parts: Iterator[Terms]) -> Terms:
    """x's centred value becomes its mean over the periods, weighted by the variances."""
    total, count = next(parts), 1
    for part in parts:
        if count == 1:
            np.multiply(total.centred, total.variances[:, None], out=total.centred)
        count += 1
        for whole, own in zip(total, part._replace(centred=part.centred * part.variances[:, None]), strict=True):
            whole[-len(own) :] += own
    if count > 1:
        np.divide(total.centred, total.variances[:, None] + 1e-300, out=total.centred)
    return total


@dataclass(frozen=True, eq=False)
class _OnBasis(Learner):
    """The default learner, with its terms chosen already."""

    basis: Basis
    name: str
    closed_form = selects_terms = True

    def fit(self, z: Columns, target: Columns, plan: FitPlan) -> AutoFit:
        return AutoFit(Smoother(self.basis, z, plan.design).fit(target.dense(), self.name))

    fit_columns = fit


class Nuisance:
    """Fits a `response` whose rows are `sample`'s, for the columns `x`, on the rows marked `training`."""

    def __init__(self, fits: Fits, sample: Sample, response: Response, x: Columns, training: Array) -> None:
        self._fits, self._sample, self._response, self._x = fits, sample, response, x.dense()
        learners = _learners(fits)
        self._is_linear = all(isinstance(learner, Linear) for learner in learners)
        self._own = [] if all(isinstance(learner, Auto | Linear) for learner in learners) else learners
        self._rows, self._weights = _rows_to_fit(sample, response, training)
        self._z, self._design = sample.z.take(self._rows), sample.design.take(self._rows)
        self._fitted = type(response)(response.y[self._rows], self._weights)
        self._periods = response.periods(1 if self._is_linear else _MAX_PERIODS)
        self._in_period: dict[int, Learner] = {}
        self._f, self._mean = np.zeros(len(self._rows)), np.zeros_like(self._x[self._rows])
        if isinstance(learners[0], Linear) and self._is_linear:
            self._learner: Learner = learners[0]
            self.description = learners[0].description.replace("least squares", "linear")
        else:
            x = x.take(self._rows)
            fit = self._search(Auto(), 0, x.beside(numbers(self._fitted.searched())))
            self._learner, self._mean = _OnBasis(fit.surface.basis, fit.description), fit.left_out.prediction[:, :-1]
            self.description = ", then ".join(dict.fromkeys([fit.description, *(own.name for own in self._own)]))
            check_not_determined(x, self._z, x.dense() - self._mean)
        self.description += f"; anew in each of {len(self._periods)} periods" * (len(self._periods) > 1)

    def at_null(self) -> Working:
        return self._fit(np.zeros(self._x.shape[1]), free=False)

    def near_estimate(self, start: Array | None = None) -> Working:
        if start is not None:
            self._f = self._f - self._mean @ start
        return self._fit(np.zeros(self._x.shape[1]) if start is None else start, free=True)

    def _fit(self, coefficients: Array, free: bool) -> Working:
        x, in_sample = self._x[self._rows], self._fits.plan.in_sample
        for _ in range(_MAX_STEPS if self._is_linear else _MAX_STEPS // 5):
            terms = self._fitted.terms(self._f + x @ coefficients, x - self._mean)
            variances = _floored(terms.variances)
            targets = np.column_stack([self._mean + terms.centred, self._f + terms.residuals / variances])
            model = self._regression(self._learner, 0, targets, variances, with_units=False)
            fitted, weights = model.left_out.in_sample(targets), self._weights * variances
            change = np.zeros_like(coefficients)
            if free:
                moments = ((targets - fitted)[:, :-1].T * weights) @ targets
                change = generalised_inverse((moments[:, :-1] + moments[:, :-1].T) / 2)[0] @ moments[:, -1]
                change /= max(1.0, np.sqrt(np.average(((x - self._mean) @ change) ** 2)) / _LARGEST_STEP)
            self._mean, coefficients = fitted[:, :-1], coefficients + change
            step = fitted[:, -1] - self._mean @ change - self._f + x @ change
            self._f = self._f + np.clip(step, -_LARGEST_STEP, _LARGEST_STEP) - x @ change
            step -= np.average(step, weights=weights)
            if np.average(step**2, weights=weights) < (_EXACT if in_sample and self._is_linear else _CONVERGED) ** 2:
                break
        inside, outside = self._in_all_rows(model, 0, targets)
        predictor = outside[:, -1] - outside[:, :-1] @ change + self._x @ coefficients
        own = self._f + x @ coefficients
        predictor[self._rows] = own + np.clip(predictor[self._rows] - own, -_LARGEST_STEP, _LARGEST_STEP)
        leverage, residuals = None, self._x - inside[:, :-1]
        if not in_sample and model.left_out.leverage is not None:
            leverage = np.zeros(len(predictor))
            leverage[self._rows] = model.left_out.leverage[:, -1]
            residuals /= 1 - np.average(leverage[self._rows], weights=weights) * len(self._rows) / len(leverage)
        periods = [Period(part, predictor[-len(part.y) :], residuals[-len(part.y) :]) for part in self._periods]
        if len(periods) > 1 or self._own:
            periods = list(map(self._refined, periods))
        return Working(periods, coefficients, leverage, outside[:, :-1], self._unit_change(targets[:, :-1], variances))

    def _refined(self, period: Period) -> Period:
        """With what a regression within the period finds in the residuals of x and of y."""
        start = len(self._x) - len(period.x)
        first = int(np.searchsorted(self._rows, start))
        rows, terms = self._rows[first:] - start, period.response.terms(period.predictor, period.x)
        variances, centred, residuals = _floored(terms.variances[rows]), terms.centred[rows], terms.residuals[rows]
        targets = np.column_stack([centred, residuals / variances])
        if self._own:
            pairs = zip(self._own, (targets[:, :-1], targets[:, -1:]), strict=True)
        else:
            if start not in self._in_period:
                fit = self._search(Auto().for_prediction(), first, numbers(np.column_stack([centred, residuals])))
                self._in_period[start] = _OnBasis(fit.surface.basis, fit.description)
            pairs = zip([self._in_period[start]], [targets], strict=True)
        fits = [
            self._in_all_rows(self._regression(own, first, part, variances, bool(self._own)), start, part)
            for own, part in pairs
        ]
        predictor = period.predictor + np.log(np.maximum(1 + fits[-1][1][:, -1], _LEAST_FACTOR))
        return Period(period.response, predictor, period.x - fits[0][0][:, : period.x.shape[1]])

    def _unit_change(self, x: Array, variances: Array) -> Array | None:
        if self._design.units is None:
            return None
        fit, change = self._regression(self._learner, 0, x, variances, with_units=True).left_out, np.zeros_like(self._x)
        change[self._rows] = fit.in_sample(x) - fit.prediction
        return change

    def _search(self, learner: Auto, first: int, targets: Columns) -> AutoFit:
        """In the fitted rows from the `first` on."""
        design = replace(self._design.take(slice(first, None)), weights=None)
        return learner.fit(self._z.take(slice(first, None)), targets, self._fits.fit_plan("working", design))

    def _regression(
        self, learner: Learner, first: int, targets: Array, variances: Array, with_units: bool
    ) -> Regression:
        weights = self._weights[first:] * variances
        design = replace(
            self._design.take(slice(first, None)) if with_units else Design(), weights=weights / weights.mean()
        )
        return Regression(
            learner, self._z.take(slice(first, None)), numbers(targets), self._fits.fit_plan("working", design)
        )

    def _in_all_rows(self, model: Regression, start: int, targets: Array) -> tuple[Array, Array]:
        """The fitted values from row `start` on, with and without the row's own `targets`."""
        inside = model.left_out.in_sample(targets)
        outside = inside if self._fits.plan.in_sample else model.left_out.prediction
        if len(targets) == len(self._x) - start:
            return inside, outside
        values, rows = model.at(self._sample.z.take(slice(start, None))), self._rows[-len(targets) :] - start
        both = values, values.copy()
        both[0][rows], both[1][rows] = inside, outside
        return both


def _learners(fits: Fits) -> list[Learner]:
    """For x and for y. They regress numbers with weights, even where x and y are classes."""
    if fits.models.law.mean_learner is None:
        raise ValueError(
            "For a ratio or for censored times, x_model must be a learner: x's mean is needed under the outcome's "
            "working weights, which a law of x given z does not give."
        )
    learners = fits.models.law.mean_learner.refitted("x_model"), fits.models.learner.refitted("learner")
    return [replace(own, logistic=False) if isinstance(own, Linear) else own.for_absorbed() for own in learners]


def _floored(variances: Array) -> Array:
    return np.maximum(variances, _LEAST_WEIGHT * variances.mean())


def _rows_to_fit(sample: Sample, response: Response, training: Array) -> tuple[Array, Array]:
    """The rows and their weights. Of very many, a random share of the events and another of the rest."""
    chances = training.astype(float)
    if len(sample) > _ALWAYS_FITTED and not absorbed_effects(sample.z, MAX_LEVELS):
        wanted = max(_ALWAYS_FITTED, _FITTED_ROOTS * np.sqrt(len(sample)), 100 * sample.z.dense_width)
        for kind in (training & (response.y > 0), training & (response.y <= 0)):
            chances[kind] = min(1.0, wanted / 2 / max(np.count_nonzero(kind), 1))
    rows = np.flatnonzero(np.random.default_rng(0).random(len(sample)) < chances)
    return rows, response.weights[rows] / chances[rows]
