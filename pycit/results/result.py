"""The result of one test."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING

from pycit._base import Array, check_alpha, check_choice
from pycit.results.effect import Effect
from pycit.results.report import JsonObject, Report, json_safe
from pycit.results.wording import capitalised, format_number, format_pvalue, format_rows, independence, list_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

    from pycit.results.tables import Summary

_NOT_IN_JSON = {
    *("null_distribution", "reference_law", "effect", "contrasts", "residuals", "joint"),
    *("null_text", "pvalue_factor", "resampling_error"),
}


class NoEstimandError(ValueError, AttributeError):
    """The test estimates no effect. As an AttributeError too, it lets ``hasattr`` answer."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(Report):
    """The result of a conditional independence test. It is immutable and can be pickled.

    Attributes
    ----------
    method, title : str
        The test's name as a function and in words.
    statistic, pvalue : float
    statistic_name, reference, alternative : str
        What the statistic is, what it is compared with, and which tail counts.
    x_names, y_names, z_names : tuple of str
    nobs, n_dropped, n_train, n_test : int
        Rows used, dropped (as incomplete, or of no weight), fitted on and tested on.
    seed : int
        Pass it as ``rng`` to repeat the result.
    null_distribution : ndarray or None
        The resampled statistics; None where the reference has a closed form.
    reference_law : tuple or None
        That closed form: ``("t", df)``, normal at infinite df, or ``("chi2", df)``.
    settings, diagnostics : mapping
        How the test ran, as text, and how well its models fit, as numbers.
    notes : tuple of str
    effect : Effect or None
        The source of `estimate`, `std_error` and `conf_int`.
    contrasts : tuple of Effect
        Where x has several levels or columns, the effect of each: the source of `effects`.
    residuals : tuple of ndarray or None
        Those of x and of y given z, in the tests built on residuals.
    null_text : str or None
        The null hypothesis, where it is not conditional independence.
    pvalue_factor : int
        What the p-value was multiplied by, to combine folds or repeats.
    resampling_error : float or None
        The standard error of a p-value from importance sampling, before `pvalue_factor`.
    joint : tuple of ndarray or None
        Where the test combines several standard normal statistics, those and their correlation.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 200))
    >>> result = pycit.gcm(x, x + z + noise, z, rng=0)
    >>> result.null_hypothesis, result.pvalue < 0.001
    ('y is independent of x given z', True)
    """

    method: str
    title: str
    statistic: float
    statistic_name: str
    pvalue: float
    reference: str
    alternative: str
    x_names: tuple[str, ...]
    y_names: tuple[str, ...]
    z_names: tuple[str, ...]
    nobs: int
    n_dropped: int
    n_train: int
    n_test: int
    seed: int
    null_distribution: Array | None = None
    reference_law: tuple[str, float] | None = None
    settings: Mapping[str, str] = field(default_factory=dict)
    diagnostics: Mapping[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    effect: Effect | None = None
    contrasts: tuple[Effect, ...] = ()
    residuals: tuple[Array, Array] | None = None
    null_text: str | None = None
    pvalue_factor: int = 1
    resampling_error: float | None = None
    joint: tuple[Array, Array] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self).update(statistic=float(self.statistic), pvalue=float(self.pvalue))

    def __repr__(self) -> str:
        numbers = f"statistic={format_number(self.statistic)}, pvalue={format_pvalue(self.pvalue)}"
        return f"Result(method={self.method!r}, {numbers}, nobs={self.nobs})"

    @property
    def null_hypothesis(self) -> str:
        """The null hypothesis in the user's names."""
        return self.null_text or independence(self.x_names, self.y_names, self.z_names)

    @property
    def monte_carlo_error(self) -> float | None:
        """The standard error that resampling adds to the p-value; None without resampling."""
        if self.null_distribution is None or not len(self.null_distribution):
            return None
        if self.resampling_error is not None:
            return float(self.resampling_error * self.pvalue_factor)
        return math.sqrt(self.pvalue * (self.pvalue_factor - self.pvalue) / len(self.null_distribution))

    @property
    def estimate(self) -> float:
        """The estimate of ``effect.estimand``."""
        return float(self._effect().estimate)

    @property
    def std_error(self) -> float:
        """The standard error of `estimate`."""
        return float(self._effect().std_error)

    def conf_int(self, alpha: float = 0.05) -> tuple[float, float]:
        """Return the two-sided interval of level ``1 - alpha``; ``(-inf, inf)`` if it is unbounded."""
        return self._effect().conf_int(alpha)

    def _effect(self) -> Effect:
        if self.contrasts:
            raise NoEstimandError(
                f"This result has {len(self.contrasts)} estimates, so no estimand of its own: see effects()."
            )
        if self.effect is None:
            raise NoEstimandError(
                f"This {self.method} result has no estimand, so no estimate, standard error or interval. "
                "gcm gives them for a numeric, binary, ordered or censored y."
            )
        return self.effect

    def _named_effects(self) -> tuple[Effect, ...]:
        if self.effect is None:
            return self.contrasts
        if self.effect.name:
            return (self.effect,)
        return (replace(self.effect, name=list_names(self.x_names, 3), pvalue=self.pvalue),)

    def effects(self, alpha: float = 0.05) -> "DataFrame":
        """Return a row for each level of x against its reference, or for each column given the others.

        The columns are `estimate`, `std_error`, `ci_low`, `ci_high` and `pvalue`. The intervals have level
        ``1 - alpha``, and neither they nor the p-values are adjusted for the number of rows.
        """
        import pandas as pd

        records = [_effect_record(effect, alpha) for effect in self._named_effects() or [self._effect()]]
        return pd.DataFrame(records).set_index("effect")

    def summary(self, alpha: float = 0.05) -> "Summary":
        """Return a statsmodels summary, with any interval at level ``1 - alpha``."""
        from pycit.results.summary import summarize

        pvalue, notes = format_pvalue(self.pvalue), list(self.notes)
        if self.monte_carlo_error is not None:
            pvalue += f" (Monte Carlo standard error {self.monte_carlo_error:.2g})"
        draws = self.null_distribution
        if draws is not None and math.isclose(self.pvalue * (len(draws) + 1), self.pvalue_factor):
            notes.append(f"The p-value is the smallest that {len(draws):,} resamples can give.")
        facts = {"Null hypothesis": self.null_hypothesis, "p-value": pvalue} | describe_run(self)
        facts |= {"Statistic": f"{format_number(self.statistic)} ({self.statistic_name})", "Seed": str(self.seed)}
        names, effects = {"x_names": self.x_names, "y_names": self.y_names}, self._named_effects()
        return summarize(self.title, facts, effects, self.diagnostics, notes, alpha=check_alpha(alpha), **names)

    def to_dict(self) -> JsonObject:
        """Return all but the arrays as plain values, with None for what is absent or infinite."""
        effect = self.effect
        rows = [_effect_record(each, 0.05) for each in self._named_effects()]
        return json_safe(
            {each.name: getattr(self, each.name) for each in fields(Result) if each.name not in _NOT_IN_JSON}
            | {
                "null_hypothesis": self.null_hypothesis,
                "n_resamples": None if self.null_distribution is None else len(self.null_distribution),
                "monte_carlo_error": self.monte_carlo_error,
                "estimand": next((each.estimand for each in self._named_effects()), None),
                "estimate": effect and effect.estimate,
                "std_error": effect and effect.std_error,
                "conf_int": effect and (rows[0]["ci_low"], rows[0]["ci_high"]),
                "effects": rows,
            }
        )

    def to_frame(self, alpha: float = 0.05) -> "DataFrame":
        """Return the main numbers as one row of a pandas frame, indexed by the method."""
        import pandas as pd

        return pd.DataFrame([as_record(self, check_alpha(alpha))], pd.Index([self.method], name="method"))

    def plot(self, kind: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw on `ax`, or on a new figure, and return the axes. Needs matplotlib.

        Parameters
        ----------
        kind : {"null", "effects", "residuals"}, optional
            The null distribution with the observed statistic, the rows of `effects` with their intervals, or y's
            residuals against x's. By default the effects if there are several, and otherwise the null distribution.
        ax : matplotlib.axes.Axes, optional
        """
        from pycit.results.result_plots import plot_effects, plot_null, plot_residuals

        title = f"{self.method} test of the null: {self.null_hypothesis}"
        if kind is None:
            has_null = self.null_distribution is not None or self.reference_law is not None
            kind = "effects" if self.contrasts or (self.effect and not has_null) else "null"
        if check_choice(kind, ("null", "effects", "residuals"), "kind") == "effects":
            return plot_effects(self._named_effects() or [self._effect()], title, ax)
        if kind == "residuals":
            if self.residuals is None:
                raise ValueError(
                    f"A {self.method} result has no residuals; the tests on residuals, such as gcm, keep theirs."
                )
            return plot_residuals(self.residuals, self.x_names, self.y_names, title, ax)
        if self.null_distribution is None and self.reference_law is None:
            raise ValueError(f"This {self.method} result has no null distribution to plot.")
        labels = {"title": title, "statistic_name": self.statistic_name, "reference": self.reference}
        return plot_null(self.statistic, self.pvalue, self.null_distribution, self.reference_law, ax, **labels)


def _effect_record(effect: Effect, alpha: float) -> JsonObject:
    low, high = effect.conf_int(alpha)
    numbers = {"estimate": effect.estimate, "std_error": effect.std_error, "ci_low": low, "ci_high": high}
    return {"effect": effect.name, **numbers, "pvalue": effect.pvalue}


def as_record(result: Result, alpha: float) -> dict[str, float]:
    """Return the numbers that stand in a result's row of a frame."""
    record = {"statistic": result.statistic, "pvalue": result.pvalue}
    if result.effect is not None:
        low, high = result.conf_int(alpha)
        record |= {"estimate": result.estimate, "std_error": result.std_error, "ci_low": low, "ci_high": high}
    return record | {"nobs": result.nobs}


def describe_run(result: Result) -> dict[str, str]:
    """Return how the test was run, as labels and text."""
    sides = "two-sided" if result.alternative == "two-sided" else f"one-sided ({result.alternative})"
    return {
        "Statistic": result.statistic_name,
        "Reference": result.reference,
        "Alternative": sides,
        "Rows": format_rows(result.nobs, result.n_dropped),
        "Use of rows": f"{result.n_train:,} to fit, {result.n_test:,} to test",
        **{capitalised(label): text for label, text in result.settings.items()},
    }
