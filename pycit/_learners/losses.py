"""The losses, on y (rows x outputs) and predictions (rows x draws x outputs).

A class y's outputs are the indicators of all its classes but the first.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from pycit._base import Array, check_choice

# Regressions on indicators can stray outside (0, 1), where the exact log loss would be all outliers.
_LEAST_REGRESSED_PROBABILITY = 0.02

LossLike = str | Callable[[Array, Array], ArrayLike]


def all_classes(later: Array) -> Array:
    """Put the first class's probability before the others', along the last axis."""
    return np.concatenate([1 - later.sum(axis=-1, keepdims=True), later], axis=-1)


@dataclass(frozen=True)
class Loss:
    """Below `least_probability` the log loss follows its tangent, which keeps it finite and convex."""

    name: str
    function: Callable[[Array, Array], ArrayLike] | None = None
    least_probability: float = 1e-12

    def __call__(self, y: Array, prediction: Array) -> Array:
        if self.function is not None:
            return self._custom(self.function, y, prediction)
        if self.name == "log":
            chance = np.einsum("nbk,nk->nb", all_classes(prediction), all_classes(y))
            floor = self.least_probability / y.shape[1]
            return np.maximum(floor - chance, 0) / floor - np.log(np.maximum(chance, floor))
        errors = y[:, None] - prediction
        if y.shape[1] > 1:
            errors = np.concatenate([errors.sum(axis=-1, keepdims=True), errors], axis=-1)
        sizes = np.square(errors, out=errors) if self.name == "squared" else np.abs(errors, out=errors)
        return sizes[..., 0] if y.shape[1] == 1 else sizes.sum(axis=-1)

    def for_regressions(self) -> "Loss":
        """For probabilities that come from a regression on indicators."""
        return replace(self, least_probability=_LEAST_REGRESSED_PROBABILITY)

    def each(self, y: Array, prediction: Array) -> Array:
        """The loss of one prediction a row."""
        return self(y, prediction[:, None])[:, 0]

    def gradient(self, y: Array, prediction: Array) -> Array:
        """Rows x outputs: the loss's derivative in the prediction. Your own is taken to be like the squared one."""
        if self.name == "log":
            chance = np.maximum(
                (all_classes(prediction) * all_classes(y)).sum(axis=1), self.least_probability / y.shape[1]
            )
            return (all_classes(y)[:, :1] - y) / chance[:, None]
        errors = prediction - y
        slopes = np.sign if self.name == "absolute" else lambda error: 2 * error
        return slopes(errors) + (slopes(errors.sum(axis=1, keepdims=True)) if y.shape[1] > 1 else 0)

    def check_convex(self, y: Array, prediction: Array) -> None:
        """Probe a user's loss between pairs of its predictions."""
        if self.function is None:
            return
        ends = self.each(y, prediction), self.each(y, prediction[::-1])
        excess = self.each(y, (prediction + prediction[::-1]) / 2) - (ends[0] + ends[1]) / 2
        if excess.max() > 1e-6 * np.abs(ends).max():
            raise ValueError("loss must be convex in the prediction for this test; crt and cpt take any loss.")

    @staticmethod
    def _custom(function: Callable[[Array, Array], ArrayLike], y: Array, prediction: Array) -> Array:
        n, n_draws, width = prediction.shape
        flat = prediction.reshape(n * n_draws, width)
        truth = y[:, 0] if width == 1 else all_classes(y).argmax(axis=1)
        values = function(np.repeat(truth, n_draws), flat[:, 0].copy() if width == 1 else all_classes(flat))
        values = np.asarray(values, dtype=float)
        if values.size != n * n_draws:
            raise ValueError(f"loss must return one value a row: {n * n_draws} here, not {values.size}.")
        if not np.isfinite(values).all():
            raise ValueError("loss returned NaN or infinite values.")
        return values.reshape(n, n_draws)


def as_loss(loss: LossLike) -> Loss:
    if callable(loss):
        return Loss(f"{getattr(loss, '__name__', type(loss).__name__)} (your own)", loss)
    return Loss(check_choice(loss, ("squared", "absolute", "log"), "loss"))
