"""The hold-out risk of a learner refitted on each resampled x: in closed form where it can be."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pycit._base import Array, Rows
from pycit._data import Columns, Sample
from pycit._engine.losses import Loss
from pycit._engine.sections import MeanLoss, dense_draws
from pycit._engine.split import Split
from pycit._engine.x_fit import AutoSection, Shrinker
from pycit._engine.x_part import Features
from pycit._learners import Folding, Learner, Linear
from pycit.conditional._joint import Draws
from pycit.conditional._resampling import Tiles


class Refits(Protocol):
    @property
    def description(self) -> str: ...

    def risks(self, train: Tiles, test: Tiles) -> Array:
        """One risk for each draw of x in the two parts."""


def gathered(tiles: Tiles, n_rows: int) -> Array:
    """Draws x rows x columns."""
    whole = None
    for rows, draws in tiles:
        whole = np.empty((draws[0].shape[1], n_rows, len(draws))) if whole is None else whole
        whole[:, rows] = np.stack(draws, axis=-1).transpose(1, 0, 2)
    assert whole is not None
    return whole


@dataclass(frozen=True)
class GeneralRefits:
    learner: Learner
    train: Sample
    test: Sample
    loss: Loss
    seed: int  # the same for every refit, so that the risks differ by x alone

    @property
    def description(self) -> str:
        return self.learner.name

    def risks(self, train: Tiles, test: Tiles) -> Array:
        pairs = zip(gathered(train, len(self.train)), gathered(test, len(self.test)), strict=True)
        return np.array([self._risk(*pair) for pair in pairs])

    def _risk(self, train_x: Array, test_x: Array) -> float:
        train, test = self.train, self.test
        fit = self.learner.fit(train.x.with_values(train_x).beside(train.z), train.y, Folding(self.seed))
        prediction = fit.predict(test.x.with_values(test_x).beside(test.z))
        return float(self.loss.each(test.y.dense(), prediction).mean())


class LinearRefits:
    """Least squares or ridge: z is factored once, and each x is projected off it (Frisch-Waugh-Lovell)."""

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
        return (np.einsum("bkq,bkn->bqn", slopes, self._centred(draws)) - from_z).transpose(2, 0, 1) + self._baseline[
            rows, None
        ]

    def _centred(self, draws: Draws) -> Array:
        """Draws x dense columns x rows."""
        out = np.empty((len(self._centre), *draws[0].T.shape))
        for k, column in enumerate(dense_draws(self._layout, draws)):
            np.subtract(column.T, self._centre[k], out=out[k])
        return out.transpose(1, 0, 2)


@dataclass(frozen=True)
class _Refitted:
    refits: LinearRefits
    slopes: Array
    z_weights: Array
    affine = False

    def predict(self, rows: Rows, draws: Draws) -> Array:
        return self.refits.predict(rows, draws, self.slopes, self.z_weights)


class AutoRefits:
    """The default learner's fit on z never sees x, so only its small part in x is refitted."""

    description = "auto (the fit on z, plus a part in x refitted in closed form)"

    def __init__(self, split: Split, features: dict[str, Features], typical_x: Array) -> None:
        residual = split.train.y.dense() - split.backbone("train", resampled=True)
        self._shrinker = Shrinker(features["train"], residual, typical_x)
        self._features, self._backbone = features["test"], split.backbone("test", resampled=True)
        self._y, self._loss = split.test.y.dense(), split.loss

    def risks(self, train: Tiles, test: Tiles) -> Array:
        coefficients = self._shrinker.fit(train)
        # Unbounded, one far x would cost the real fit more than all else gains it, and cost the refits nothing.
        section = AutoSection(self._backbone, self._features, coefficients, 2.5 * self._shrinker.size(coefficients))
        return MeanLoss(section, self._y, self._loss)(test)
