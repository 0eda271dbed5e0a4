"""The result of several tests: one row a test, a feature or a stratum."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from pycit._base import check_choice
from pycit.results.report import JsonObject, Report, json_safe
from pycit.results.result import Result, as_record
from pycit.results.row import Row

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

    from pycit.results.tables import Summary


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Analysis(Report):
    """The rows of `compare`, `screen` or `by_group`. ``analysis[name]`` is one row's `Result`.

    Attributes
    ----------
    title, null_hypothesis : str
    index_names : tuple of str
        What a row is: "method", "feature", or the columns that define the strata.
    names : tuple
        Every row's name, in order.
    results : mapping of name to Result
        The rows that were tested.
    refusals : mapping of name to str
        Why each other row was not.
    warnings : mapping of name to tuple of str
        What the tests warned of.
    adjust : str or None
        The adjustment for multiple testing, by statsmodels' name.
    pvalues_adjusted : mapping of name to float
        Empty without an adjustment.
    alpha : float
        The level of `rejected`, and one minus that of the intervals.
    rejected : tuple
        The rows whose p-value, adjusted if there is an adjustment, is at most `alpha`.
    seed : int
        Pass it as ``rng`` to repeat every row.
    notes : tuple of str

    Examples
    --------
    >>> import numpy as np, pycit
    >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 200))
    >>> found = pycit.screen({"a": a, "b": b, "y": a + noise}, "y", rng=0)
    >>> found.rejected, found["a"].z_names
    (('a',), ('b',))
    """

    title: str
    null_hypothesis: str
    index_names: tuple[str, ...]
    names: tuple[Hashable, ...]
    results: Mapping[Hashable, Result]
    refusals: Mapping[Hashable, str]
    warnings: Mapping[Hashable, tuple[str, ...]]
    alpha: float
    seed: int
    adjust: str | None = None
    pvalues_adjusted: Mapping[Hashable, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.names)

    def __getitem__(self, name: Hashable) -> Result:
        if name in self.refusals:
            raise KeyError(f"{name!r} was not tested: {self.refusals[name]}")
        return self.results[name]

    def __repr__(self) -> str:
        counts = f"rows={len(self)}, tested={len(self.results)}, rejected={len(self.rejected)}"
        return f"Analysis({self.title!r}, {counts}, alpha={self.alpha:g})"

    @property
    def rejected(self) -> tuple[Hashable, ...]:
        return tuple(name for name in self.names if self._deciding_pvalue(name) <= self.alpha)

    def _deciding_pvalue(self, name: Hashable) -> float:
        return self.pvalues_adjusted.get(name, self.results[name].pvalue) if name in self.results else np.nan

    def remarks(self, name: Hashable) -> tuple[str, ...]:
        """Return why a row was not tested, or what its test warned of."""
        if name in self.refusals:
            return (f"Not tested: {self.refusals[name]}",)
        return self.warnings.get(name, ())

    def _rows(self) -> list[Row]:
        """Each row with the same keys, and with NaN where it has no number."""
        keys = ["statistic", "pvalue", *(["pvalue_adjusted"] if self.adjust else []), "rejected"]
        if any(result.effect for result in self.results.values()):
            keys += ["estimate", "std_error", "ci_low", "ci_high"]
        rows = []
        for name in self.names:
            record: dict[str, float] = dict.fromkeys([*keys, "nobs"], np.nan)
            record |= as_record(self.results[name], self.alpha) if name in self.results else {"nobs": 0}
            if name in self.pvalues_adjusted:
                record["pvalue_adjusted"] = self.pvalues_adjusted[name]
            record["rejected"] = self._deciding_pvalue(name) <= self.alpha
            rows.append(Row(name, self.results.get(name), record, self.remarks(name)))
        return rows

    def to_frame(self) -> "DataFrame":
        """Return one row a test. One that was not run has NaN for its numbers, and the reason in `note`."""
        import pandas as pd

        if len(self.index_names) > 1:
            index = pd.MultiIndex.from_tuples(self.names, names=self.index_names)
        else:
            index = pd.Index(self.names, name=self.index_names[0], tupleize_cols=False)
        return pd.DataFrame([row.as_record() for row in self._rows()], index)

    def to_dict(self) -> JsonObject:
        """Return plain values. Each of ``rows`` is a row of `to_frame`, with its `name` and its `result`."""
        fields = ("title", "null_hypothesis", "index_names", "adjust", "alpha", "seed", "notes")
        rows = [
            {"name": row.name, **row.as_record(), "result": row.result and row.result.to_dict()} for row in self._rows()
        ]
        return json_safe({name: getattr(self, name) for name in fields} | {"rows": rows})

    def summary(self) -> "Summary":
        """Return a statsmodels summary: how the tests ran, their table, and notes on single rows."""
        from pycit.results.analysis_summary import summarize

        return summarize(
            self._rows(),
            title=self.title,
            null_hypothesis=self.null_hypothesis,
            index_names=self.index_names,
            adjust=self.adjust,
            alpha=self.alpha,
            seed=self.seed,
            notes=self.notes,
        )

    def plot(self, kind: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw on `ax`, or on a new figure, and return the axes. Needs matplotlib.

        Parameters
        ----------
        kind : {"effects", "standardized", "pvalues"}, optional
            Estimates with their intervals; slopes for one standard deviation of x given z, which
            suits features in different units; or p-values. By default, effects if most rows have
            one and all estimate the same thing.
        ax : matplotlib.axes.Axes, optional
        """
        from pycit.results.analysis_plots import plot_effects, plot_pvalues

        estimands = [result.effect.estimand for result in self.results.values() if result.effect]
        if kind is None:
            comparable = len(set(estimands)) == 1 and 2 * len(estimands) > len(self.results)
            kind = "effects" if comparable else "pvalues"
        check_choice(kind, ("effects", "standardized", "pvalues"), "kind")
        shown = self._rows(), self.title, self.alpha, bool(self.adjust), ax
        if kind == "pvalues":
            return plot_pvalues(*shown)
        if not estimands:
            raise ValueError("No row has an estimate; use kind='pvalues', or method='gcm'.")
        return plot_effects(*shown, standardized=kind == "standardized")
