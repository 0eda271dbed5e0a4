"""A fitted g(x, z) with z held at some rows, so that it is a function of x alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pycit._base import Array, Rows, child_seed
from pycit._chunks import row_tiles
from pycit._data import Columns
from pycit._engine.losses import Loss
from pycit._kernels.losses import line_losses
from pycit._learners import Fit, LinearFit
from pycit.conditional._joint import Conditional, Draws
from pycit.conditional._resampling import Observed, Tiles

_BATCH_CELLS = 1 << 22
_AVERAGED_ROWS = 4096


class Section(Protocol):
    @property
    def affine(self) -> bool:
        """Whether g is a straight line in x's values, at every row."""

    def predict(self, rows: Rows, draws: Draws) -> Array:
        """Rows x draws x outputs."""


def dense_draws(layout: Columns, draws: Draws) -> Iterator[Array]:
    """Each dense column of x in turn: a number's own draws, a factor's dummies."""
    for levels, column in zip(layout.levels, draws, strict=True):
        if levels is None or len(levels) == 2:
            yield column
        else:
            yield from (column == level for level in range(1, len(levels)))


def is_numeric(layout: Columns) -> bool:
    return all(len(levels or ()) <= 2 for levels in layout.levels)


@dataclass(frozen=True)
class GeneralSection:
    """Any learner, asked for many draws at a time."""

    fit: Fit
    layout: Columns
    z: Columns
    affine = False

    def predict(self, rows: Rows, draws: Draws) -> Array:
        z, (n, n_draws) = self.z.take(rows), draws[0].shape
        step = max(1, _BATCH_CELLS // (n_draws * (len(z.dense_names) + len(self.layout.dense_names))))
        batches = []
        for some in row_tiles(n, step):
            x = self.layout.with_values(np.column_stack([column[some].ravel() for column in draws]))
            batches.append(self.fit.predict(x.beside(z.with_values(np.repeat(z.values[some], n_draws, axis=0)))))
        return np.concatenate(batches).reshape(n, n_draws, -1)


class LinearSection:
    def __init__(self, fit: LinearFit, x: Columns, z: Columns) -> None:
        width = len(x.dense_names)
        self._fit, self._layout = fit, x.take(slice(0))
        self._centre, self._slopes = fit.basis.centre[:width], fit.slopes[:width]
        self._offset = fit.linear_part(x.beside(z)) - (x.dense() - self._centre) @ self._slopes
        self.affine = fit.class_values is None and is_numeric(x)

    def predict(self, rows: Rows, draws: Draws) -> Array:
        linear = self._offset[rows, None]
        for column, centre, slopes in zip(dense_draws(self._layout, draws), self._centre, self._slopes, strict=True):
            linear = linear + (column - centre)[:, :, None] * slopes
        return self._fit.respond(linear)


def predict_at(section: Section, x: Array) -> Array:
    """Rows x outputs, at one x a row."""
    return np.concatenate([section.predict(rows, draws)[:, 0] for rows, draws in Observed(x).tiles()])


def average(section: Section, law: Conditional, y: Array, loss: Loss, seed: int) -> tuple[Array, Array]:
    """g averaged over x given z, and the average of its loss."""
    means, losses = [], []
    for tile, rows in enumerate(row_tiles(len(y), _AVERAGED_ROWS)):
        points, weights = law.take(rows).nodes(child_seed(seed, tile))
        prediction = section.predict(rows, points)
        means.append(np.einsum("nbq,nb->nq", prediction, weights))
        losses.append(np.einsum("nb,nb->n", loss(y[rows], prediction), weights))
    return predict_at(section, law.mean) if section.affine else np.concatenate(means), np.concatenate(losses)


def excess_spread(section: Section, law: Conditional, x: Array, y: Array, loss: Loss, seed: int) -> float:
    """How much more widely the rows' losses scatter under the real x than `law` says that they should."""
    seen = expected = 0.0
    for tile, rows in enumerate(row_tiles(len(y), _AVERAGED_ROWS)):
        points, weights = law.take(rows).nodes(child_seed(seed, tile))
        losses = loss(
            y[rows], section.predict(rows, [np.hstack([p, v[:, None]]) for p, v in zip(points, x[rows].T, strict=True)])
        )
        squares = (losses - np.einsum("nb,nb->n", losses[:, :-1], weights)[:, None]) ** 2
        seen, expected = seen + squares[:, -1].sum(), expected + np.einsum("nb,nb->", squares[:, :-1], weights)
    return float(np.sqrt(seen / expected)) if seen > expected > 0 else 1.0


class MeanLoss:
    """A section's mean loss under each draw of x."""

    def __init__(self, section: Section, y: Array, loss: Loss, x: Columns | None = None) -> None:
        """Given the observed `x`, a straight line in one column goes to a kernel."""
        self._section, self._y, self._loss = section, y, loss
        self._line = None
        if x and section.affine and len(x.names) == y.shape[1] == 1 and loss.name in ("squared", "absolute"):
            ends = np.array([x.values.min(), x.values.max()])
            low, high = section.predict(slice(None), [np.tile(ends, (len(y), 1))])[:, :, 0].T
            self._line = ends[0], (high - low) / (np.ptp(ends) or 1.0), y[:, 0] - low

    def __call__(self, tiles: Tiles) -> Array:
        return np.divide(sum(self._sums(rows, draws) for rows, draws in tiles), len(self._y))

    def _sums(self, rows: Rows, draws: Draws) -> Array:
        if self._line is None:
            return self._loss(self._y[rows], self._section.predict(rows, draws)).sum(axis=0)
        centre, slope, target = self._line
        return line_losses(draws[0], centre, slope[rows], target[rows], self._loss.name == "absolute")
