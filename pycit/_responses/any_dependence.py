"""`omnibus` for censored times: functions of x in the hazard, alone or times a function of time or of z."""

from collections.abc import Callable, Iterator

import numpy as np

from pycit._base import Array
from pycit._data import Columns
from pycit._engine import Outcome
from pycit._engine.omnibus.conclusion import Found, describing
from pycit._engine.omnibus.functions import Number, polynomials
from pycit._engine.omnibus.modifiers import Modifiers
from pycit._engine.omnibus.sides import Function
from pycit._nuisance import Fits
from pycit._responses.hazard import Hazard
from pycit._responses.hazard_findings import binned_means, components, part_table
from pycit._responses.hazard_search import HazardSearch
from pycit._responses.ratios import Problem

_MOST_DEGREES, _MOST_FUNCTIONS = 4, 40  # of one column, and of all


def from_hazard(fits: Fits) -> Outcome:
    functions = list(_plain_functions(fits.split.sample.x))
    problem = Problem(fits, Hazard, lambda x, mean: _curves(x, mean, functions))
    search = HazardSearch(problem, problem.at_null(), functions, Modifiers(fits.split.test.z, []))
    if not (examined := search.examined()):
        return Outcome(0.0, "not computed", 1.0, "not needed", "two-sided")
    best = min(examined, key=lambda each: (each.adjusted, -abs(each.outcome.statistic)))
    return Found(
        best.outcome.statistic,
        f"{best.outcome.statistic_name} of the strongest part",
        best.adjusted,
        f"{best.outcome.reference}; Sidak's adjustment for {len(search.parts):,} weighted parts",
        "two-sided",
        reference_law=best.outcome.reference_law,
        residuals=(search.scores(0).left[:, : search.n_plain], search.scores(0).right),
        findings=components(search, best) if describing.get() else (),
        binned_means=binned_means(search, best.part) if describing.get() else None,
        part_table=part_table(search, examined),
    )


def _plain_functions(x: Columns) -> Iterator[Function]:
    """In the order of `with_first_levels`."""
    firsts = []
    for name, levels, values in zip(x.names, x.levels, x.values.T, strict=True):
        share = 1 / len(x.names) / (len(levels) if levels and len(levels) > 2 else 1)
        if levels:
            yield from (Function(name, 1, str(level), share, plain=True) for level in levels[1:])
            firsts += [Function(name, 1, str(levels[0]), share, plain=True)] * (len(levels) > 2)
        else:
            two_valued = ((values == values.min()) | (values == values.max())).all()
            yield Function(name, 1, f"{values.max():g}" if two_valued else None, share, plain=True)
    yield from firsts


def _curves(x: Columns, mean: Callable[[], Array], functions: list[Function]) -> Array:
    """Polynomials in the ranks of each number's residual. They are added to `functions`."""
    numbers, rows = [j for j, function in enumerate(functions) if function.level is None], [np.empty((0, len(x)))]
    if numbers:
        dense, degree = x.dense(), min(_MOST_DEGREES, max(2, _MOST_FUNCTIONS // len(numbers)))
        residuals = dense - mean()
    for j in numbers:
        number = Number.of(dense[:, j], residuals[:, j])
        rows.append(polynomials(number.scores, min(degree, number.degree)))
        functions += [functions[j]._replace(degree=d + 1, plain=False) for d in range(len(rows[-1]))]
    return np.concatenate(rows).T
