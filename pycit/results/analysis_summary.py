"""The summary of several tests."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence

from statsmodels.stats.multitest import multitest_methods_names

from pycit.results.result import Result, describe_run
from pycit.results.row import Row
from pycit.results.summary import estimate_heading
from pycit.results.tables import Summary, Table
from pycit.results.wording import (
    estimand_note,
    format_level,
    format_number,
    format_pvalue,
    list_names,
    row_label,
    with_one_model,
)

_MOST_VARIANTS = 3  # of one fact; of more, one is shown as an example
_MOST_NAMED = 3  # of the rows that share a variant
_MOST_CONTRASTS = 12  # of one row


def summarize(
    rows: Sequence[Row],
    *,
    title: str,
    null_hypothesis: str,
    verdict: Mapping[str, str],
    index_names: Sequence[str],
    adjust: str | None,
    alpha: float,
    seed: int,
    notes: Sequence[str],
) -> Summary:
    """Return what the rows share, the rows, and numbered notes on those that need one."""
    results = {row.name: row.result for row in rows if row.result}
    runs = {name: {"Test": result.title} | describe_run(result) for name, result in results.items()}
    facts, details = _shared_and_own(runs)
    if len({result.method for result in results.values()}) == 1:
        facts, details = facts | {label: _variants(runs, label) for label in details}, []
    adjustment = multitest_methods_names[adjust] if adjust else "none"
    facts = {"Null hypothesis": null_hypothesis} | with_one_model(facts)
    facts |= {"Adjustment": adjustment, **verdict, "Seed": str(seed)}
    if not results:
        return Summary([Table(facts.items(), title=title)], list(notes))

    common = [note for note in next(iter(results.values())).notes if all(note in r.notes for r in results.values())]
    footnotes: dict[str, int] = {}
    labels = []
    for row in rows:
        own = [*row.remarks, *(row.result.notes if row.result else ())]
        marks = [footnotes.setdefault(note, len(footnotes) + 1) for note in dict.fromkeys(own) if note not in common]
        labels.append(row.label + "".join(f" [{mark}]" for mark in marks))
    tables = [Table(facts.items(), title=title), _numbers(rows, labels, ", ".join(index_names), alpha)]
    if any(result.contrasts for result in results.values()):
        tables.append(_contrasts(results, ", ".join(index_names), alpha))
    if details:
        tables.append(Table((row_label(name), _sentence(run, details)) for name, run in runs.items()))
    notes = [*_explanations(results, bool(adjust)), *notes, *common]
    return Summary(tables, notes + [f"[{mark}] {note}" for note, mark in footnotes.items()])


def _shared_and_own(runs: dict[Hashable, dict[str, str]]) -> tuple[dict[str, str], list[str]]:
    """Return the facts that hold for every row, and the labels of the others."""
    facts = {label: text for run in runs.values() for label, text in run.items()}
    own = [label for label, text in facts.items() if any(run.get(label) != text for run in runs.values())]
    return {label: text for label, text in facts.items() if label not in own}, own


def _variants(runs: dict[Hashable, dict[str, str]], label: str) -> str:
    rows_with: dict[str, list[str]] = {}
    for name, run in runs.items():
        if label in run:
            rows_with.setdefault(run[label], []).append(row_label(name))
    if len(rows_with) > _MOST_VARIANTS:
        text, names = next(iter(rows_with.items()))
        return f"varies; for example, {text} [{names[0]}]"
    return "; ".join(f"{text} [{_which(names)}]" for text, names in rows_with.items())


def _which(names: list[str]) -> str:
    """The names, or their count if they are many or hold commas themselves."""
    listable = len(names) <= _MOST_NAMED and not any("," in name for name in names)
    return ", ".join(names) if listable or len(names) == 1 else f"{len(names):,} tests"


def _sentence(run: dict[str, str], labels: Iterable[str]) -> str:
    return " ".join(f"{label}: {run[label]}." for label in labels if label in run).removeprefix("Test: ")


def _numbers(rows: Sequence[Row], labels: list[str], index_name: str, alpha: float) -> Table:
    level, effects = format_level(alpha), (row.effect for row in rows if row.effect and not row.effect.is_loss_gap)
    estimate = estimate_heading(effects)
    headings = {"statistic": "Statistic", "pvalue": "p-value", "pvalue_adjusted": "Adjusted p"}
    headings |= {"rejected": "", "estimate": estimate, "ci_low": f"{level} low", "ci_high": f"{level} high"}
    headings |= {"risk_gap": "Risk gap", "risk_gap_low": "Gap low", "risk_gap_high": "Gap high"}
    if len({row.result.nobs for row in rows if row.result}) > 1:
        headings["nobs"] = "Rows"
    keys = [key for key in headings if key in rows[0].numbers]
    cells = [[label, *(_cell(key, row.numbers[key]) for key in keys)] for label, row in zip(labels, rows, strict=True)]
    return Table(cells, [index_name, *(headings[key] for key in keys)])


def _contrasts(results: Mapping[Hashable, Result], index_name: str, alpha: float) -> Table:
    """The rows that have several effects, as a category has one for each level."""
    cells, level = [], format_level(alpha)
    for name, result in results.items():
        for effect in result.contrasts[:_MOST_CONTRASTS]:
            numbers = [_cell("estimate", value) for value in (effect.estimate, *effect.conf_int(alpha))]
            # In a screen, an effect's own name says whose it is.
            label = effect.name if name in result.x_names else f"{row_label(name)}; {effect.name}"
            cells.append([label, *numbers, _cell("pvalue", effect.pvalue)])
        if (more := len(result.contrasts) - _MOST_CONTRASTS) > 0:
            cells.append([f"{row_label(name)}: {more:,} more in effects()", *[""] * 4])
    estimate = estimate_heading(effect for result in results.values() for effect in result.contrasts)
    return Table(cells, [f"Effects by {index_name}", estimate, f"{level} low", f"{level} high", "p-value"])


def _cell(key: str, value: float) -> str:
    if key == "rejected":
        return "*" if value else ""
    if math.isnan(value) or (key == "nobs" and not value):
        return ""
    return format_pvalue(value) if key.startswith("pvalue") else format_number(value)


def _explanations(results: Mapping[Hashable, Result], adjusted: bool) -> Iterable[str]:
    rows_with: dict[str, list[str]] = {}
    for name, result in results.items():
        if (effect := result.effect or next(iter(result.contrasts), None)) is not None:
            rows_with.setdefault(effect.estimand, []).append(row_label(name))
    for estimand, names in rows_with.items():
        yield estimand_note(estimand, list_names(names) if len(rows_with) > 1 else "")
    if rows_with and adjusted:
        yield "The intervals are not adjusted for the number of tests."
    errors = [r.monte_carlo_error for r in results.values() if r.monte_carlo_error is not None]
    if errors:
        yield f"The p-values from resampling have Monte Carlo standard errors of at most {max(errors):.2g}."
