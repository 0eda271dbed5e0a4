"""GCM's effect: the slope of y's residual on x's."""

from dataclasses import replace
from math import sqrt

import numpy as np

from pycit._engine.means import error_terms, t_verdict
from pycit._engine.residuals import residual_pair, residuals
from pycit._engine.split import Split
from pycit._engine.verdict import RowValues, Verdict
from pycit._learners import Auto
from pycit._learners.base import numbers
from pycit.results import Effect

# Standard errors. Refitting around a slope that is only noise would confirm it, and raise the size.
_BEYOND_DOUBT = 4.5
_LARGE_CORRELATION = 0.4
_TOLERATED_BIAS = 0.4  # standard errors, at the worst


def residuals_for_slope(split: Split) -> RowValues:
    """The residuals, with the default fit of y redone as slope * E[x | z] + f(z) if the slope is large.

    Two separate fits err differently on the slope * x within y, by more than the slope's standard error.
    """
    rows, sample, learner = residuals(split), split.sample, split.models.learner
    rx, ry = rows["rx"], rows["ry"]
    if not (split.plan.shares_rows and isinstance(learner, Auto) and rx.shape[1] == ry.shape[1] == 1):
        return rows
    correlation = abs(np.vdot(rx, ry)) / (np.linalg.norm(rx) * np.linalg.norm(ry) + 1e-300)
    x, x_fit = sample.x.dense(), split.x_mean()
    leverage = max(fit.leverage.mean() for fit in (x_fit, split.regress("y", learner)) if fit.leverage is not None)
    errors = correlation * sqrt(len(rx))
    if errors < _BEYOND_DOUBT or (correlation < _LARGE_CORRELATION and errors * leverage < _TOLERATED_BIAS):
        return rows
    for _ in range(1 + (correlation > 0.6) + (correlation > 0.95)):
        theta = np.vdot(rx, rows["ry"]) / np.vdot(rx, rx)
        rest = sample.y.dense() - theta * (x - x.mean())
        rest_fit = learner.left_out(sample.z, numbers(rest), split.folding("rest", sample.cluster))
        rows = residual_pair(x, x_fit, rest, rest_fit)
        rows["ry"] += theta * rx
    # The fits now depend on each other through the slope, so the freedom of either one is lost.
    leverages = [fit.leverage[:, 0] for fit in (x_fit, rest_fit) if fit.leverage is not None]
    return rows | {"leverage": np.max(leverages, axis=0)}


def slope(rows: RowValues) -> Effect:
    rx, ry = rows["rx"][:, 0], rows["ry"][:, 0]
    size = rx @ rx / len(rx)
    estimate = rx @ ry / len(rx) / size
    terms, df = error_terms(np.column_stack([rx * ry, rx * rx]), rows)
    terms /= size
    (vaa, vab), (_, vbb) = terms.T @ terms
    error = float(np.linalg.norm(terms @ [1, -estimate]))
    return Effect("slope: change in y for a unit of x, given z", estimate, error, df, (vaa, vab, vbb))


def outside(margin: float) -> str:
    return f"the slope is at least {margin:g} from zero; a small p-value shows that it is nearer"


def equivalence(effect: Effect | None, margin: float) -> Verdict:
    """Two one-sided tests, of ry - margin rx and of ry + margin rx; the weaker one decides."""
    if effect is None or effect.ratio_moments is None:
        raise ValueError("margin needs an effect, so x and y must each be one numeric or two-valued column.")
    vaa, vab, vbb = effect.ratio_moments
    statistic = min(
        (margin - side * effect.estimate) / sqrt(max(vaa - 2 * side * margin * vab + margin**2 * vbb, 1e-300))
        for side in (1, -1)
    )
    verdict = t_verdict(statistic, "greater", effect.df)
    return replace(verdict, statistic_name="standard errors inside the margin", null_text=outside(margin))
