"""The distinct findings of a search.

A strong slope also makes both ends of x go with both ends of y, which is no news. So each finding is taken out of y
before the next is sought, and a part is listed only if it shows both with and without the earlier ones.
"""

from itertools import islice

import numpy as np

from pycit._base import Array
from pycit._designs import Summands
from pycit._engine.omnibus.functions import LEAST_SPREAD, normal_scores, polynomials
from pycit._engine.omnibus.search import Part, Search, Tested
from pycit._engine.omnibus.wording import aspect, finding, group_names
from pycit.results.omnibus import Component, Profile

_MOST_FINDINGS = 4
_LISTED = 0.05  # the adjusted p-value of any finding but the first
_TRIES = 3


def components(search: Search, strongest: Tested) -> tuple[Component, ...]:
    found = {_words(search, strongest): strongest}
    while strongest.adjusted <= _LISTED and len(found) < _MOST_FINDINGS:
        net = search.with_y(_without(search, [each.part for each in found.values()]))
        if (further := _next(search, net, set(found))) is None:
            break
        found[_words(search, further)] = further
    listed = [
        Component(words, each.outcome.statistic, each.outcome.pvalue, each.part.weight, each.adjusted)
        for words, each in found.items()
    ]
    # The strongest of those examined gave the test's p-value, which no other may undercut.
    rest = [each._replace(pvalue_adjusted=max(each.pvalue_adjusted, strongest.adjusted)) for each in listed[1:]]
    return listed[0], *sorted(rest, key=lambda each: each.pvalue_adjusted)


def _next(search: Search, net: Search, said: set[str]) -> Tested | None:
    def is_new(part: Part) -> bool:
        return not any(_sentence(search, part, positive) in said for positive in (True, False))

    for part in islice(filter(is_new, net.promising(_LISTED)), _TRIES):
        if (alone := net.test(part)).adjusted <= _LISTED:
            whole = search.test(part)
            if whole.adjusted <= _LISTED and whole.outcome.statistic * alone.outcome.statistic > 0:
                return whole
    return None


def _words(search: Search, tested: Tested) -> str:
    return _sentence(search, tested.part, tested.outcome.statistic > 0)


def _sentence(search: Search, part: Part, positive: bool) -> str:
    modifier = None if part.modifier is None else search.modifiers.terms[part.modifier]
    return finding(search.x.functions[part.x], search.y.functions[part.y], modifier, search.modifiers.sources, positive)


def _without(search: Search, parts: list[Part]) -> Array:
    """y's functions, less what these parts explain. x's are centred given z already, so these need not be again."""
    y, values = search.y, search.y.values.copy()

    def unexplained(columns: Array, by: list[Part]) -> Array:
        if not by:
            return columns
        regressors = np.hstack([_regressors(search, part) for part in by])
        regressors /= np.linalg.norm(regressors, axis=0) + 1e-300
        return Summands(regressors, columns, weights=search.sample.design.weights).errors

    for name in dict.fromkeys(y.functions[part.y].name for part in parts):
        own, places = [part for part in parts if y.functions[part.y].name == name], y.places(name)
        if not y.functions[places[-1]].of_residual:
            values[:, places] = unexplained(values[:, places], own)
            continue
        means, spreads = ([part for part in own if y.functions[part.y].degree == d] for d in (1, 2))
        residual = unexplained(y.column(places[0]), means)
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
    """x's functions that the part's words cover: a slope, a bend, or any curve."""
    function, places = search.x.functions[part.x], [part.x]
    if function.level is None and not function.joint:
        places = search.x.places(function.name)
        places = places if function.degree > 2 else places[: function.degree + 1]
    columns = search.x.values[:, places]
    if function.degree == 2 and function.of_residual:
        squares = columns[:, :1] ** 2
        columns = np.hstack([columns, squares - squares.mean()])
    if part.modifier is None:
        return columns
    return np.hstack([columns, columns * search.modifier_at_rows(part.modifier)[:, None]])


def profile(search: Search, part: Part) -> Profile:
    """What the plot of a part needs."""
    x, y, design = search.x, search.y, search.sample.design
    of_x, of_y, x_levels = x.functions[part.x], y.functions[part.y], ()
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
    upper, groups = None, ()
    if part.modifier is not None:
        upper = search.modifier_at_rows(part.modifier) > 0
        groups = group_names(search.modifiers.terms[part.modifier], search.modifiers.sources)
    independent = design.units is None and design.weights is None
    return Profile(along, response, design.weights, upper, x_label, y_label, x_levels, groups, independent)
