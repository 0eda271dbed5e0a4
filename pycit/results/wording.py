"""Numbers, names and hypotheses as a reader sees them."""

import math
from collections.abc import Hashable, Mapping, Sequence

SMALLEST_PVALUE = 1e-300


def format_number(value: float) -> str:
    """Four significant digits, without an exponent where a reader would not expect one."""
    if 1e4 <= abs(value) < 1e9 or (abs(value) < 1e4 and float(value).is_integer()):
        return f"{value + 0.0:.0f}"
    return f"{value:#.4g}".rstrip(".") if math.isfinite(value) else str(float(value))


def format_pvalue(pvalue: float) -> str:
    """At least three significant digits, and never 0."""
    if pvalue < SMALLEST_PVALUE:
        return f"<{SMALLEST_PVALUE:g}"
    return f"{pvalue:.2e}" if pvalue < 1e-3 else f"{pvalue:#.3g}"


def format_level(alpha: float) -> str:
    """The confidence level as a percentage."""
    return f"{100 * (1 - alpha):.10g}%"


def list_names(names: Sequence[str], most: int = 12, between: str = ", ") -> str:
    """The names with commas; of many, the first few, the last and the count."""
    if len(names) <= most:
        return between.join(names)
    return f"{between.join([*names[: most - 2], '...', names[-1]])} ({len(names)} in all)"


def independence(x_names: Sequence[str], y_names: Sequence[str], z_names: Sequence[str]) -> str:
    """The null hypothesis in the user's names."""
    subject = f"({list_names(y_names)}) are" if len(y_names) > 1 else f"{list_names(y_names)} is"
    x = f"({list_names(x_names)})" if len(x_names) > 1 else list_names(x_names)
    return f"{subject} independent of {x}" + (f" given {list_names(z_names)}" if z_names else "")


def format_rows(nobs: int, n_dropped: int) -> str:
    """The rows used and dropped."""
    return f"{nobs:,} used, " + (f"{n_dropped:,} dropped" if n_dropped else "none dropped")


def estimand_name(estimand: str) -> str:
    """An estimand reads "name: definition". This is its name, as a heading."""
    return capitalised(estimand.partition(":")[0])


def estimand_note(estimand: str, whose: str = "") -> str:
    name, _, definition = estimand.rstrip(".").partition(": ")
    return f"Estimand{whose and ' for '}{whose}: {name}{definition and f' ({definition})'}."


def with_one_model(facts: Mapping[str, str]) -> dict[str, str]:
    """Where x and y have the same model, state it once."""
    if facts.get("x given z") != facts.get("y given z"):
        return dict(facts)
    return {"x and y given z" if label in ("x given z", "y given z") else label: text for label, text in facts.items()}


def row_label(name: Hashable) -> str:
    """A row's name as text; a stratum of several columns has several parts."""
    return ", ".join(map(str, name)) if isinstance(name, tuple) else str(name)


def capitalised(label: str) -> str:
    """A label that starts with a variable, such as "y given z", stays as it is."""
    return label[0].upper() + label[1:] if label[:2].isalpha() else label
