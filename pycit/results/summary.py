"""The summary of one test."""

import math

from pycit.results.effect import Effect
from pycit.results.result import Result
from pycit.results.tables import Summary, Table
from pycit.results.wording import format_level, format_number, format_pvalue, format_rows, list_names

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


def summarize(result: Result, alpha: float) -> Summary:
    """Return everything that a reader needs to judge the result."""
    tables = [Table(_facts(result), title=result.title)]
    notes = list(result.notes)
    if result.effect is not None:
        tables.append(_effect_table(result.effect, list_names(result.x_names, 3), alpha))
        notes.insert(0, f"Estimand: {result.effect.estimand.rstrip('.')}.")
        if math.isinf(result.conf_int(alpha)[1]):
            notes.insert(1, "The interval is unbounded: too little of x varies apart from the covariates.")
    if result.diagnostics:
        rows = [(_label(key, result), format_number(value)) for key, value in result.diagnostics.items()]
        tables.append(Table(rows, ["Diagnostic", "Value"]))
    draws = result.null_distribution
    if draws is not None and math.isclose(result.pvalue * (len(draws) + 1), result.pvalue_factor):
        notes.append(f"The p-value is the smallest that {len(draws):,} resamples can give.")
    return Summary(tables, notes)


def describe_run(result: Result) -> dict[str, str]:
    """Return how the test was run, as labels and text."""
    sides = "two-sided" if result.alternative == "two-sided" else f"one-sided ({result.alternative})"
    return {
        "Statistic": result.statistic_name,
        "Reference": result.reference,
        "Alternative": sides,
        "Rows": format_rows(result.nobs, result.n_dropped),
        "Use of rows": f"{result.n_train:,} to fit, {result.n_test:,} to test",
        **{_capitalised(label): text for label, text in result.settings.items()},
    }


def _capitalised(label: str) -> str:
    """A label that starts with a variable, such as "y given z", stays as it is."""
    return label[0].upper() + label[1:] if label[:2].isalpha() else label


def _facts(result: Result) -> list[tuple[str, str]]:
    pvalue = format_pvalue(result.pvalue)
    if result.monte_carlo_error is not None:
        pvalue += f" (Monte Carlo standard error {result.monte_carlo_error:.2g})"
    run = describe_run(result)
    run["Statistic"] = f"{format_number(result.statistic)} ({result.statistic_name})"
    return [
        ("Null hypothesis", result.null_hypothesis),
        ("p-value", pvalue),
        *run.items(),
        ("Seed", str(result.seed)),
    ]


def _effect_table(effect: Effect, name: str, alpha: float) -> Table:
    numbers = map(format_number, (effect.estimate, effect.std_error, *effect.conf_int(alpha)))
    level = format_level(alpha)
    return Table([(name, *numbers)], ["Effect", "Estimate", "Std. error", f"{level} low", f"{level} high"])


def _label(key: str, result: Result) -> str:
    if key not in _DIAGNOSTICS:
        return _capitalised(key.replace("_", " "))
    return _DIAGNOSTICS[key].format(x=list_names(result.x_names, 3), y=list_names(result.y_names, 3))
