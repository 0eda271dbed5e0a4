"""The results of `simulate_size` and `simulate_power`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pycit._base import Array, check_alpha
from pycit.results.report import JsonObject, Report, json_safe
from pycit.results.wording import format_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

    from pycit.results.tables import Summary, Table

# A rate shown to be under this many times the level counts as holding it.
_TOLERATED = 2
_WANTED_POWER = 0.8


def rejection_rate(pvalues: Array, level: float, alpha: float = 0.05) -> tuple[float, float, float]:
    """The share of p-values at or under `level`, and its Clopper-Pearson interval. NaNs are left out."""
    from scipy.special import betaincinv

    n, count = int((~np.isnan(pvalues)).sum()), int((pvalues <= level).sum())
    low = betaincinv(count, n - count + 1, alpha / 2) if count else 0.0
    high = betaincinv(count + 1, n - count, 1 - alpha / 2) if count < n else 1.0
    return count / n if n else np.nan, float(low), float(high)


def _judge_size(pvalues: Array, level: float) -> str:
    rate, low, high = rejection_rate(pvalues, level)
    found = f"{rate:.1%} of true nulls were rejected at the {100 * level:g}% level"
    if low > level and high > _TOLERATED * level:
        return f"Rejects too often: {found}. Do not trust a small p-value from this analysis."
    if low > level:
        return f"Rejects slightly too often: {found}. Doubt a p-value that is just under the level."
    if high < level:
        return f"Conservative: {found}. A small p-value stands, but the test may lack power."
    if high <= _TOLERATED * level:
        return f"Holds its level: {found}."
    return f"Inconclusive: {found}, but the rate may be as high as {high:.1%}. Raise n_sim."


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class _Simulation(Report):
    method: str
    title: str
    null_hypothesis: str
    responses: str
    settings: Mapping[str, str]
    pvalues: Array
    alpha: float
    nobs: int
    n_dropped: int
    seed: int
    notes: tuple[str, ...] = ()

    @property
    def n_sim(self) -> int:
        return self.pvalues.shape[-1]

    def _summary(self, heading: str, verdict: str, rates: "Table", note: str) -> "Summary":
        from pycit.results.tables import Summary, Table

        facts = {
            "Verdict": verdict,
            "Null hypothesis": self.null_hypothesis,
            "Test": self.title,
            "Options": ", ".join(f"{k}={text}" for k, text in self.settings.items()) or "the defaults",
            "Null responses": self.responses,
            "Rows": format_rows(self.nobs, self.n_dropped),
            "Simulations": f"{self.n_sim:,}",
            "Seed": str(self.seed),
        }
        return Summary([Table(facts.items(), title=heading), rates], [note, *self.notes])


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SizeSimulation(_Simulation):
    """The false-positive rate of one analysis on one data set.

    Attributes
    ----------
    rate : float
        The share of simulated nulls that were rejected at `alpha`.
    verdict : str
        What the rate and its interval mean, in words.
    statistics, pvalues : array
        One a simulation; NaN where the test refused the simulated response.
    n_sim, alpha, nobs, n_dropped, seed, method, title, null_hypothesis, responses, settings, notes
        How the simulation ran.
    """

    statistics: Array

    def __repr__(self) -> str:
        return f"SizeSimulation({self.method!r}, rate={self.rate:.3g}, alpha={self.alpha:g}, n_sim={self.n_sim})"

    @property
    def rate(self) -> float:
        return rejection_rate(self.pvalues, self.alpha)[0]

    @property
    def verdict(self) -> str:
        return _judge_size(self.pvalues, self.alpha)

    def conf_int(self, alpha: float = 0.05) -> tuple[float, float]:
        """Return the exact interval for `rate`. It covers the simulation's error, not the null model's."""
        return rejection_rate(self.pvalues, self.alpha, check_alpha(alpha))[1:]

    def to_frame(self) -> "DataFrame":
        """Return one row a simulation."""
        import pandas as pd

        columns = {
            "statistic": self.statistics,
            "pvalue": self.pvalues,
            "rejected": self.pvalues <= self.alpha,
        }
        return pd.DataFrame(columns).rename_axis("simulation")

    def to_dict(self) -> JsonObject:
        """Return plain values that strict JSON can hold."""
        low, high = self.conf_int()
        found = {"rate": self.rate, "ci_low": low, "ci_high": high, "verdict": self.verdict}
        return json_safe(found | {"n_sim": self.n_sim} | vars(self))

    def summary(self) -> "Summary":
        """Return a statsmodels summary: the verdict, and the rate at `alpha` and at the usual levels."""
        levels = dict.fromkeys([self.alpha, 0.01, 0.05, 0.1])
        rates = _table("Level", "Rejected", {a: rejection_rate(self.pvalues, a) for a in sorted(levels)})
        caveat = "The null responses hold only the dependence on z that can be found in these rows."
        return self._summary("Simulated false-positive rate", self.verdict, rates, caveat)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the share rejected at every level, against a valid test's diagonal. Needs matplotlib."""
        from pycit.results.simulation_plots import plot_size

        title = f"{self.method} on simulated nulls: {self.verdict.partition(':')[0].lower()}"
        return plot_size(self.pvalues, self.alpha, self.rate, self.conf_int(), title, ax)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PowerSimulation(_Simulation):
    """The power of one analysis on one data set. It says how it ran as `SizeSimulation` does.

    Attributes
    ----------
    effects : array
        In increasing order, 0 among them.
    unit : str
        What an effect measures.
    power : array
        For each effect, the share of simulations that were rejected at `alpha`.
    verdict : str
        The smallest of the effects that is found with 80% power, and a caution if the level fails.
    pvalues : array
        Effects by simulations; NaN where the test refused the simulated response.
    """

    effects: Array
    unit: str

    def __repr__(self) -> str:
        pairs = ", ".join(f"{e:g}: {p:.3g}" for e, p in zip(self.effects, self.power, strict=True))
        return f"PowerSimulation({self.method!r}, power={{{pairs}}}, alpha={self.alpha:g}, n_sim={self.n_sim})"

    def _rates(self, alpha: float = 0.05) -> Array:
        return np.array([rejection_rate(row, self.alpha, alpha) for row in self.pvalues])

    @property
    def power(self) -> Array:
        return self._rates()[:, 0]

    @property
    def verdict(self) -> str:
        rate, low, _ = self._rates()[self.effects == 0][0]
        # An equivalence test is meant to reject at no effect.
        if "margin" in self.settings:
            return f"With no effect, equivalence is shown in {rate:.1%} of the simulations."
        if low > self.alpha and rate > _TOLERATED * self.alpha:
            return f"The power is not real: {rate:.1%} of the simulations with no effect were rejected too."
        enough = self.effects[(self.power >= _WANTED_POWER) & (self.effects != 0)]
        if not len(enough):
            return f"None of these effects is found with {_WANTED_POWER:.0%} power."
        return f"The smallest of these effects found with {_WANTED_POWER:.0%} power is {min(enough, key=abs):g}."

    def conf_int(self, alpha: float = 0.05) -> Array:
        """Return the exact interval for each effect's power, one a row."""
        return self._rates(check_alpha(alpha))[:, 1:]

    def _columns(self) -> dict[str, Array]:
        return dict(zip(("power", "ci_low", "ci_high"), self._rates().T, strict=True))

    def to_frame(self) -> "DataFrame":
        """Return one row an effect: the power and its 95% interval."""
        import pandas as pd

        return pd.DataFrame(self._columns(), pd.Index(self.effects, name="effect"))

    def to_dict(self) -> JsonObject:
        """Return plain values that strict JSON can hold."""
        return json_safe(self._columns() | {"verdict": self.verdict, "n_sim": self.n_sim} | vars(self))

    def summary(self) -> "Summary":
        """Return a statsmodels summary: the verdict, and the power at each effect."""
        rates = _table("Effect", f"Power at {self.alpha:g}", dict(zip(self.effects, self._rates(), strict=True)))
        return self._summary("Simulated power", self.verdict, rates, f"An effect is the {self.unit}.")

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the power against the effect; several results can share `ax`. Needs matplotlib."""
        from pycit.results.simulation_plots import plot_power

        return plot_power(self.effects, self.power, self.conf_int(), self.alpha, self.method, self.unit, ax)


def _table(name: str, measure: str, rates: Mapping[float, Iterable[float]]) -> "Table":
    from pycit.results.tables import Table

    rows = [(f"{key:g}", *(f"{value:.3f}" for value in values)) for key, values in rates.items()]
    return Table(rows, [name, measure, "95% low", "95% high"])
