"""Curves in x as tables over bins, for whole blocks of draws."""

import numpy as np

from pycit._base import Array
from pycit._kernels.jit import kernel, plain

N_BINS = 255  # odd, so that zero is a bin's centre and not an edge


def bins(x: Array, centre: Array, unit: float) -> Array:
    """The bin of each (x - its row's centre) / unit. Bins are finest near zero, and cover the line."""
    out = np.empty(x.shape, np.uint8)
    _bins(plain(x, np.float64), plain(centre, np.float64), 1 / unit, out)
    return out


def bin_centres() -> Array:
    squashed = (np.arange(N_BINS) + 0.5) / (N_BINS / 2) - 1
    return 3 * squashed / np.sqrt(1 - squashed**2)


def bin_masses(cells: Array, weights: Array) -> Array:
    """Draws x bins: the total weight of the rows in each bin."""
    out = np.zeros((cells.shape[1], N_BINS))
    _bin_masses(cells, plain(weights, np.float64), out)
    return out


@kernel
def _bins(x: Array, centre: Array, inverse_unit: float, out: Array) -> None:
    for row in range(x.shape[0]):
        row_centre = centre[row]
        for draw in range(x.shape[1]):
            value = (x[row, draw] - row_centre) * inverse_unit
            out[row, draw] = np.int32(value / np.sqrt(9 + value * value) * (N_BINS / 2 - 1e-6) + N_BINS / 2)


@kernel
def _bin_masses(cells: Array, weights: Array, out: Array) -> None:
    for first in range(0, cells.shape[1], 16):  # so many draws' bins stay in the nearest cache
        for row in range(cells.shape[0]):
            for draw in range(first, min(first + 16, cells.shape[1])):
                out[np.uint32(draw), cells[row, np.uint32(draw)]] += weights[row]
