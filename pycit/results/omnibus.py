"""The result of `omnibus`: a test, and what it found."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from pycit._base import Array, check_choice
from pycit.results.omnibus_plots import BinnedMeans, plot_binned_means
from pycit.results.report import JsonObject, json_safe
from pycit.results.result import Result
from pycit.results.wording import format_number, format_pvalue

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

    from pycit.results.tables import Summary

_USUAL_LEVEL = 0.05


class Component(NamedTuple):
    """One part of the search. Its `weight` is its share of the level."""

    finding: str
    statistic: float
    pvalue: float
    weight: float
    pvalue_adjusted: float


PartName = tuple[Hashable, ...]  # of a function of x, of one of y, and of a modifier or None


@dataclass(frozen=True, eq=False)
class PartTable:
    """Every part of one search, so that the searches of several imputations can be pooled.

    A part is a function of x, one of y and a modifier; `places` (parts x 3) index the three lists of `names`.
    Each has its `screened` statistic and its share of the level in `weights`. Those that were `tested` in full also
    have a normal score and their finding in words.
    """

    names: tuple[Sequence[Hashable], ...]
    places: Array
    screened: Array
    weights: Array
    tested: dict[int, tuple[float, str]]

    @classmethod
    def of(
        cls,
        names: tuple[Sequence[Hashable], ...],
        places: Array,
        screened: Array,
        weights: Array,
        tested: Mapping[tuple[int, int, int | None], tuple[float, str]],
    ) -> "PartTable":
        """A place of -1 stands for no modifier. Parts with no weight are left out."""
        used = weights > 0
        part_table = cls((*names[:2], [*names[2], None]), places[used], screened[used], weights[used], {})
        for (i, j, k), found in tested.items():
            if (place := part_table._find(i, j, -1 if k is None else k)) is not None:
                part_table.tested[place] = found
        return part_table

    def name(self, place: int) -> PartName:
        return tuple(names[k] for names, k in zip(self.names, self.places[place], strict=True))

    def place(self, name: PartName) -> int | None:
        pairs = list(zip(name, self.names, strict=True))
        if not all(own in names for own, names in pairs):
            return None
        return self._find(*(-1 if own is None else names.index(own) for own, names in pairs))

    def _find(self, *numbers: int) -> int | None:
        return next(iter((self.places == numbers).all(axis=1).nonzero()[0].tolist()), None)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class OmnibusResult(Result):
    """A `Result` that also says which parts of the search carry the evidence.

    Attributes
    ----------
    findings : tuple of Component
        The rows of `components`.
    binned_means : BinnedMeans or None
        The data behind `plot`.
    part_table : PartTable or None
        Every part's statistic, from which imputations are pooled.
    """

    findings: tuple[Component, ...] = ()
    binned_means: BinnedMeans | None = None
    part_table: PartTable | None = None

    def components(self) -> "DataFrame":
        """Return the findings as a pandas frame, indexed by their words.

        The first is the strongest part, whose `pvalue_adjusted` is the test's p-value, however large. Up to three
        more follow, each tested with the stronger ones taken out of y, if their adjusted p-values are at most 0.01.
        """
        import pandas as pd

        return pd.DataFrame(list(self.findings), columns=Component._fields).set_index("finding").astype(float)

    def summary(self, alpha: float = 0.05) -> "Summary":
        """Return a statsmodels summary, with the findings."""
        from pycit.results.tables import Table

        summary, found = super().summary(alpha), self.findings
        rows = [(each.finding, format_number(each.statistic), format_pvalue(each.pvalue_adjusted)) for each in found]
        if rows:
            heading = "Finding" if self.pvalue <= alpha else "Strongest part (not significant)"
            summary.tables.insert(1, Table(rows, [heading, "Statistic", "Adjusted p-value"]))
        return summary

    def to_dict(self) -> JsonObject:
        """Return all but the arrays as plain values, with the findings under "components"."""
        return super().to_dict() | json_safe({"components": [each._asdict() for each in self.findings]})

    def plot(self, kind: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw on `ax`, or on a new figure, and return the axes. Needs matplotlib.

        Parameters
        ----------
        kind : {"strongest", "null", "residuals"}
            By default the strongest part, as means in bins of x; that part's statistic in its null distribution; or y's
            residuals against x's.
        ax : matplotlib.axes.Axes, optional
        """
        if check_choice(kind or "strongest", ("strongest", "null", "residuals"), "kind") != "strongest":
            return super().plot(kind, ax=ax)
        if self.binned_means is None:
            raise ValueError(
                "This omnibus result has no part to plot: nothing was left to test, or no imputation shows it."
            )
        lead = "" if self.pvalue <= _USUAL_LEVEL else "Strongest part, not significant: "
        title = f"{lead}{self.findings[0].finding} (adjusted p-value {format_pvalue(self.pvalue)})"
        return plot_binned_means(self.binned_means, title, ax)
