"""The two terms whose shape has to be found by iteration: a step, and a curve along an index."""

from functools import partial

import numpy as np

from pycit._base import Array
from pycit._kernels.search import best_cut
from pycit._learners.surface.evidence import Evidence
from pycit._learners.surface.screen import Screen
from pycit._learners.surface.terms import Box, Index, SingleIndex, link_basis, link_slope

_MAX_CUTS = 3
_MAX_TURNS = 12
_CUT_NATS = 1.5  # beyond the log of the cuts that differ, which is what the best one gains by chance
_WORTH_A_TRIAL, _WORTH_A_CUT = 0.5, 0.4  # shares of that cost; the scan understates a step that slopes have taken up
_LEAST_ROWS = 10  # on each side of a cut; a shorter run of one class comes too often by chance


def find_box(
    screen: Screen, model: Evidence, columns: Array, interacting: list[int], penalty_multiplier: float
) -> tuple[Box, float] | None:
    """The box that best explains the residual, and the nats that searching for it could gain by chance.

    The search starts from the best single cut, and from the middle of each `interacting` column.
    """
    cost = penalty_multiplier * (np.log(len(screen.order) * np.log(model.n)) + _CUT_NATS)
    per_cut = 2 * cost * model.noise_variance

    extend, settle = partial(_extend, screen, columns), partial(_settle, screen, columns)
    gain, cuts = extend((), model.residual)
    if gain < _WORTH_A_TRIAL * per_cut and not interacting:
        return None
    column, threshold, side = cuts[0]
    starts = [(column, threshold, side), (column, threshold, -side), *((j, 1e-3, 1.0) for j in interacting)]
    grown = max(extend((start,), model.residual) for start in starts)
    if max(gain, grown[0]) < per_cut:
        return None
    while True:
        grown = settle(grown[1], model.residual)
        if grown[0] < gain + _WORTH_A_CUT * per_cut:
            break
        gain, cuts = grown
        if len(cuts) == _MAX_CUTS:
            break
        grown = extend(cuts, model.residual)
    if gain < _WORTH_A_TRIAL * per_cut * len(cuts):
        return None
    box = Box(cuts)
    for _ in range(2):
        # The other terms have absorbed part of the step; give it back before placing the edges.
        features = box(screen.inputs)
        step = _solve(model, features)[0] @ features
        before, box = box, with_edges_placed(screen, box, model.residual + step - model.unexplained(step[None])[0])
        if box.cuts == before.cuts:
            break
    return box, cost * len(cuts)


def with_edges_placed(screen: Screen, box: Box, target: Array) -> Box:
    """Each edge in turn where it fits `target` best, at the heights that least squares gives the box as it is."""
    sides, cuts = box.sides(screen.inputs), list(box.cuts)
    features = np.concatenate([np.ones((1, len(target))), Box.features(sides)])
    heights = np.linalg.solve(features @ features.T + 1e-6 * np.eye(len(features)), features @ target)
    for j, (column, _, side) in enumerate(cuts):
        squares = []
        for inside in (side < 0, side > 0):
            sides[j] = inside
            squares.append(np.square(target - heights[0] - heights[1:] @ Box.features(sides)))
        if_below, if_above = squares
        misfit, values = (if_below - if_above)[screen.order[column]].cumsum()[:-1], screen.ordered[column]
        places = np.flatnonzero(np.diff(values)[_LEAST_ROWS - 1 : 1 - _LEAST_ROWS] > 0) + _LEAST_ROWS - 1
        if len(places):
            best = places[misfit[places].round(8).argmin()]
            cuts[j] = column, 0.499 * values[best] + 0.501 * values[best + 1], side
        sides[j] = side * screen.inputs.linear[column] > side * cuts[j][1]
    return Box(tuple(cuts))


def _extend(screen: Screen, columns: Array, cuts: tuple, residual: Array) -> tuple[float, tuple]:
    gain, *cut = best_cut(
        screen.inputs.linear, screen.order, columns, Box(cuts).inside(screen.inputs), residual, _LEAST_ROWS
    )
    return gain, (*cuts, tuple(cut))


def _settle(screen: Screen, columns: Array, cuts: tuple, residual: Array) -> tuple[float, tuple]:
    for _ in cuts:
        gain, cuts = _extend(screen, columns, cuts[1:], residual)
    return gain, cuts


def find_single_index(screen: Screen, model: Evidence, columns: Array, start: Array) -> SingleIndex:
    """Gauss-Newton on a direction and a curve along it, in turn."""
    values = screen.inputs.linear[columns]
    weights, last_gain = start, 0.0
    best_gain, best = -1.0, (start, start)
    for turn in range(_MAX_TURNS):
        index = weights @ values
        scale = np.sqrt(index @ index / model.n) + 1e-12
        weights = weights / scale
        basis = link_basis(index / scale)
        link, gain = _solve(model, basis)
        if gain > best_gain:
            best_gain, best = gain, (weights, link)
        if turn > 1 and abs(gain - last_gain) < max(model.noise_variance - gain / model.n, 1e-6 * gain):
            break
        last_gain = gain
        step, _ = _solve(model, np.concatenate([basis, link_slope(link, basis) * values]))
        weights = weights + step[len(basis) :]
    weights, link = best
    slope = link_slope(link, link_basis(weights @ values))
    return SingleIndex(Index(columns, weights), link / (np.sqrt(slope @ slope / model.n) + 1e-12))


def _solve(model: Evidence, features: Array) -> tuple[Array, float]:
    """Lightly penalised coefficients of the residual on `features`, and the sum of squares explained."""
    gram = model.information(features)
    gram.flat[:: len(gram) + 1] += 0.3 * model.noise_variance + 1e-9 * model.n
    scores = features @ model.residual
    coefficients = np.linalg.solve(gram, scores)
    return coefficients, float(coefficients @ scores)
