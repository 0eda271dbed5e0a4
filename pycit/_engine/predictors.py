"""g(x, z), fitted on a split's training rows."""

import numpy as np

from pycit._base import Array, cached
from pycit._data import Columns
from pycit._engine.sections import GeneralSection, LinearSection, Section, predict_at
from pycit._engine.split import Split
from pycit._engine.verdict import RowValues
from pycit._engine.x_fit import AutoSection, Shrinker
from pycit._engine.x_part import Features, XPart
from pycit._learners import Auto, Fit, Learner, LinearFit
from pycit._learners.base import numbers
from pycit.conditional._joint import Conditional
from pycit.conditional._resampling import Observed


def section_of(fit: Fit, x: Columns, z: Columns) -> Section:
    return LinearSection(fit, x, z) if isinstance(fit, LinearFit) else GeneralSection(fit, x.take(slice(0)), z)


def features_under(split: Split, laws: list[Conditional], resampled: bool) -> dict[str, Features]:
    """The default g's features in each part, centred under that part's law."""
    train, seed = split.train, split.stream("features")
    part = XPart(train.x, train.z, train.y.dense() - split.backbone("train", resampled), laws[0])
    return {"train": part.at(train.z, laws[0], seed), "test": part.at(split.test.z, laws[1], seed // 2)}


def _features(split: Split, resampled: bool) -> dict[str, Features]:
    if resampled or not split.plan.shares_rows:
        return features_under(split, [split.conditional(part, resampled) for part in split.rows], resampled)

    def of_all_rows() -> Features:
        whole = split.whole()
        law, sample = whole.conditional(), whole.sample
        part = XPart(sample.x, sample.z, sample.y.dense() - whole.backbone("test", False), law)
        return part.at(sample.z, law, whole.stream("features"))

    split.conditional()  # for its diagnostics
    features = split.shared.get("features", of_all_rows)
    return {part: features.take(rows) for part, rows in split.rows.items()}


class Predictor:
    """`section` is g at the test rows' z, and `prediction` is g at their own x.

    `backbone` is the part of g that is known not to depend on x: zero, except for the default learner.
    """

    def __init__(self, split: Split, resampled: bool = False) -> None:
        self._split, self._resampled = split, resampled
        train, test, learner = split.train, split.test, split.models.learner
        self.backbone: dict[str, Array | float] = {"train": 0.0, "test": 0.0}
        self.section: Section
        if isinstance(learner, Auto):
            self.backbone = {part: split.backbone(part, resampled) for part in self.backbone}
            features, x = _features(split, resampled), train.x.values
            shrinker = Shrinker(features["train"], train.y.dense() - self.backbone["train"], x[None])
            self._coefficients = shrinker.fit(Observed(x).tiles())
            self._on_train = features["train"]
            self.section = AutoSection(np.asarray(self.backbone["test"]), features["test"], self._coefficients)
            description = self.section.description
        else:
            self._fit = learner.fit(train.x.beside(train.z), train.y, split.folding("g"))
            self.section, description = section_of(self._fit, test.x, test.z), self._fit.description
        self.prediction = predict_at(self.section, test.x.values)
        split.report.settings["y given x and z"] = description
        left_out = self.prediction
        if resampled and isinstance(learner, Auto):
            left_out = left_out - self.backbone["test"] + split.backbone("test", resampled=False)
        split.report.record_fit("r2_full", test.y.dense(), left_out)

    def gaps(self, without_x: Array) -> RowValues:
        """Each test row's loss under a prediction that does not know x, less its loss under g.

        A g that ignores x is no evidence for it, whatever rounding or another fit makes of the difference.
        """
        test, loss = self._split.test, self._split.loss
        if self.ignores_x:
            without_x = self.prediction
        y = test.y.dense()
        return {
            "score": loss.each(y, without_x) - loss.each(y, self.prediction),
            "left": self.prediction - without_x,
            "right": -loss.gradient(y, without_x),
            "fitted": without_x + (y - without_x) / len(self._split.sample),
        }

    @cached
    def ignores_x(self) -> bool:
        if isinstance(self.section, AutoSection):
            return False
        x = self._split.test.x.values
        order = np.argsort(x[:, 0])
        swapped = np.empty_like(x)
        swapped[order] = x[order[::-1]]
        return bool(np.ptp(x, axis=0).any()) and np.array_equal(predict_at(self.section, swapped), self.prediction)

    @cached
    def beyond_backbone(self) -> Array:
        """g less its backbone, at the training rows."""
        train = self._split.train
        if not isinstance(self.section, AutoSection):
            return self._fit.predict(train.x.beside(train.z))
        return predict_at(AutoSection(np.zeros((len(train), 1)), self._on_train, self._coefficients), train.x.values)

    def regress_on_z(self, learner: Learner) -> Fit:
        """The regression of g, less its backbone, on z: over the training and the unlabeled rows."""
        split = self._split
        z, target, cluster = split.train.z, self.beyond_backbone, split.train.cluster
        extra_x, extra_z = split.sample.unlabeled_x, split.sample.unlabeled_z
        if extra_x is not None and extra_z is not None:
            if isinstance(self.section, AutoSection):
                features = self._on_train.part.at(
                    extra_z, split.law(self._resampled).at(extra_z), split.stream("unlabeled")
                )
                extra = predict_at(
                    AutoSection(np.zeros((len(extra_z), 1)), features, self._coefficients), extra_x.values
                )
            else:
                extra = self._fit.predict(extra_x.beside(extra_z))
            z, target, cluster = z.above(extra_z), np.concatenate([target, extra]), None
        if isinstance(self.section, AutoSection):
            learner = learner.for_prediction()  # the features are centred given z, so little is left to fit
        return learner.fit(z, numbers(target), split.folding("h", cluster))
