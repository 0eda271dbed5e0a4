"""Many weak covariances as one statistic, which finds what the largest of them alone would miss."""

from math import inf, log, sqrt

import numpy as np

from pycit._base import Array
from pycit._engine.means import as_normal, standardised
from pycit._engine.outcome import Outcome, tail
from pycit._engine.scores import Scores

_CENTRE = 1e-4  # of the mean, within which the saddlepoint formula is 0 / 0


def sum_of_squares(scores: Scores) -> Outcome:
    """Of the products' normal scores. Unlike Wald's form it inverts nothing, so a noisy correlation is safe."""
    from scipy.special import ndtri

    means, correlation, df, *_ = standardised(scores)
    means = as_normal(means, df)
    pvalue = chi_square_mixture_tail(float(means @ means), np.linalg.eigvalsh(correlation)) if means.any() else 1.0
    name, reference = "normal score of the sum of squares", "saddlepoint for a mixture of chi-squares"
    return Outcome(abs(float(ndtri(pvalue / 2))), name, pvalue, reference, "two-sided", reference_law=("t", inf))


def chi_square_mixture_tail(total: float, weights: Array) -> float:
    """The chance that a sum of squared normals with these `weights` exceeds `total` (Kuonen 1999)."""
    from scipy.optimize import brentq

    total, weights = total / weights.max(), np.maximum(weights, 0) / weights.max()
    if abs(total / weights.sum() - 1) < _CENTRE:
        total = weights.sum() * (1 - _CENTRE)
    s = brentq(
        lambda s: (weights / (1 - 2 * s * weights)).sum() - total, -len(weights) / total, 0.5 - 0.25 / (total + 1)
    )
    root = np.sign(s) * sqrt(2 * s * total + np.log1p(-2 * s * weights).sum())
    slope = s * sqrt(2 * ((weights / (1 - 2 * s * weights)) ** 2).sum())
    return tail(root + log(slope / root) / root, "greater")
