"""From the regressions of x and y to the outcome of the search."""

from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, fields

import numpy as np

from pycit._base import setting
from pycit._data import Sample
from pycit._engine.omnibus.findings import binned_means, components, part_table_of
from pycit._engine.omnibus.search import Search, Tested
from pycit._engine.omnibus.sides import Sides
from pycit._engine.outcome import Outcome
from pycit._engine.scores import Scores
from pycit._learners import OutOfFold
from pycit._nuisance import Fits
from pycit.results.omnibus import Component, OmnibusResult, PartTable
from pycit.results.omnibus_plots import BinnedMeans

_WORTH_CONFIRMING = 0.25  # an adjusted p-value, above any level in use
_SETTLED = 1e-6  # that of a plain covariance, beside which nothing needs confirming

describing = ContextVar("describing", default=True)


def without_findings() -> AbstractContextManager[None]:
    """Inside, a result has its p-value but no components or plot, which a graph search would throw away."""
    return setting(describing, False)


@dataclass(frozen=True)
class Found(Outcome):
    findings: tuple[Component, ...] = ()
    binned_means: BinnedMeans | None = None
    part_table: PartTable | None = None

    def as_result(
        self, method: str, title: str, sample: Sample, sizes: tuple[int, int], seed: int, settings: dict[str, str]
    ) -> OmnibusResult:
        plain = Outcome(**{field.name: getattr(self, field.name) for field in fields(Outcome)})
        findings = tuple(
            each._replace(pvalue_adjusted=min(1.0, each.pvalue_adjusted * self.pvalue_factor)) for each in self.findings
        )
        result = plain.as_result(method, title, sample, sizes, seed, settings)
        return OmnibusResult(
            **vars(result), findings=findings, binned_means=self.binned_means, part_table=self.part_table
        )


def from_fits(fits: Fits) -> Outcome:
    sides = Sides(fits.split.test, fits.regress_both(), fits.plan.seed)
    outcome = _searched(fits.split.test, sides)
    # The order of the rows is judged from these. Volatility clustering shows only in the spreads.
    for role, side in ("x", sides.x), ("y", sides.y):
        spreads = [j for j, function in enumerate(side.functions) if function.degree == 2]
        if spreads and role in fits.report.residuals:
            fits.report.residuals[role] = np.hstack(
                [fits.report.residuals[role], side.values[:, spreads] * side.residuals.std()]
            )
    return outcome


def from_residuals(scores: Scores, seed: int) -> Outcome:
    """Those of a split that was asked for, pooled over its folds."""
    sample = scores.sample
    pairs = (sample.x, scores.left), (sample.y, scores.right)
    return _searched(
        sample, Sides(sample, [OutOfFold(role.dense() - residuals, "") for role, residuals in pairs], seed)
    )


def confirmed(sample: Sample, sides: Sides) -> tuple[Search, Tested | None]:
    """A part may stand out only because its functions share a trend in z, so they get a search and a second test."""
    search = Search(sample, sides.x, sides.y)
    while (strongest := search.strongest()) and strongest.adjusted <= _WORTH_CONFIRMING:
        settled = search.is_nearly_plain(strongest.part) or search.has_plain_slope(_SETTLED)
        if settled or not sides.refit(strongest.part.x, strongest.part.y):
            break
        search = search.with_sides(sides.x, sides.y)
        # The ranks' slope had nearly the right terms already, and on sparse columns more terms add noise of their own.
        if search.is_slope(strongest.part) and (again := search.strongest()) and again.part == strongest.part:
            return search, max(strongest, again, key=lambda each: each.adjusted)
    return search, strongest


def _searched(sample: Sample, sides: Sides) -> Outcome:
    search, strongest = confirmed(sample, sides)
    if strongest is None:
        return Outcome(0.0, "not computed", 1.0, "not needed", "two-sided")
    return Found(
        strongest.outcome.statistic,
        f"{strongest.outcome.statistic_name} of the strongest part",
        strongest.adjusted,
        f"{strongest.outcome.reference}; Sidak's adjustment for {search.n_parts:,} weighted parts",
        "two-sided",
        reference_law=strongest.outcome.reference_law,
        residuals=(search.x.residuals, search.y.residuals),
        part_table=part_table_of(search),
        findings=components(search, strongest, sides) if describing.get() else (),
        binned_means=binned_means(search, strongest.part) if describing.get() else None,
    )
