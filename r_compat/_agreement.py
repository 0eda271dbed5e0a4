"""The result of a cross-check."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from pycit.results import Result
from pycit.results.report import JsonObject, Report, json_safe
from pycit.results.wording import format_pvalue, format_rows

if TYPE_CHECKING:
    from pycit.results.tables import Summary

_SMALL_PVALUE = 1e-4  # from here up, a p-value is shown with the digits that the comparison needs


@dataclass(frozen=True)
class Comparison:
    """One number, "statistic" or "p-value", as R and as pycit give it."""

    name: str
    quantity: str
    r: float
    pycit: float
    tolerance: float

    @property
    def difference(self) -> float:
        """The absolute difference; NaN if R gave NaN."""
        return abs(self.r - self.pycit)

    @property
    def agrees(self) -> bool:
        """Whether the difference is within the tolerance."""
        return self.difference <= self.tolerance


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CrossCheck(Report):
    """R's numbers beside pycit's.

    Attributes
    ----------
    comparisons : tuple of Comparison
    result : Result
        That of `pycit.gcm`, whose residuals R was given.
    regr_method : str
        R's regression.
    versions : mapping
        Of R and of the R packages that ran.
    notes : tuple of str
    """

    comparisons: tuple[Comparison, ...]
    result: Result
    regr_method: str
    versions: Mapping[str, str]
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"CrossCheck(regr_method={self.regr_method!r}, agrees={self.agrees})"

    @property
    def agrees(self) -> bool:
        """Whether every comparison is within its tolerance."""
        return all(comparison.agrees for comparison in self.comparisons)

    def summary(self) -> "Summary":
        """Return a statsmodels summary with R and pycit side by side."""
        from pycit.results.tables import Summary, Table

        facts = [
            ("Verdict", "R and pycit agree" if self.agrees else "R and pycit DISAGREE"),
            ("Null hypothesis", self.result.null_hypothesis),
            ("Rows", format_rows(self.result.nobs, self.result.n_dropped)),
            ("R's regression", self.regr_method),
            *((f"pycit's {label}", text) for label, text in self.result.settings.items()),
            ("Versions", ", ".join(f"{name} {version}" for name, version in self.versions.items())),
            ("Seed", str(self.result.seed)),
        ]
        tables = [Table(facts, title="Cross-check against R's gcm.test")]
        for name in dict.fromkeys(comparison.name for comparison in self.comparisons):
            rows = [_row(comparison) for comparison in self.comparisons if comparison.name == name]
            tables.append(Table(rows, [name, "R", "pycit", "Difference", "Tolerance", "Agrees"]))
        return Summary(tables, self.notes)

    def to_dict(self) -> JsonObject:
        """Return plain values that strict JSON can hold."""
        rows = [asdict(c) | {"difference": c.difference, "agrees": c.agrees} for c in self.comparisons]
        return json_safe({"agrees": self.agrees} | vars(self) | {"comparisons": rows, "result": self.result.to_dict()})


def _row(comparison: Comparison) -> list[str]:
    def number(value: float) -> str:
        return format_pvalue(value) if comparison.quantity == "p-value" and value < _SMALL_PVALUE else f"{value:.8g}"

    return [
        comparison.quantity,
        number(comparison.r),
        number(comparison.pycit),
        f"{comparison.difference:.1e}",
        f"{comparison.tolerance:.1e}",
        "yes" if comparison.agrees else "NO",
    ]
