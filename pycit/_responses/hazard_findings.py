"""What `omnibus` found in censored times: its list, words, plot and table of parts."""

from math import log
from typing import cast

import numpy as np

from pycit._engine.omnibus.findings import MOST_FINDINGS
from pycit._engine.omnibus.pooling import normal_score
from pycit._engine.omnibus.search import LISTED, MOST_EXAMINED, Part, Tested
from pycit._engine.omnibus.wording import along, direction, group_names, height, where
from pycit._kernels.spearman import centred_ranks
from pycit._responses.hazard_search import HazardSearch
from pycit._responses.ratios import RatioScores
from pycit.results.omnibus import Component, PartTable
from pycit.results.omnibus_plots import BinnedMeans


def components(search: HazardSearch, best: Tested) -> tuple[Component, ...]:
    """A constant ratio also shows in the other parts, so those are listed only if they hold at its estimate too."""
    found = {_topic(search, best.part): best}
    if best.adjusted <= LISTED:
        net = search.at_estimate()
        slopes = [part for screened, part in search.ranked if screened < log(LISTED) and search.is_slope(part)]
        others = [part for screened, part in net.ranked if screened < log(LISTED) and not search.is_slope(part)]
        for part in [*slopes[:MOST_FINDINGS], *others[:MOST_EXAMINED]]:
            if len(found) < MOST_FINDINGS and _topic(search, (whole := search.test(part)).part) not in found:
                again = whole if part in slopes else net.test(part)
                if (
                    max(whole.adjusted, again.adjusted) <= LISTED
                    and whole.outcome.statistic * again.outcome.statistic > 0
                ):
                    found[_topic(search, whole.part)] = whole
    rows = [
        Component(
            _words(search, each),
            each.outcome.statistic,
            each.outcome.pvalue,
            each.part.weight,
            max(each.adjusted, best.adjusted),
        )
        for each in found.values()
    ]
    return rows[0], *sorted(rows[1:], key=lambda row: row.pvalue_adjusted)


def _topic(search: HazardSearch, part: Part) -> tuple[str, bool, bool, int | None]:
    function = search.functions[part.x]
    return function.name, function.degree > 1, part.y > 0, part.modifier


def _words(search: HazardSearch, tested: Tested) -> str:
    part, positive = tested.part, tested.outcome.statistic > 0
    if part.together:
        return _words(search, search.test(part._replace(together=False)))
    x = search.functions[part.x]
    ratio = f"the hazard ratio {f'of {x.name}' if x.level is None else where(x)}"
    if part.modifier is not None:
        return f"{ratio} {along(search.modifiers.terms[part.modifier], search.modifiers.sources, positive)}"
    if part.y:
        return f"{ratio} {'changes' if part.y > 1 else direction(positive)} with time"
    if x.level is not None or x.degree == 2:
        place = f"at both ends of {x.name}" if x.level is None else where(x)
        return f"the hazard is {height(positive)} {place}"
    return f"the hazard {'rises and falls' if x.degree > 2 else direction(positive)} with {x.name}"


def binned_means(search: HazardSearch, part: Part) -> BinnedMeans:
    """The excess of events along x; or, for a change with time, x among the events along time."""
    scores, j = search.scores(0), part.x
    sample, function = scores.sample, search.functions[j]
    weights, column = sample.design.weights, sample.x.names.index(function.name)
    independent = sample.design.units is None and weights is None
    if part.y:
        times = sample.y.values[:, 0]
        events, name = times > 0, function.name + ("" if function.level is None else f" = {function.level}")
        labels = (
            "Share of the events that have happened",
            f"{name} in those with an event, less its mean in the risk set",
        )
        along_time = centred_ranks(times[events]) / np.count_nonzero(events) + 0.5
        residuals = (scores.left[:, j] + cast(RatioScores, scores).remainder[:, j, 0])[events]  # type: ignore[index]
        return BinnedMeans(
            along_time, residuals, None if weights is None else weights[events], None, *labels, (), (), independent
        )
    upper, groups = None, tuple[str, ...]()
    if part.modifier is not None:
        upper = search.modifiers.one(part.modifier) > 0
        groups = group_names(search.modifiers.terms[part.modifier], search.modifiers.sources)
    levels, labels = tuple(map(str, sample.x.levels[column] or ())), (function.name, "Events less those expected")
    return BinnedMeans(
        sample.x.values[:, column], scores.right[:, 0], weights, upper, *labels, levels, groups, independent
    )


def part_table(search: HazardSearch, examined: list[Tested]) -> PartTable:
    single = [k for k, part in enumerate(search.parts) if not part.together]
    parts = [search.parts[k] for k in single]
    places = np.array([(p.x, p.y, -1 if p.modifier is None else p.modifier) for p in parts])
    weights, slopes = np.array([part.weight for part in parts]), np.array(list(map(search.is_slope, parts)))
    weights[slopes] *= 1 + (1 - weights.sum()) / weights[slopes].sum()
    names = (
        [function.identity for function in search.functions],
        range(len(search.in_time) + 1),
        search.modifiers.names(),
    )
    exact = {
        (t.part.x, t.part.y, t.part.modifier): (normal_score(t.outcome), _words(search, t))
        for t in examined
        if not t.part.together
    }
    return PartTable.of(names, places, search.screened[single], weights, exact)
