"""g(x, z) from any learner, which is given x's columns and then z's."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pycit._base import Array, Rows
from pycit._chunks import row_tiles
from pycit._data import Columns, Sample
from pycit._data.checks import MAX_LEVELS
from pycit._joint.at_z import AtZ, Refits, gathered, predict_at
from pycit._learners import Fit, FitPlan, Learner
from pycit._learners.fit import numbers
from pycit._learners.losses import Loss
from pycit._nuisance import Fits
from pycit._parallel import fit_cost
from pycit.conditional._joint import Conditional, Draws
from pycit.conditional._resampling import Resampler, Tiles

_BATCH_CELLS = 1 << 22
_PREDICTIONS_A_FIT = 100  # in cost


@dataclass(frozen=True)
class JointModel:
    """g, fitted on a split's training rows: `at_z` at the test rows' z, and `prediction` at their own x too.

    g is a reduced-model fit on z, which is zero for most learners, plus a part in x. `x_part` gives that part
    at the training rows, or at other rows' x and z.
    """

    at_z: AtZ
    prediction: Array
    x_part: Callable[[tuple[Columns, Columns] | None], Array]
    ignores_x: bool
    reduced_train: Array | float = 0.0
    reduced_test: Array | float = 0.0


class Family:
    """A way to fit g on one split, once or again for each resampled x."""

    def __init__(self, fits: Fits) -> None:
        self.fits, self.split = fits, fits.split

    def fit(self, resampled: bool = False) -> JointModel:
        """With `resampled`, nothing in g may rest on the test rows' x."""
        train, test = self.split.train, self.split.test
        fit = self.fits.models.learner.fit(train.x.beside(train.z), train.y, self.fits.fit_plan("g", train.design))
        at_z = self.at_test_z(fit)
        prediction = predict_at(at_z, test.x.values)
        self.record(fit.description, prediction)

        def x_part(rows: tuple[Columns, Columns] | None) -> Array:
            return fit.predict(Columns.beside(*(rows or (train.x, train.z))))

        return JointModel(at_z, prediction, x_part, _ignores_x(at_z, test.x.values, prediction))

    def fit_to_average(self) -> JointModel:
        """The g whose loss is compared with that of its own average over x. A user's learner stays as it is."""
        return self.fit()

    def at_test_z(self, fit: Fit) -> AtZ:
        test = self.split.test
        cost = fit_cost(len(test), len(test.z.names), self.fits.models.learner.passes) / _PREDICTIONS_A_FIT
        return _AnyAtZ(fit, test.x.take(slice(0)), test.z, cost)

    def without_x(self, learner: Learner) -> Array:
        """A prediction from z alone to compare g with, fitted on the same rows as g."""
        return self.fits.on_training_rows().regress("y", learner).prediction

    def regress_on_z(self, g: JointModel, learner: Learner) -> Fit:
        """The regression of g's part in x on z, over the training and the unlabeled rows."""
        sample, train = self.split.sample, self.split.train
        if sample.unlabeled_x is None or sample.unlabeled_z is None:
            return learner.fit(train.z, numbers(g.x_part(None)), self.fits.fit_plan("h", train.design))
        design = train.design.with_independent_rows(len(sample.unlabeled_z))
        target = np.concatenate([g.x_part(None), g.x_part((sample.unlabeled_x, sample.unlabeled_z))])
        return learner.fit(train.z.above(sample.unlabeled_z), numbers(target), self.fits.fit_plan("h", design))

    def refits(self, laws: list[Conditional] | None, train_resampler: Resampler) -> Refits:
        """`laws` are those by which x is resampled in the two parts, if any."""
        split = self.split
        return _AnyRefits(self.fits.models.learner, split.train, split.test, self.fits.loss, split.stream("g"))

    def record(self, description: str, prediction: Array) -> None:
        self.fits.report.settings["y given x and z"] = description
        self.fits.report.record_fit("r2_full", self.split.test.y.dense(), prediction)


def _ignores_x(at_z: AtZ, x: Array, prediction: Array) -> bool:
    """Whether the prediction stays the same when x is put in reverse order."""
    order = np.argsort(x[:, 0])
    swapped = np.empty_like(x)
    swapped[order] = x[order[::-1]]
    return bool(np.ptp(x, axis=0).any()) and np.array_equal(predict_at(at_z, swapped), prediction)


@dataclass(frozen=True)
class _AnyAtZ:
    """Asks the learner for many draws at a time."""

    fit: Fit
    layout: Columns
    z: Columns
    cost: float
    affine = False

    def predict(self, rows: Rows, draws: Draws) -> Array:
        z, (n, n_draws) = self.z.take(rows), draws[0].shape
        width = min(z.dense_width, MAX_LEVELS + len(z.names)) + self.layout.dense_width
        step = max(1, _BATCH_CELLS // (n_draws * width))
        batches = []
        for some in row_tiles(n, step):
            x = self.layout.with_values(np.column_stack([column[some].ravel() for column in draws]))
            batches.append(self.fit.predict(x.beside(z.with_values(np.repeat(z.values[some], n_draws, axis=0)))))
        return np.concatenate(batches).reshape(n, n_draws, -1)


@dataclass(frozen=True)
class _AnyRefits:
    learner: Learner
    train: Sample
    test: Sample
    loss: Loss
    seed: int  # the same for every refit, so that the risks differ by x alone

    @property
    def description(self) -> str:
        return self.learner.name

    @property
    def cost(self) -> float:
        return fit_cost(len(self.train), len(self.train.z.names), self.learner.passes)

    def risks(self, train: Tiles, test: Tiles) -> Array:
        pairs = zip(gathered(train, len(self.train)), gathered(test, len(self.test)), strict=True)
        return np.array([self._risk(*pair) for pair in pairs])

    def _risk(self, train_x: Array, test_x: Array) -> float:
        train, test = self.train, self.test
        fit = self.learner.fit(train.x.with_values(train_x).beside(train.z), train.y, FitPlan(self.seed))
        prediction = fit.predict(test.x.with_values(test_x).beside(test.z))
        return float(self.loss.each(test.y.dense(), prediction).mean())
