"""One row of an analysis, as its frame, summary and plots read it."""

import math
from collections.abc import Hashable
from typing import NamedTuple

from pycit.results.effect import Effect
from pycit.results.result import Result
from pycit.results.wording import row_label

# Beside slopes or ratios, a gap in loss has columns of its own, since it is in other units.
GAP_KEYS = {"estimate": "risk_gap", "std_error": "risk_gap_error", "ci_low": "risk_gap_low", "ci_high": "risk_gap_high"}


class Row(NamedTuple):
    """`result` is None if the test refused. Every row of an analysis has the same keys in `numbers`."""

    name: Hashable
    result: Result | None
    numbers: dict[str, float]
    remarks: tuple[str, ...]

    @property
    def effect(self) -> Effect | None:
        return self.result.effect if self.result else None

    @property
    def label(self) -> str:
        """The row's name. A feature's names the levels that its estimate compares."""
        is_feature = self.result is not None and self.result.x_names == (self.name,)
        return self.effect.name if is_feature and self.effect and self.effect.name else row_label(self.name)

    @property
    def rejected(self) -> bool:
        return bool(self.numbers["rejected"])

    @property
    def spread_of_x(self) -> float:
        """The standard deviation of x given z, which standardises the slope; NaN without an estimate."""
        if self.result is None or self.effect is None:
            return math.nan
        if self.effect.is_ratio:
            raise ValueError("kind='standardized' needs slopes, and these are ratios; use kind='effects'.")
        if self.effect.residual_sds is not None:
            return self.effect.residual_sds[0]
        if self.result.residuals is None:
            raise ValueError(f"kind='standardized' needs slopes, and {self.result.method} estimates none; use gcm.")
        return float(self.result.residuals[0].std())

    def as_record(self) -> dict[str, float | str]:
        return {**self.numbers, "note": " ".join(self.remarks)}
