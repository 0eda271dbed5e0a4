"""One split of the rows, and the regressions on z that every test starts from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from threading import RLock
from typing import Any, TypeVar
from zlib import crc32

import numpy as np

from pycit._base import Array, Rows, cached, child_seed
from pycit._data import Columns, Sample
from pycit._data.columns import take_rows
from pycit._engine.degenerate import Determined, is_rounding
from pycit._engine.losses import Loss
from pycit._engine.models import Models
from pycit._engine.noiseless import is_noiseless
from pycit._engine.plan import Plan
from pycit._learners import Folding, Learner, LeftOut
from pycit._learners.folds import class_codes
from pycit._parallel import in_threads
from pycit.conditional._fitting import Regression
from pycit.conditional._joint import Conditional
from pycit.conditional._laws import LawFit, Learned

T = TypeVar("T")

_OVERLAP = 0.05
_ROWS_WORTH_THREADS = 3000


class Memo:
    """Values that the splits of one call compute once between them."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}
        self._locks: dict[str, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {"_values": self._values, "_locks": {}}

    def get(self, key: str, compute: Callable[[], T]) -> T:
        with self._locks.setdefault(key, RLock()):
            if key not in self._values:
                self._values[key] = compute()
            return self._values[key]


@dataclass
class Report:
    """What a split says of its models. A diagnostic is a ratio of two sums, so that splits can be pooled."""

    settings: dict[str, str] = field(default_factory=dict)
    ratios: dict[str, tuple[float, float]] = field(default_factory=dict)

    def record_fit(self, key: str, target: Array, prediction: Array) -> None:
        centred, errors = target - target.mean(axis=0), target - prediction
        total, left = np.einsum("nq,nq->q", centred, centred), np.einsum("nq,nq->q", errors, errors)
        weights = 1.0 if len(total) == 1 else (total > 0) * len(target) / np.where(total > 0, total, 1)
        self.ratios[key] = float(((total - left) * weights).sum()), float((total * weights).sum())

    def record_mean(self, key: str, values: Array) -> None:
        self.ratios[key] = float(values.sum()), values.size


class Split:
    """`part` is "train" or "test" throughout. A training row's prediction never rests on that row."""

    def __init__(
        self, sample: Sample, rows: tuple[Rows, Rows], plan: Plan, models: Models, seed: int, shared: Memo
    ) -> None:
        self.sample, self.plan, self.models, self.seed = sample, plan, models, seed
        self.rows = dict(zip(("train", "test"), rows, strict=True))
        self.report = Report()
        self.shared, self._own = shared, Memo()

    def tested(self, rows: dict[str, Any]) -> dict[str, Any]:
        """Values at the test rows, with what their mean's null law needs."""
        rows = rows | {"row": np.arange(len(self.sample))[self.rows["test"]], "tolerance": self.plan.tolerance}
        return rows if self.test.cluster is None else rows | {"cluster": self.test.cluster}

    @cached
    def train(self) -> Sample:
        return self.sample if isinstance(self.rows["train"], slice) else self.sample.take(self.rows["train"])

    @cached
    def test(self) -> Sample:
        return self.sample if isinstance(self.rows["test"], slice) else self.sample.take(self.rows["test"])

    @property
    def loss(self) -> Loss:
        assert self.models.loss is not None
        return self.models.loss

    def whole(self) -> "Split":
        """All the rows as one part, for what the folds share."""
        return Split(self.sample, (slice(None), slice(None)), self.plan, self.models, self.plan.seed, self.shared)

    def stream(self, label: str) -> int:
        return child_seed(self.seed, crc32(label.encode()))

    def folding(self, label: str, cluster: Array | None = None) -> Folding:
        return self._folding(self.stream(label), cluster)

    def _folding(self, seed: int, cluster: Array | None) -> Folding:
        return Folding(seed, None if self.plan.cluster_effects else cluster, self.plan.n_jobs)

    def regress(self, role: str, learner: Learner, part: str = "test", own_rows: bool = False) -> LeftOut:
        """The regression of x or y on z, at one part's rows; with `own_rows`, never a shared one."""
        shared = self.plan.shares_rows and not own_rows
        model = self._model(
            role,
            lambda *data: Regression(learner, *data),
            "mean" if shared else f"mean {id(learner)}",
            shared,
        )
        if shared or part == "train":
            left_out = self._memo(shared).get(f"{role} left out", lambda: model.left_out)
            fitted = left_out.take(self._own_rows(part, shared))
        else:
            fitted = LeftOut(model.at(self.test.z), model.description)
        if part == "test":
            self._record(role, fitted.prediction, f"{role} given z", fitted.description)
        return fitted

    def regress_both(self, part: str) -> list[LeftOut]:
        """The regressions of x and of y on z, at one part's rows."""
        sample, learner, law = self.sample, self.models.learner, self.models.law
        if self.plan.shares_rows and law == Learned(learner) and sample.unlabeled_z is None:
            folding = self._folding(self.plan.seed, sample.cluster)
            both = self.shared.get("both", lambda: learner.left_out_together(sample.z, [sample.x, sample.y], folding))
            if both is not None:
                fits = [fit.take(self._own_rows(part, shared=True)) for fit in both]
                for role, fit in zip("xy", fits if part == "test" else (), strict=False):
                    self._record(role, fit.prediction, f"{role} given z", fit.description)
                return fits
        tasks = [lambda: self.x_mean(part), lambda: self.regress("y", learner, part)]
        at_once = self.models.quick and len(sample) >= _ROWS_WORTH_THREADS
        return in_threads(lambda task: task(), tasks, self.plan.n_jobs if at_once else 1)

    def law(self, resampled: bool = False) -> LawFit:
        """The law of x given z. It is kept from test rows that are `resampled`, whatever the plan."""
        return self._model("x", self.models.law.learn, "law", self.plan.shares_rows and not resampled)

    def conditional(self, part: str = "test", resampled: bool = False) -> Conditional:
        law, shared = self.law(resampled), self.plan.shares_rows and not resampled
        if shared or part == "train":
            whole = self._memo(shared).get("left out", lambda: law.at(None))
            return self._recorded(law, whole.take(self._own_rows(part, shared)), part)
        return self._own.get("test law", lambda: self._recorded(law, law.at(self.test.z), part))

    def backbone(self, part: str, resampled: bool) -> Array:
        """The default learner's fit of y on z.

        A test that resamples x holds y and z fixed, so it may use the fitted values themselves. Their
        residuals are small just where z is sparse, which is where the law of x errs most.
        """
        fit = self.regress("y", self.models.learner, part)
        return fit.in_sample(getattr(self, part).y.dense()) if resampled else fit.prediction

    def _memo(self, shared: bool) -> Memo:
        return self.shared if shared else self._own

    def _recorded(self, law: LawFit, conditional: Conditional, part: str) -> Conditional:
        if part == "test":
            self._record("x", conditional.mean, "x given z", law.description)
        return conditional

    def x_mean(self, part: str = "test") -> LeftOut:
        law = self.models.law
        if isinstance(law, Learned):
            return self.regress("x", law.learner, part)
        return LeftOut(self.conditional(part).mean, "")

    def _own_rows(self, part: str, shared: bool) -> Rows:
        """Where a part's rows stand among a model's training rows, which may end with unlabeled ones."""
        rows = self.rows[part]
        if shared and not isinstance(rows, slice):
            return np.flatnonzero(rows)
        return slice(len(self.sample if shared else self.train))

    def _model(self, role: str, fit: Callable[[Columns, Columns, Folding], T], kind: str, shared: bool) -> T:
        def compute() -> T:
            sample = self.sample if shared else self.train
            z, target, cluster = sample.z, getattr(sample, role), sample.cluster
            if role == "x" and sample.unlabeled_x is not None and sample.unlabeled_z is not None:
                z, target = z.above(sample.unlabeled_z), target.above(sample.unlabeled_x)
                if cluster is not None:
                    cluster = np.concatenate([cluster, cluster.max() + 1 + np.arange(len(sample.unlabeled_z))])
            seed = child_seed(self.plan.seed if shared else self.seed, ord(role))
            return fit(z, target, self._folding(seed, cluster))

        return self._memo(shared).get(role + kind, compute)

    def _record(self, role: str, prediction: Array, label: str, description: str) -> None:
        whole, rows = getattr(self.sample, role), self.rows["test"]
        target = whole.with_values(take_rows(whole.values, rows)).dense()
        self.report.settings[label] = description
        key = f"in_sample_r2_{role}" if self.plan.in_sample else f"r2_{role}"
        self.report.record_fit(key, target, prediction)
        explained, total = self.report.ratios[key]
        if total > 0 and explained > (1 - 1e-9) * total and is_rounding(target - prediction, target).all():
            raise Determined(whole.names)
        if not any(whole.levels):
            z = self.test.z
            if all(is_noiseless(z, *pair) for pair in zip(target.T, (target - prediction).T, strict=True)):
                raise Determined(whole.names)
        if role == "x" and target.shape[1] == 1 and class_codes(whole, 0) is not None:
            chance = (prediction - whole.values.min()) / np.ptp(whole.values)
            self.report.record_mean("overlap", np.abs(chance - 0.5) <= 0.5 - _OVERLAP)
