"""Proposed swaps under each law, in WIDTH chains at once.

The chains' state is a flat array of rows x planes x lanes. Plane 0 holds the index of the x that sits in
the row; the other planes carry what the odds need of that x, which saves looking it up.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pycit._base import Array
from pycit._kernels.bits import barker, draw_lanes
from pycit._kernels.jit import inlined, inlined_by_class
from pycit._kernels.lanes import WIDTH, Vector, convert, gather, load, store, view, where


class Natural(NamedTuple):
    """An exponential family: a plane for each term of the sufficient statistic."""

    eta: Array
    terms: tuple[int, ...] | Array  # only its length counts; the compiler knows a tuple's, and unrolls the loops


class Levels(NamedTuple):
    """A table by row and level: a plane for the level, and one for its log density in the present row."""

    log_prob: Array


class Curve(NamedTuple):
    """A piecewise linear log density: a plane for x, and one for its log density in the present row."""

    grid_start: Array
    stretch: Array
    cells: Array  # a cell's height and slope in one word, for one load


KernelLaw = Natural | Levels | Curve


def n_planes(law: KernelLaw) -> int:
    """Count the planes of the state."""
    return len(law.terms) + 1 if isinstance(law, Natural) else 3


def _locate_level(law: Levels, row: int, code: Vector) -> tuple[Vector, Vector]:
    return convert(code, np.int32), code


def _read_level(law: Levels, row: int, cell: Vector, fraction: Vector) -> Vector:
    return convert(gather(law.log_prob, row * law.log_prob.shape[1], cell), np.float32)


def _locate_on_curve(law: Curve, row: int, x: Vector) -> tuple[Vector, Vector]:
    position = convert((x - law.grid_start[row]) * law.stretch[row], np.float32)
    inside, last = where(position > 0, position, 0), len(law.cells) - 1
    cell = convert(where(inside < last, inside, last), np.int32)
    return cell, position - convert(cell, np.float32)


def _read_curve(law: Curve, row: int, cell: Vector, fraction: Vector) -> Vector:
    words = gather(law.cells, 0, cell)
    height, slope = convert(words, np.int32), convert(words >> 32, np.int32)
    return view(slope, np.float32) * fraction + view(height, np.float32)


_locate: Callable[..., tuple[Vector, Vector]] = inlined_by_class({Levels: _locate_level, Curve: _locate_on_curve})
_read: Callable[..., Vector] = inlined_by_class({Levels: _read_level, Curve: _read_curve})


def _place_natural(law: Natural, state: Array, row: int, carried: Array, source: int) -> None:
    here = row * (len(law.terms) + 1) * WIDTH
    store(state, here, source)
    for term in range(len(law.terms)):
        store(state, here + (term + 1) * WIDTH, carried[term, source])


def _place_tabled(law: Levels | Curve, state: Array, row: int, carried: Array, source: int) -> None:
    here = row * 3 * WIDTH
    store(state, here, source)
    store(state, here + WIDTH, carried[0, source])
    cell, fraction = _locate(law, row, load(state, here + WIDTH))
    store(state, here + 2 * WIDTH, convert(_read(law, row, cell, fraction), state.dtype))


@inlined
def _exchange(state: Array, here: int, there: int, accepted: Vector) -> None:
    mine, theirs = load(state, here), load(state, there)
    store(state, here, where(accepted, theirs, mine))
    store(state, there, where(accepted, mine, theirs))


def _propose_natural(law: Natural, state: Array, rows: Array, ints: Array, floats: Array, counter: Vector) -> Vector:
    n_terms, eta = len(law.terms), law.eta
    size = (n_terms + 1) * WIDTH
    for k in range(len(rows) // 2):
        i, j = rows[2 * k], rows[2 * k + 1]
        here, there = i * size + WIDTH, j * size + WIDTH
        log_odds = (load(state, there) - load(state, here)) * (eta[i, 0] - eta[j, 0])
        for term in range(1, n_terms):
            gap = load(state, there + term * WIDTH) - load(state, here + term * WIDTH)
            log_odds = log_odds + gap * (eta[i, term] - eta[j, term])
        random, counter = draw_lanes(counter)
        accepted = barker(log_odds, random)
        for plane in range(n_terms + 1):
            _exchange(state, i * size + plane * WIDTH, j * size + plane * WIDTH, accepted)
    return counter


def _propose_tabled(
    law: Levels | Curve, state: Array, rows: Array, ints: Array, floats: Array, counter: Vector
) -> Vector:
    # Three short loops, joined by scratch arrays, overlap their look-ups far better than one long one.
    size = 3 * WIDTH
    for k in range(len(rows)):
        cell, fraction = _locate(law, rows[k], load(state, rows[k ^ 1] * size + WIDTH))
        store(ints, k * WIDTH, cell)
        store(floats, k * WIDTH, fraction)
    for k in range(len(rows)):
        store(floats, k * WIDTH, _read(law, rows[k], load(ints, k * WIDTH), load(floats, k * WIDTH)))
    for k in range(len(rows) // 2):
        here, there = rows[2 * k] * size, rows[2 * k + 1] * size
        old_here, old_there = load(state, here + 2 * WIDTH), load(state, there + 2 * WIDTH)
        new_here = convert(load(floats, 2 * k * WIDTH), state.dtype)
        new_there = convert(load(floats, (2 * k + 1) * WIDTH), state.dtype)
        random, counter = draw_lanes(counter)
        accepted = barker((new_here - old_here) + (new_there - old_there), random)
        _exchange(state, here, there, accepted)
        _exchange(state, here + WIDTH, there + WIDTH, accepted)
        store(state, here + 2 * WIDTH, where(accepted, new_here, old_here))
        store(state, there + 2 * WIDTH, where(accepted, new_there, old_there))
    return counter


# Put the x of row `source` into `row`, in every lane.
place: Callable[..., None] = inlined_by_class({Natural: _place_natural, Levels: _place_tabled, Curve: _place_tabled})
# Offer each consecutive pair of `rows` a swap in every lane, and give the stream's next counter.
propose: Callable[..., Vector] = inlined_by_class(
    {Natural: _propose_natural, Levels: _propose_tabled, Curve: _propose_tabled}
)
