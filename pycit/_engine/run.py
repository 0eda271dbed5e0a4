"""From a checked sample to a result."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pycit._base import Array, Rows, child_seed, warn
from pycit._data import Sample
from pycit._designs import Summands
from pycit._engine.outcome import Outcome, bonferroni, twice_the_median
from pycit._engine.residuals import residuals_of_all_rows
from pycit._engine.row_order import canonical_order
from pycit._engine.scores import Scores
from pycit._learners import Learner, NuisanceStore
from pycit._nuisance import Fits, Models, Plan, Split
from pycit._nuisance.degenerate import Determined, check_classes, without_determined
from pycit._nuisance.inferred import Inferred, evident_design, residual_design
from pycit._nuisance.panels import panel_units
from pycit._nuisance.report import Report, pooled_diagnostics, usual_settings
from pycit._nuisance.serial import is_autocorrelated
from pycit._parallel import fan_out, fit_cost, in_threads, single_threaded_blas
from pycit.results import Result

_ROWS_WORTH_THREADS = 20_000
_RANDOM_SPLIT = "The p-value depends on one random split of the rows; n_repeats combines several."
_IF_GROUPED = "If the rows are only grouped, put the group in z or give cluster=."

Parts = list[tuple[Rows, Rows]]


@dataclass(frozen=True)
class Test:
    """What a test does on one split.

    If `on_split` gives scores, they are pooled over the folds and passed to `conclude` with a seed. If it
    gives an outcome, folds are combined by Bonferroni's rule. `learners` are those that it fits beside `Models`.
    """

    __test__ = False

    method: str
    title: str
    on_split: Callable[[Fits], Scores | Outcome]
    conclude: Callable[[Scores, int], Outcome] | None = None
    combine_repeats: Callable[[list[Outcome]], Outcome] = twice_the_median
    null_text: str | None = None
    learners: tuple[Learner, ...] = ()
    takes_censored: bool = False


def run(test: Test, sample: Sample, plan: Plan, models: Models) -> Result:
    if not test.takes_censored:
        sample.refuse_censored(test.method)
    with single_threaded_blas():
        sample = models.prepare(sample)
        check_classes(sample, 0 if plan.shares_rows else plan.scheme.n_folds or 0)
        # A known law is exact as it is.
        undeclared = not sample.design.declared and models.law.mean_learner is not None
        found = evident_design(sample, plan) if undeclared else None
        if found is None:
            attempt = _Attempt.of(test, sample, plan, models)
            if undeclared and not plan.is_fixed and attempt.reports:
                found = attempt.inferred_design(sample)
        if found is not None:
            try:
                attempt = _Attempt.of(test, replace(sample, design=found.design), plan, models)
            except ValueError as error:  # it may speak of clusters that the user never gave
                raise ValueError(f"{error} {found.note}") from error
            attempt = replace(attempt, outcome=attempt.outcome.noting(found.note))
        return attempt.result(test, inferred=found is not None)


@dataclass(frozen=True)
class _Attempt:
    """A test under one design. `fits` has the rows in this `order`, which `parts` refer to."""

    outcome: Outcome
    reports: list[Report]
    fits: Fits
    sample: Sample
    order: Array | None
    parts: Parts

    @classmethod
    def of(cls, test: Test, sample: Sample, plan: Plan, models: Models) -> "_Attempt":
        plan = plan.suited_to(sample, test.method, models.learner.selects_terms)
        # A known law may hold one value a row, and a split that was asked for goes by position.
        by_value = (plan.shares_rows or plan.in_sample) and models.law.mean_learner is not None
        order = canonical_order(sample) if by_value else None
        sample = sample if order is None else sample.take(order)
        parts = plan.parts(sample, child_seed(plan.seed, 0))
        fits = Fits(Split.whole(sample, plan.seed), plan, models, plan.shares_rows, NuisanceStore())
        try:
            fits = replace(fits, split=Split.whole(without_determined(sample), plan.seed))
            return cls(*_repeat(test, fits, parts), fits, sample, order, parts)
        except Determined as reason:
            warn(note := reason.message + "; p = 1.")
            outcome = Outcome(0.0, "not computed", 1.0, "not needed", "two-sided", notes=(note,))
            return cls(replace(outcome, null_text=test.null_text), [], fits, sample, order, parts)

    def inferred_design(self, given: Sample) -> Inferred | None:
        """From the test's own residuals. Where it lacks some, those at hand or the values say whether to fit them."""
        own = self._own_residuals()
        if len(own) == 2 and _sizes(self.parts, len(given))[1] == len(given):
            return residual_design(given, own["x"], own["y"])
        x, y = (dense - dense.mean(axis=0) for dense in (given.x.dense(), given.y.dense()))
        if not is_autocorrelated(own.get("x", x), own.get("y", y)) and panel_units(given.z, x, y) is None:
            return None
        try:
            scores = residuals_of_all_rows(self.fits)
        except Determined:
            return None
        rows = slice(None) if self.order is None else _positions(self.order)
        return residual_design(given, scores.left[rows], scores.right[rows])

    def _own_residuals(self) -> dict[str, Array]:
        """Those of x and y that the test found on its way, in the user's order; zero where a row was not tested."""
        found: dict[str, Array] = {}
        for (_, rows), report in zip(self.parts, self.reports, strict=False):
            for role, values in report.residuals.items():
                whole = found.setdefault(role, np.zeros((len(self.sample), values.shape[1])))
                whole[rows if self.order is None else self.order[rows]] = values
        return found

    def result(self, test: Test, inferred: bool) -> Result:
        outcome, plan, sample, parts = self.outcome, self.fits.plan, self.sample, self.parts
        settings = {"split": plan.describe(len(parts), sample.design)}
        settings |= sorted(usual_settings([report.settings for report in self.reports]).items())
        settings |= _describe(sample, self.fits.models) | sample.design.describe(self._summands(inferred))
        if plan.is_random and self.reports:
            outcome = outcome.noting(_RANDOM_SPLIT)
        if self.order is not None and outcome.residuals is not None:
            given = _positions(self.order[parts[0][1]] if len(parts) == 1 else self.order)
            outcome = replace(outcome, residuals=(outcome.residuals[0][given], outcome.residuals[1][given]))
        outcome = replace(outcome, diagnostics={**pooled_diagnostics(self.reports), **outcome.diagnostics})
        return outcome.as_result(test.method, test.title, sample, _sizes(parts, len(sample)), plan.seed, settings)

    def _summands(self, inferred: bool) -> Summands | None:
        """Of dependent rows' residuals, once the design has checked them."""
        design, pair = self.sample.design, self.outcome.residuals
        if design.units is None or not self.reports:
            return None
        if pair is None or len(pair[0]) < len(self.sample):
            if not design.ordered:
                return None  # only a series has a check that is worth a further fit
            pair = residuals_of_all_rows(self.fits).residuals
        assert pair is not None
        summands = Summands(*pair, weights=design.weights, corrected=self.fits.plan.tolerance is not None)
        try:
            design.check_persistence(summands)
        except ValueError as error:
            if not inferred:
                raise
            warn(f"{error} {_IF_GROUPED}")
        return summands


def _positions(order: Array) -> Array:
    """`np.argsort` of distinct row numbers, in linear time."""
    places = np.full(order.max() + 1, -1)
    places[order] = np.arange(len(order))
    return places[places >= 0]


def _repeat(test: Test, fits: Fits, parts: Parts) -> tuple[Outcome, list[Report]]:
    sample, plan, models = fits.split.sample, fits.plan, fits.models
    common, outcomes, reports = (test, sample, plan, models, fits.common), [], []
    for repeat in range(plan.n_repeats):
        seed = child_seed(plan.seed, repeat)
        parts = plan.parts(sample, seed) if repeat else parts
        items = [(rows, child_seed(seed, number)) for number, rows in enumerate(parts)]
        if len(items) == 1 or (models.quick and all(learner.closed_form for learner in test.learners)):
            n_jobs = plan.n_jobs if len(sample) >= _ROWS_WORTH_THREADS else 1
            done = in_threads(lambda item: _on_split(item, *common), items, n_jobs)
        else:
            learners = filter(None, (models.learner, models.law.mean_learner, *test.learners))
            cost = fit_cost(len(sample), len(sample.z.names), sum(learner.passes for learner in learners))
            done = fan_out(_on_split, items, n_jobs=plan.n_jobs, shared=common, label="folds", cost=cost)
        reports += [report for _, report in done]
        if test.conclude is None:
            outcomes.append(bonferroni([output for output, _ in done if isinstance(output, Outcome)]))
        else:
            folds = [output for output, _ in done if isinstance(output, Scores)]
            scores = folds[0] if len(folds) == 1 else Scores.pooled(folds, [rows for _, rows in parts], sample)
            outcomes.append(test.conclude(scores, child_seed(seed, -1)))
    return outcomes[0] if len(outcomes) == 1 else test.combine_repeats(outcomes), reports


def _on_split(
    item: tuple[tuple[Rows, Rows], int], test: Test, sample: Sample, plan: Plan, models: Models, store: NuisanceStore
) -> tuple[Scores | Outcome, Report]:
    fits = Fits(Split.of(sample, *item), plan, models, plan.shares_rows, store)
    return test.on_split(fits), fits.report


def _describe(sample: Sample, models: Models) -> dict[str, str]:
    settings = {} if models.loss is None else {"loss": models.loss.name}
    columns = zip(sample.x.names + sample.y.names, sample.x.levels + sample.y.levels, strict=True)
    if coding := [f"{name}: {levels[1]} vs {levels[0]}" for name, levels in columns if levels and len(levels) == 2]:
        settings["coding"] = "; ".join(coding)
    if sample.unlabeled_z is not None:
        settings["unlabeled rows"] = f"{len(sample.unlabeled_z):,}"
    return settings


def _sizes(parts: Parts, n: int) -> tuple[int, int]:
    """The typical number of training rows, and the number of rows tested in all."""
    counts = [[n if isinstance(rows, slice) else np.count_nonzero(rows) for rows in part] for part in parts]
    return round(sum(train for train, _ in counts) / len(parts)), int(sum(test for _, test in counts))
