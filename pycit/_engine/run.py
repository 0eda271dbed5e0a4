"""From a checked sample to a result."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pycit._base import Rows, child_seed, warn
from pycit._data import Sample
from pycit._engine.categories import has_cluster_effects, warn_of_thin_categories
from pycit._engine.degenerate import Determined, check_classes, without_determined
from pycit._engine.models import Models
from pycit._engine.plan import Plan
from pycit._engine.row_order import canonical_order
from pycit._engine.split import Memo, Report, Split
from pycit._engine.verdict import RowValues, Verdict, bonferroni, twice_the_median
from pycit._parallel import fan_out, fit_cost, in_threads, single_threaded_blas
from pycit.conditional._laws import Learned
from pycit.results import Result

_ROWS_WORTH_THREADS = 20_000


@dataclass(frozen=True)
class Test:
    """What a test does on one split.

    With `conclude`, `on_split` gives per-row values, which are pooled over the folds and passed on with
    a seed. Without it, `on_split` gives a verdict, and folds are combined by Bonferroni's rule.
    """

    __test__ = False

    method: str
    title: str
    on_split: Callable[[Split], Any]
    conclude: Callable[[RowValues, int], Verdict] | None = None
    combine_repeats: Callable[[list[Verdict]], Verdict] = twice_the_median
    null_text: str | None = None


def run(test: Test, sample: Sample, plan: Plan, models: Models) -> Result:
    reports: list[Report] = []
    with single_threaded_blas():
        sample = models.prepare(sample)
        check_classes(sample, 0 if plan.shares_rows else plan.scheme.n_folds or 0)
        if has_cluster_effects(sample):
            if plan.whole_clusters and not plan.shares_rows:
                raise ValueError(
                    f"With the clusters' own effects in z, {test.method} is valid only under its own split."
                )
            plan = replace(plan, cluster_effects=True)
        elif not plan.shares_rows:
            warn_of_thin_categories(sample.z)
        # A known law may hold one value a row, and a split that was asked for goes by position.
        order = None
        if (plan.shares_rows or plan.in_sample) and isinstance(models.law, Learned):
            sample = sample.take(order := canonical_order(sample))
        parts = plan.parts(sample, child_seed(plan.seed, 0))
        try:
            verdict = _repeat(test, without_determined(sample), plan, models, parts, reports)
        except Determined as reason:
            warn(note := reason.message + "; p = 1.")
            verdict = Verdict(
                0.0, "not computed", 1.0, "not needed", "two-sided", notes=(note,), null_text=test.null_text
            )
    if order is not None and verdict.residuals is not None:
        given = np.argsort(order[parts[0][1]] if len(parts) == 1 else order)
        verdict = replace(verdict, residuals=(verdict.residuals[0][given], verdict.residuals[1][given]))
    settings = {"split": plan.describe(len(parts))} | _settings(reports)
    if models.loss is not None:
        settings["loss"] = models.loss.name
    columns = zip(sample.x.names + sample.y.names, sample.x.levels + sample.y.levels, strict=True)
    if coding := [f"{name} is 1 for {levels[1]}" for name, levels in columns if levels and len(levels) == 2]:
        settings["coding"] = "; ".join(coding)
    if sample.cluster is not None:
        settings["clusters"] = f"{len(np.unique(sample.cluster)):,}"
    if sample.unlabeled_z is not None:
        settings["unlabeled rows"] = f"{len(sample.unlabeled_z):,}"
    verdict = replace(verdict, diagnostics={**_diagnostics(reports), **verdict.diagnostics})
    return verdict.as_result(test.method, test.title, sample, _sizes(parts, len(sample)), plan.seed, settings)


def _repeat(
    test: Test,
    sample: Sample,
    plan: Plan,
    models: Models,
    parts: list[tuple[Rows, Rows]],
    reports: list[Report],
) -> Verdict:
    common, verdicts = (test, sample, plan, models, Memo()), []
    about = {"tolerance": plan.tolerance, "sample": sample}
    for repeat in range(plan.n_repeats):
        seed = child_seed(plan.seed, repeat)
        parts = plan.parts(sample, seed) if repeat else parts
        items = [(rows, child_seed(seed, number)) for number, rows in enumerate(parts)]
        if models.quick or len(items) == 1:
            n_jobs = plan.n_jobs if len(sample) >= _ROWS_WORTH_THREADS else 1
            done = in_threads(lambda item: _on_split(item, *common), items, n_jobs)
        else:
            cost = fit_cost(len(sample), len(sample.z.names), models.passes)
            done = fan_out(_on_split, items, n_jobs=plan.n_jobs, shared=common, label="folds", cost=cost)
        outputs = [output for output, _ in done]
        reports += [report for _, report in done]
        if test.conclude is not None:
            verdicts.append(test.conclude(_pooled(outputs, parts, sample) | about, child_seed(seed, -1)))
        else:
            verdicts.append(outputs[0] if len(outputs) == 1 else bonferroni(outputs))
    return verdicts[0] if len(verdicts) == 1 else test.combine_repeats(verdicts)


def _on_split(
    item: tuple[tuple[Rows, Rows], int], test: Test, sample: Sample, plan: Plan, models: Models, shared: Memo
) -> tuple[Any, Report]:
    split = Split(sample, item[0], plan, models, item[1], shared)
    return test.on_split(split), split.report


def _pooled(outputs: list[RowValues], parts: list[tuple[Rows, Rows]], sample: Sample) -> RowValues:
    pooled = outputs[0]
    if len(outputs) > 1:
        pooled = {key: np.empty((len(sample), *values.shape[1:])) for key, values in pooled.items()}
        for output, (_, rows) in zip(outputs, parts, strict=True):
            for key, values in output.items():
                pooled[key][rows] = values
    pooled["row"] = np.arange(len(sample))[parts[0][1] if len(parts) == 1 else slice(None)]
    if sample.cluster is not None:
        pooled["cluster"] = sample.cluster[pooled["row"]]
    return pooled


def _sizes(parts: list[tuple[Rows, Rows]], n: int) -> tuple[int, int]:
    """The typical number of training rows, and the number of rows tested in all."""
    counts = [[n if isinstance(rows, slice) else np.count_nonzero(rows) for rows in part] for part in parts]
    return round(sum(train for train, _ in counts) / len(parts)), int(sum(test for _, test in counts))


def _settings(reports: list[Report]) -> dict[str, str]:
    """What the models came to in most of the splits."""
    if len(reports) < 2:
        return dict(sorted(reports[0].settings.items())) if reports else {}
    return {key: Counter(r.settings[key] for r in reports).most_common(1)[0][0] for key in sorted(reports[0].settings)}


def _diagnostics(reports: list[Report]) -> dict[str, float]:
    totals: dict[str, list[float]] = {}
    for report in reports:
        for key, (top, bottom) in report.ratios.items():
            total = totals.setdefault(key, [0.0, 0.0])
            total[0] += top
            total[1] += bottom
    return {key: top / bottom for key, (top, bottom) in sorted(totals.items()) if bottom > 0}
