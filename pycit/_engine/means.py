"""The first driver: studentised means of per-row scores."""

from dataclasses import replace
from itertools import product
from math import inf, sqrt

import numpy as np

from pycit._base import Array
from pycit._engine.maximum import largest_normal
from pycit._engine.verdict import SMALLEST_PVALUE, RowValues, Verdict, tail
from pycit._product_law import Support, normal_score, strata_by, sum_moments
from pycit.results import Effect

MIN_CLUSTERS = 5
NORMAL_SCORE = "normal score of the mean"
_SADDLEPOINT = "saddlepoint, as the scores are skewed or sparse"


def row_inflation(rows: RowValues) -> Array | float:
    """How much each product of left-out residuals adds to their sum's variance, over its own.

    A row helps to fit its neighbours, so their products are dependent: in a cell of k rows the factor is
    k / (k - 1). Three more degrees of freedom in all allow for the tails of a small sample. Sums by cluster
    need neither.
    """
    if "leverage" not in rows or "cluster" in rows:
        return 1.0
    leverage = rows["leverage"]
    neighbours = np.maximum(np.minimum(leverage, 0.5), leverage.mean())
    return (1 + leverage / (1 - neighbours)) * (1 + 3 / len(leverage))


def inflation(rows: RowValues) -> float:
    """The same on average, over the rows whose residuals carry the variance."""
    factors = row_inflation(rows)
    if np.ndim(factors) == 0 or "rx" not in rows:
        return float(np.mean(factors))
    weights = sum(rows[key] ** 2 @ (1 / ((rows[key] ** 2).sum(axis=0) + 1e-300)) for key in ("rx", "ry"))
    return float(np.average(factors, weights=weights + 1e-300))


def error_terms(scores: Array, rows: RowValues) -> tuple[Array, float]:
    """Independent terms E (units x columns) with E'E the covariance of the scores' means, and t's df."""
    terms = (scores - scores.mean(axis=0)) * (np.sqrt(row_inflation(rows)).reshape(-1, 1) / len(scores))
    if "cluster" not in rows:
        return terms, inf
    codes = np.unique(rows["cluster"], return_inverse=True)[1]
    if codes.max() + 1 < MIN_CLUSTERS:
        raise ValueError(f"cluster has {codes.max() + 1} groups in the test rows; at least {MIN_CLUSTERS} are needed.")
    return np.column_stack([np.bincount(codes, column) for column in terms.T]), float(codes.max())


def t_verdict(statistic: float, alternative: str, df: float) -> Verdict:
    reference = "standard normal" if df == inf else f"t ({df:.0f} df)"
    pvalue = tail(statistic, alternative, df)
    return Verdict(statistic, "studentised mean", pvalue, reference, alternative, reference_law=("t", df))


def studentised_mean(
    rows: RowValues, alternative: str = "greater", estimand: str | None = None, student: bool = False
) -> Verdict:
    """sqrt(n) mean / sd of ``rows["score"]``, with divisor n unless Student's form is asked for.

    Scores that are, to first order, the sum of ``rows["left"] * rows["right"]`` get that sum's law if they need it.
    """
    scores = rows["score"]
    terms, df = error_terms(scores[:, None], rows)
    mean, error = float(scores.mean()), float(np.linalg.norm(terms))
    if student and df == inf:
        df = len(scores) - 1.0
        error *= sqrt(len(scores) / df)
    effect = None if estimand is None else Effect(estimand, mean, error, df)
    if error == 0 and mean == 0:
        return replace(t_verdict(0.0, alternative, df), pvalue=1.0, effect=effect)
    statistic = mean / max(error, 1e-16 * abs(mean))
    if "left" in rows and is_irregular(rows["left"], rows["right"], rows):
        statistic = _normal_scores([rows["left"]], [rows["right"]], scores[:, None], rows)[0]
        verdict = t_verdict(statistic, alternative, df)
        if effect is not None and statistic:
            effect = replace(effect, std_error=max(error, mean / statistic))
        return replace(verdict, statistic_name=NORMAL_SCORE, reference=_SADDLEPOINT, effect=effect)
    return replace(t_verdict(statistic, alternative, df), effect=effect)


def is_irregular(left: Array, right: Array, rows: RowValues) -> bool:
    tolerance = rows.get("tolerance")
    return tolerance is not None and bool(tolerance.exceeded(left, right).any())


def row_strata(rows: RowValues) -> Array:
    return strata_by(rows["fitted"]) if "fitted" in rows else np.zeros(len(rows["row"]), np.uint8)


def _normal_scores(lefts: list[Array], rights: list[Array], scores: Array, rows: RowValues) -> Array:
    """For the scores that each of `lefts` gives with each of `rights`."""
    strata = row_strata(rows)
    pairs = product(*([Support.of(values, strata) for values in side] for side in (lefts, rights)))
    squares, widening = np.einsum("nk,nk->k", scores, scores), np.full(scores.shape[1], inflation(rows))
    if "cluster" in rows:
        by_cluster = np.column_stack([np.bincount(rows["cluster"], column) for column in scores.T])
        widening = np.maximum((by_cluster**2).sum(axis=0) / (squares + 1e-300), 1)
    totals = scores.sum(axis=0) / np.sqrt(widening)
    return np.array([normal_score(*pair, *sums) for pair, *sums in zip(pairs, totals, squares, strict=True)])


def risk_gap(rows: RowValues, seed: int = 0, student: bool = False) -> Verdict:
    return studentised_mean(rows, "greater", "risk gap: mean loss without x, less with x", student)


def _standardised(rx: Array, ry: Array, rows: RowValues) -> tuple[Array, Array, float, bool]:
    """Each varying product's studentised mean or normal score, their correlation, t's df, and which it is."""
    rx, ry = rx[:, rx.any(axis=0)], ry[:, ry.any(axis=0)]
    scores = products(rx, ry)
    terms, df = error_terms(scores, rows)
    errors = np.linalg.norm(terms, axis=0)
    varies = errors > 0
    terms = terms[:, varies] / errors[varies]
    means, correlation = scores.mean(axis=0)[varies] / errors[varies], terms.T @ terms
    if not is_irregular(rx, ry, rows):
        return means, correlation, df, False
    means = _normal_scores(list(rx.T[:, :, None]), list(ry.T[:, :, None]), scores, rows)[varies]
    # The fewer the rows that carry each product, the less their own correlations can be trusted.
    doubt = min(1.0, len(means) * sum_moments(rx, ry)[1].max())
    units = [side / np.linalg.norm(side, axis=0) for side in (rx, ry)]
    independent = np.kron(*(unit.T @ unit for unit in units))[np.ix_(varies, varies)]
    return means, doubt * independent + (1 - doubt) * correlation, df, True


def products(rx: Array, ry: Array) -> Array:
    """Each x residual times each y residual."""
    return (rx[:, :, None] * ry[:, None, :]).reshape(len(rx), -1)


def largest_mean(rx: Array, ry: Array, rows: RowValues, alternative: str, n_resamples: int, seed: int) -> Verdict:
    """The most extreme product, against the joint normal law of them all."""
    means, correlation, df, irregular = _standardised(rx, ry, rows)
    if df < inf:
        from scipy.special import ndtri

        means = np.sign(means) * -ndtri([tail(abs(mean), "greater", df) for mean in means])
    name = "largest normal score" if irregular or df < inf else "largest studentised mean"
    return largest_normal(means, correlation, name, alternative, n_resamples, seed)


def quadratic_mean(rx: Array, ry: Array, rows: RowValues) -> Verdict:
    """Wald's statistic on all the products: chi-square, or Hotelling's F with clusters."""
    from scipy.special import chdtrc, fdtrc

    means, correlation, df, _ = _standardised(rx, ry, rows)
    values, vectors = np.linalg.eigh(correlation)
    kept = values > 1e-9
    statistic, rank = float(((means @ vectors)[kept] ** 2 / values[kept]).sum()), int(kept.sum())
    if rank >= min(df, len(rx) - 1):
        raise ValueError(f"statistic='quadratic' needs more rows, or clusters, than its {rank} products; use 'max'.")
    if df == inf:
        pvalue, reference = chdtrc(max(rank, 1), statistic), f"chi-square ({rank} df)"
    else:
        spare = df + 1 - rank
        pvalue = fdtrc(max(rank, 1), spare, statistic * spare / (max(rank, 1) * (df + 1)))
        reference = f"Hotelling's F ({rank} and {spare:.0f} df)"
    pvalue = max(float(pvalue), SMALLEST_PVALUE)
    return Verdict(statistic, "quadratic form", pvalue, reference, "two-sided", reference_law=("chi2", rank))
