"""The distinct findings of a search.

A strong slope also makes both ends of x go with both ends of y, which says nothing more. So each finding is
taken out of y before the next is sought.
"""

from dataclasses import replace
from itertools import islice

import numpy as np

from pycit._base import Array
from pycit._designs import Summands
from pycit._engine.omnibus.functions import LEAST_SPREAD, normal_scores, polynomials
from pycit._engine.omnibus.pooling import normal_score
from pycit._engine.omnibus.search import LISTED, Part, Search, Tested
from pycit._engine.omnibus.sides import Sides
from pycit._engine.omnibus.wording import aspect, finding, group_names, jointly, modified, modifier_name
from pycit.results.omnibus import Component, PartTable
from pycit.results.omnibus_plots import BinnedMeans

MOST_FINDINGS = 4
_TRIES = 3  # parts that are tested for each further finding
_SKEW = 3  # y's finest degree that has a name
_LEAST_FINE = 0.2  # of the first statistic; a finer part below that may be what taking out the others has left


def components(search: Search, strongest: Tested, sides: Sides) -> tuple[Component, ...]:
    found = [strongest]
    while strongest.adjusted <= LISTED and len(found) < MOST_FINDINGS and (further := _next(search, found)):
        # x's function must be centred given z, as y's no longer is. One of the first degree is near enough already.
        if search.x.functions[further.part.x].degree > 1 and sides.refit(further.part.x, 0):
            search = search.with_sides(sides.x, sides.y)
        else:
            found.append(further)
    # The strongest of those examined gave the test's p-value, which no other may undercut.
    first, *rest = (
        Component(
            _words(search, each, [other.part for other in found]),
            each.outcome.statistic,
            each.outcome.pvalue,
            each.part.weight,
            max(each.adjusted, strongest.adjusted),
        )
        for each in found
    )
    return first, *sorted(rest, key=lambda each: each.pvalue_adjusted)


def part_table_of(search: Search) -> PartTable:
    names = [[function.identity for function in side.functions] for side in (search.x, search.y)]
    tested = {
        (t.part.x, t.part.y, t.part.modifier): (normal_score(t.outcome), _words(search, t, []))
        for t in search.examined()
    }
    return PartTable.of((*names, search.modifiers.names()), *search.singles(), tested)


def _next(search: Search, found: list[Tested]) -> Tested | None:
    parts = [each.part for each in found]
    net = search.with_sides(search.x, replace(search.y, values=_without(search, parts), left_out=None))
    said = {_topic(search, part) for part in parts}

    def degrees(part: Part) -> tuple[int, int]:
        return search.x.functions[part.x].degree, search.y.functions[part.y].degree

    fresh = (part for part in net.promising(LISTED) if _topic(search, part) not in said and not part.together)
    for part in islice((part for part in fresh if degrees(part)[1] <= _SKEW), _TRIES):
        alone = net.test(part)
        least = _LEAST_FINE * abs(found[0].outcome.statistic) * (max(degrees(part)) > 2)
        if alone.adjusted <= LISTED and abs(alone.outcome.statistic) >= least:
            return alone
    return None


def _topic(search: Search, part: Part) -> tuple[object, ...]:
    """Each is listed once. Only y's mean has more than one for a column of x: its slope, its bend and its waves."""
    x, y = search.x.functions[part.x], search.y.functions[part.y]
    if part.modifier is not None:
        return x.name, y.name, y.degree, _modifier_name(search, part.modifier)
    return x.name, y.name, y.degree, min(x.degree, 3) if y.degree == 1 else None


def _modifier_name(search: Search, k: int) -> str:
    return modifier_name(search.modifiers.terms[k], search.modifiers.sources)


def _words(search: Search, tested: Tested, listed: list[Part]) -> str:
    part = tested.part
    x, y, positive = search.x.functions[part.x], search.y.functions[part.y], search.rises(tested)
    if part.modifier is not None:
        return modified(x, y, search.modifiers.terms[part.modifier], search.modifiers.sources, positive)
    words = finding(x, y, positive, (x.name, y.name, 1, 1) in (_topic(search, other) for other in listed))
    return jointly(search.sample.x.names, search.sample.y.names, words) if part.together else words


def _without(search: Search, parts: list[Part]) -> Array:
    """y's functions, less what these parts explain. x's are centred given z already, so these need not be again."""
    y, values = search.y, search.y.values.copy()

    def unexplained(columns: Array, by: list[Part]) -> Array:
        if not by:
            return columns
        regressors = np.hstack([_regressors(search, part) for part in {part._replace(y=0): None for part in by}])
        regressors /= np.linalg.norm(regressors, axis=0) + 1e-300
        return Summands(regressors, columns, weights=search.sample.design.weights).errors

    parts = [part._replace(y=j) for part in parts for j in (y.plain if part.together else [part.y])]
    for name in dict.fromkeys(y.functions[part.y].name for part in parts):
        own, places = [part for part in parts if y.functions[part.y].name == name], y.places(name)
        if not y.functions[places[-1]].of_residual:
            values[:, places] = unexplained(values[:, places], own)
            continue
        means, spreads = ([part for part in own if y.functions[part.y].degree == d] for d in (1, 2))
        residual = unexplained(y.values[:, places[:1]], means)
        values[:, places] = 0
        if not residual.any():
            continue
        if spreads:
            size = np.abs(residual) / np.abs(residual).mean()
            residual = residual / np.maximum(size - unexplained(size - 1, spreads), LEAST_SPREAD)
        functions = np.c_[residual, polynomials(normal_scores(residual[:, 0]), len(places) - 1).T]
        values[:, places[: functions.shape[1]]] = functions
        values[:, places[:2]] = unexplained(values[:, places[:2]], means)
    return values


def _regressors(search: Search, part: Part) -> Array:
    """x's functions that the part's words cover: a slope, a bend, any curve, or all the levels."""
    function = search.x.functions[part.x]
    places = search.x.plain + search.x.firsts if part.together else search.x.places(function.name)
    if function.level is None and function.degree <= 2 and not part.together:
        places = places[: function.degree + 1]
    columns = search.x.values[:, places]
    if function.degree == 2 and function.of_residual:
        squares = columns[:, :1] ** 2
        columns = np.hstack([columns, squares - squares.mean()])
    if part.modifier is None:
        return columns
    return np.hstack([columns, columns * search.modifiers.one(part.modifier)[:, None]])


def binned_means(search: Search, part: Part) -> BinnedMeans:
    """What the plot of a part needs."""
    x, y, design = search.x, search.y, search.sample.design
    of_x, of_y = x.functions[part.x], y.functions[part.y]
    x_levels: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    if of_x.joint or (of_x.level is None and x.functions[x.places(of_x.name)[-1]].of_residual):
        along, x_label = x.values[:, x.places(of_x.name)[0]], f"Residual of {of_x.name}"
    else:
        j = search.sample.x.names.index(of_x.name)
        along, x_label = search.sample.x.values[:, j], of_x.name
        x_levels = tuple(map(str, search.sample.x.levels[j] or ()))
    residual = y.values[:, part.y if of_y.level is not None else y.places(of_y.name)[0]]
    if of_y.level is not None:
        response, y_label = residual, f"Chance that {of_y.name} is {of_y.level}, less that expected"
    elif of_y.degree == 1 or of_y.joint:
        response, y_label = residual, f"Mean residual of {of_y.name}"
    elif of_y.degree == 2 and of_y.of_residual:
        response, y_label = np.abs(residual), f"Mean absolute residual of {of_y.name}"
    else:
        response, y_label = y.values[:, part.y], f"Mean score for {of_y.name}'s {aspect(of_y)}"
    upper = None
    if part.modifier is not None:
        upper = search.modifiers.one(part.modifier) > 0
        groups = group_names(search.modifiers.terms[part.modifier], search.modifiers.sources)
    independent = design.units is None and design.weights is None
    return BinnedMeans(along, response, design.weights, upper, x_label, y_label, x_levels, groups, independent)
