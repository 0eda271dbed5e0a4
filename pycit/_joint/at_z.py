"""A fitted g(x, z) with z held at some rows, so that it is a function of x alone."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from pycit._base import Array, Rows, child_seed
from pycit._chunks import row_tiles
from pycit._data import Columns
from pycit._kernels.losses import line_losses
from pycit._learners.losses import Loss
from pycit.conditional._joint import Conditional, Draws
from pycit.conditional._resampling import Observed, Tiles

_AVERAGED_ROWS = 4096


class AtZ(Protocol):
    @property
    def affine(self) -> bool:
        """Whether g is a straight line in x's values, at every row."""

    @property
    def cost(self) -> float | None:
        """Of one draw, for scheduling; None if it is quick and free of the GIL."""

    def predict(self, rows: Rows, draws: Draws) -> Array:
        """Rows x draws x outputs."""


class Refits(Protocol):
    """g, fitted again for each resampled x."""

    @property
    def description(self) -> str: ...

    @property
    def cost(self) -> float | None: ...

    def risks(self, train: Tiles, test: Tiles) -> Array:
        """One hold-out risk for each draw of x in the two parts."""


def dense_draws(layout: Columns, draws: Draws) -> Iterator[Array]:
    """Each dense column of x in turn: a number's own draws, a factor's dummies."""
    for levels, column in zip(layout.levels, draws, strict=True):
        if levels is None or len(levels) == 2:
            yield column
        else:
            yield from (column == level for level in range(1, len(levels)))


def is_numeric(layout: Columns) -> bool:
    return all(len(levels or ()) <= 2 for levels in layout.levels)


def gathered(tiles: Tiles, n_rows: int) -> Array:
    """Draws x rows x columns."""
    whole = None
    for rows, draws in tiles:
        whole = np.empty((draws[0].shape[1], n_rows, len(draws))) if whole is None else whole
        whole[:, rows] = np.stack(draws, axis=-1).transpose(1, 0, 2)
    assert whole is not None
    return whole


def predict_at(at_z: AtZ, x: Array) -> Array:
    """Rows x outputs, at one x a row."""
    return np.concatenate([at_z.predict(rows, draws)[:, 0] for rows, draws in Observed(x).tiles()])


def average(at_z: AtZ, law: Conditional, y: Array, loss: Loss, seed: int) -> tuple[Array, Array]:
    """g averaged over x given z, and the average of its loss."""
    means, losses = [], []
    for tile, rows in enumerate(row_tiles(len(y), _AVERAGED_ROWS)):
        points, weights = law.take(rows).nodes(child_seed(seed, tile))
        prediction = at_z.predict(rows, points)
        means.append(np.einsum("nbq,nb->nq", prediction, weights))
        losses.append(np.einsum("nb,nb->n", loss(y[rows], prediction), weights))
    return predict_at(at_z, law.mean) if at_z.affine else np.concatenate(means), np.concatenate(losses)


def excess_error(at_z: AtZ, tiles: Tiles, x: Array, y: Array, loss: Loss) -> float:
    """The mean loss's standard error from the rows' scatter under the real x, beyond that under the drawn `tiles`."""
    real, excess = loss.each(y, predict_at(at_z, x)), 0.0
    for rows, draws in tiles:
        losses = loss(y[rows], at_z.predict(rows, draws))
        expected = losses.var(axis=1, ddof=1).sum() * (1 + 1 / losses.shape[1])
        excess += np.square(real[rows] - losses.mean(axis=1)).sum() - expected
    return float(np.sqrt(max(excess, 0.0)) / len(y))


class MeanLoss:
    """g's mean loss under each draw of x."""

    def __init__(self, at_z: AtZ, y: Array, loss: Loss, x: Columns | None = None) -> None:
        """Given the observed `x`, a straight line in one column goes to a kernel."""
        self._at_z, self._y, self._loss = at_z, y, loss
        self._line = None
        if x and at_z.affine and len(x.names) == y.shape[1] == 1 and loss.name in ("squared", "absolute"):
            ends = np.array([x.values.min(), x.values.max()])
            low, high = at_z.predict(slice(None), [np.tile(ends, (len(y), 1))])[:, :, 0].T
            self._line = ends[0], (high - low) / (np.ptp(ends) or 1.0), y[:, 0] - low

    def __call__(self, tiles: Tiles) -> Array:
        return np.divide(sum(self._sums(rows, draws) for rows, draws in tiles), len(self._y))

    def _sums(self, rows: Rows, draws: Draws) -> Array:
        if self._line is None:
            return self._loss(self._y[rows], self._at_z.predict(rows, draws)).sum(axis=0)
        centre, slope, target = self._line
        return line_losses(draws[0], centre, slope[rows], target[rows], self._loss.name == "absolute")
