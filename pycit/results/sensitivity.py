"""How strong an omitted confounder would have to be to change a result."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from pycit._base import check_size
from pycit.results.confounding import largest_bias, robustness_value
from pycit.results.effect import Effect
from pycit.results.report import JsonObject, Report, json_safe
from pycit.results.result import Result
from pycit.results.wording import estimand_note, format_level, format_number, format_pvalue, format_rows, list_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

    from pycit.results.tables import Summary


class Benchmark(NamedTuple):
    """A confounder `multiple` times as strong as a covariate. Its shares are NaN where none can be so strong."""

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
            estimand_note(effect.estimand),
            f"A confounder that explains {self.robustness_value:.1%} of the residual variance of both x and y could "
            "bring the estimate to zero. One that explains less of both could not.",
        ]
        if self.benchmarks:
            headings = ["Confounder", "Share of x", "Share of y", "Low", "High", f"{level} low", f"{level} high"]
            numbers = [(mark.share_x, mark.share_y, *self._bounds(*mark[2:])) for mark in self.benchmarks]
            cells = [["" if math.isnan(value) else format_number(value) for value in row] for row in numbers]
            tables.append(Table([[m.label, *row] for m, row in zip(self.benchmarks, cells, strict=True)], headings))
            notes.append(
                "A row 'k x c' is a confounder k times as strong as the covariate c, with the shares of the residual "
                "variances that it explains. The effect would then lie between Low and High."
            )
        if any(math.isnan(mark.share_x) for mark in self.benchmarks):
            notes.append("A row is blank where so strong a confounder would explain more than all of x.")
        return Summary(tables, [*notes, *result.notes])

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw contours of the bound nearer to zero against the two shares, with the benchmarks. Needs matplotlib."""
        from pycit.results.sensitivity_plots import plot_bounds

        benchmarks: dict[str, list[tuple[float, float, float]]] = {}
        for mark in self.benchmarks:
            if not math.isnan(mark.share_x):
                benchmarks.setdefault(mark.name, []).append(mark[1:])
        names = list_names(self.result.x_names, 3), list_names(self.result.y_names, 3)
        return plot_bounds(self.effect, self.alpha, benchmarks, names, ax)
