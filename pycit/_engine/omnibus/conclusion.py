"""From the regressions of x and y to the outcome of the search."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, fields

from pycit._base import setting
from pycit._data import Sample
from pycit._engine.omnibus.findings import components, profile
from pycit._engine.omnibus.search import Search
from pycit._engine.omnibus.sides import sides_of
from pycit._engine.outcome import Outcome
from pycit._engine.scores import Scores
from pycit._learners import OutOfFold
from pycit._nuisance import Fits
from pycit.results.omnibus import Component, OmnibusResult, Profile

_describing = ContextVar("describing", default=True)


def without_findings() -> AbstractContextManager[None]:
    """Inside, a result has its p-value but no components or plot, which a graph search would throw away."""
    return setting(_describing, False)


@dataclass(frozen=True)
class Found(Outcome):
    findings: tuple[Component, ...] = ()
    profile: Profile | None = None

    def as_result(
        self, method: str, title: str, sample: Sample, sizes: tuple[int, int], seed: int, settings: dict[str, str]
    ) -> OmnibusResult:
        plain = Outcome(**{field.name: getattr(self, field.name) for field in fields(Outcome)})
        findings = tuple(
            each._replace(pvalue_adjusted=min(1.0, each.pvalue_adjusted * self.pvalue_factor)) for each in self.findings
        )
        return OmnibusResult.of(plain.as_result(method, title, sample, sizes, seed, settings), findings, self.profile)


def from_fits(fits: Fits) -> Outcome:
    return _searched(fits.split.test, fits.regress_both(), fits.plan.seed)


def from_residuals(scores: Scores, seed: int) -> Outcome:
    """Those of a split that was asked for, pooled over its folds."""
    sample = scores.sample
    pairs = (sample.x, scores.left), (sample.y, scores.right)
    return _searched(sample, [OutOfFold(role.dense() - residuals, "") for role, residuals in pairs], seed)


def _searched(sample: Sample, both: Sequence[OutOfFold], seed: int) -> Outcome:
    search = Search(sample, *sides_of(sample, both, seed))
    if (strongest := search.strongest()) is None:
        return Outcome(0.0, "not computed", 1.0, "not needed", "two-sided")
    return Found(
        strongest.outcome.statistic,
        f"{strongest.outcome.statistic_name} of the strongest part",
        strongest.adjusted,
        f"{strongest.outcome.reference}; Sidak's adjustment for {search.n_parts:,} weighted parts",
        "two-sided",
        reference_law=strongest.outcome.reference_law,
        residuals=(search.x.residuals, search.y.residuals),
        findings=components(search, strongest) if _describing.get() else (),
        profile=profile(search, strongest.part) if _describing.get() else None,
    )
