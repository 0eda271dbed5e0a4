"""The working model where the score is conditional on sets: whole sets are left out of f, in place of rows."""

from typing import cast

import numpy as np

from pycit._base import Array, cached
from pycit._designs import Clustered
from pycit._learners import Learner
from pycit._responses.nuisance import EVENTS_A_DF, MOST_LEVERAGE, Nuisance
from pycit._responses.sets import Sets
from pycit._responses.working import Period, Working
from pycit.conditional._fitting import Regression

_RAISE, _MOST_RAISES = 3.0, 7  # of the penalties on f
_LARGEST_UNIT_CHANGE = 3.0  # in standard deviations of x's weighted residual; a larger one is extrapolation


class NuisanceInSets(Nuisance):
    """A flexible f would soon separate the sets, so it has a degree of freedom for every `EVENTS_A_DF` events.

    x's mean stays flexible, since confounding biases the score by the product of the two fits' errors.
    """

    @cached
    def _sets(self) -> Sets:
        return cast(Sets, self._on.response.sets)

    @cached
    def _events(self) -> float:
        return max(self._on.response.effective_events(self._sets).sum(), 1.0)

    def _without_own_set(self, learner: Learner, targets: Array, variances: Array) -> Regression:
        return self._on.weighted(learner, targets, variances, Clustered(self._sets.codes))

    def _df(self, learner: Learner) -> float:
        model = self._without_own_set(learner, self._x[self._on.rows], np.ones(len(self._on.rows)))
        return float(self._leverage(model) @ (1 - 1 / self._sets.sizes))

    def _leverage(self, model: Regression) -> Array:
        """The mean eigenvalue of each set's block H of the hat matrix, apart from the set's own effect.

        Left-out residuals are (I - H)^-1 times the in-sample ones, so it is estimated from their ratio.
        """
        targets, weights = model.target.dense(), np.asarray(model.plan.design.weights)
        inside, outside = targets - model.left_out.in_sample(targets), targets - model.left_out.prediction
        scales = 1 / (weights @ inside**2 + 1e-300)
        squares, products = (self._sets.sums(weights * ((inside * other) @ scales)) for other in (inside, outside))
        return np.clip((products - squares) / (products + 1e-12), 0, MOST_LEVERAGE)

    @cached
    def _learner_for_f(self) -> Learner:
        if (basis := self._basis) is None or not self._searched_df:
            return self._learner
        for _ in range(_MOST_RAISES):
            if EVENTS_A_DF * self._df(basis) <= self._events:
                break
            basis = basis.shrunk(_RAISE)
        return basis

    def _first_regression(self, free: bool) -> Working:
        on, sets, response = self._on, self._sets, self._response
        step, for_m = self._iterate(self._learner_for_f, free), self._shrunk
        targets, variances = step.model.target.dense(), step.variances
        for_f = self._without_own_set(self._learner_for_f, targets, variances)
        mean = on.in_all_rows(self._without_own_set(for_m, targets[:, :-1], variances))[0]
        plain = (self._x - mean) * response.informative[:, None]
        leverage = np.zeros(len(targets)) if on.in_sample else self._leverage(for_f)
        weights = on.response.weights * variances
        residuals = plain / (1 - np.average(leverage, weights=weights))

        # A set's leverages add up to the variance of f's error times the information in its rows.
        noise, information = np.zeros(len(plain)), sets.sums(variances) - sets.sums(variances**2) / sets.sums(variances)
        noise[on.rows] = leverage * (sets.sizes - 1) / np.where(sets.sizes > 1, information, 1.0)
        noise *= on.response.dispersion(on.response.terms(step.predictor, targets[:, :0]))

        change = self._unit_change(for_m, step)
        largest = _LARGEST_UNIT_CHANGE * np.sqrt(weights @ plain[on.rows] ** 2 / len(weights) / weights[:, None])
        change[on.rows] = np.clip(change[on.rows], -largest, largest)
        whole = Period(response, self._predictor(step, on.in_all_rows(for_f)[1]), residuals)
        return Working([whole], step.coefficients, mean[:, : self._width], change - (residuals - plain), noise=noise)
