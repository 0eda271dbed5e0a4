"""How far an omitted confounder can move a slope (Cinelli and Hazlett 2020; Chernozhukov and others 2022)."""

import math

import numpy as np

from pycit._base import Array
from pycit.results.effect import Effect


def bias_scale(effect: Effect) -> float:
    """sd(ry - slope rx) / sd(rx)."""
    if effect.residual_sds is None:
        raise ValueError("Sensitivity is defined for a difference in means or risks, which this result lacks.")
    return effect.residual_sds[1] / effect.residual_sds[0]


def largest_bias(effect: Effect, share_x: Array | float, share_y: Array | float) -> Array:
    """From a confounder that explains these shares of x's and of y's residual variance."""
    return np.sqrt(share_y * share_x / (1 - share_x)) * bias_scale(effect)


def robustness_value(effect: Effect, distance: float) -> float:
    """The share of both at which that bias is `distance`."""
    if not distance or not (scale := bias_scale(effect)):
        return float(bool(distance))
    return 2 / (1 + math.sqrt(1 + 4 * (scale / distance) ** 2))
