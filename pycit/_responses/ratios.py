"""The score test of an outcome's working model, and the ratios at which it is zero."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import copysign, inf, isfinite, nan, sqrt

import numpy as np

from pycit._base import Array, cached
from pycit._designs import Clustered, Summands
from pycit._engine import Outcome, Scores, studentised_mean
from pycit._engine.outcome import tail
from pycit._engine.residuals import residuals
from pycit._engine.slopes import effect_names, generalised_inverse
from pycit._nuisance import Fits
from pycit._product_law import ORDINARY_LEVELS, Tolerance
from pycit._responses.base import Response, Terms
from pycit._responses.hazard import Hazard
from pycit._responses.nuisance import Further, Nuisance
from pycit._responses.nuisance_in_sets import NuisanceInSets
from pycit._responses.regressions import Regressions
from pycit._responses.sets import column_of_sets
from pycit._responses.working import Working
from pycit.results import Effect
from pycit.results.effect import exp
from pycit.results.profile import Profile

_NEAR_NULL = 0.1  # the sd of x's part of the predictor; a score that far from its fit errs by the cube
_FAR_FROM_NULL = 12  # standard errors
_MAX_STEPS, _LARGEST_STEP = 12, 1.5  # of Newton's method; the step is x's part's root mean square
_CONVERGED = 0.02  # a step in standard errors, after which the next would be a few thousandths of it
_FEW_EVENTS = 10  # that bear on a coefficient; with fewer, the model's variance is a floor under the scores' own
# With so few events expected at the estimate, or so little information over x's range, it is on its way to infinity.
_NO_EVENTS, _NO_INFORMATION = 0.2, 0.005
_WIDE_ERROR = 1.5  # the model's standard error times x's range; 0.2 events in an arm give 2.2
_KEPT_QUANTILES = 2.0, 3.0, 4.5  # a limit at one of these stays where it is, if the test allows
_LEAST_TAIL = 1e-100  # of which t's quantile can be had
_BEYOND_ZERO = 3.0  # standard errors
_UNBOUNDED_STEP = 0.4  # of the profile there, over the range of x


@dataclass(frozen=True)
class _WithRemainder(Summands):
    remainder: Array | float = 0.0

    def matrix(self) -> Array:
        return super().matrix() + self.weighted(np.reshape(self.remainder, (len(self.left), -1)))


@dataclass(frozen=True)
class RatioScores(Scores):
    """A score is `left` times `right`, plus a `remainder` (rows x left x right) where x's centre moves with time."""

    remainder: Array | None = None
    ratios: tuple[Effect, ...] = ()

    @property
    def summands(self) -> Summands:
        plain = super().summands
        return plain if self.remainder is None else _WithRemainder(**vars(plain), remainder=self.remainder)

    def mapped(self, function: Callable[[Array], Array]) -> Scores:
        if self.remainder is None:
            return super().mapped(function)
        remainder = np.stack([function(part) for part in self.remainder.transpose(2, 0, 1)], axis=2)
        return replace(super().mapped(function), remainder=remainder)  # type: ignore[call-arg]


def ratio_scores(fits: Fits, response: type[Response]) -> RatioScores:
    """Where b is zero, the score is that of a difference. So the test is the same on every scale."""
    response.read(fits.split.sample.y)
    scores = residuals(fits)

    def estimate() -> tuple[str, tuple[Effect, ...]]:
        problem = Problem(fits.unsplit(), response)
        return problem.description, problem.ratios()

    fits.report.settings[f"{response.name} given z"], ratios = fits.common.get("ratios", estimate)
    return RatioScores(**vars(scores), ratios=ratios)


def hazard_scores(fits: Fits) -> RatioScores:
    """Each row's integral of x, centred in the risk set, against its martingale under the null."""
    problem = Problem(fits, Hazard)
    ratios = fits.common.get(
        "ratios", lambda: (problem if problem.is_whole else Problem(fits.unsplit(), Hazard)).ratios()
    )
    working = problem.at_null()
    return replace(problem.at_test_rows(problem.scores(working, working.terms(), fits.plan.tolerance)), ratios=ratios)


class Problem:
    """One split's outcome and x, with the rows in the order that the outcome needs. `further` is as in `Nuisance`."""

    def __init__(self, fits: Fits, kind: type[Response], further: Further | None = None) -> None:
        sample, self._fits = fits.split.sample, fits
        y, self._estimand = kind.read(sample.y)
        self._name, column = kind.name, column_of_sets(sample.z, kind.event_share(y) * len(y))
        order, sets = kind.order(y), None
        if column is not None:
            labels = sample.z.values[:, column].astype(np.intp)
            order = order[np.argsort(labels[order], kind="stable")]
            sets = labels[order]
            if sample.design.units is None:  # the scores of one set depend on each other
                sample = replace(sample, design=Clustered(labels, weights=sample.design.weights))
        training = np.zeros(len(sample), bool)
        training[fits.split.rows["train"]] = True
        self.is_whole, self._sample = training.all(), sample.take(order)
        self.response = kind(y[order], self._sample.design.weights, sets)
        on = Regressions.of(fits, self._sample, self.response, training[order], column)
        self.nuisance = (Nuisance if sets is None else NuisanceInSets)(on, self._sample.x, self.response, further)
        self.description = self.nuisance.description + ("" if column is None else f"; within {sample.z.names[column]}")
        places = np.empty(len(sample), np.intp)
        places[order] = np.arange(len(sample))
        self.test_rows = places[fits.split.rows["test"]]
        self._test = replace(fits.split.test, design=sample.design.take(fits.split.rows["test"]))

    @cached
    def estimated(self) -> tuple[Working, Array]:
        """The model at which x's scores are zero, and their information."""
        working, width = self.nuisance.fit(free=True), self._sample.x.dense_width
        plain, change = working.of(np.eye(len(working.coefficients))[:, :width]), np.zeros(width)
        for _ in range(_MAX_STEPS):
            terms = plain.terms(change)
            step = generalised_inverse(terms.information)[0] @ (self.response.weights @ terms.scores)
            step /= max(1.0, sqrt(np.mean((terms.centred @ step) ** 2)) / _LARGEST_STEP)
            change += step
            if step @ terms.information @ step < _CONVERGED**2:
                break
        change = np.append(change, np.zeros(len(working.coefficients) - width))
        return working.moved(change), terms.information

    def at_null(self) -> Working:
        """Where the estimate is very near to zero, or very far from it, a fit of its own would change nothing."""
        if self.is_whole and not self._fits.plan.in_sample and self.nuisance.shrinkage == 1:
            working, information = self.estimated
            own = working.coefficients[: len(information)]
            is_near = (working.periods[0].x @ working.coefficients).std() < _NEAR_NULL
            if is_near or own @ information @ own > _FAR_FROM_NULL**2:
                return working.moved(-working.coefficients)
        return self.nuisance.fit(free=False)

    def scores(
        self, working: Working, terms: Terms, tolerance: Tolerance | None, spread: Array | None = None
    ) -> RatioScores:
        """With `spread` moved from y's residual to x's, the two are nearer to independent where b is not zero."""
        scale = 1.0 if spread is None else spread[:, None]
        left, right = terms.centred * scale, terms.residuals[:, None] / scale
        left_out = None if working.unit_change is None else left + working.unit_change * scale
        leverage = working.leverage if self._sample.design.units is None else None
        fitted = np.column_stack([working.x_mean, working.periods[0].predictor])
        remainder = (terms.scores - left * right)[:, :, None]
        return RatioScores(
            self._sample, None, left, right, fitted, tolerance, leverage, left_out, (left, right), {}, remainder
        )

    def at_test_rows(self, scores: RatioScores) -> RatioScores:
        """In their first order, and noted in the split's report."""
        places, report = self.test_rows, self._fits.report
        arrays = {
            name: value.take(places, axis=0) for name, value in vars(scores).items() if isinstance(value, np.ndarray)
        }
        pair = arrays["left"], arrays["right"]
        # A row that left before the first event has zeros, which in a report would mark it as not tested.
        report.residuals.update(
            {role: side - side.mean(axis=0) + 1e-100 for role, side in zip("xy", pair, strict=True)}
        )
        report.settings["events"] = f"{np.count_nonzero(self.response.y > 0):,}"
        report.settings[f"{self._name} and x given z"] = self.description
        return replace(scores, sample=self._test, residuals=pair, **arrays)  # type: ignore[arg-type]

    def ratios(self) -> tuple[Effect, ...]:
        """One for each dense column of x, given the others."""
        working, information = self.estimated
        (inverse, identified), effects = generalised_inverse(information), []
        for j, name in enumerate(effect_names(self._sample.x)):
            effect = Effect(self._estimand, nan, nan, name=name, is_ratio=True)
            if identified[j]:
                line = working.of(inverse[:, [j]] / inverse[j, j])
                effect = self._traced(effect, line, working.coefficients[j])
            effects.append(effect)
        return tuple(effects)

    def _traced(self, effect: Effect, line: Working, coefficient: float) -> Effect:
        """`line` is the model for one column given the others, at its estimated `coefficient`."""
        weights, ordinary = self.response.weights, self._fits.plan.tolerance and ORDINARY_LEVELS

        def scores_at(value: float, tolerance: Tolerance | None) -> tuple[Scores, Terms]:
            terms = line.terms(np.array([value - coefficient]))
            return self.scores(line, terms, tolerance, self.response.spread(terms, value * terms.centred[:, 0])), terms

        def statistic(value: float, tolerance: Tolerance | None = ordinary) -> float:
            scores, terms = scores_at(value, tolerance)
            # Events that were expected but did not happen leave no trace in the scores' own variance.
            variance, events = self.response.model_variance(terms)
            floor = variance / (1 + (events / _FEW_EVENTS) ** 2)
            most = abs(weights @ terms.scores[:, 0]) / sqrt(floor + 1e-300)
            return float(np.clip(studentised_mean(scores, "two-sided").statistic, -most, most))

        scores, terms = scores_at(coefficient, ordinary)
        covariance, df = scores.variance()
        reach = float(np.ptp(line.periods[0].x))
        if self._is_unbounded(terms, reach):
            root, error = copysign(inf, coefficient), inf
            profile = Profile.unbounded(statistic, coefficient, _UNBOUNDED_STEP / reach)
        else:
            root, error = coefficient, sqrt(covariance[0, 0]) / float(terms.information[0, 0])
            profile = Profile.traced(statistic, coefficient, error)
        if self._sample.x.dense_width > 1:  # otherwise the test itself gives the statistic at zero
            profile = profile.through_zero(statistic(0.0, self._fits.plan.tolerance), coefficient)
        return replace(effect, estimate=exp(root), std_error=error, df=float(df[0]), profile=profile)

    def _is_unbounded(self, terms: Terms, reach: float) -> bool:
        """Whether the estimate with these `terms` is on its way to infinity. `reach` is the range of x."""
        information, (variance, events) = terms.information[0, 0], self.response.model_variance(terms)
        if information < _NO_INFORMATION * reach**2 * self.response.dispersion(terms):
            return True
        # One heavy row also leaves few events, but the other rows then keep the standard error small.
        return bool(events < _NO_EVENTS and sqrt(variance) * reach > _WIDE_ERROR * information)


def tested(ratio: Effect, alternative: str, test: Outcome | None = None) -> Effect:
    """With its p-value. The interval is made to agree with a `test` of this ratio alone."""
    if ratio.profile is None:
        return ratio if test is None else replace(ratio, pvalue=test.pvalue)
    if test is None:
        return replace(ratio, pvalue=tail(ratio.profile.statistic(0.0), alternative, ratio.df))
    statistic, df = test.statistic, test.reference_law[1] if test.reference_law else inf
    if df != ratio.df:
        from scipy.special import ndtri, stdtrit

        one_side = max(tail(abs(statistic), "greater", df), _LEAST_TAIL)
        statistic = copysign(ndtri(one_side) if ratio.df == inf else stdtrit(ratio.df, one_side), statistic)
    return replace(ratio, profile=_agreeing(ratio.profile, ratio, statistic), pvalue=test.pvalue)


def _agreeing(profile: Profile, ratio: Effect, statistic: float) -> Profile:
    """With this `statistic` at zero, and changed only near zero. A bounded interval stays bounded."""
    side, points = copysign(1, ratio.coefficient), dict(zip(profile.values, profile.statistics, strict=True))
    ends = ((profile.interval(quantile)[side < 0], side * quantile) for quantile in _KEPT_QUANTILES)
    points |= {value: own for value, own in ends if isfinite(value)}
    moved = Profile(*zip(*sorted(points.items()), strict=True)).through_zero(statistic, ratio.coefficient)
    points = dict(zip(moved.values, moved.statistics, strict=True))
    if min(side * value for value in points) == 0 and isfinite(ratio.std_error):
        points[-side * _BEYOND_ZERO * ratio.std_error] = points[0.0] + side * _BEYOND_ZERO
    return Profile(*zip(*sorted(points.items()), strict=True))
