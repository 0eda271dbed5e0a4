"""One row of an analysis, as its frame, summary and plots read it."""

import math
from collections.abc import Hashable
from typing import NamedTuple

from pycit.results.escaping import printable
from pycit.results.result import Result
from pycit.results.wording import row_label

# Beside slopes or ratios, a gap in loss has columns of its own, as its units are others.
GAP_KEYS = {"estimate": "risk_gap", "std_error": "risk_gap_error", "ci_low": "risk_gap_low", "ci_high": "risk_gap_high"}
_LONGEST_LABEL = 40


class Row(NamedTuple):
    """`result` is None if the test refused. Every row of an analysis has the same keys in `numbers`."""

    name: Hashable
    result: Result | None
    numbers: dict[str, float]
    remarks: tuple[str, ...]

    @property
    def rejected(self) -> bool:
        return bool(self.numbers["rejected"])

    @property
    def spread_of_x(self) -> float:
        """The standard deviation of x given z, which standardises the slope; NaN without an estimate."""
        if self.result is None or self.result.effect is None:
            return math.nan
        if self.result.effect.is_ratio:
            raise ValueError("kind='standardized' needs slopes, and these are ratios; use kind='effects'.")
        if self.result.effect.residual_sds is not None:
            return self.result.effect.residual_sds[0]
        if self.result.residuals is None:
            raise ValueError(f"kind='standardized' needs slopes, and {self.result.method} estimates none; use gcm.")
        return float(self.result.residuals[0].std())

    def as_record(self) -> dict[str, float | str]:
        return {**self.numbers, "note": " ".join(self.remarks)}


def short_label(name: Hashable) -> str:
    """A name as a plot shows it."""
    label = printable(row_label(name))
    return label if len(label) <= _LONGEST_LABEL else f"{label[:24]}...{label[-13:]}"
