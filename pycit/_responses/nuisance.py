"""Fit the working model of an outcome given z, and x's mean under its weights.

Both come from iteratively reweighted least squares on one basis. A second regression in each period of time then
lets both change with time. That one is by the user's learners, if they are not the default.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pycit._base import Array, cached
from pycit._data import Columns
from pycit._engine.slopes import generalised_inverse
from pycit._learners import Auto, Learner
from pycit._learners.fit import numbers
from pycit._nuisance import Fits
from pycit._nuisance.degenerate import check_not_determined
from pycit._parallel import in_threads
from pycit._responses.base import Response
from pycit._responses.regressions import ALWAYS_FITTED, OnBasis, Regressions
from pycit._responses.working import Period, Working
from pycit.conditional._fitting import Regression

_MAX_PERIODS = 8
_MAX_STEPS, _MAX_LINEAR_STEPS = 20, 100
_CONVERGED, _EXACT = 0.03, 1e-9  # a step's root mean square on the link's scale; in-sample fits repeat R's
_LARGEST_STEP = 2.0
EVENTS_A_DF = 10  # the usual rule for the size of a model of events
_PENALTY_POWER = 6  # the degrees of freedom fall about as this root of the penalties
_MOST_SHRINKAGE = 25.0  # which undoes the default learner's undersmoothing
MOST_LEVERAGE = 0.9
_LEAST_WEIGHT = 1e-3  # of the mean; a floor changes the steps, and not where they lead
_LEAST_FACTOR = 0.1  # on the working model's mean, from the second regression

# From x, and a function that gives its mean given z, to rows x functions.
Further = Callable[[Columns, Callable[[], Array]], Array]


class LastStep(NamedTuple):
    """Of iteratively reweighted least squares. The `model`'s targets are x and the working response."""

    model: Regression
    variances: Array
    change: Array  # in the coefficients
    coefficients: Array
    predictor: Array


class Nuisance:
    """Fits a `response`, by regressions `on` some of its rows.

    `further` gives more functions of x and z, which are centred as x is but have no coefficients.
    """

    def __init__(self, on: Regressions, x: Columns, response: Response, further: Further | None) -> None:
        self._on, self._response, self._x, self._width = on, response, x.dense(), x.dense_width
        fitted_x, for_x, for_y = x.take(on.rows), *_learners(on.fits)
        # A smoother is the default learner, which selects its terms, or least squares.
        linear = [own.is_smoother(fitted_x) and not own.selects_terms for own in (for_x, for_y)]
        self._is_linear = all(linear)
        self._own = [] if for_x.is_smoother(fitted_x) and (for_y.selects_terms or all(linear)) else [for_x, for_y]
        self._periods = response.periods(1 if self._is_linear else _MAX_PERIODS)
        self._in_period: dict[int, Learner] = {}
        if linear[1]:
            first, self._basis = on.weighted(for_y, fitted_x.dense(), np.ones(len(on.rows))), None
        else:
            first = on.search(Auto(), fitted_x.beside(numbers(on.response.searched())))
            self._basis = OnBasis.of(first)
        self._learner = self._basis or for_y
        names = first.description.replace("least squares", "linear"), *(own.name for own in self._own)
        self.description = ", then ".join(dict.fromkeys(names))
        self.description += f"; anew in each of {len(self._periods)} periods" * (len(self._periods) > 1)
        self._mean = first.left_out.prediction[:, : self._width]
        check_not_determined(fitted_x, on.fitted_z, fitted_x.dense() - self._mean)
        if further is not None:
            more = further(x, lambda: on.in_all_rows(first)[1][:, : self._width])
            self._x, self._mean = np.hstack([self._x, more]), np.hstack([self._mean, np.zeros_like(more[on.rows])])

    @cached
    def _events(self) -> float:
        response = self._on.response
        return max(response.event_share(response.y) * len(response.y), 1.0)

    def _df(self, learner: Learner) -> float:
        ones = np.ones(len(self._on.rows))
        return float(np.asarray(self._on.weighted(learner, ones, ones).left_out.leverage).sum())

    @cached
    def _searched_df(self) -> float:
        """Of the default learner's terms; 0 where they are too few to matter, or are not used."""
        if self._on.in_sample or self._basis is None or self._events > EVENTS_A_DF * len(self._basis.basis.penalty):
            return 0.0
        return self._df(self._basis)

    @property
    def shrinkage(self) -> float:
        """The factor on the penalties for an estimate, which with few events would be noisy under the test's."""
        return float(np.clip((EVENTS_A_DF * self._searched_df / self._events) ** _PENALTY_POWER, 1, _MOST_SHRINKAGE))

    @property
    def _shrunk(self) -> Learner:
        return self._basis.shrunk(self.shrinkage) if self._basis else self._learner

    def fit(self, free: bool) -> Working:
        """With x's coefficients near their estimates if they are `free`, and otherwise at zero."""
        working = self._first_regression(free)
        (whole,) = working.periods
        periods = [Period(part, whole.predictor[-len(part.y) :], whole.x[-len(part.y) :]) for part in self._periods]
        if len(periods) > 1 or self._own:
            n_jobs = self._on.fits.plan.n_jobs if len(self._x) > ALWAYS_FITTED and not self._own else 1
            periods = in_threads(self._refined, periods, n_jobs)
        return replace(working, periods=periods)

    def _first_regression(self, free: bool) -> Working:
        on, step = self._on, self._iterate(self._shrunk if free else self._learner, free)
        inside, outside = on.in_all_rows(step.model)
        plain = residuals = self._x - inside[:, :-1]
        leverage = None
        if not on.in_sample:
            leverage = np.zeros(len(plain))
            leverage[on.rows] = np.asarray(step.model.left_out.leverage)[:, -1]
            mean = np.average(leverage[on.rows], weights=on.response.weights * step.variances)
            residuals = plain / (1 - mean * len(on.rows) / len(plain))
            if free:  # shrinking the terms does not undo the variance that came from searching for them
                leverage = np.minimum(leverage * max(1.0, self._searched_df / leverage.sum()), MOST_LEVERAGE)
        # The scaling has made up for the row itself already.
        unit_change = None if on.design.units is None else self._unit_change(self._learner, step) - (residuals - plain)
        whole = Period(self._response, self._predictor(step, outside), residuals)
        return Working([whole], step.coefficients, outside[:, : self._width], unit_change, leverage)

    def _iterate(self, learner: Learner, free: bool) -> LastStep:
        on, width, x = self._on, self._width, self._x[self._on.rows]
        f, mean, coefficients = np.zeros(len(x)), self._mean, np.zeros(x.shape[1])
        tolerance = _EXACT if on.in_sample and self._is_linear else _CONVERGED
        for _ in range(_MAX_LINEAR_STEPS if self._is_linear else _MAX_STEPS):
            terms = on.response.terms(f + x @ coefficients, x - mean)
            variances = _floored(terms.variances)
            targets = np.column_stack([mean + terms.centred, f + terms.residuals / variances])
            model = on.weighted(learner, targets, variances)
            fitted, weights = model.left_out.in_sample(targets), on.response.weights * variances
            mean, change = fitted[:, :-1], np.zeros_like(coefficients)
            if free:
                moments = ((targets - fitted)[:, :width].T * weights) @ targets
                information = (moments[:, :width] + moments[:, :width].T) / 2
                change[:width] = generalised_inverse(information)[0] @ moments[:, -1]
                change /= max(1.0, np.sqrt(np.mean(((x - mean) @ change) ** 2)) / _LARGEST_STEP)
            step = fitted[:, -1] - f + (x - mean) @ change
            f, coefficients = f + np.clip(step, -_LARGEST_STEP, _LARGEST_STEP) - x @ change, coefficients + change
            if np.cov(step, aweights=weights) < tolerance**2:
                break
        return LastStep(model, variances, change, coefficients, f + x @ coefficients)

    def _predictor(self, step: LastStep, outside: Array) -> Array:
        """From the left-out values of the last step's targets, in all the rows."""
        predictor, rows = outside[:, -1] - outside[:, :-1] @ step.change + self._x @ step.coefficients, self._on.rows
        predictor[rows] = step.predictor + np.clip(predictor[rows] - step.predictor, -_LARGEST_STEP, _LARGEST_STEP)
        return predictor

    def _unit_change(self, learner: Learner, step: LastStep) -> Array:
        """In x's residuals, from leaving out the row's whole unit."""
        on, x, change = self._on, step.model.target.dense()[:, :-1], np.zeros_like(self._x)
        fit = on.weighted(learner, x, step.variances, on.design).left_out
        change[on.rows] = fit.in_sample(x) - fit.prediction
        return change

    def _refined(self, period: Period) -> Period:
        """With what a regression within the period finds in the residuals of x and of y."""
        on, start = self._on.without_sets(), len(self._x) - len(period.x)
        rows, terms = on.rows[on.rows >= start] - start, period.response.terms(period.predictor, period.x)
        variances, centred, residuals = _floored(terms.variances[rows]), terms.centred[rows], terms.residuals[rows]
        targets = np.column_stack([centred, residuals / variances])
        if self._own:
            pairs = zip(self._own, (targets[:, :-1], targets[:, -1:]), strict=True)
            models = [on.weighted(own, part, variances, on.design) for own, part in pairs]
        else:
            if start not in self._in_period:
                fit = on.search(Auto().for_prediction(), numbers(np.column_stack([centred, residuals])))
                self._in_period[start] = OnBasis.of(fit)
            models = [on.weighted(self._in_period[start], targets, variances)]
        fits = [on.in_all_rows(model, start) for model in models]
        predictor = period.predictor + np.log(np.maximum(1 + fits[-1][1][:, -1], _LEAST_FACTOR))
        return Period(period.response, predictor, period.x - fits[0][0][:, : period.x.shape[1]])


def _learners(fits: Fits) -> list[Learner]:
    """For x and for y. They regress numbers with weights, even where x and y are classes."""
    if fits.models.law.mean_learner is None:
        raise ValueError(
            "For a ratio or for censored times, x_model must be a learner: x's mean is needed under the outcome's "
            "working weights, which a law of x given z does not give."
        )
    learners = fits.models.law.mean_learner.refitted("x_model"), fits.models.learner.refitted("learner")
    return [own.for_absorbed() for own in learners]


def _floored(variances: Array) -> Array:
    return np.maximum(variances, _LEAST_WEIGHT * variances.mean())
