"""The first driver: studentised means of per-row scores."""

from dataclasses import replace
from math import inf, sqrt

import numpy as np

from pycit._base import Array
from pycit._engine.ranks import EXTREMENESS, rank_among
from pycit._engine.verdict import SMALLEST_PVALUE, RowValues, Verdict, tail
from pycit._kernels.streams import normals
from pycit.results import Effect

MIN_CLUSTERS = 5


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
    return float(np.mean(row_inflation(rows)))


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
    """sqrt(n) mean / sd of ``rows["score"]``, with divisor n unless Student's form is asked for."""
    scores = rows["score"]
    terms, df = error_terms(scores[:, None], rows)
    mean, error = float(scores.mean()), float(np.linalg.norm(terms))
    if student and df == inf:
        df = len(scores) - 1.0
        error *= sqrt(len(scores) / df)
    effect = None if estimand is None else Effect(estimand, mean, error, df)
    if error == 0 and mean == 0:
        return replace(t_verdict(0.0, alternative, df), pvalue=1.0, effect=effect)
    return replace(t_verdict(mean / max(error, 1e-16 * abs(mean)), alternative, df), effect=effect)


def risk_gap(rows: RowValues, seed: int = 0, student: bool = False) -> Verdict:
    return studentised_mean(rows, "greater", "risk gap: mean loss without x, less with x", student)


def _standardised(scores: Array, rows: RowValues) -> tuple[Array, Array, float]:
    """Each varying column's studentised mean, the means' correlation, and t's df."""
    terms, df = error_terms(scores, rows)
    errors = np.linalg.norm(terms, axis=0)
    varies = errors > 0
    terms = terms[:, varies] / errors[varies]
    return scores.mean(axis=0)[varies] / errors[varies], terms.T @ terms, df


def largest_mean(scores: Array, rows: RowValues, alternative: str, n_resamples: int, seed: int) -> Verdict:
    """The most extreme column, against draws from the columns' joint normal (or t) law."""
    means, correlation, df = _standardised(scores, rows)
    values, vectors = np.linalg.eigh(correlation)
    root = vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T

    def extreme(statistics: Array) -> Array:
        signed = EXTREMENESS[alternative](statistics)
        return signed.max(axis=0) if len(signed) else np.zeros(signed.shape[1:])

    step = max(1, 2**20 // max(len(root), 1))
    blocks = [normals(seed + start, len(root), min(step, n_resamples - start)) for start in range(0, n_resamples, step)]
    null = np.concatenate([extreme(root @ block) for block in blocks])
    if df < inf:
        null /= np.sqrt(np.random.default_rng(seed).chisquare(df, n_resamples) / df)
    verdict = rank_among(float(extreme(means)), null, "largest studentised mean", "Gaussian draws")
    return replace(verdict, alternative=alternative)


def quadratic_mean(scores: Array, rows: RowValues) -> Verdict:
    """Wald's statistic on all the columns: chi-square, or Hotelling's F with clusters."""
    from scipy.special import chdtrc, fdtrc

    means, correlation, df = _standardised(scores, rows)
    values, vectors = np.linalg.eigh(correlation)
    kept = values > 1e-9
    statistic, rank = float(((means @ vectors)[kept] ** 2 / values[kept]).sum()), int(kept.sum())
    if rank >= min(df, len(scores) - 1):
        raise ValueError(f"statistic='quadratic' needs more rows, or clusters, than its {rank} products; use 'max'.")
    if df == inf:
        pvalue, reference = chdtrc(max(rank, 1), statistic), f"chi-square ({rank} df)"
    else:
        spare = df + 1 - rank
        pvalue = fdtrc(max(rank, 1), spare, statistic * spare / (max(rank, 1) * (df + 1)))
        reference = f"Hotelling's F ({rank} and {spare:.0f} df)"
    pvalue = max(float(pvalue), SMALLEST_PVALUE)
    return Verdict(statistic, "quadratic form", pvalue, reference, "two-sided", reference_law=("chi2", rank))
