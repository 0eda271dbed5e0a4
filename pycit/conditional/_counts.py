"""The law of a count, a rating or any heavily tied number: x's own values, tilted toward each row's mean."""

import numpy as np

from pycit._base import Array
from pycit._chunks import row_tiles, spaced_rows
from pycit._data import Columns
from pycit._learners import Auto, FitPlan
from pycit.conditional._fitting import Curve, RelativeSize
from pycit.conditional._marginals import Tilted, powers, tilt

_MAX_VALUES = 48
_HEAVY_TIE = 0.15  # the share of the rows at one value
_TIE_ROWS, _BALANCE_ROWS, _CHUNK_ROWS = 5000, 1000, 2048
_GRID_SIZE = 64
_LARGEST_RATIO = 9.0  # of a squared residual to its variance, so that one outlier cannot set the spread
_EDGE = 0.03  # in standard deviations: how far a mean stays inside the range of the values
_PENALTY = 0.003  # on the square of the quadratic tilt


def is_tied(x: Array) -> bool:
    """Whether x has at most 48 values, with three rows each on average; or one value in over 15% of the rows."""
    some = x[spaced_rows(len(x), _TIE_ROWS)]
    counts = np.unique(some, return_counts=True)[1]
    return bool(len(counts) <= min(_MAX_VALUES, len(some) / 3) or counts.max() > max(_HEAVY_TIE * len(some), 4))


def _pooled_values(x: Array) -> tuple[Array, Array]:
    """x's distinct values and their shares; where there are too many, neighbours are merged."""
    values, counts = np.unique(x, return_counts=True)
    if len(values) <= _MAX_VALUES:
        return values, counts / len(x)
    # Half the groups follow the ranks and half the values, so that a long tail keeps its detail.
    place = (counts.cumsum() - counts / 2) / len(x) + (values - values[0]) / np.ptp(values)
    groups = np.unique((place * _MAX_VALUES / 2).astype(np.intp), return_inverse=True)[1]
    sizes = np.bincount(groups, counts)
    return np.bincount(groups, counts * values) / sizes, sizes / len(x)


class CountsFit:
    """P(x = v | z) is proportional to base(v) exp(a v + b v^2), with a and b set to give the row's mean and variance.

    b is zero unless the squared residuals, over the variances that b = 0 implies, vary with z.
    """

    def __init__(self, z: Columns, x: Array, mean: Curve, plan: FitPlan) -> None:
        self._mean, self._unit = mean, (float(x.mean()), float(x.std()))
        self._values, self._shares = _pooled_values(x)
        self._points = self._standardised(self._values)
        means = self._inside(mean.at(None))
        some = spaced_rows(len(x), _BALANCE_ROWS)

        # The base is what makes the tilted laws, averaged over the rows, give x's own distribution.
        self._log_base = np.log(self._shares)
        typical = np.quantile(means[some], (np.arange(_GRID_SIZE) + 0.5) / _GRID_SIZE)
        eta: Array = np.zeros((_GRID_SIZE, 1))
        for _ in range(8):
            eta = self._rebalance(typical[:, None], eta)

        variances = self._moments(self._by_mean(means))[:, 1] ** 2
        squares = (self._standardised(x) - means) ** 2
        ratios = np.minimum(squares / (variances + 0.05 * variances.mean()), _LARGEST_RATIO)
        self._relative = RelativeSize(Auto(undersmooth=False), z, mean, ratios, plan)
        if self._relative.varies:
            self._plain_base = self._log_base
            expected = variances * self._relative.at(None)
            self._level = squares.sum() / expected.sum()
            wanted = np.column_stack([means, means**2 + self._level * expected])[some]
            eta = np.zeros(wanted.shape)
            for _ in range(3):
                eta = self._rebalance(wanted, eta)

    @property
    def description(self) -> str:
        return f"{len(self._values)} of its values, reweighted for each row; mean: {self._mean.description}"

    def at(self, z: Columns | None) -> Tilted:
        means = self._inside(self._mean.at(z))
        if self._relative.varies:
            plain = self._by_mean(means, self._plain_base)
            variances = self._moments(plain, self._plain_base)[:, 1] ** 2 * self._level * self._relative.at(z)
            wanted = np.column_stack([means, means**2 + variances])
            eta = np.concatenate([self._match(part, np.zeros(part.shape), 10) for part in _chunks(wanted)])
        else:
            eta = self._by_mean(means)
        centre, unit = self._unit
        return Tilted(self._values, self._log_base, self._unit, eta, self._moments(eta) * unit + [centre, 0])

    def _standardised(self, x: Array) -> Array:
        return (x - self._unit[0]) / self._unit[1]

    def _inside(self, mean: Array) -> Array:
        """No law on the values has a mean at their ends, or beyond."""
        return np.clip(self._standardised(mean[:, 0]), self._points[0] + _EDGE, self._points[-1] - _EDGE)

    def _by_mean(self, means: Array, log_base: Array | None = None) -> Array:
        """The linear tilt with each mean, read off the one curve that links the two."""
        grid = np.sinh(np.linspace(-5, 5, 8 * _GRID_SIZE))
        curve = np.maximum.accumulate(self._moments(grid[:, None], log_base)[:, 0])
        return np.interp(means, curve, grid)[:, None]

    def _moments(self, eta: Array, log_base: Array | None = None) -> Array:
        base = self._log_base if log_base is None else log_base
        statistics, both = powers(self._points, eta.shape[1]), powers(self._points, 2)
        mean, square = np.concatenate([tilt(base, statistics, part) @ both for part in _chunks(eta)]).T
        return np.column_stack([mean, np.sqrt(np.maximum(square - mean**2, 1e-12))])

    def _rebalance(self, wanted: Array, eta: Array) -> Array:
        """One step of iterative proportional fitting of the base. Return the tilts that have the `wanted` moments."""
        eta = self._by_mean(wanted[:, 0]) if wanted.shape[1] == 1 else self._match(wanted, eta, 5)
        implied = tilt(self._log_base, powers(self._points, eta.shape[1]), eta).mean(axis=0)
        self._log_base = self._log_base + np.clip(np.log(self._shares / (implied + 1e-300)), -3, 3)
        return eta

    def _match(self, wanted: Array, eta: Array, n_steps: int) -> Array:
        """Damped Newton steps toward each row's first two moments; a penalty bounds the unreachable ones."""
        moments = self._points[:, None] ** np.arange(1, 5)
        for _ in range(n_steps):
            m1, m2, m3, m4 = (tilt(self._log_base, moments[:, :2], eta) @ moments).T
            a, b, c = m2 - m1**2 + 1e-4, m3 - m1 * m2, m4 - m2**2 + _PENALTY
            first, second = wanted[:, 0] - m1, wanted[:, 1] - m2 - _PENALTY * eta[:, 1]
            step = np.column_stack([c * first - b * second, a * second - b * first]) / (a * c - b * b)[:, None]
            length = np.sqrt(np.abs(step[:, 0] * first + step[:, 1] * second))
            eta = eta + step / (1 + length)[:, None]
        return eta


def _chunks(values: Array) -> list[Array]:
    return [values[rows] for rows in row_tiles(len(values), _CHUNK_ROWS)]
