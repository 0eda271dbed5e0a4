"""The saddlepoint approximation to a sum of independent draws from a discrete law."""

from math import exp, expm1, log, log1p, sqrt, tanh

import numpy as np

from pycit._base import Array
from pycit._kernels.jit import kernel

_LARGEST_EXPONENT = 600.0
_BISECTIONS = 44
# Barndorff-Nielsen's correction is meant for a tail. Near the centre of a very skewed law it has no bound.
_LARGEST_CORRECTION = 0.3


@kernel
def upper_normal_score(
    values: Array, shares: Array, n: float, total: float, squares: float, least_intensity: float
) -> float:
    """The normal quantile of a positive `total` of n draws of mean zero, whose sum of squares is `squares`.

    The cumulant function is c K(s). The intensity c is at least `least_intensity`, and large enough that the law
    tilted to `total` expects as large a sum of squares as was seen.
    """
    high = log(_LARGEST_EXPONENT / np.abs(values).max())
    low = high - 30
    s = cumulant = mean = second = third = intensity = 0.0
    for _ in range(_BISECTIONS):
        s = exp((low + high) / 2)
        excess = mean = second = third = 0.0
        for k in range(len(values)):
            growth = shares[k] * expm1(s * values[k])
            excess += growth
            mean += growth * values[k]
            second += (growth + shares[k]) * values[k] ** 2
            third += (growth + shares[k]) * values[k] ** 3
        cumulant, mean, second, third = log1p(excess), mean / (1 + excess), second / (1 + excess), third / (1 + excess)
        intensity = max(least_intensity * n, squares / second)
        if intensity * mean < total:
            low = (low + high) / 2
        else:
            high = (low + high) / 2
    root = sqrt(max(2 * (s * total - intensity * cumulant), 0.0))
    variance = second - mean**2
    if root < 1e-6 or variance <= 0:
        return root
    # A sum of rare jumps lies nearly on a lattice, whose span this is; the result is then a mid-p-value.
    span = abs(third - 3 * mean * second + 2 * mean**3) / variance + 1e-9 / s
    scale = 2 / span * tanh(s * span / 2) * sqrt(intensity * variance)
    return root + max(-root, min(log(scale / root) / root, root / 2, _LARGEST_CORRECTION))
