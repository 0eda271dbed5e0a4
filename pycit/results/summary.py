"""The summary of one test: its facts, effect and diagnostics as tables."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

from pycit.results.effect import Effect
from pycit.results.tables import Summary, Table
from pycit.results.wording import (
    capitalised,
    estimand_name,
    estimand_note,
    format_level,
    format_number,
    format_pvalue,
    list_names,
    with_one_model,
)

_DIAGNOSTICS = {
    "r2_y": "Out-of-fold R-squared of {y} on the covariates",
    "r2_x": "Out-of-fold R-squared of {x} on the covariates",
    "in_sample_r2_y": "In-sample R-squared of {y} on the covariates",
    "in_sample_r2_x": "In-sample R-squared of {x} on the covariates",
    "r2_full": "Out-of-fold R-squared of {y} on {x} and the covariates",
    "jensen_gap": "Jensen's gap",
    "moved_share": "Share of rows whose {x} moved in the permutation chains",
    "overlap": "Overlap: share of rows with a fitted probability of {x} in 0.05-0.95",
    "error_to_explain": "Model error, in residual sds, that would explain the result away",
    "robustness_value": "Robustness value: share of the residual variance of both {x} and {y} that an omitted "
    "confounder must explain to remove the effect",
    "missing_information": "Share of the variance that is due to the missing values",
}


def summarize(
    title: str,
    facts: Mapping[str, str],
    effects: Sequence[Effect],
    diagnostics: Mapping[str, float],
    notes: Sequence[str],
    *,
    x_names: Sequence[str],
    y_names: Sequence[str],
    alpha: float,
) -> Summary:
    """Return everything that a reader needs to judge a result."""
    x, y = list_names(x_names, 3), list_names(y_names, 3)
    tables, explanations = [Table(with_one_model(facts).items(), title=title)], list[str]()
    if effects:
        intervals = [effect.conf_int(alpha) for effect in effects]
        tables.append(_effect_table(effects, intervals, alpha))
        explanations += _explanations(effects, intervals)
    if diagnostics:
        rows = [(_label(key, x, y), format_number(value)) for key, value in diagnostics.items()]
        tables.append(Table(rows, ["Diagnostic", "Value"]))
    return Summary(tables, [*explanations, *notes])


def _effect_table(effects: Sequence[Effect], intervals: Sequence[tuple[float, float]], alpha: float) -> Table:
    level, several = format_level(alpha), len(effects) > 1
    error = "SE of log" if effects[0].is_ratio else "Std. error"
    rows = []
    for effect, interval in zip(effects, intervals, strict=True):
        numbers = [*map(format_number, (effect.estimate, effect.std_error, *interval))]
        numbers += [format_pvalue(effect.pvalue)] * several
        rows.append([effect.name, *([""] * len(numbers) if math.isnan(effect.estimate) else numbers)])
    headings = ["Effect", estimate_heading(effects), error, f"{level} low", f"{level} high"]
    return Table(rows, headings + ["p-value"] * several)


def estimate_heading(effects: Iterable[Effect]) -> str:
    """The name of a ratio or a risk difference, if all the effects are one."""
    names = {estimand_name(effect.estimand) for effect in effects}
    return names.pop() if len(names) == 1 and min(names).endswith(("ratio", "difference")) else "Estimate"


def _explanations(effects: Sequence[Effect], intervals: Sequence[tuple[float, float]]) -> Iterator[str]:
    yield estimand_note(effects[0].estimand)
    if len(effects) > 1:
        yield "Each effect holds the rest of x fixed. The intervals and p-values are not adjusted for multiple testing."
    if any(math.isnan(effect.estimate) for effect in effects):
        yield "An effect is blank where the covariates and the rest of x determine its column."
    if any(math.isinf(high) or (effects[0].is_ratio and not low) for low, high in intervals):
        cause = (
            "too few events bear on it" if effects[0].is_ratio else "too little of x varies apart from the covariates"
        )
        yield f"{'An' if len(effects) > 1 else 'The'} interval is unbounded: {cause}."


def _label(key: str, x: str, y: str) -> str:
    return _DIAGNOSTICS[key].format(x=x, y=y) if key in _DIAGNOSTICS else capitalised(key.replace("_", " "))
