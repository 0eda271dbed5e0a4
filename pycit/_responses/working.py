"""The working model of an outcome given z, and x's mean under its weights.

Both come from iteratively reweighted least squares on one basis. A second regression in each period of time then
lets both change with time. That one is by the user's learners, if they are not the default.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from pycit._base import Array, cached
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
from pycit._parallel import in_threads
from pycit._responses.base import Response, Terms
from pycit.conditional._fitting import Regression

_MAX_PERIODS = 8
_MAX_STEPS = 100
_CONVERGED, _EXACT = 0.03, 1e-9  # a step's root mean square on the link's scale; in-sample fits repeat R's
_LARGEST_STEP = 2.0
_EVENTS_A_DF = 10  # the usual rule for the size of a model of events
_PENALTY_POWER = 6  # the degrees of freedom fall about as this root of the penalties
_MOST_SHRINKAGE = 25.0  # which undoes the default learner's undersmoothing
_MOST_LEVERAGE = 0.9
_LEAST_WEIGHT = 1e-3  # of the mean; a floor changes the steps, and not where they lead
_LEAST_FACTOR = 0.1  # on the working model's mean, from the second regression
# Of a kind of row with more than this squared, so many times their square root are fitted on. The other rows' errors
# then add about (features / this squared) to the score's variance.
_FITTED_ROOTS = 60
_ALWAYS_FITTED = 20_000

# From x, and a function that gives its mean given z, to rows x functions.
Further = Callable[[Columns, Callable[[], Array]], Array]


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

    def moved(self, change: Array) -> "Working":
        periods = [period._replace(predictor=period.predictor + period.x @ change) for period in self.periods]
        return replace(self, periods=periods, coefficients=self.coefficients + change)

    def of(self, combinations: Array) -> "Working":
        """The same model, for these combinations of x's columns (columns x combinations)."""
        if np.array_equal(combinations, np.eye(len(combinations))):
            return self
        periods = [period._replace(x=period.x @ combinations) for period in self.periods]
        unit_change = None if self.unit_change is None else self.unit_change @ combinations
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

    @classmethod
    def of(cls, search: Regression) -> "_OnBasis":
        return cls(cast(AutoFit, search.fit).surface.basis, search.description)

    def shrunk(self, factor: float) -> "_OnBasis":
        return replace(self, basis=replace(self.basis, penalty=factor * self.basis.penalty))

    def fit(self, z: Columns, target: Columns, plan: FitPlan) -> AutoFit:
        return AutoFit(Smoother(self.basis, z, plan.design).fit(target.dense(), self.name))

    fit_columns = fit


class Nuisance:
    """Fits a `response` whose rows are `sample`'s, on the rows marked `training`.

    `further` gives more functions of x and z, which are centred as x is but have no coefficients.
    A score that is taken `in_sets` needs whole sets, and each set's effect the same in all its rows.
    """

    def __init__(
        self, fits: Fits, sample: Sample, response: Response, training: Array, further: Further | None, in_sets: bool
    ) -> None:
        self._fits, self._sample, self._x = fits, sample, sample.x.dense()
        learners = _learners(fits)
        self._is_linear = all(isinstance(learner, Linear) for learner in learners)
        by_default = isinstance(learners[0], Auto | Linear) and isinstance(learners[1], Auto)
        self._own = [] if self._is_linear or by_default else learners
        self._in_sample = fits.plan.in_sample or in_sets
        self._rows, self._weights = _rows_to_fit(sample, response, training, whole=self._in_sample)
        self._z, self._design = sample.z.take(self._rows), sample.design.take(self._rows)
        self._fitted = type(response)(response.y[self._rows], self._weights)
        self._events = max(response.event_share(self._fitted.y) * len(self._rows), 1.0)
        self._periods = response.periods(1 if self._is_linear else _MAX_PERIODS)
        self._in_period: dict[int, Learner] = {}
        x, self._learner = sample.x.take(self._rows), learners[1]
        if isinstance(self._learner, Linear):
            first = self._regression(self._learner, 0, x.dense(), np.ones(len(x)), with_units=False)
        else:
            first = self._search(Auto(), 0, x.beside(numbers(self._fitted.searched())))
            self._learner = _OnBasis.of(first)
        names = first.description.replace("least squares", "linear"), *(own.name for own in self._own)
        self.description = ", then ".join(dict.fromkeys(names))
        self.description += f"; anew in each of {len(self._periods)} periods" * (len(self._periods) > 1)
        self._mean = first.left_out.prediction[:, : x.dense_width]
        check_not_determined(x, self._z, x.dense() - self._mean)
        if further is not None:
            more = further(sample.x, lambda: self._in_all_rows(first, 0, first.target.dense())[1][:, : x.dense_width])
            self._x, self._mean = np.hstack([self._x, more]), np.hstack([self._mean, np.zeros_like(more[self._rows])])

    @cached
    def _searched_df(self) -> float:
        """Of the default learner's terms; 0 where they are too few to matter, or are not used."""
        if self._in_sample or not isinstance(self._learner, _OnBasis):
            return 0.0
        if self._events > _EVENTS_A_DF * len(self._learner.basis.penalty):
            return 0.0
        ones = np.ones(len(self._rows))
        return float(cast(Array, self._regression(self._learner, 0, ones, ones, False).left_out.leverage).sum())

    @property
    def shrinkage(self) -> float:
        """The factor on the penalties for an estimate, which with few events would be noisy under the test's."""
        return float(np.clip((_EVENTS_A_DF * self._searched_df / self._events) ** _PENALTY_POWER, 1, _MOST_SHRINKAGE))

    def fit(self, free: bool) -> Working:
        """With x's coefficients near their estimates if they are `free`, and otherwise at zero."""
        x, in_sample, width = self._x[self._rows], self._in_sample, self._sample.x.dense_width
        f, mean, coefficients = np.zeros(len(x)), self._mean, np.zeros(x.shape[1])
        learner = (
            self._learner.shrunk(self.shrinkage) if free and isinstance(self._learner, _OnBasis) else self._learner
        )
        tolerance = _EXACT if in_sample and self._is_linear else _CONVERGED
        for _ in range(_MAX_STEPS if self._is_linear else _MAX_STEPS // 5):
            terms = self._fitted.terms(f + x @ coefficients, x - mean)
            variances = _floored(terms.variances)
            targets = np.column_stack([mean + terms.centred, f + terms.residuals / variances])
            model = self._regression(learner, 0, targets, variances, with_units=False)
            fitted, weights = model.left_out.in_sample(targets), self._weights * variances
            mean, change = fitted[:, :-1], np.zeros_like(coefficients)
            if free:
                moments = ((targets - fitted)[:, :width].T * weights) @ targets
                change[:width] = (
                    generalised_inverse((moments[:, :width] + moments[:, :width].T) / 2)[0] @ moments[:, -1]
                )
                change /= max(1.0, np.sqrt(np.mean(((x - mean) @ change) ** 2)) / _LARGEST_STEP)
            step = fitted[:, -1] - f + (x - mean) @ change
            f, coefficients = f + np.clip(step, -_LARGEST_STEP, _LARGEST_STEP) - x @ change, coefficients + change
            if np.cov(step, aweights=weights) < tolerance**2:
                break
        inside, outside = self._in_all_rows(model, 0, targets)
        predictor = outside[:, -1] - outside[:, :-1] @ change + self._x @ coefficients
        own = f + x @ coefficients
        predictor[self._rows] = own + np.clip(predictor[self._rows] - own, -_LARGEST_STEP, _LARGEST_STEP)
        leverage, residuals = None, self._x - inside[:, :-1]
        if not in_sample and model.left_out.leverage is not None:
            leverage = np.zeros(len(predictor))
            leverage[self._rows] = model.left_out.leverage[:, -1]
            residuals /= 1 - np.average(leverage[self._rows], weights=weights) * len(self._rows) / len(leverage)
            if free:  # shrinking the terms does not undo the variance that came from searching for them
                leverage = np.minimum(leverage * max(1.0, self._searched_df / leverage.sum()), _MOST_LEVERAGE)
        unit_change = self._unit_change(targets[:, :-1], variances)
        if unit_change is not None:  # the scaling has made up for the row itself already
            unit_change -= residuals - (self._x - inside[:, :-1])
        periods = [Period(part, predictor[-len(part.y) :], residuals[-len(part.y) :]) for part in self._periods]
        if len(periods) > 1 or self._own:
            n_jobs = self._fits.plan.n_jobs if len(predictor) > _ALWAYS_FITTED and not self._own else 1
            periods = in_threads(self._refined, periods, n_jobs)
        return Working(periods, coefficients, leverage, outside[:, :width], unit_change)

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
                self._in_period[start] = _OnBasis.of(fit)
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

    def _search(self, learner: Learner, first: int, targets: Columns) -> Regression:
        """In the fitted rows from the `first` on."""
        design = replace(self._design.take(slice(first, None)), weights=None)
        plan = self._fits.fit_plan("working", design)._replace(event_share=self._fitted.event_share(self._fitted.y))
        return Regression(learner, self._z.take(slice(first, None)), targets, plan)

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
        outside = inside if self._in_sample else model.left_out.prediction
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


def _rows_to_fit(sample: Sample, response: Response, training: Array, whole: bool) -> tuple[Array, Array]:
    """The rows and their weights. Of very many, a random share of the events and another of the rest."""
    chances = training.astype(float)
    if len(sample) > _ALWAYS_FITTED and not whole and not absorbed_effects(sample.z, MAX_LEVELS):
        wanted = max(_ALWAYS_FITTED, _FITTED_ROOTS * np.sqrt(len(sample)), 100 * sample.z.dense_width)
        importance = response.importance
        for kind in (training & (response.y > 0), training & (response.y <= 0)):
            chances[kind] = np.minimum(1.0, wanted / 2 * importance[kind] / importance[kind].sum())
    rows = np.flatnonzero(np.random.default_rng(0).random(len(sample)) < chances)
    return rows, response.weights[rows] / chances[rows]
