"""The result of several tests: one row a test, a feature or a stratum."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from pycit._base import Array, check_choice
from pycit.results.analysis_graph import Dag, plot_graph
from pycit.results.analysis_stack import StackedResults, pvalues_of, singles_of
from pycit.results.report import JsonObject, Report, json_safe
from pycit.results.result import NoEstimandError, Result, as_record
from pycit.results.row import GAP_KEYS, Row

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

    from pycit.results.tables import Summary

# Past these, the rows with the smallest p-values stand for all.
_MOST_ROWS_PRINTED, _MOST_ROWS_DRAWN, _STRONGEST = 250, 80, 40
_MOST_UNSHOWN_NOTES = 3


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Analysis(Report):
    """The rows of `compare`, `screen`, `by_group` or `check_dag`. ``analysis[name]`` is one row's `Result`.

    Attributes
    ----------
    title, null_hypothesis : str
    index_names : tuple of str
        What a row is: "method", "feature", "independence", or the columns that define the strata.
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
    partial : bool
        Whether Ctrl-C stopped the run. The rows that had not finished are among the `refusals`.
    graph : Dag or None
        What `check_dag` tested.
    missing_edges : tuple of pairs
        The pairs of that graph's nodes that have a rejected row.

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
    partial: bool = False
    graph: Dag | None = None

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
        return f"Analysis({self.title!r}, {counts}, alpha={self.alpha:g}{', partial' * self.partial})"

    @property
    def rejected(self) -> tuple[Hashable, ...]:
        return tuple(self.names[place] for place in np.flatnonzero(self._deciding_pvalues() <= self.alpha))

    @property
    def missing_edges(self) -> tuple[tuple[str, str], ...]:
        results = map(self.results.__getitem__, self.rejected if self.graph else ())
        return tuple(dict.fromkeys((result.x_names[0], result.y_names[0]) for result in results))

    def _deciding_pvalues(self) -> Array:
        if self.adjust:
            return np.array([self.pvalues_adjusted.get(name, np.nan) for name in self.names])
        return pvalues_of(self.results, self.names)

    def remarks(self, name: Hashable) -> tuple[str, ...]:
        """Return why a row was not tested, or what its test warned of."""
        if name in self.refusals:
            return (f"Not tested: {self.refusals[name]}",)
        return self.warnings.get(name, ())

    def _numbers(self, places: Array) -> dict[str, Array]:
        """The columns of the frame for some rows, with NaN where a row has no number."""
        names, singles = [self.names[place] for place in places.tolist()], singles_of(self.results)
        effects = [result.effect for result in singles.values() if result.effect]
        mixed = len({effect.is_loss_gap for effect in effects}) > 1
        keys = ["statistic", "pvalue", "nobs", *(GAP_KEYS if effects else ()), *(GAP_KEYS.values() if mixed else ())]
        numbers = {key: np.full(len(names), np.nan) for key in keys}
        if isinstance(self.results, StackedResults):
            numbers |= self.results.numbers(names, self.alpha)
        for place, name in enumerate(names if singles else ()):
            if (result := singles.get(name)) is not None:
                renamed = GAP_KEYS if mixed and result.effect and result.effect.is_loss_gap else {}
                for key, value in as_record(result, self.alpha).items():
                    numbers[renamed.get(key, key)][place] = value
        deciding, nobs = self._deciding_pvalues()[places], np.nan_to_num(numbers.pop("nobs")).astype(int)
        decision = {"pvalue_adjusted": deciding} if self.adjust else {}
        first = {key: numbers.pop(key) for key in ("statistic", "pvalue")}
        return first | decision | {"rejected": deciding <= self.alpha} | numbers | {"nobs": nobs}

    def _rows(self, most: int | None = None) -> list[Row]:
        """All the rows in order; or, if they are over `most`, the strongest first."""
        places = np.arange(len(self))
        if most is not None and len(self) > most:
            places = np.argsort(pvalues_of(self.results, self.names), kind="stable")[:_STRONGEST]
        numbers = {key: column.tolist() for key, column in self._numbers(places).items()}
        records = (dict(zip(numbers, values, strict=True)) for values in zip(*numbers.values(), strict=True))
        names = (self.names[place] for place in places)
        return [Row(name, self.results.get(name), next(records), self.remarks(name)) for name in names]

    def to_frame(self) -> "DataFrame":
        """Return one row a test. One that was not run has NaN for its numbers, and the reason in `note`."""
        import pandas as pd

        if len(self.index_names) > 1:
            index = pd.MultiIndex.from_tuples(self.names, names=self.index_names)
        else:
            index = pd.Index(self.names, name=self.index_names[0], tupleize_cols=False)
        remarked = {name: " ".join(self.remarks(name)) for name in (*self.warnings, *self.refusals)}
        notes = [remarked.get(name, "") for name in self.names]
        return pd.DataFrame({**self._numbers(np.arange(len(self))), "note": notes}, index)

    def effects(self) -> "DataFrame":
        """Return every row's `Result.effects`, one under another: a category has one for each level."""
        import pandas as pd

        results = ((name, self.results[name]) for name in self.names if name in self.results)
        frames = {name: result.effects(self.alpha) for name, result in results if result.effect or result.contrasts}
        if not frames:
            raise NoEstimandError("No row has an estimate; method='gcm' gives them.")
        return pd.concat(frames, names=[*self.index_names, "effect"])

    def to_dict(self) -> JsonObject:
        """Return plain values. Each of ``rows`` is a row of `to_frame`, with its `name` and its `result`."""
        fields = ("title", "null_hypothesis", "index_names", "adjust", "alpha", "seed", "notes", "partial")
        rows = [
            {"name": row.name, **row.as_record(), "result": row.result and row.result.to_dict()} for row in self._rows()
        ]
        graph = {"graph": asdict(self.graph), "missing_edges": self.missing_edges} if self.graph else {}
        return json_safe({name: getattr(self, name) for name in fields} | graph | {"rows": rows})

    def summary(self) -> "Summary":
        """Return a statsmodels summary: how the tests ran, their table, and notes on single rows."""
        from pycit.results.analysis_summary import summarize

        rows, notes = self._rows(_MOST_ROWS_PRINTED), self.notes
        if len(rows) < len(self):
            notes += (f"These are the {len(rows)} smallest p-values. to_frame() has every row.",)
            notes += self._notes_beyond(rows)
        counts = f"{len(self.results):,} of {len(self):,}; {len(self.rejected):,} rejected (*) at level {self.alpha:g}"
        verdict = {"Tested": counts}
        if self.graph and self.results:
            edges = "; ".join(map(" -- ".join, self.missing_edges))
            against = f"leaving out {edges}" if edges else "none of the independences"
            verdict["Missing edges"] = f"the data speak against {against}"
        return summarize(
            rows,
            title=self.title,
            null_hypothesis=self.null_hypothesis,
            verdict=verdict,
            index_names=self.index_names,
            adjust=self.adjust,
            alpha=self.alpha,
            seed=self.seed,
            notes=notes,
        )

    def _notes_beyond(self, rows: list[Row]) -> tuple[str, ...]:
        """The commonest notes of the other rows, which still count in the adjustment."""
        shown, singles = {row.name for row in rows}, singles_of(self.results)
        counts = Counter(note for name, result in singles.items() if name not in shown for note in result.notes)
        commonest = counts.most_common(_MOST_UNSHOWN_NOTES)
        return tuple(f"In {count:,} of the other rows: {note}" for note, count in commonest)

    def plot(self, kind: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw on `ax`, or on a new figure, and return the axes. Needs matplotlib.

        Parameters
        ----------
        kind : {"effects", "standardized", "pvalues", "qq", "graph"}, optional
            Estimates with their intervals; slopes for one standard deviation of x given z, which
            suits features in different units; p-values by row; p-values against their uniform quantiles;
            or the graph that was checked. By default, the graph if there is one, and else effects if
            most rows have one and all estimate the same thing. Of over 80 rows, the 40 strongest are drawn.
        ax : matplotlib.axes.Axes, optional
        """
        from pycit.results.analysis_plots import plot_effects, plot_pvalues, plot_quantiles

        kinds = ("effects", "standardized", "pvalues", "qq", *(["graph"] if self.graph else []))
        kind = None if kind is None else check_choice(kind, kinds, "kind")
        if self.graph and kind in (None, "graph"):
            return plot_graph(self.graph, self.missing_edges, self.alpha, ax)
        if not self.results:
            raise ValueError("No row was tested, so there is nothing to draw.")
        if kind == "qq":
            return plot_quantiles(pvalues_of(self.results, list(self.results)), self.title, ax)
        rows = self._rows(_MOST_ROWS_DRAWN)
        estimands, n_tested = [row.effect.estimand for row in rows if row.effect], sum(bool(row.result) for row in rows)
        if kind is None:
            kind = "effects" if len(set(estimands)) == 1 and 2 * len(estimands) > n_tested else "pvalues"
        title = self.title + (f": the {len(rows)} smallest p-values of {len(self):,}" if len(rows) < len(self) else "")
        shown = rows, title, self.alpha, bool(self.adjust), ax
        if kind == "pvalues":
            return plot_pvalues(*shown)
        if not estimands:
            raise ValueError("No row has an estimate; use kind='pvalues', or method='gcm'.")
        return plot_effects(*shown, standardized=kind == "standardized")
