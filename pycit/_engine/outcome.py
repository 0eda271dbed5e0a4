"""What a test concludes from one set of rows, and how several conclusions are combined."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import erfc, inf, sqrt

import numpy as np

from pycit._base import Array, Option
from pycit._data import Sample
from pycit.results import Effect, Result

ALTERNATIVES = ("two-sided", "greater", "less")
SMALLEST_PVALUE = 1e-300


@dataclass(frozen=True)
class Outcome:
    """The fields of a `Result` that come from the statistic."""

    statistic: float
    statistic_name: str
    pvalue: float
    reference: str
    alternative: str
    null_distribution: Array | None = None
    reference_law: tuple[str, float] | None = None
    effect: Effect | None = None
    contrasts: tuple[Effect, ...] = ()
    residuals: tuple[Array, Array] | None = None
    null_text: str | None = None
    diagnostics: Mapping[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    pvalue_factor: int = 1
    resampling_error: float | None = None
    joint: tuple[Array, Array] | None = None

    def noting(self, note: str, **changes: Option) -> "Outcome":
        return replace(self, notes=(*self.notes, note), **changes)

    def times(self, factor: int, note: str) -> "Outcome":
        return self.noting(note, pvalue=min(1.0, factor * self.pvalue), pvalue_factor=factor * self.pvalue_factor)

    def as_result(
        self, method: str, title: str, sample: Sample, sizes: tuple[int, int], seed: int, settings: dict[str, str]
    ) -> Result:
        return Result(
            method=method,
            title=title,
            x_names=sample.x.names,
            y_names=sample.y.names,
            z_names=sample.z.names,
            nobs=len(sample),
            n_dropped=sample.n_dropped,
            n_train=sizes[0],
            n_test=sizes[1],
            seed=seed,
            settings=settings,
            **vars(self),
        )


def tail(statistic: float, alternative: str, df: float = inf) -> float:
    """A t or normal p-value, from the survival function so that tiny ones keep their digits."""
    far = {"greater": statistic, "less": -statistic, "two-sided": abs(statistic)}[alternative]
    if df == inf:
        one_side = erfc(far / sqrt(2)) / 2
    else:
        from scipy.special import stdtr

        one_side = float(stdtr(df, -far))
    return max(min(1.0, one_side * (2 if alternative == "two-sided" else 1)), SMALLEST_PVALUE)


def bonferroni(outcomes: list[Outcome]) -> Outcome:
    """For folds whose statistics cannot be pooled, because each one's x trained the others' models."""
    if len(outcomes) == 1:
        return outcomes[0]
    best = min(outcomes, key=lambda outcome: outcome.pvalue)
    effects = [outcome.effect for outcome in outcomes if outcome.effect is not None]
    effect = None
    if effects:
        # The mean of the standard errors bounds that of the mean, however the folds depend on each other.
        estimate, error = np.mean([(e.estimate, e.std_error) for e in effects], axis=0)
        effect = replace(effects[0], estimate=estimate, std_error=error)
    note = f"The p-value is {len(outcomes)} times that of the best fold (Bonferroni), which is shown."
    return replace(best, effect=effect).times(len(outcomes), note)


def twice_the_median(outcomes: list[Outcome]) -> Outcome:
    """Valid however the repeats depend on each other."""
    median = sorted(outcomes, key=lambda outcome: outcome.pvalue)[len(outcomes) // 2]
    note = "The figures are the median repeat's, with its p-value doubled and its interval widened to agree."

    def widened(effect: Effect) -> Effect:
        return replace(effect, alpha_divisor=2, pvalue=float(np.minimum(2 * effect.pvalue, 1.0)))

    effects = {"effect": median.effect and widened(median.effect), "contrasts": tuple(map(widened, median.contrasts))}
    return replace(median, **effects).times(2, note)  # type: ignore[arg-type]


def mean_statistic(outcomes: list[Outcome]) -> Outcome:
    first, statistic = outcomes[0], float(np.mean([outcome.statistic for outcome in outcomes]))
    pvalue = tail(statistic, first.alternative, first.reference_law[1] if first.reference_law else inf)
    return first.noting("The statistic is the mean over the repeats.", statistic=statistic, pvalue=pvalue)
