"""The laws of x given z that CPT's sampler knows."""

from typing import NamedTuple

import numpy as np

from pycit._base import Array
from pycit._kernels.jit import plain
from pycit._kernels.proposals import Curve, Levels, Natural

# The state is float32 if rounding to it moves no log density by about this much, else float64.
_TOLERANCE = 2.5e-4


class Exponential(NamedTuple):
    """log q(x_j | z_i) = t[j] . eta[i] plus terms that cancel; both are (n_rows, m)."""

    t: Array
    eta: Array

    def prepare(self) -> tuple[Natural, Array]:
        """Give the law as the kernel reads it, and the planes that travel with each x."""
        if self.t.ndim != 2 or self.t.shape != self.eta.shape or not self.t.size:
            raise ValueError("t and eta must both have the shape (n_rows, m)")
        t, eta = plain(self.t.T, np.float64), plain(self.eta.T, np.float64)
        t, eta = t - t.mean(axis=1, keepdims=True), eta - eta.mean(axis=1, keepdims=True)
        dtype = _precision(np.abs(t).max(axis=1) @ np.abs(eta).max(axis=1))
        terms = (0,) * len(t) if len(t) <= 2 else np.empty(len(t))
        return Natural(plain(eta.T, dtype), terms), t.astype(dtype)


class Lookup(NamedTuple):
    """log q(x_j | z_i) = log_prob[i, codes[j]]."""

    codes: Array
    log_prob: Array

    def prepare(self) -> tuple[Levels, Array]:
        """Give the law as the kernel reads it, and the planes that travel with each x."""
        if self.codes.min() < 0 or self.codes.max() >= self.log_prob.shape[1]:
            raise ValueError("codes must index the columns of log_prob")
        return Levels(plain(self.log_prob, np.float64)), self.codes[None].astype(np.float32)


class LocationScale(NamedTuple):
    """log q(x_j | z_i) = `log_density` at (x[j] - mean[i]) / scale[i].

    The table is finite, on the grid low, low + step, ..., linear between the points and beyond the ends.
    """

    x: Array
    mean: Array
    scale: Array
    log_density: Array
    low: float
    step: float

    def prepare(self) -> tuple[Curve, Array]:
        """Give the law as the kernel reads it, and the planes that travel with each x."""
        if len(self.log_density) < 2 or not np.isfinite(self.log_density).all():
            raise ValueError("log_density must be finite at two or more points")
        centre, stretch = self.x.mean(), 1 / (self.scale * self.step)
        x, grid_start = self.x - centre, self.mean - centre + self.low * self.scale
        cells = np.empty((len(self.log_density) - 1, 2), np.float32)
        cells[:, 0], cells[:, 1] = self.log_density[:-1] - self.log_density.max(), np.diff(self.log_density)
        reach = (np.abs(x).max() + np.abs(grid_start)) * stretch
        dtype = _precision(reach.max() * np.abs(cells[:, 1]).max())
        law = Curve(grid_start.astype(dtype), plain(np.broadcast_to(stretch, x.shape), dtype), cells.view("u8"))
        return law, x[None].astype(dtype)


Odds = Exponential | Lookup | LocationScale


def _precision(largest_term: float) -> type[np.floating]:
    return np.float32 if largest_term * 2.0**-24 <= _TOLERANCE else np.float64
