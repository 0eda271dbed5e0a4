"""Any learner beside absorbed fixed effects: each is fitted to what the other leaves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pycit._base import Array
from pycit._data import Columns
from pycit._learners.absorption import Absorber, Effects, subtract, without
from pycit._learners.fit import Fit, FitPlan, OutOfFold, numbers
from pycit._learners.leave_out import slack_of

# Each round leaves of the learner's curve only the share that lies between the levels.
_ROUNDS = 3


@dataclass(frozen=True)
class WithEffects:
    """A `fit` on the other columns, plus the `effects`, whose coefficients are the `tables`."""

    fit: Fit
    effects: Sequence[Effects]
    tables: Sequence[Array]

    @property
    def description(self) -> str:
        return with_effects(self.fit.description)

    def predict(self, z: Columns) -> Array:
        prediction = self.fit.predict(without(z, self.effects))
        return -subtract(self.effects, self.tables, z, np.ascontiguousarray(-prediction.T)).T


def with_effects(description: str) -> str:
    return f"{description}, with fixed effects absorbed"


def backfit(
    fit: Callable[[Columns, Columns, FitPlan], Fit], effects: list[Effects], z: Columns, target: Columns, plan: FitPlan
) -> Fit:
    absorber, rest, dense = Absorber(effects, z, plan.design.weights), without(z, effects), target.dense()
    prediction = _linear_start(absorber, rest, dense)
    for _ in range(_ROUNDS):
        model = fit(rest, numbers(prediction + absorber.residuals((dense - prediction).T).T), plan)
        prediction = model.predict(rest)
    return WithEffects(model, effects, absorber.solve(absorber.sums((dense - prediction).T)))


def backfit_left_out(
    left_out: Callable[[Columns, Columns, FitPlan], OutOfFold],
    effects: list[Effects],
    z: Columns,
    target: Columns,
    plan: FitPlan,
) -> OutOfFold:
    absorber, rest, dense = Absorber(effects, z, plan.design.weights), without(z, effects), target.dense()
    prediction = _linear_start(absorber, rest, dense)
    residual = absorber.residuals((dense - prediction).T).T
    for _ in range(_ROUNDS):
        fit = left_out(rest, numbers(prediction + residual), plan._replace(unit_effects=False))
        prediction, residual = fit.prediction, absorber.residuals((dense - fit.prediction).T).T
    if plan.design.units is not None:
        return OutOfFold(dense - residual, with_effects(fit.description))
    slack = np.broadcast_to(slack_of(absorber.leverage)[:, None], dense.shape)
    return OutOfFold(dense - residual / slack, with_effects(fit.description), 1 - slack)


def _linear_start(absorber: Absorber, rest: Columns, target: Array) -> Array:
    """Least squares within the levels, which backfitting would reach only slowly."""
    features = rest.select(rest.informative).dense()
    features = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-300)
    within = absorber.residuals(features.T)
    penalised = within @ within.T + 1e-9 * len(target) * np.eye(len(within))
    return target.mean(axis=0) + features @ np.linalg.solve(penalised, within @ target)
