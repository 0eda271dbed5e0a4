"""The shape of standardised residuals, where it is not Gaussian."""

from dataclasses import dataclass

import numpy as np

from pycit._base import Array, cached

_MAX_RESIDUALS = 4000
_SCORE_STEP = 1 / 256
_SCORES = np.arange(-4, 4 + _SCORE_STEP / 2, _SCORE_STEP)
_SCORE_WEIGHTS = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()
_GRID_SIZE = 256
_NODE_EDGES = np.searchsorted(_SCORES, np.r_[-4, np.linspace(-2.7, 2.7, 19)])
# Jarque and Bera's statistic at its 0.1% point. Below it the Gaussian form, which is quicker, will do.
_NOT_GAUSSIAN = 13.8


@dataclass(frozen=True)
class Shape:
    """A law of mean 0 and variance 1, held as its quantile at each of a grid of normal scores."""

    quantiles: Array
    n_residuals: int

    def from_normal(self, scores: Array) -> Array:
        places = scores * np.float32(1 / _SCORE_STEP) + np.float32(len(_SCORES) / 2)
        return self.quantiles.take(places.astype(np.intp), mode="clip")

    @cached
    def nodes(self) -> tuple[Array, Array]:
        weights = np.add.reduceat(_SCORE_WEIGHTS, _NODE_EDGES)
        return np.add.reduceat(_SCORE_WEIGHTS * self.quantiles, _NODE_EDGES) / weights, weights

    @cached
    def log_density(self) -> tuple[Array, float, float]:
        """A kernel estimate on a grid, with that grid's start and step.

        Its tails are exponential, so that a value beyond all the residuals can still be permuted.
        """
        low, high = self.quantiles[0] - 1, self.quantiles[-1] + 1
        grid, step = np.linspace(low, high, _GRID_SIZE, retstep=True)
        quartiles = self.from_normal(np.array([-0.674, 0.674]))
        width = max(0.5 * min(1.0, np.ptp(quartiles) / 1.35) * self.n_residuals**-0.2, step / 2)
        mass = np.bincount(np.rint((self.quantiles - low) / step).astype(np.intp), _SCORE_WEIGHTS, _GRID_SIZE)
        offsets = np.arange(1 - _GRID_SIZE, _GRID_SIZE) * step / width
        density = np.convolve(mass, np.cosh(np.clip(offsets / 2, -100, 100)) ** -2.0, "valid") / (4 * width)
        return np.log(density + 1e-3 * np.exp(-np.minimum(2 * np.abs(grid), 500))), float(low), float(step)


def fit_shape(residuals: Array) -> Shape | None:
    """The shape of residuals of unit variance, or None if they could be Gaussian."""
    from scipy.special import ndtri

    n, centred = len(residuals), residuals - residuals.mean()
    squares = centred * centred
    skew, kurtosis = squares @ centred / n, squares @ squares / n - 3
    if n * (skew**2 / 6 + kurtosis**2 / 24) < _NOT_GAUSSIAN or squares.max() < 1e-12:
        return None
    ordered = np.sort(centred)
    places = np.unique(np.linspace(0, n - 1, min(n, _MAX_RESIDUALS)).astype(np.intp))
    quantiles = np.interp(_SCORES, ndtri((places + 0.5) / n), ordered[places])
    quantiles -= _SCORE_WEIGHTS @ quantiles
    return Shape(quantiles / np.sqrt(_SCORE_WEIGHTS @ quantiles**2), n)
