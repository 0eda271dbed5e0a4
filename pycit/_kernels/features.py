"""One pass over each of many features' residuals, and the saddlepoint law of their products with one response's."""

from math import log, sqrt
from typing import NamedTuple

import numpy as np

from pycit._base import Array
from pycit._kernels.jit import inlined, kernel
from pycit._kernels.saddlepoint import r_star

# Cumulants are tabulated at t = KNEE * u / (1 - |u|), for evenly spaced u between -1 and 1.
HALF_NODES, KNEE = 256, 2.0
_SIZES = 12  # bins for each sign of a feature's residual
_MAX_STEPS = 50
_LEAST_JUMPS = 0.05  # of their expected number


class Law(NamedTuple):
    """`cumulants` (strata x nodes x 6) holds t, and the generating function with four derivatives there.

    The sum of the draws' squares varies as that of a Poisson number of jumps, with the mean `n_jumps` and size `jump`.
    """

    cumulants: Array
    n_jumps: float
    jump: float


@kernel
def centre(features: Array, out: Array) -> None:
    """Centre each row in place, with zero for NaN. `out` gets four numbers for each.

    They are its count of NaN, its range, its count of cells off the mode, and its largest absolute value.
    The mode is sought among zero and the extremes, where a rare feature has it.
    """
    for j in range(len(features)):
        row, total, low, high, gaps = features[j], 0.0, np.inf, -np.inf, 0
        for i in range(len(row)):
            gap = row[i] != row[i]
            gaps += gap
            total += 0.0 if gap else row[i]
        for i in range(len(row)):
            low = row[i] if row[i] < low else low
            high = row[i] if row[i] > high else high
        mean, at_low, at_high, at_zero = total / max(len(row) - gaps, 1), 0, 0, 0
        for i in range(len(row)):
            at_low += row[i] == low
            at_high += row[i] == high
            at_zero += row[i] == 0
            row[i] = 0.0 if row[i] != row[i] else row[i] - mean
        out[j, 0], out[j, 1], out[j, 2] = gaps, high - low, len(row) - gaps - max(at_low, at_high, at_zero)
        out[j, 3] = max(abs(low), abs(high))


@kernel
def power_sums(residuals: Array, scale: Array, ry: Array, inflation: Array, out: Array) -> None:
    """With rx a row of `residuals` times `scale`, and its products r = rx ry, the sums of:

    r, rx^2, rx^3, rx^4 and (rx scale)^2; and with the weights `inflation`, of r, r^2, rx^2, r rx^2 and rx^4.
    """
    for j in range(len(residuals)):
        s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = s8 = s9 = 0.0
        for i in range(len(ry)):
            rx = residuals[j, i] * scale[i]
            product, square, weight = rx * ry[i], rx * rx, inflation[i]
            s0 += product
            s1 += square
            s2 += square * rx
            s3 += square * square
            s4 += square * scale[i] * scale[i]
            s5 += weight * product
            s6 += weight * product * product
            s7 += weight * square
            s8 += weight * product * square
            s9 += weight * square * square
        for k, total in enumerate((s0, s1, s2, s3, s4, s5, s6, s7, s8, s9)):
            out[j, k] = total


@kernel
def weighted_sum_scores(residuals: Array, scale: Array, strata: Array, law: Law, totals: Array) -> Array:
    """For each row of `residuals`, times `scale`, as weights: the normal score of its total, and the total's variance.

    Under the null, a total is the weighted sum of draws from the `law` of each row's stratum.
    """
    cumulants = law.cumulants
    n_cells, out = len(cumulants) * 2 * _SIZES, np.zeros((len(residuals), 2))
    counts, weights, cells = np.empty(n_cells), np.empty(n_cells), np.empty(len(scale), np.int32)
    owners = np.empty(n_cells, np.intp)
    for j in range(len(residuals)):
        row, largest = residuals[j], 1e-300
        for i in range(len(row)):
            size = abs(row[i] * scale[i])
            largest = size if size > largest else largest
        counts[:], weights[:], unit = 0.0, 0.0, (1.0 if totals[j] >= 0 else -1.0) / largest
        for i in range(len(row)):
            value = row[i] * scale[i] * unit
            cells[i] = (2 * strata[i] + (value < 0)) * _SIZES + np.int32(sqrt(abs(value)) * (_SIZES - 0.01))
        for i in range(len(row)):
            counts[cells[i]] += 1
            weights[cells[i]] += (row[i] * scale[i]) ** 2
        used, variance = 0, 0.0
        for cell in range(n_cells):
            if counts[cell]:
                size, stratum = sqrt(weights[cell] / counts[cell]) / largest, cell // (2 * _SIZES)
                variance += counts[cell] * size * size * cumulants[stratum, HALF_NODES, 3]
                counts[used], weights[used], owners[used] = counts[cell], -size if cell // _SIZES % 2 else size, stratum
                used += 1
        score = _upper_score(counts[:used], weights[:used], owners[:used], law, totals[j] * unit, variance)
        out[j, 0], out[j, 1] = score if unit > 0 else -score, variance * largest**2
    return out


@inlined
def _upper_score(counts: Array, weights: Array, strata: Array, law: Law, total: float, spread: float) -> float:
    """Barndorff-Nielsen's r*, by Newton's method within a bracket.

    An outlier occurs exactly once, where independent draws could repeat it. So the sum of squares is conditioned on,
    which takes its Poisson deviance from the generating function.
    """
    if not spread > 0 or total < 1e-3 * sqrt(spread):
        return total / sqrt(spread + 1e-300)
    table, low, high, s = law.cumulants, 0.0, 2 * KNEE * HALF_NODES, min(total / spread, 2.0)
    value = variance = second = third = fourth = 0.0
    for step in range(_MAX_STEPS):
        value = mean = second = third = fourth = excess = slope = bend = 0.0
        for k in range(len(counts)):
            t, w, count, g = s * weights[k], weights[k], counts[k], strata[k]
            node = min(max(int(HALF_NODES * (1 + t / (abs(t) + KNEE)) + 0.5), 1), 2 * HALF_NODES - 1)
            d, k0, k1 = t - table[g, node, 0], table[g, node, 1], table[g, node, 2]
            k2, k3, k4 = table[g, node, 3], table[g, node, 4], table[g, node, 5]
            k0 += d * (k1 + d * (k2 / 2 + d * k3 / 6))
            k1 += d * (k2 + d * (k3 / 2 + d * k4 / 6))
            k2, k3 = max(k2 + d * (k3 + d * k4 / 2), 0.0), k3 + d * k4
            value += count * k0
            mean += count * w * k1
            second += count * w * w * k2
            third += count * w * w * w * k3
            fourth += count * w * w * w * w * k4
            excess += count * (k2 + k1 * k1 - table[g, HALF_NODES, 3])
            slope += count * w * (k3 + 2 * k1 * k2)
            bend += count * w * w * (k4 + 2 * k2 * k2 + 2 * k1 * k3)
        ratio = max(1 + excess / (law.jump * law.n_jumps), _LEAST_JUMPS)
        value -= law.n_jumps * (ratio - 1 - log(ratio))
        mean -= (1 - 1 / ratio) * slope / law.jump
        lost = (1 - 1 / ratio) * bend / law.jump + (slope / (law.jump * ratio)) ** 2 / law.n_jumps
        variance = max(second - lost, second / 100)
        low, high = (s, high) if mean < total else (low, s)
        newton = s + (total - mean) / (variance + 1e-300)
        if abs(newton - s) < 1e-4 * s or step == _MAX_STEPS - 1:
            break
        s = newton if low < newton < min(high, 4 * s) else min((low + high) / 2, 4 * s)
    # This is the span of a binomial or a Poisson lattice, and zero for a gamma law.
    span = sqrt(max(3 * (third / second) ** 2 - 2 * fourth / second, 0.0))
    return r_star(s, s * total - value, variance, span)
