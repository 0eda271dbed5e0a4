"""The laws of x given z that CPT's sampler knows, and one proposed swap under each.

The state of WIDTH chains is a flat array of rows x planes x lanes. Plane 0 holds the index of the x that
sits in the row; the other planes carry what the odds need of that x, which saves looking it up.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from pycit._base import Array
from pycit._kernels.bits import barker
from pycit._kernels.jit import PIECE_OPTIONS, piece, plain
from pycit._kernels.lanes import WIDTH, convert, gather, load, store, view, where

# The state is float32 if rounding to it moves no term of the log odds by more than this, else float64.
_TOLERANCE = 2.5e-4


class Exponential(NamedTuple):
    """log q(x_j | z_i) = t[j] . eta[i] plus terms that cancel; both are (n_rows, m)."""

    t: Array
    eta: Array

    def prepare(self) -> tuple[Any, Array]:
        """Give the law as the kernel reads it, and the planes that travel with each x."""
        t, eta = plain(self.t.T, np.float64), plain(self.eta.T, np.float64)
        t, eta = t - t.mean(axis=1, keepdims=True), eta - eta.mean(axis=1, keepdims=True)
        dtype = _precision(np.abs(t).max(axis=1) @ np.abs(eta).max(axis=1))
        # A tuple's length is known to the compiler, which then unrolls the loops over planes.
        terms = (0,) * len(t) if len(t) <= 2 else np.empty(len(t))
        return _Natural(plain(eta.T, dtype), terms), t.astype(dtype)


class Lookup(NamedTuple):
    """log q(x_j | z_i) = log_prob[i, codes[j]]."""

    codes: Array
    log_prob: Array

    def prepare(self) -> tuple[Any, Array]:
        """Give the law as the kernel reads it, and the planes that travel with each x."""
        if self.codes.min() < 0 or self.codes.max() >= self.log_prob.shape[1]:
            raise ValueError("codes must index the columns of log_prob")
        return _Levels(plain(self.log_prob, np.float64)), self.codes[None].astype(np.float32)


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

    def prepare(self) -> tuple[Any, Array]:
        """Give the law as the kernel reads it, and the planes that travel with each x."""
        centre, stretch = self.x.mean(), 1 / (self.scale * self.step)
        x, grid_start = self.x - centre, self.mean - centre + self.low * self.scale
        cells = np.empty((len(self.log_density) - 1, 2), np.float32)
        cells[:, 0], cells[:, 1] = self.log_density[:-1] - self.log_density.max(), np.diff(self.log_density)
        reach = (np.abs(x).max() + np.abs(grid_start)) * stretch
        dtype = _precision(reach.max() * np.abs(cells[:, 1]).max())
        law = _Curve(
            grid_start.astype(dtype), plain(np.broadcast_to(stretch, x.shape), dtype), cells.view("u8")
        )
        return law, x[None].astype(dtype)


Odds = Exponential | Lookup | LocationScale


class _Natural(NamedTuple):
    eta: Array
    terms: Any


class _Levels(NamedTuple):
    log_prob: Array


class _Curve(NamedTuple):
    grid_start: Array
    stretch: Array
    cells: Array  # a cell's height and slope in one word, for one load


def _precision(largest_term: float) -> Any:
    return np.float32 if largest_term * 2.0**-24 <= _TOLERANCE else np.float64


def _by_law(versions: dict[type, Any]) -> Any:
    """Make a piece whose body is chosen, when compiling, by the class of its first argument."""

    def chosen(law: Any, *arguments: Any) -> Any:
        return versions[type(law)](law, *arguments)

    overload(chosen, jit_options=PIECE_OPTIONS, strict=False)(lambda law, *_: versions[law.instance_class])
    return chosen


@piece
def _exchange(state: Array, here: int, there: int, accepted: Any) -> None:
    mine, theirs = load(state, here), load(state, there)
    store(state, here, where(accepted, theirs, mine))
    store(state, there, where(accepted, mine, theirs))


def _level_density(law: _Levels, row: int, code: Any) -> Any:
    return convert(gather(law.log_prob, row * law.log_prob.shape[1], convert(code, np.int32)), np.float32)


def _curve_density(law: _Curve, row: int, x: Any) -> Any:
    position = convert((x - law.grid_start[row]) * law.stretch[row], np.float32)
    inside, last = where(position > 0, position, 0), len(law.cells) - 1
    cell = convert(where(inside < last, inside, last), np.int32)
    words = view(gather(law.cells, 0, cell), np.uint64)
    height = view(convert(words, np.int32), np.float32)
    slope = view(convert(words >> 32, np.int32), np.float32)
    return slope * (position - convert(cell, np.float32)) + height


_density = _by_law({_Levels: _level_density, _Curve: _curve_density})


def _settle_natural(law: _Natural, state: Array, row: int, carried: Array, source: int) -> int:
    here = row * (len(law.terms) + 1) * WIDTH
    for k in range(len(law.terms)):
        store(state, here + (k + 1) * WIDTH, carried[k, source])
    return here


def _settle_tabled(law: Any, state: Array, row: int, carried: Array, source: int) -> int:
    # Plane 2 keeps the density of the row's present x, which halves the look-ups.
    here = row * 3 * WIDTH
    store(state, here + WIDTH, carried[0, source])
    store(state, here + 2 * WIDTH, convert(_density(law, row, load(state, here + WIDTH)), state.dtype))
    return here


def _propose_natural(law: _Natural, state: Array, i: int, j: int, random: Any) -> None:
    n_terms = len(law.terms)
    here, there = np.intp(i) * (n_terms + 1) * WIDTH, np.intp(j) * (n_terms + 1) * WIDTH
    log_odds = (load(state, there + WIDTH) - load(state, here + WIDTH)) * (law.eta[i, 0] - law.eta[j, 0])
    for k in range(1, n_terms):
        gap = load(state, there + (k + 1) * WIDTH) - load(state, here + (k + 1) * WIDTH)
        log_odds = log_odds + gap * (law.eta[i, k] - law.eta[j, k])
    accepted = barker(log_odds, random)
    for k in range(n_terms + 1):
        _exchange(state, here + k * WIDTH, there + k * WIDTH, accepted)


def _propose_tabled(law: Any, state: Array, i: int, j: int, random: Any) -> None:
    here, there = np.intp(i) * 3 * WIDTH, np.intp(j) * 3 * WIDTH
    old_i, old_j = load(state, here + 2 * WIDTH), load(state, there + 2 * WIDTH)
    new_i = convert(_density(law, i, load(state, there + WIDTH)), state.dtype)
    new_j = convert(_density(law, j, load(state, here + WIDTH)), state.dtype)
    accepted = barker((new_i - old_i) + (new_j - old_j), random)
    _exchange(state, here, there, accepted)
    _exchange(state, here + WIDTH, there + WIDTH, accepted)
    store(state, here + 2 * WIDTH, where(accepted, new_i, old_i))
    store(state, there + 2 * WIDTH, where(accepted, new_j, old_j))


def n_planes(law: Any) -> int:
    """Count the planes of the state under a prepared law."""
    return len(law.terms) + 1 if isinstance(law, _Natural) else 3


# Put the x of row `source` into `row` in every lane, but for plane 0, whose offset is returned.
settle = _by_law({_Natural: _settle_natural, _Levels: _settle_tabled, _Curve: _settle_tabled})
# Offer rows i and j a swap in every lane.
propose = _by_law({_Natural: _propose_natural, _Levels: _propose_tabled, _Curve: _propose_tabled})
