"""g(x, z) from a linear model, whose predictions and refits have closed forms."""

from dataclasses import dataclass

import numpy as np

from pycit._base import Array, Rows
from pycit._data import Columns, Sample
from pycit._joint.at_z import AtZ, MeanLoss, Refits, dense_draws, is_numeric
from pycit._joint.base import Family
from pycit._learners import Fit, Linear, LinearFit
from pycit._learners.losses import Loss
from pycit.conditional._joint import Conditional, Draws
from pycit.conditional._resampling import Resampler, Tiles


class LinearFamily(Family):
    def at_test_z(self, fit: Fit) -> AtZ:
        test = self.split.test
        return _LinearAtZ(fit, test.x, test.z) if isinstance(fit, LinearFit) else super().at_test_z(fit)

    def refits(self, laws: list[Conditional] | None, train_resampler: Resampler) -> Refits:
        learner, train = self.fits.models.learner, self.split.train
        if isinstance(learner, Linear) and learner.is_smoother(train.y) and not learner.absorbed(train.z, train.y):
            return _LinearRefits(learner, train, self.split.test, self.fits.loss)
        return super().refits(laws, train_resampler)


class _LinearAtZ:
    cost = None

    def __init__(self, fit: LinearFit, x: Columns, z: Columns) -> None:
        width = x.dense_width
        self._fit, self._layout = fit, x.take(slice(0))
        self._centre, self._slopes = fit.basis.centre[:width], fit.slopes[:width]
        self._offset = fit.linear_part(x.beside(z)) - (x.dense() - self._centre) @ self._slopes
        self.affine = fit.class_values is None and is_numeric(x)

    def predict(self, rows: Rows, draws: Draws) -> Array:
        linear = self._offset[rows, None]
        for column, centre, slopes in zip(dense_draws(self._layout, draws), self._centre, self._slopes, strict=True):
            linear = linear + (column - centre)[:, :, None] * slopes
        return self._fit.respond(linear)


class _LinearRefits:
    """Least squares or ridge: z is factored once, and each x is projected off it (Frisch-Waugh-Lovell)."""

    cost = None

    def __init__(self, learner: Linear, train: Sample, test: Sample, loss: Loss) -> None:
        learner.check_width(train.x.beside(train.z))
        basis, y = learner.basis(train.z), train.y.dense()
        self.description = f"{learner.description}, refitted in closed form"
        self._penalty, self._loss, self._y = learner.penalty, loss, test.y.dense()
        self._layout, self._centre = train.x.take(slice(0)), train.x.dense().mean(axis=0)

        def features(z: Columns) -> Array:
            return np.column_stack([np.full(len(z), len(train) ** -0.5), basis.centred(z) @ basis.root])

        on_train, self._on_test, mean = features(train.z), features(test.z), y.mean(axis=0)
        weights = on_train.T @ (y - mean)
        self._baseline = mean + self._on_test @ weights
        self._against = np.column_stack([on_train, y - mean - on_train @ weights])

    def risks(self, train: Tiles, test: Tiles) -> Array:
        products, gram = 0.0, 0.0
        for rows, draws in train:
            x = self._centred(draws)
            products = products + x @ self._against[rows]
            gram = gram + (np.einsum("bkn,bkn->bk", x, x)[:, :, None] if x.shape[1] == 1 else x @ x.mT)
        on_z, on_y = np.split(np.asarray(products), [self._on_test.shape[1]], axis=2)
        size = np.einsum("bkk->bk", gram)[:, :, None]
        ridge = (self._penalty + 1e-13 * size + 1e-300) * np.eye(len(self._centre))
        slopes = np.linalg.solve(gram - on_z @ on_z.mT + ridge, on_y)
        return MeanLoss(_Refitted(self, slopes, on_z.mT @ slopes), self._y, self._loss)(test)

    def predict(self, rows: Rows, draws: Draws, slopes: Array, z_weights: Array) -> Array:
        from_z = np.tensordot(z_weights, self._on_test[rows], (1, 1))
        from_x = np.einsum("bkq,bkn->bqn", slopes, self._centred(draws))
        return (from_x - from_z).transpose(2, 0, 1) + self._baseline[rows, None]

    def _centred(self, draws: Draws) -> Array:
        """Draws x dense columns x rows."""
        out = np.empty((len(self._centre), *draws[0].T.shape))
        for k, column in enumerate(dense_draws(self._layout, draws)):
            np.subtract(column.T, self._centre[k], out=out[k])
        return out.transpose(1, 0, 2)


@dataclass(frozen=True)
class _Refitted:
    """One g for each draw."""

    refits: _LinearRefits
    slopes: Array
    z_weights: Array
    affine, cost = False, None

    def predict(self, rows: Rows, draws: Draws) -> Array:
        return self.refits.predict(rows, draws, self.slopes, self.z_weights)
