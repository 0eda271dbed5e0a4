"""The summary of one test: its facts, effect and diagnostics as tables."""

import math
from collections.abc import Mapping, Sequence

from pycit.results.effect import Effect
from pycit.results.tables import Summary, Table
from pycit.results.wording import capitalised, format_level, format_number, list_names

_DIAGNOSTICS = {
    "r2_y": "Out-of-fold R-squared of {y} on the covariates",
    "r2_x": "Out-of-fold R-squared of {x} on the covariates",
    "in_sample_r2_y": "In-sample R-squared of {y} on the covariates",
    "in_sample_r2_x": "In-sample R-squared of {x} on the covariates",
    "r2_full": "Out-of-fold R-squared of {y} on {x} and the covariates",
    "jensen_gap": "Jensen's gap",
    "moved_share": "Share of rows whose {x} moved in the permutation chains",
    "overlap": "Overlap: share of rows with a fitted probability of {x} in 0.05-0.95",
    "error_to_explain": "Model error that would explain the result away (share of residual sd)",
}


def summarize(
    title: str,
    facts: Mapping[str, str],
    effect: Effect | None,
    diagnostics: Mapping[str, float],
    notes: Sequence[str],
    *,
    x_names: Sequence[str],
    y_names: Sequence[str],
    alpha: float,
) -> Summary:
    """Return everything that a reader needs to judge a result."""
    x, y = list_names(x_names, 3), list_names(y_names, 3)
    tables, explanations = [Table(facts.items(), title=title)], []
    if effect is not None:
        tables.append(_effect_table(effect, x, alpha))
        explanations.append(f"Estimand: {effect.estimand.rstrip('.')}.")
        if math.isinf(effect.conf_int(alpha)[1]):
            explanations.append("The interval is unbounded: too little of x varies apart from the covariates.")
    if diagnostics:
        rows = [(_label(key, x, y), format_number(value)) for key, value in diagnostics.items()]
        tables.append(Table(rows, ["Diagnostic", "Value"]))
    return Summary(tables, [*explanations, *notes])


def _effect_table(effect: Effect, name: str, alpha: float) -> Table:
    numbers = map(format_number, (effect.estimate, effect.std_error, *effect.conf_int(alpha)))
    level = format_level(alpha)
    return Table([(name, *numbers)], ["Effect", "Estimate", "Std. error", f"{level} low", f"{level} high"])


def _label(key: str, x: str, y: str) -> str:
    return _DIAGNOSTICS[key].format(x=x, y=y) if key in _DIAGNOSTICS else capitalised(key.replace("_", " "))
