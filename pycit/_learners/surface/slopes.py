"""Which columns of z get a slope of their own, and which share a prior."""

from collections.abc import Callable
from math import log

import numpy as np

from pycit._base import Array
from pycit._learners.surface.evidence import Evidence
from pycit._learners.surface.screen import log_likelihood_ratio
from pycit._learners.surface.terms import Components, Linear, Term

MAX_FEATURES = 900
_MAX_FREE_SLOPES = 300
_POOL_NATS = 0.7  # weak slopes are pooled on little evidence, since together they can bias much
_POOLED_SHARE = 0.75  # of the rows; more columns are pooled through their principal components
_ROWS_FOR_COMPONENTS = 4000


class Slopes:
    """Adds them to a `model`. They precede the curves, which would otherwise take up the pool's evidence."""

    def __init__(self, model: Evidence, undersmooth: bool) -> None:
        self._model, self._undersmooth, width = model, undersmooth, len(model.inputs.linear)
        self._without_slope = np.ones(width, bool)
        self._pool: Term | None = None
        self.pool_tried = False  # for the model's present target
        if undersmooth and 0 < width <= min(max(12, model.n / 10), model.n / 2 - 2, _MAX_FREE_SLOPES):
            self._include(np.arange(width))

    def add(self, capacity: int, accept_if_it_pays: Callable[[Term], bool]) -> int:
        """Each slope whose score passes the threshold, and the rest as one pool. Gives the number of new features."""
        model, before = self._model, self._model.features.size
        rest, scores = self._include_clear_slopes()
        if len(rest) and not self.pool_tried and log_likelihood_ratio(scores.sum(), len(rest)) > _POOL_NATS:
            self.pool_tried = True
            if self._pool is not None:
                accept_if_it_pays(self._pool)  # an earlier target's, whose prior variance then grows
            elif (room := capacity + before - model.features.size) > 1 and accept_if_it_pays(self._pooled(rest, room)):
                self._pool = next(reversed(model.places))
        return model.features.size - before

    def _include_clear_slopes(self) -> tuple[Array, Array]:
        """Gives the other columns, with their chi-square scores."""
        model, linear = self._model, self._model.inputs.linear
        threshold = 2 * log(len(linear) or 1) + (-1 if self._undersmooth else 4)
        while len(rest := np.flatnonzero(self._without_slope)):
            scores = ((linear @ model.residual) ** 2 / model.unexplained_size(linear))[rest] / model.noise_variance
            n_taken = len(linear) - len(rest)
            if self._undersmooth and len(rest) <= min(4 * n_taken, model.n / 3 - n_taken / 2, _MAX_FREE_SLOPES):
                self._include(rest)  # where so many slopes are clear, the others are not zero either
            elif scores.max() > threshold and n_taken < min(model.n / 4, MAX_FEATURES):
                # Taking several at once saves passes over z, when there are many to take.
                best = np.argsort(-scores)[: 1 + n_taken // 3]
                self._include(rest[best[scores[best] > threshold]])
            else:
                return rest, scores
        return rest, np.zeros(0)

    def _include(self, columns: Array) -> None:
        self._model.include(Linear(columns))
        self._without_slope[columns] = False

    def _pooled(self, columns: Array, room: int) -> Term:
        size = min(int(_POOLED_SHARE * self._model.n), room)
        if len(columns) <= size:
            return Linear(columns)
        some_rows = self._model.inputs.linear[:, :_ROWS_FOR_COMPONENTS]
        return Components(np.linalg.svd(some_rows, full_matrices=False)[0].T[: size // 2])
