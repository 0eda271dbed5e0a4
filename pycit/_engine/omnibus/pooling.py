"""The searches of several imputations, pooled part by part."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf

import numpy as np

from pycit._base import Options
from pycit._engine.means import t_outcome
from pycit._engine.omnibus.search import LISTED, adjusted
from pycit._engine.outcome import Outcome
from pycit._engine.pooling import joined, rubin, untested
from pycit.results import Result
from pycit.results.omnibus import Component, OmnibusResult, PartName, PartTable


def normal_score(outcome: Outcome) -> float:
    """The signed standard normal statistic with the same two-sided p-value."""
    from scipy.special import ndtri

    return float(np.copysign(ndtri(outcome.pvalue / 2), outcome.statistic))


def pooled_search(results: Sequence[Result], options: Options) -> Result:
    """Rubin's rules for each part that any search tested, and then the adjustment for the search."""
    if (alone := untested(results)) is not None:
        return alone
    searches = [result for result in results if isinstance(result, OmnibusResult) and result.part_table]
    tables = [search.part_table for search in searches if search.part_table]
    names = dict.fromkeys(table.name(place) for table in tables for place in table.tested)
    parts = sorted((_pooled_part(name, tables) for name in names), key=lambda part: part[0].pvalue_adjusted)
    factor, (best, outcome, lost) = results[0].pvalue_factor, parts[0]
    said = {finding[0] for search in searches for finding in search.findings}
    rest = {
        part.finding: part for part, _, _ in parts[:0:-1] if part.pvalue_adjusted <= LISTED and part.finding in said
    }
    rest.pop(best.finding, None)
    findings = [best, *sorted(rest.values(), key=lambda part: part.pvalue_adjusted)] if said else []
    outcome = replace(
        outcome,
        pvalue=best.pvalue_adjusted,
        statistic_name="pooled normal score of the strongest part",
        reference=f"{outcome.reference}; Sidak's adjustment for {len(tables[0].weights):,} weighted parts",
    )
    # The plot is of the first imputation whose strongest part this is.
    binned_means = next(
        (search.binned_means for search in searches if search.findings and search.findings[0][0] == best.finding), None
    )
    findings = [part._replace(pvalue_adjusted=min(1.0, factor * part.pvalue_adjusted)) for part in findings]
    return replace(joined(results, outcome, lost), findings=findings, binned_means=binned_means, part_table=None)  # type: ignore[call-arg]


def _pooled_part(name: PartName, tables: list[PartTable]) -> tuple[Component, Outcome, float]:
    """Where it was only screened, that statistic is shrunk as the test shrank it elsewhere. Where absent, it is 0."""
    found = [(table, place) for table in tables if (place := table.place(name)) is not None]
    tested = [(table.screened[place], *table.tested[place]) for table, place in found if place in table.tested]
    shrinkage = min(1.0, sum(abs(exact) for _, exact, _ in tested) / (sum(abs(rough) for rough, _, _ in tested) or inf))
    scores = np.zeros(len(tables))
    scores[: len(found)] = [
        table.tested[place][0] if place in table.tested else shrinkage * table.screened[place] for table, place in found
    ]
    mean, error, df, lost = map(float, rubin(scores, 1.0, inf))
    outcome, weight = (
        t_outcome(mean / error, "two-sided", df),
        sum(table.weights[k] for table, k in found) / len(tables),
    )
    words = max(tested, key=lambda each: each[1] * mean)[2]
    return Component(words, outcome.statistic, outcome.pvalue, weight, adjusted(outcome.pvalue, weight)), outcome, lost
