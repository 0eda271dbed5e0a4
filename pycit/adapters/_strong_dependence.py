"""Dependence so strong that it is significant at any level that a search uses.

Most of a search's questions are about neighbours, whose edge survives set after set. A column's own regression on a set
serves every question that has both, and answers those without the search for a shape that `omnibus` would make.
"""

import numpy as np

from pycit._base import Array
from pycit._data import Sample
from pycit._data.repeats import repeated_units
from pycit._engine import Scores, studentised_mean
from pycit._engine.residuals import residual
from pycit._learners import Auto, FitPlan
from pycit._nuisance.categories import has_unit_effects
from pycit._nuisance.inferred import residual_design
from pycit._product_law import FAR_TAIL

_DECISIVE = 1e-6
_PRODUCTS = 7  # that are tried, for Bonferroni's rule
_LEAST_SCORE = 5.3  # the normal score that they then need
_LEAST_NOISE = 0.05  # of a column's variance; with less, a fit's own error may be what is left
_MAX_GIVEN = 30  # dense columns
_BOUND = 2.5  # standard deviations, so that a few rows cannot carry a square


def strong_dependence(sample: Sample) -> tuple[float, tuple[Array, Array]] | None:
    """A p-value under `_DECISIVE`, for one residual against a simple function of the other; and those residuals."""
    roles, z, design = (sample.x, sample.y), sample.z, sample.design
    if any(role.dense_width > 1 or role.censored for role in roles) or z.dense_width > _MAX_GIVEN:
        return None
    values = np.array([role.dense()[:, 0] for role in roles])
    values -= values.mean(axis=1, keepdims=True)
    # Least squares shows, at little cost, that most other questions have no such dependence.
    if _strongest(values, _less_lines(values, z.dense().T)) is None:
        return None
    plan = FitPlan(0, design, unit_effects=has_unit_effects(sample))
    fits = [Auto().left_out(z, role, plan) for role in roles]
    rx, ry = (residual(role.dense(), fit, design) for role, fit in zip(roles, fits, strict=True))
    residuals = np.vstack([rx.T, ry.T])
    if (residuals.var(axis=1) < _LEAST_NOISE * values.var(axis=1)).any():
        return None
    if (pair := _strongest(values, residuals)) is None:
        return None
    if not design.declared and (repeated_units(sample.x, z) or residual_design(sample, rx, ry)):
        return None
    leverage = None if fits[0].leverage is None else fits[0].leverage[:, 0]
    scores = Scores(sample, None, *pair, (values - residuals).T, FAR_TAIL, leverage, None, pair)
    pvalue = _PRODUCTS * studentised_mean(scores, "two-sided").pvalue
    return (pvalue, (rx, ry)) if pvalue < _DECISIVE else None


def _less_lines(values: Array, lines: Array) -> Array:
    """The least-squares residuals, with an intercept. All are columns x rows."""
    values, lines = (each - each.mean(axis=1, keepdims=True) for each in (values, lines))
    return values - np.linalg.lstsq(lines @ lines.T, lines @ values.T)[0].T @ lines


def _strongest(values: Array, residuals: Array) -> tuple[Array, Array] | None:
    """The two factors with the largest studentised mean, if that would be large enough on independent rows."""
    if abs(_scores(residuals[:1], residuals[1])[0]) > _LEAST_SCORE:
        return residuals[0, :, None], residuals[1, :, None]
    best, pair = _LEAST_SCORE, None
    for value, own, other in zip(values, residuals, residuals[::-1], strict=True):
        fitted = value - own
        functions = np.array([_bounded(own, 1.0), _bounded(own) ** 2, _bounded(value) ** 2])
        # A fit that is all but constant holds little more than the trace of each row that it leaves out.
        trends = np.array([fitted, _bounded(fitted) ** 2]) * (fitted.var() > _LEAST_NOISE * own.var())
        functions = _less_lines(functions, trends)
        if (scores := np.abs(_scores(functions, other))).max() > best:
            best, pair = scores.max(), (functions[scores.argmax(), :, None], other[:, None])
    return pair


def _scores(functions: Array, other: Array) -> Array:
    products = functions * other
    return products.mean(axis=1) * np.sqrt(len(other)) / (products.std(axis=1) + 1e-300)


def _bounded(values: Array, deviations: float = _BOUND) -> Array:
    limit = deviations * np.sqrt(values @ values / len(values))
    return np.clip(values, -limit, limit)
