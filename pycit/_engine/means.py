"""Studentised means of scores, alone and together."""

from dataclasses import replace
from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from pycit._base import Array
from pycit._engine.maximum import largest_normal
from pycit._engine.outcome import SMALLEST_PVALUE, Outcome, tail
from pycit._engine.scores import Scores
from pycit._product_law import sum_moments
from pycit.results import Effect

RANK_TOLERANCE = 1e-9  # an eigenvalue of a correlation matrix


def t_outcome(statistic: float, alternative: str, df: float) -> Outcome:
    reference = "standard normal" if df == inf else f"t ({df:.3g} df)" if df < 100 else f"t ({df:.0f} df)"
    pvalue = tail(statistic, alternative, df)
    return Outcome(statistic, "studentised mean", pvalue, reference, alternative, reference_law=("t", df))


def studentised_mean(
    scores: Scores, alternative: str = "greater", estimand: str | None = None, student: bool = False
) -> Outcome:
    """sqrt(n) mean / sd of one score a row, with divisor n unless Student's form is asked for."""
    values = scores.matrix()
    variance, weights = scores.variance(), scores.sample.design.weights
    size, df = len(values) if weights is None else weights.sum(), float(variance.df[0])
    mean, error = float(values.sum() / size), sqrt(variance.matrix[0, 0]) / size
    if student and df == inf:
        df = len(values) - 1.0
        error *= sqrt(len(values) / df)
    effect = None if estimand is None else Effect(estimand, mean, error, df, is_loss_gap=True)
    if error == 0 and mean == 0:
        return replace(t_outcome(0.0, alternative, df), pvalue=1.0, effect=effect)
    if not scores.is_irregular():
        return replace(t_outcome(mean / max(error, 1e-16 * abs(mean)), alternative, df), effect=effect)
    statistic = float(scores.normal_scores()[0])
    if effect is not None and statistic:
        effect = replace(effect, std_error=max(error, mean / statistic))
    reference = "saddlepoint, as the scores are skewed or sparse"
    outcome = t_outcome(statistic, alternative, df)
    return replace(outcome, statistic_name="normal score of the mean", reference=reference, effect=effect)


def risk_gap(scores: Scores, seed: int = 0, student: bool = False) -> Outcome:
    return studentised_mean(scores, "greater", "risk gap: mean loss without x, less with x", student)


class Standardised(NamedTuple):
    """The products that vary, which are at these `places` among all."""

    means: Array
    correlation: Array
    df: float
    irregular: bool  # so the means are the saddlepoint's normal scores
    places: Array


def standardised(scores: Scores) -> Standardised:
    used, right_used = scores.left.any(axis=0), scores.right.any(axis=0)
    places = np.flatnonzero(np.outer(used, right_used))
    scores = replace(scores.mapped(lambda left: left[:, used]), right=scores.right[:, right_used])
    left, right, values = scores.summands.weighted(scores.left), scores.right, scores.matrix()
    if not values.size:
        return Standardised(np.zeros(0), np.zeros((0, 0)), inf, False, places)
    covariance, df = scores.variance()
    varies = covariance.diagonal() > 0
    common = float(df[varies].max(initial=0)) or inf
    errors = np.sqrt(covariance.diagonal()[varies])
    correlation = covariance[np.ix_(varies, varies)] / errors / errors[:, None]
    if not scores.is_irregular():
        means = _on_common_df(values.sum(axis=0)[varies] / errors, df[varies])
        return Standardised(means, correlation, common, False, places[varies])
    # The fewer the rows that carry each product, the less their own correlations can be trusted.
    shrinkage = min(1.0, len(errors) * sum_moments(left, right, len(left) / scores.repetition())[1].max())
    units = [side / np.linalg.norm(side, axis=0) for side in (left, right)]
    independent = np.kron(*(unit.T @ unit for unit in units))[np.ix_(varies, varies)]
    means = _on_common_df(scores.normal_scores()[varies], df[varies])
    return Standardised(means, shrinkage * independent + (1 - shrinkage) * correlation, common, True, places[varies])


def _on_common_df(statistics: Array, df: Array) -> Array:
    """The t statistics with the same p-values on the largest of the degrees of freedom."""
    if not len(df) or df.min() == df.max():
        return statistics
    from scipy.special import stdtr, stdtrit

    return np.sign(statistics) * -stdtrit(df.max(), np.maximum(stdtr(df, -np.abs(statistics)), 1e-100))


def as_normal(statistics: Array, df: float) -> Array:
    """The standard normal statistics with the same p-values as these t statistics."""
    if df == inf:
        return statistics
    from scipy.special import ndtri

    return np.sign(statistics) * -ndtri([tail(abs(statistic), "greater", df) for statistic in statistics])


def largest_mean(
    scores: Scores,
    alternative: str,
    n_resamples: int,
    seed: int,
    weights: Array | None = None,
    reported: Array | None = None,
) -> Outcome:
    """The most extreme product, against the joint normal law of them all.

    `weights` share the level among the products, and `reported` marks those that the outcome keeps for pooling.
    """
    means, correlation, df, irregular, places = standardised(scores)
    means, shares = as_normal(means, df), np.ones(len(places)) if weights is None else weights[places]
    name = "largest normal score" if irregular or df < inf else "largest studentised mean"
    outcome = largest_normal(means, correlation, shares, name, alternative, n_resamples, seed)
    kept = slice(None) if reported is None else reported[places]
    return replace(outcome, joint=(means[kept], correlation[kept][:, kept]))


def quadratic_mean(scores: Scores) -> Outcome:
    """Wald's statistic on all the products: chi-square, or Hotelling's F where the design has few units."""
    from scipy.special import chdtrc, fdtrc

    means, correlation, df, *_ = standardised(scores)
    values, vectors = np.linalg.eigh(correlation)
    kept = values > RANK_TOLERANCE
    statistic, rank = float(((means @ vectors)[kept] ** 2 / values[kept]).sum()), int(kept.sum())
    if rank >= min(df, len(scores.sample) - 1):
        raise ValueError(
            f"statistic='quadratic' needs more independent rows or groups than its {rank} products; use 'max'."
        )
    if df == inf:
        pvalue, reference = chdtrc(max(rank, 1), statistic), f"chi-square ({rank} df)"
    else:
        spare = df + 1 - rank
        pvalue = fdtrc(max(rank, 1), spare, statistic * spare / (max(rank, 1) * (df + 1)))
        reference = f"Hotelling's F ({rank} and {spare:.0f} df)"
    pvalue = max(float(pvalue), SMALLEST_PVALUE)
    law = ("chi2", rank) if df == inf else None
    outcome = Outcome(statistic, "quadratic form", pvalue, reference, "two-sided", reference_law=law)
    return replace(outcome, joint=(means, correlation))
