"""The learners, the law and the loss of one call."""

from dataclasses import dataclass, replace
from typing import Any

from pycit._data import Sample
from pycit._data.checks import MAX_LEVELS
from pycit._engine.losses import Loss
from pycit._learners import Auto, Learner, LearnerLike, as_learner
from pycit.conditional._custom import as_law
from pycit.conditional._laws import Law, Learned

# Regressions on indicators can stray outside (0, 1), where the exact log loss would be all outliers.
_LEAST_SMOOTHED_PROBABILITY = 0.02


@dataclass(frozen=True)
class Models:
    """`loss` is None in tests on residuals; `second` is the other regression on z that some tests need."""

    learner: Learner
    law: Law
    loss: Loss | None = None
    second: Learner | None = None

    @classmethod
    def of(
        cls,
        learner: LearnerLike,
        x_model: Any = "auto",
        loss: Loss | None = None,
        second: Learner | None = None,
    ) -> "Models":
        learner = as_learner(learner)
        if loss is not None and (isinstance(learner, Auto) or second is not None):
            loss = replace(loss, least_probability=_LEAST_SMOOTHED_PROBABILITY)
        return cls(learner, as_law(x_model), loss, second)

    @property
    def quick(self) -> bool:
        return self.learner.closed_form and self.law.closed_form and (self.second or self.learner).closed_form

    @property
    def passes(self) -> float:
        """Over the data, in one fit of each model."""
        learners = self.learner, self.second, self.law.learner if isinstance(self.law, Learned) else None
        return sum(learner.passes for learner in learners if learner is not None)

    @property
    def law_is_auto(self) -> bool:
        return isinstance(self.law, Learned) and isinstance(self.law.learner, Auto)

    def prepare(self, sample: Sample) -> Sample:
        """Tests on a loss predict one y, and read its values as labels where the loss or learner does."""
        y = sample.y
        if self.loss is None:
            return sample
        if len(y.names) > 1:
            raise ValueError(f"This test takes one y column, not {len(y.names)}; gcm and resit take several.")
        if self.loss.name != "log" and not self.learner.wants_classes():
            return sample
        factor = y.as_factor()
        if y.levels[0] is None and len(factor.levels[0] or ()) > min(MAX_LEVELS, len(y) // 4):
            asked = "loss='log'" if self.loss.name == "log" else "A classifier as learner"
            raise ValueError(f"{asked} needs classes, but {y.names[0]!r} is continuous.")
        return replace(sample, y=factor)
