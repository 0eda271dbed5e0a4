"""GCM's effect: the slope of y's residual on x's."""

from dataclasses import replace
from math import sqrt

import numpy as np

from pycit._engine.means import t_outcome
from pycit._engine.outcome import Outcome
from pycit._engine.scores import Scores
from pycit._product_law import SlopeTest
from pycit.results import Effect


def slope(scores: Scores) -> Effect:
    rx, ry, weighted = scores.left, scores.right, scores.summands.weighted(scores.left)
    size = float(np.vdot(weighted, rx))
    estimate = float(np.vdot(weighted, ry)) / size
    covariance, df = replace(scores, right=np.hstack([ry, rx, ry - estimate * rx]) / size).variance()
    moments = covariance[0, 0], covariance[0, 1], covariance[1, 1]
    test = None
    if scores.is_irregular():
        test = SlopeTest(rx, ry, scores.strata(), float(scores.inflation()[0]), scores.repetition(), weighted)
    estimand = "slope: change in y for a unit of x, given z"
    return Effect(estimand, estimate, sqrt(covariance[2, 2]), float(df[0]), moments, test=test)


def outside(margin: float) -> str:
    return f"the slope is at least {margin:g} from zero; a small p-value shows that it is nearer"


def equivalence(effect: Effect | None, margin: float) -> Outcome:
    """Two one-sided tests, of ry - margin rx and of ry + margin rx; the weaker one decides."""
    if effect is None or effect.ratio_moments is None:
        raise ValueError("margin needs an effect, so x and y must each be one numeric or two-valued column.")
    vaa, vab, vbb = effect.ratio_moments
    statistic = min(
        (margin - side * effect.estimate) / sqrt(max(vaa - 2 * side * margin * vab + margin**2 * vbb, 1e-300))
        for side in (1, -1)
    )
    if effect.test is not None:
        statistic = min(-side * effect.test.normal_score(side * margin) for side in (1, -1))
    outcome = t_outcome(statistic, "greater", effect.df)
    return replace(outcome, statistic_name="standard errors inside the margin", null_text=outside(margin))
