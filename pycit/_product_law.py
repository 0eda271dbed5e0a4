"""The null law of a sum of products of residuals, where it is too skewed or too sparse to be normal.

Given z the two residuals are independent, so a row's product is distributed as that of two residuals taken from
different rows of similar z. Unlike the products that were seen, those include the rare coincidences that did not
happen, so their variance cannot collapse.
"""

from dataclasses import dataclass

import numpy as np

from pycit._base import Array
from pycit._kernels.saddlepoint import self_normalised_score, sum_score

# Bins are this many to a factor of e, down to a tenth of the root mean square.
_RESIDUAL_BINS, _PRODUCT_BINS = 3.0, 5.0
_STRATUM_EDGES = np.array([0.03, 0.12, 0.35, 0.65, 0.88, 0.97])  # finer where rare events gather
_LEAST_STRATUM = 12
_MAX_DOUBLINGS = 20
_TANGENTS = 24
_LOPSIDED = 0.2  # squared skewness over kurtosis, which is 0 for a symmetric law and 1 for a Poisson one
_SPARSE = 0.1  # the sum's kurtosis, which is about one over the number of large products that are expected
_POOLED_SHARE = 0.2  # of the law comes from all rows, so that a coincidence that no stratum allows stays possible


@dataclass(frozen=True)
class Tolerance:
    """The normal law stands if its tail errs by a factor under exp(`log_error`), out to the statistic `reach`."""

    reach: float
    log_error: float

    def exceeded(self, left: Array, right: Array, n: float) -> Array:
        """For the studentised mean of each column of `left` times each of `right`, as if on `n` rows.

        To second order, its tail at t is the normal one times exp(|skewness| t^3 / 3 - (kurtosis - 6 / n) t^4 / 12).
        """
        skewness, kurtosis = sum_moments(left, right, n)
        t = np.linspace(0, self.reach, 11)[:, None, None]
        error = np.abs(skewness) * t**3 / 3 - (kurtosis - 6 / n) * t**4 / 12
        # The expansion fails where less than one jump is expected; such jumps all lie on one side.
        lopsided = (skewness**2 > _LOPSIDED * kurtosis) & (kurtosis > _SPARSE)
        return (error.max(axis=0) > self.log_error) | lopsided


FAR_TAIL = Tolerance(reach=5.0, log_error=0.25)
# For a call that repeats a published analysis, whose numbers should stand unless they are badly wrong.
ORDINARY_LEVELS = Tolerance(reach=3.0, log_error=0.4)


def sum_moments(left: Array, right: Array, n: float) -> tuple[Array, Array]:
    """Left x right columns: their products' third and fourth moments, were they independent, over sqrt(n) and n."""
    (left_third, left_fourth), (right_third, right_fourth) = _shape(left), _shape(right)
    return np.outer(left_third, right_third) / np.sqrt(n), np.outer(left_fourth, right_fourth) / n


def _shape(values: Array) -> tuple[Array, Array]:
    unit = values / (np.abs(values).max(axis=0) + 1e-300)
    squares = unit * unit
    second = squares.mean(axis=0) + 1e-100
    third, fourth = (np.einsum("nk,nk->k", squares, other) / len(values) for other in (unit, squares))
    return third / second**1.5, fourth / second**2


def strata_by(fitted: Array) -> Array:
    """Codes of rows with similar `fitted` means (rows x columns), along the direction in which those vary together."""
    centred = fitted - fitted.mean(axis=0)
    spread = centred.std(axis=0)
    varies = spread > 1e-10 * np.abs(fitted).max(axis=0, initial=0)
    edges = _STRATUM_EDGES[np.minimum(_STRATUM_EDGES, 1 - _STRATUM_EDGES) * len(fitted) >= _LEAST_STRATUM]
    if not varies.any() or not len(edges):
        return np.zeros(len(fitted), np.uint8)
    scaled = centred[:, varies] / spread[varies]
    key = scaled @ np.linalg.eigh(scaled.T @ scaled)[1][:, -1]
    key *= 1 if key @ (key * key) > 0 else -1
    # The margin keeps rows whose means differ only by rounding together.
    return np.searchsorted(np.quantile(key, edges, method="lower") + 1e-5, key).astype(np.uint8)


def _bins(values: Array, size: float, resolution: float) -> Array:
    bins = np.rint(resolution * np.arcsinh(values * (10 / (size or 1.0)))).astype(np.intp)
    return bins - bins.min()


@dataclass(frozen=True)
class Support:
    """Residuals (rows x outputs) merged into a few `points`, with the `counts` of each by stratum."""

    points: Array
    counts: Array
    second_moments: Array

    @classmethod
    def of(cls, residuals: Array, strata: Array) -> "Support":
        n, width = residuals.shape
        second_moments = residuals.T @ residuals / n
        largest = np.abs(residuals).argmax(axis=1) if width > 1 else 0
        leading = residuals[np.arange(n), largest] if width > 1 else residuals[:, 0]
        cells = _bins(leading, np.sqrt(second_moments.trace()), _RESIDUAL_BINS) * width + largest
        n_strata = int(strata.max()) + 1
        counts = np.bincount(cells * n_strata + strata, minlength=(cells.max() + 1) * n_strata).reshape(-1, n_strata)
        totals = counts.sum(axis=1)
        sums = np.column_stack([np.bincount(cells, column) for column in residuals.T])
        return cls(sums[totals > 0] / totals[totals > 0, None], counts[totals > 0].astype(float), second_moments)


def normal_score(
    left: Support, right: Support, total: float, squares: float, inflation: float, *, repetition: float
) -> float:
    """The standard normal quantile that matches `total`, a sum of products whose squares sum to `squares`.

    Its variance is `inflation` times that of independent rows, of which `repetition` comes from rows that repeat.
    """
    total, squares = total / np.sqrt(inflation * repetition), squares / repetition
    sizes = left.counts.sum(axis=0)
    n, products = sizes.sum(), (left.points @ right.points.T).ravel()
    pooled = np.outer(left.counts.sum(axis=1), right.counts.sum(axis=1)).ravel() / n**2
    size, binned_size = np.sqrt(np.vdot(left.second_moments, right.second_moments)), np.sqrt(pooled @ products**2)
    if not total or not binned_size:
        return 0.0
    within = ((left.counts / np.maximum(sizes, 1)) @ right.counts.T).ravel() / n
    weights = _POOLED_SHARE * pooled + (1 - _POOLED_SHARE) * within
    products *= np.sign(total) / binned_size
    bins = _bins(products, 1.0, _PRODUCT_BINS)
    shares = np.bincount(bins, weights)
    values, shares = np.bincount(bins, weights * products)[shares > 0] / shares[shares > 0], shares[shares > 0]
    values -= shares @ values
    if not values.max() > 1e-9:
        return float(total / np.sqrt(squares))
    n, deviation, squares = n / repetition, abs(total) / size, squares / size**2
    variances = (n * shares * values**2).cumsum()
    jump = n * shares @ values**3 / variances[-1]
    if jump < 0:
        jump = min(0.0, max(jump, values[np.searchsorted(variances, variances[-1] / 2)]))
    # The squares that the jumps would have given at a sum of zero. Where spreads move together along z in
    # a way that the strata miss, these exceed the law's variance, and the jumps are that much more frequent.
    variance = max(variances[-1], squares - deviation * jump)
    n *= variance / variances[-1]
    if jump < 0:
        # On the law's short side, a sum lacks the jumps that would make up its sum of squares.
        return float(np.sign(total) * sum_score(values, shares, n, deviation, np.empty(len(values)))[0])
    tangents = np.geomspace(min(variance, squares) / 6, max(variance, squares) * 4, _TANGENTS)
    return float(np.sign(total) * self_normalised_score(values, shares, n, deviation / np.sqrt(squares), tangents))


@dataclass(frozen=True, eq=False)
class SlopeTest:
    """The test of ry - slope * rx against rx, at any slope. `rx` is `weighted` in the products."""

    rx: Array
    ry: Array
    strata: Array
    inflation: float
    repetition: float
    weighted: Array

    def normal_score(self, slope: float) -> float:
        rest = self.ry - slope * self.rx
        products = (self.weighted * rest)[:, 0]
        supports = Support.of(self.weighted, self.strata), Support.of(rest, self.strata)
        return normal_score(
            *supports, products.sum(), float(products @ products), self.inflation, repetition=self.repetition
        )

    def interval(self, estimate: float, step: float, quantile: float) -> tuple[float, float]:
        """The slopes whose normal score is within `quantile` of zero. `step` is about a standard error."""
        return self._end(estimate, -step, quantile), self._end(estimate, step, quantile)

    def _end(self, estimate: float, step: float, quantile: float) -> float:
        from scipy.optimize import brentq

        def excess(steps: float) -> float:
            return abs(self.normal_score(estimate + steps * step)) - quantile

        if not step:
            return estimate
        # Zero is tried first, so that the interval excludes it exactly when the test rejects.
        to_zero = -estimate / step
        if to_zero > 0 and excess(to_zero) > 0:
            return estimate + step * brentq(excess, 0.0, to_zero, xtol=1e-9)
        inside = max(to_zero, 0.0)
        for doubling in range(_MAX_DOUBLINGS):
            if excess(outside := inside + quantile * 2**doubling) > 0:
                return estimate + step * brentq(excess, inside, outside, xtol=1e-9)
            inside = outside
        return step * np.inf
