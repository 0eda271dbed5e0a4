"""Functions of one column, from coarse to fine."""

from collections.abc import Sequence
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
_ROWS_FOR_TRENDS = 100
_TREND_DEGREE = 4
_TREND_REACH = 2.5  # mean absolute deviations, beyond which a trend is drawn in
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
    trends: tuple[Array, ...]  # what the functions' means given z chiefly follow, each free of units

    @classmethod
    def of(cls, values: Array, residual: Array, leverage: Array | None) -> "Number":
        n, counts = len(values), np.unique(values, return_counts=True)[1]
        unit = residual / residual.std()
        long_tail = abs(unit @ (unit * unit)) > _LONG_TAIL * n and residual.var() > (1 - _WEAK_FIT) * values.var()
        by_value = bool(counts.max() > _ATOM * n or long_tail)
        degree = min(finest_degree(n), max(1, (n - counts.max()) // _ROWS_A_DEGREE))
        inside = residual if leverage is None else residual * np.sqrt(1 - leverage)
        fitted = (values - inside - values.mean()) / values.std()
        trends = (fitted,) if leverage is None else (fitted, leverage)
        return cls(values if by_value else residual, by_value, degree, trends)

    @cached
    def scores(self) -> Array:
        return normal_scores(self.base)

    @cached
    def size(self) -> Array:
        """Its mean given z says how the column's law moves with z, beyond its location."""
        return self.scores if self.by_value else np.abs(self.scores)

    def with_spread(self, fit: OutOfFold) -> "Number":
        """Given the regression of `size` on z."""
        trend = fit.in_sample(self.size[:, None])[:, 0]
        if self.by_value:
            return replace(self, trends=(trend, *self.trends[1:]))
        mean = self.size.mean()
        change = fit.smooth(self.size[:, None])[:, 0] - mean
        # The fit is undersmoothed. Its slope on rows that it has not seen says how much of it is real.
        real = np.clip(change @ (self.size - mean) / (change @ change + ROUNDING), 0, 1)
        spread = np.maximum(1 + real * change / mean, LEAST_SPREAD)
        return replace(self, base=self.base / spread, trends=(trend, *self.trends))

    def functions(self, most: int) -> tuple[Array, Array]:
        """Degrees x rows; and the part of them that follows the `trends`, in which a fit on z may be linear at best."""
        functions = polynomials(self.scores, min(most, self.degree))
        return functions, _curves_in(self.trends, functions)


def _curves_in(trends: Sequence[Array], functions: Array) -> Array:
    n = functions.shape[1]
    if n < _ROWS_FOR_TRENDS or not trends:
        return np.zeros_like(functions)
    centred = np.array(trends)
    centred -= centred.mean(axis=1, keepdims=True)
    sizes = np.abs(centred).mean(axis=1, keepdims=True)
    bounded = np.tanh(centred / np.where(sizes > ROUNDING, _TREND_REACH * sizes, np.inf))
    # Chebyshev's polynomials, which are about equal in size.
    basis = np.polynomial.chebyshev.chebvander(bounded, _TREND_DEGREE).transpose(2, 0, 1)[1:].reshape(-1, n)
    basis -= basis.mean(axis=1, keepdims=True)
    return np.linalg.solve(basis @ basis.T + np.eye(len(basis)), basis @ functions.T).T @ basis
