"""The regressions on z, and the law of x given z, for one split."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from pycit._base import Array, Rows, T, child_seed
from pycit._data import Columns, Sample
from pycit._designs import Design
from pycit._learners import FitPlan, Learner, NuisanceStore, OutOfFold
from pycit._learners.folds import class_codes
from pycit._learners.losses import Loss
from pycit._nuisance.degenerate import check_not_determined
from pycit._nuisance.models import Models
from pycit._nuisance.plan import Plan
from pycit._nuisance.report import Report
from pycit._nuisance.split import Part, Split
from pycit._parallel import in_threads
from pycit.conditional._fitting import Regression
from pycit.conditional._joint import Conditional
from pycit.conditional._laws import LawFit

Role = Literal["x", "y"]

_OVERLAP = 0.05  # a fitted probability this near 0 or 1 counts as no overlap
_ROWS_WORTH_THREADS = 3000


@dataclass(frozen=True)
class Fits:
    """Each method fits, unless that fit is in a store already. No row's prediction rests on that row.

    With `all_rows`, a fit is made once on every row, for all the splits; otherwise on this split's training rows.
    """

    split: Split
    plan: Plan
    models: Models
    all_rows: bool
    common: NuisanceStore
    own: NuisanceStore = field(default_factory=NuisanceStore)
    report: Report = field(default_factory=Report)

    @property
    def loss(self) -> Loss:
        assert self.models.loss is not None
        return self.models.loss

    def on_training_rows(self) -> "Fits":
        return replace(self, all_rows=False)

    def unsplit(self) -> "Fits":
        """All the rows as one part, for what the folds share."""
        return Fits(Split.whole(self.split.sample, self.plan.seed), self.plan, self.models, self.all_rows, self.common)

    def fit_plan(self, label: str, design: Design | None = None) -> FitPlan:
        """For a further regression on this split, whose rows have this `design`."""
        return self._fit_plan(self.split.stream(label), design or Design())

    def regress(self, role: Role, learner: Learner, part: Part = "test") -> OutOfFold:
        """The regression of x or y on z, at one part's rows."""
        model = self._stored((role, learner), lambda: Regression(learner, *self._training_data(role)))
        target = self.split.sample.x if role == "x" else self.split.sample.y
        # An in-sample fit of dependent rows also needs each unit left out, for its variance.
        jackknifed = self.plan.in_sample and self.split.sample.design.units is not None and learner.is_smoother(target)
        if self.all_rows or part == "train" or jackknifed:
            fitted = self._stored((role, learner, "left out"), lambda: model.left_out).take(self._places(part))
        else:
            fitted = OutOfFold(model.at(self.split.test.z), model.description)
        return self._recorded(role, fitted, part)

    def regress_both(self, part: Part = "test") -> list[OutOfFold]:
        """The means of x and of y given z, at one part's rows."""
        sample, learner = self.split.sample, self.models.learner
        if self.all_rows and self.models.law.mean_learner == learner and sample.unlabeled_z is None:
            plan = self._fit_plan(self.plan.seed, sample.design)
            both = self._stored(
                ("x", "y", learner), lambda: learner.left_out_together(sample.z, [sample.x, sample.y], plan)
            )
            if both is not None:
                x_fit, y_fit = (fit.take(self._places(part)) for fit in both)
                return [self._recorded("x", x_fit, part), self._recorded("y", y_fit, part)]
        tasks = [lambda: self.x_mean(part), lambda: self.regress("y", learner, part)]
        at_once = self.models.quick and len(sample) >= _ROWS_WORTH_THREADS
        return in_threads(lambda task: task(), tasks, self.plan.n_jobs if at_once else 1)

    def x_mean(self, part: Part = "test") -> OutOfFold:
        learner = self.models.law.mean_learner
        return OutOfFold(self.conditional(part).mean, "") if learner is None else self.regress("x", learner, part)

    def law(self) -> LawFit:
        return self._stored("law", lambda: self.models.law.learn(*self._training_data("x")))

    def conditional(self, part: Part = "test") -> Conditional:
        """The law of x given z, at one part's rows."""
        law = self.law()
        if self.all_rows or part == "train":
            conditional = self._stored(("law", "left out"), lambda: law.at(None)).take(self._places(part))
        else:
            conditional = self._stored(("law", "test"), lambda: law.at(self.split.test.z))
        self._recorded("x", OutOfFold(conditional.mean, law.description), part)
        return conditional

    def _stored(self, key: Hashable, compute: Callable[[], T]) -> T:
        return (self.common if self.all_rows else self.own).get(key, compute)

    @property
    def _training(self) -> Sample:
        return self.split.sample if self.all_rows else self.split.train

    def _training_data(self, role: Role) -> tuple[Columns, Columns, FitPlan]:
        sample = self._training
        z, target, design = sample.z, sample.x if role == "x" else sample.y, sample.design
        if role == "x" and sample.unlabeled_x is not None and sample.unlabeled_z is not None:
            z, target = z.above(sample.unlabeled_z), target.above(sample.unlabeled_x)
            design = design.with_independent_rows(len(sample.unlabeled_z))
        seed = child_seed(self.plan.seed if self.all_rows else self.split.seed, ord(role))
        return z, target, self._fit_plan(seed, design)

    def _fit_plan(self, seed: int, design: Design) -> FitPlan:
        return FitPlan(seed, design, self.plan.n_jobs, self.plan.unit_effects)

    def _places(self, part: Part) -> Rows:
        """Where a part's rows stand among a model's training rows, which may end with unlabeled ones."""
        rows = self.split.rows[part]
        if self.all_rows and not isinstance(rows, slice):
            return np.flatnonzero(rows)
        return slice(len(self._training))

    def _recorded(self, role: Role, fit: OutOfFold, part: Part) -> OutOfFold:
        if part == "train":
            return fit
        test, whole = (sample.x if role == "x" else sample.y for sample in (self.split.test, self.split.sample))
        target: Array = test.dense()
        self.report.settings[f"{role} given z"] = fit.description
        in_sample = self.plan.in_sample and not self.all_rows
        prediction = fit.fitted if in_sample and fit.fitted is not None else fit.prediction
        self.report.record_fit(f"in_sample_r2_{role}" if in_sample else f"r2_{role}", target, prediction)
        self.report.residuals[role] = target - prediction
        check_not_determined(test, self.split.test.z, self.report.residuals[role])
        if role == "x" and target.shape[1] == 1 and class_codes(whole, 0) is not None:
            chance = (fit.prediction - whole.values.min()) / np.ptp(whole.values)
            self.report.record_mean("overlap", np.abs(chance - 0.5) <= 0.5 - _OVERLAP)
        return fit
