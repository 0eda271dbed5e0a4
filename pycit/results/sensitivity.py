"""How strong an omitted confounder would have to be to change a result."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pycit._base import check_size
from pycit.results.axes import axes_or_new, label_axes
from pycit.results.confounding import largest_bias, robustness_value
from pycit.results.effect import Effect
from pycit.results.escaping import printable
from pycit.results.report import JsonObject, Report, json_safe
from pycit.results.result import Result
from pycit.results.wording import format_level, format_number, format_pvalue, format_rows, list_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

    from pycit.results.tables import Summary

_GRID = 120
_WIDEST = 0.98  # share of x that the plot shows


class Benchmark(NamedTuple):
    """A confounder so many times as strong as a covariate. Its shares are NaN where none could be."""

    name: str
    multiple: float
    share_x: float
    share_y: float

    @property
    def label(self) -> str:
        return f"{self.multiple:g} x {self.name}"


class Bounds(NamedTuple):
    """The range of the effect once a confounder is allowed for, and a confidence interval for that range."""

    low: float
    high: float
    ci_low: float
    ci_high: float


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Sensitivity(Report):
    """What `sensitivity` returns. A confounder's strength is the share that it explains of a residual variance.

    Attributes
    ----------
    result : Result
        The test, as `gcm` gives it.
    effect : Effect
        The effect in question.
    robustness_value : float
        The share of both x's and y's that brings the estimate to zero.
    robustness_value_ci : float
        The share that brings the nearer end of its interval to zero.
    benchmarks : tuple
        Each has a covariate's `name`, a `multiple`, and the `share_x` and `share_y` that those imply.
    alpha : float
        One minus the level of the intervals.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 2000))
    >>> found = pycit.sensitivity(x, x + z + noise, z, rng=0)
    >>> round(found.robustness_value, 1), found.bounds(0.1, 0.1).low < found.effect.estimate
    (0.6, True)
    """

    result: Result
    effect: Effect
    benchmarks: tuple[Benchmark, ...]
    alpha: float

    def __post_init__(self) -> None:
        self.__setstate__(vars(self))

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)  # the benchmarks keep their class

    def __repr__(self) -> str:
        return f"Sensitivity({self.effect.name!r}, robustness_value={format_number(self.robustness_value)})"

    @property
    def robustness_value(self) -> float:
        return robustness_value(self.effect, abs(self.effect.estimate))

    @property
    def robustness_value_ci(self) -> float:
        low, high = self.effect.conf_int(self.alpha)
        return robustness_value(self.effect, max(low, -high, 0.0))

    def bounds(self, share_x: float, share_y: float) -> Bounds:
        """Return the effect's range, were a confounder to explain these shares of x's and y's residual variances."""
        if check_size(share_x, "share_x") >= 1 or check_size(share_y, "share_y") > 1:
            raise ValueError(f"share_x must be below 1, and share_y at most 1; got {share_x!r} and {share_y!r}.")
        return self._bounds(share_x, share_y)

    def _bounds(self, share_x: float, share_y: float) -> Bounds:
        bias, (low, high) = float(largest_bias(self.effect, share_x, share_y)), self.effect.conf_int(self.alpha)
        return Bounds(self.effect.estimate - bias, self.effect.estimate + bias, low - bias, high + bias)

    def _records(self) -> list[JsonObject]:
        return [mark._asdict() | self._bounds(mark.share_x, mark.share_y)._asdict() for mark in self.benchmarks]

    def to_frame(self) -> "DataFrame":
        """Return a row of shares and `bounds` for no confounder, each robustness value and each benchmark."""
        import pandas as pd

        shares = {"none": (0.0, 0.0), "robustness value": (self.robustness_value,) * 2}
        shares["robustness value of the interval"] = (self.robustness_value_ci,) * 2
        shares |= {mark.label: (mark.share_x, mark.share_y) for mark in self.benchmarks}
        rows = [(*pair, *self._bounds(*pair)) for pair in shares.values()]
        return pd.DataFrame(rows, pd.Index(shares, name="confounder"), ["share_x", "share_y", *Bounds._fields])

    def to_dict(self) -> JsonObject:
        """Return plain values, with the test's own under ``result``."""
        effect = self.effect
        return json_safe(
            {"effect": effect.name, "estimate": effect.estimate, "conf_int": effect.conf_int(self.alpha)}
            | {name: getattr(self, name) for name in ("alpha", "robustness_value", "robustness_value_ci")}
            | {"benchmarks": self._records(), "result": self.result.to_dict()}
        )

    def summary(self) -> "Summary":
        """Return a statsmodels summary of the robustness values and the benchmarks."""
        from pycit.results.tables import Summary, Table

        result, effect, level = self.result, self.effect, format_level(self.alpha)
        interval = " to ".join(map(format_number, effect.conf_int(self.alpha)))
        facts = {
            "Effect": f"{effect.name}, on {list_names(result.y_names)}",
            "Given": list_names(result.z_names) or "nothing",
            "Estimate": f"{format_number(effect.estimate)} ({level} interval {interval})",
            "p-value": format_pvalue(effect.pvalue),
            "Robustness value": f"{format_number(self.robustness_value)} for the estimate, "
            f"{format_number(self.robustness_value_ci)} for its {level} interval",
            "Rows": format_rows(result.nobs, result.n_dropped),
            "Seed": str(result.seed),
        }
        tables = [Table(facts.items(), title="Sensitivity to an omitted confounder")]
        notes = [
            f"Estimand: {effect.estimand}.",
            f"A confounder that explains {self.robustness_value:.1%} of the residual variance of both x and y could "
            "bring the estimate to zero. One that explains less of both could not.",
        ]
        if self.benchmarks:
            headings = ["Confounder", "Share of x", "Share of y", "Low", "High", f"{level} low", f"{level} high"]
            numbers = [(mark.share_x, mark.share_y, *self._bounds(*mark[2:])) for mark in self.benchmarks]
            cells = [["" if math.isnan(value) else format_number(value) for value in row] for row in numbers]
            tables.append(Table([[m.label, *row] for m, row in zip(self.benchmarks, cells, strict=True)], headings))
            notes.append("Low and High bound the effect, were a confounder so many times as strong as the covariate.")
        if any(math.isnan(mark.share_x) for mark in self.benchmarks):
            notes.append("A row is blank where so strong a confounder would explain more than all of x.")
        return Summary(tables, [*notes, *result.notes])

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw contours of the bound nearer to zero against the two shares, with the benchmarks. Needs matplotlib."""
        ax, effect = axes_or_new(ax, height=5.4), self.effect
        marks = [mark for mark in self.benchmarks if not math.isnan(mark.share_x)]
        reach = max(1.6 * self.robustness_value, 0.05)
        x_top = min(max([reach, *(1.2 * mark.share_x for mark in marks)]), _WIDEST)
        y_top = min(max([reach, *(1.2 * mark.share_y for mark in marks)]), 1.0)
        grid = np.meshgrid(*(top * np.linspace(0, 1, _GRID) ** 2 for top in (x_top, y_top)))
        bias, side = largest_bias(effect, *grid), math.copysign(1, effect.estimate)
        ax.clabel(
            ax.contour(*grid, effect.estimate - side * bias, 8, colors="0.7", linewidths=0.8, linestyles="solid"),
            fontsize="small",
        )
        low, high = effect.conf_int(self.alpha)
        for distance, style, label in (
            (abs(effect.estimate), "solid", "the estimate reaches zero"),
            (max(low, -high), "dashed", f"the {format_level(self.alpha)} interval reaches zero"),
        ):
            if 0 < distance < bias.max():
                ax.contour(*grid, bias, [distance], colors="C3", linestyles=style)
                ax.plot([], [], color="C3", linestyle=style, label=label)
        ax.plot([m.share_x for m in marks], [m.share_y for m in marks], "D", color="C0", clip_on=False)
        for mark in marks:
            label = printable(mark.label)
            ax.annotate(label, mark[2:], (5, -10), textcoords="offset points", fontsize="small", parse_math=False)
        if ax.get_legend_handles_labels()[1]:
            ax.legend(fontsize="small")
        shares = (
            f"Share of the residual variance of {list_names(n, 3)}" for n in (self.result.x_names, self.result.y_names)
        )
        label_axes(ax, f"The effect of {effect.name}, at worst, given an omitted confounder", *shares)
        return ax
