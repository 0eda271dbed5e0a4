"""Saddlepoint approximations for `n` independent draws from a discrete law, as standard normal quantiles."""

from math import expm1, log, log1p, sqrt, tanh

import numpy as np

from pycit._base import Array
from pycit._kernels.jit import inlined, kernel

_LARGEST_EXPONENT = 300.0
_MAX_STEPS = 60
# Barndorff-Nielsen's correction is meant for a tail. Near the centre of a very skewed law it has no bound.
_LARGEST_CORRECTION = 0.3
_LEAST_ROOT = 1e-5  # below it, the correction is rounding error
_LEAST_FLATNESS = 0.16  # bounds the factor for a boundary's curvature at 2.5


@kernel
def sum_score(values: Array, shares: Array, n: float, total: float, tilted: Array) -> tuple[float, float]:
    """For the chance that the sum reaches `total`. Also gives the saddlepoint, and fills in the `tilted` shares."""
    return _sum_score(values, shares, n, total, tilted)


# Were one kernel to call another, Numba would link whichever copy it loaded first, and the last digits would vary.
@inlined
def _sum_score(values: Array, shares: Array, n: float, total: float, tilted: Array) -> tuple[float, float]:
    centre, spread, largest = 0.0, 0.0, 1e-12
    for k in range(len(values)):
        centre += shares[k] * values[k]
        spread += shares[k] * values[k] ** 2
        largest = max(largest, values[k])
    if total <= n * centre:
        return 0.0, 0.0
    low, high = 0.0, _LARGEST_EXPONENT / largest
    s = min((total - n * centre) / (n * spread), 2 / largest)
    excess = variance = third = 0.0
    for step in range(_MAX_STEPS):
        excess = mean = variance = third = 0.0
        for k in range(len(values)):
            growth = shares[k] * expm1(s * values[k])
            tilted[k] = shares[k] + growth
            excess += growth
            mean += tilted[k] * values[k]
        mean /= 1 + excess
        for k in range(len(values)):
            tilted[k] /= 1 + excess
            variance += tilted[k] * (values[k] - mean) ** 2
            third += tilted[k] * (values[k] - mean) ** 3
        low, high = (s, high) if n * mean < total else (low, s)
        newton = s + (total / n - mean) / (variance + 1e-300)
        if abs(newton - s) < 1e-9 * s or step == _MAX_STEPS - 1:
            break
        s = newton if low < newton < min(high, 4 * s) else min((low + high) / 2, 4 * s)
    # A sum of rare jumps lies nearly on a lattice, whose span is about the third cumulant over the second.
    return r_star(s, s * total - n * log1p(excess), n * variance, abs(third) / variance), s


@inlined
def r_star(s: float, exponent: float, variance: float, span: float) -> float:
    """Barndorff-Nielsen's r + log(u / r) / r at the saddlepoint s, where `exponent` is s K'(s) - K(s) = r^2 / 2.

    With the `variance` K''(s), u = (2 / span) tanh(s span / 2) sqrt(K''). That gives a mid-p-value on a lattice
    of this `span`, and tends to the usual s sqrt(K'') as the span vanishes.
    """
    root = sqrt(max(2 * exponent, 0.0))
    if root < _LEAST_ROOT or variance < 1e-200:
        return root
    span += 1e-9 / s
    wald = 2 / span * tanh(s * span / 2) * sqrt(variance)
    return root + max(-root, min(log(wald / root) / root, root / 2, _LARGEST_CORRECTION))


@kernel
def self_normalised_score(values: Array, shares: Array, n: float, t: float, squares: Array) -> float:
    """For the chance that the sum S reaches t sqrt(V), where V is the sum of squares.

    The region is the union of the half-planes that touch its boundary at each of `squares`. The likeliest of
    those is taken, with Breitung's factor for the boundary's curvature.
    """
    best, flatness, tilted, bent = np.inf, 1.0, np.empty(len(values)), np.empty(len(values))
    for v in squares:
        for k in range(len(values)):
            bent[k] = values[k] - t / (2 * sqrt(v)) * values[k] ** 2
        score, s = _sum_score(bent, shares, n, t * sqrt(v) / 2, tilted)
        if not score:
            return 0.0
        if score < best:
            b = q = bb = bq = qq = 0.0
            for k in range(len(values)):
                b, q = b + tilted[k] * bent[k], q + tilted[k] * values[k] ** 2
            for k in range(len(values)):
                bb += tilted[k] * (bent[k] - b) ** 2
                bq += tilted[k] * (bent[k] - b) * (values[k] ** 2 - q)
                qq += tilted[k] * (values[k] ** 2 - q) ** 2
            best, flatness = score, 1 - s * t / (4 * v**1.5) * n * (qq - bq * bq / (bb + 1e-300))
    # The normal tail's log falls at about this rate.
    return max(0.0, best + log(min(max(flatness, _LEAST_FLATNESS), 1.0)) / (best + sqrt(best**2 + 2.5)))
