"""The largest of several correlated normal statistics."""

from dataclasses import replace

import numpy as np

from pycit._base import Array
from pycit._chunks import row_blocks
from pycit._engine.outcome import Outcome, tail
from pycit._engine.ranks import EXTREMENESS, rank_among
from pycit._kernels.streams import normals


def largest_normal(
    statistics: Array, correlation: Array, weights: Array, name: str, alternative: str, n_draws: int, seed: int
) -> Outcome:
    """Each statistic is first replaced by the one whose tail is its own over its weight, which is at least 1.

    A small p-value comes from draws that are each made to exceed the statistic in one column. The chance that any
    column exceeds it is the sum of their chances, times the mean of one over the number that then do (Owen, Maximov and
    Chertkov 2019). Its relative error stays bounded however far the tail.
    """
    if not len(statistics):
        return Outcome(0.0, name, 1.0, "not needed", alternative)
    from scipy.special import log_ndtr, ndtri_exp

    def largest(values: Array) -> Array:
        by_weight = [(weight, values[weights == weight].max(axis=0)) for weight in np.unique(weights)]
        return np.max([top if w == 1 else -ndtri_exp(log_ndtr(-top) - np.log(w)) for w, top in by_weight], axis=0)

    values, vectors = np.linalg.eigh(correlation)
    root = vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T
    observed, width = float(largest(EXTREMENESS[alternative](statistics))), len(statistics)
    extremeness = np.abs if alternative == "two-sided" else np.positive
    bound = weights.sum() * tail(observed, "two-sided" if alternative == "two-sided" else "greater")
    log_tails, ends = log_ndtr(-observed) + np.log(weights), weights.cumsum() / weights.sum()
    uniforms = np.random.default_rng(seed).random(n_draws)
    null, shares = np.empty(n_draws), np.empty(n_draws)
    for block in row_blocks(n_draws, width):
        numbers = np.arange(block.start, block.stop)
        draws = root @ normals(seed + block.start, width, len(numbers))
        null[block] = largest(extremeness(draws))
        if bound < 1:
            chosen = np.searchsorted(ends[:-1], (numbers + uniforms[0]) / n_draws, side="right")
            beyond = -ndtri_exp(log_tails[chosen] + np.log1p(-uniforms[block]))
            draws += correlation[:, chosen] * (beyond - draws[chosen, numbers - block.start])
            shares[block] = 1 / np.maximum((extremeness(draws) >= -ndtri_exp(log_tails)[:, None]).sum(axis=0), 1)
    outcome = replace(rank_among(observed, null, name, "Gaussian draws"), alternative=alternative)
    if bound >= 1:
        return outcome
    return replace(outcome, pvalue=bound * shares.mean(), resampling_error=bound * shares.std() / np.sqrt(n_draws))
