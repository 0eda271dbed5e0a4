"""Functions of one column, from coarse to fine."""

from dataclasses import dataclass, replace
from math import log2

import numpy as np

from pycit._base import Array, cached
from pycit._kernels.spearman import centred_ranks
from pycit._learners import OutOfFold
from pycit._nuisance.degenerate import ROUNDING

_TRIMMED = 0.015  # of each tail of the normal scores, which bounds them at 2.17
_ATOM = 0.15  # a value in this share of the rows would make a residual's ranks jump along z
_LONG_TAIL, _WEAK_FIT = 2.0, 0.5  # a residual's skewness, and an R-squared
_ROWS_A_DEGREE = 8  # apart from those at the most common value
# For each step between rounded values in a residual's deviation. Finer functions would follow the rounding along z.
_DEGREES_A_STEP = 3.0
LEAST_SPREAD = 0.3  # of the mean, so that no row is magnified much


def finest_degree(n: int) -> int:
    """3 at 25 rows, 6 at 500 and 13 at a million."""
    return max(2, round(log2(n) / 1.5))


def normal_scores(values: Array) -> Array:
    """Bounded, and equal where the values are."""
    from scipy.special import ndtri

    # Rounding keeps together the ties that arithmetic has parted.
    ranks = centred_ranks(np.round((values - values.mean()) / (values.std() or 1.0), 8))
    return ndtri(0.5 + ranks * ((1 - 2 * _TRIMMED) / len(values)))


def polynomials(values: Array, degree: int) -> Array:
    """Degrees 1, 2, ... x rows, orthonormal on these rows; fewer where the values are few."""
    n = len(values)
    basis = np.ones((degree + 1, n))
    for k in range(degree):
        higher, lower = values * basis[k], basis[max(k - 1, 0) : k + 1]
        higher -= (lower @ higher / n) @ lower
        size = np.sqrt(higher @ higher / n)
        if size < ROUNDING:
            return basis[1 : k + 1]
        basis[k + 1] = higher / size
    return basis[1:]


@dataclass(frozen=True)
class Number:
    """A column of three or more values, whose functions are polynomials in the normal scores of `base`.

    That is its residual, over its spread given z. But where a residual's law would change abruptly along z, as it
    does for ratings, zeros and long tails, it is the value itself.
    """

    base: Array
    by_value: bool
    degree: int

    @classmethod
    def of(cls, values: Array, residual: Array) -> "Number":
        n, spread, (distinct, counts) = len(values), residual.std(), np.unique(values, return_counts=True)
        unit = residual / spread
        long_tail = abs(unit @ (unit * unit)) > _LONG_TAIL * n and spread**2 > (1 - _WEAK_FIT) * values.var()
        degree = min(finest_degree(n), max(1, (n - counts.max()) // _ROWS_A_DEGREE))
        if counts.max() > _ATOM * n or long_tail:
            return cls(values, True, degree)
        step = np.gradient(distinct) @ (counts * (counts > 1)) / n
        if _DEGREES_A_STEP * spread < degree * step:
            degree = max(1, int(_DEGREES_A_STEP * spread / step))
        return cls(residual, False, degree)

    @cached
    def scores(self) -> Array:
        return normal_scores(self.base)

    @property
    def size(self) -> Array:
        return np.abs(self.scores)

    def with_spread(self, fit: OutOfFold) -> "Number":
        """Given the regression of `size` on z."""
        size, mean = self.size, self.size.mean()
        change = fit.smooth(size[:, None])[:, 0] - mean
        # The fit is undersmoothed. Its slope on rows that it has not seen says how much of it is real.
        real = np.clip(change @ (size - mean) / (change @ change + ROUNDING), 0, 1)
        return replace(self, base=self.base / np.maximum(1 + real * change / mean, LEAST_SPREAD)) if real else self

    def functions(self, most: int) -> Array:
        """Degrees x rows."""
        return polynomials(self.scores, min(most, self.degree))
