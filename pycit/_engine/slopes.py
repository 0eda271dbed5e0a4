"""GCM's effects: the slopes of y's residual on x's."""

from collections.abc import Iterator
from dataclasses import replace
from math import log, nan, sqrt

import numpy as np

from pycit._base import Array
from pycit._data import Columns
from pycit._engine.means import studentised_mean, t_outcome
from pycit._engine.outcome import Outcome
from pycit._engine.scores import Scores
from pycit._product_law import SlopeTest
from pycit.results import Effect
from pycit.results.wording import list_names

_COLLINEAR = 1e-10  # an eigenvalue of the correlation of x's residuals


def effect_names(x: Columns) -> list[str]:
    """One for each dense column, with its level and its reference."""
    names = []
    for j, (name, levels) in enumerate(zip(x.names, x.levels, strict=True)):
        if levels:
            names += [f"{name}: {level} vs {levels[0]}" for level in levels[1:]]
        elif order := x.order_of(j):
            names.append(f"{name}: one step of {list_names(list(map(str, order)), 4, ' < ')}")
        else:
            names.append(name)
    return names


def is_indicator(y: Columns) -> bool:
    """Whether y is one column of zeros and ones, or of two levels."""
    values = y.values[:, 0]
    return len(y.names) == 1 and all(((some == 0) | (some == 1)).all() for some in (values[:8], values))


def slope_estimand(y: Columns) -> str:
    if is_indicator(y):
        return "risk difference: change in the probability of y for a unit of x, given z"
    unit = "y, in steps of its ordered levels," if len(y.names) == 1 and y.order_of(0) else "y"
    return f"slope: change in {unit} for a unit of x, given z"


def slope(scores: Scores, name: str) -> Effect:
    """Of one column of y on one of x."""
    rx, ry, weighted = scores.left, scores.right, scores.summands.weighted(scores.left)
    size = float(np.vdot(weighted, rx))
    estimate = float(np.vdot(weighted, ry)) / size
    rest = ry - estimate * rx
    design = scores.sample.design.settled(scores.summands)
    covariance, df = design.variance(replace(scores, right=np.hstack([ry, rx, rest]) / size).summands)
    moments = covariance[0, 0], covariance[0, 1], covariance[1, 1]
    test = None
    if scores.is_irregular():
        test = SlopeTest(rx, ry, scores.strata(), float(scores.inflation()[0]), scores.repetition(), weighted)
    weights = design.weights
    count = len(rx) if weights is None else weights.sum()
    sds = sqrt(size / count), sqrt(np.vdot(scores.summands.weighted(rest), rest) / count)
    estimand, error = slope_estimand(scores.sample.y), sqrt(covariance[2, 2])
    return Effect(estimand, estimate, error, float(df[0]), moments, test=test, name=name, residual_sds=sds)


def partial_slopes(scores: Scores, alternative: str) -> tuple[Effect, ...]:
    """Of each column of y on each of x, given the others. None if y is a category of three or more levels."""
    x, y = scores.sample.x, scores.sample.y
    if y.dense_width > len(y.names):
        return ()
    weighted, effects = scores.summands.weighted(scores.left), []
    inverse, identified = generalised_inverse(weighted.T @ scores.left)
    slopes = inverse @ (weighted.T @ scores.right)
    errors, names = scores.right - scores.left @ slopes, effect_names(x)
    for j, own in _each_given_the_others(scores, inverse, identified):
        for k, outcome in enumerate(y.names):
            name = f"{outcome} ~ {names[j]}" if len(y.names) > 1 else names[j]
            if own is None:
                effects.append(Effect(slope_estimand(y), nan, nan, name=name))
                continue
            pair = replace(own, right=errors[:, [k]] + slopes[j, k] * own.left)
            effects.append(replace(slope(pair, name), pvalue=studentised_mean(pair, alternative).pvalue))
    return tuple(effects)


def _each_given_the_others(scores: Scores, inverse: Array, identified: Array) -> Iterator[tuple[int, Scores | None]]:
    directions = inverse / np.where(identified, inverse.diagonal(), 1.0)
    partial = scores.mapped(lambda left: left @ directions)
    for j in range(len(inverse)):
        yield j, partial.mapped(lambda left, j=j: left[:, [j]]) if identified[j] else None  # type: ignore[misc]


def generalised_inverse(gram: Array) -> tuple[Array, Array]:
    """And for each column, whether the others leave some of it, so that its coefficient is identified."""
    scale = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), np.inf))
    values, vectors = np.linalg.eigh(gram / scale / scale[:, None])
    kept = vectors[:, values > _COLLINEAR]
    inverse = kept / values[values > _COLLINEAR] @ kept.T
    return inverse / scale / scale[:, None], (kept**2).sum(axis=1) > 1 - sqrt(_COLLINEAR)


def outside(margin: float, is_ratio: bool = False) -> str:
    if is_ratio:
        return f"the ratio lies outside {1 / margin:.3g} to {margin:g}; a small p-value shows that it lies inside"
    return f"the slope is at least {margin:g} from zero; a small p-value shows that it is nearer"


def equivalence(effect: Effect | None, margin: float) -> Outcome:
    """Two one-sided tests, at either end of the margin; the weaker one decides."""
    if effect is None:
        raise ValueError("margin needs an effect, so x and y must each be one numeric or two-valued column.")
    if effect.is_ratio and margin <= 1:
        raise ValueError(f"For a ratio, margin is the upper limit, such as 1.25, and must exceed 1; got {margin:g}.")
    reach = log(margin) if effect.is_ratio else margin
    outcome = t_outcome(min(-side * effect.statistic(side * reach) for side in (1, -1)), "greater", effect.df)
    null = outside(margin, effect.is_ratio)
    return replace(outcome, statistic_name="standard errors inside the margin", null_text=null)
