"""The learner, the law and the loss of one call."""

from dataclasses import dataclass, replace

from pycit._base import LearnerLike
from pycit._data import Sample
from pycit._data.checks import MAX_LEVELS
from pycit._learners import Learner, as_learner
from pycit._learners.losses import Loss
from pycit.conditional._custom import as_law
from pycit.conditional._laws import Law


@dataclass(frozen=True)
class Models:
    """`loss` is None in tests on residuals."""

    learner: Learner
    law: Law
    loss: Loss | None = None

    @classmethod
    def of(cls, learner: LearnerLike, x_model: LearnerLike = "auto", loss: Loss | None = None) -> "Models":
        learner = as_learner(learner)
        return cls(learner, as_law(x_model), loss and learner.suited(loss))

    @property
    def quick(self) -> bool:
        return self.learner.closed_form and self.law.closed_form

    def prepare(self, sample: Sample) -> Sample:
        """Tests on a loss predict one y, and read its values as labels where the loss or learner does.

        Tests on residuals read a categorical in its own order, unless a model of the user's goes by its labels.
        """
        y = sample.y
        if self.loss is None:
            learners = self.law.mean_learner, self.learner
            return sample.in_own_order(*(bool(model and not model.frozen) for model in learners))
        if len(y.names) > 1:
            raise ValueError(f"This test takes one y column, not {len(y.names)}; gcm and resit take several.")
        if self.loss.name != "log" and not self.learner.wants_classes():
            return sample
        factor = y.as_factor()
        if y.levels[0] is None and len(factor.levels[0] or ()) > min(MAX_LEVELS, len(y) // 4):
            asked = "loss='log'" if self.loss.name == "log" else "A classifier as learner"
            raise ValueError(f"{asked} needs classes, but {y.names[0]!r} is continuous.")
        return replace(sample, y=factor)
