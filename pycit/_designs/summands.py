"""The scores whose sums a design gives a variance."""

from dataclasses import dataclass

import numpy as np

from pycit._base import Array, cached


@dataclass(frozen=True)
class Summands:
    """One of `values` a row; or, without them, each column of `left` times each of `right`. Rows have `weights`.

    Under an alternative `right` follows `left`, so a row's score has a mean in proportion to `left` squared.
    """

    left: Array
    right: Array
    values: Array | None = None
    weights: Array | None = None
    leverage: Array | None = None  # where rows were left out one at a time
    left_out: Array | None = None  # `left` from a fit without the row's unit, where `left` itself is in-sample
    corrected: bool = True  # False asks for the published variance, which ignores the units' leverage

    def weighted(self, columns: Array) -> Array:
        return columns if self.weights is None else columns * self.weights[:, None]

    def matrix(self) -> Array:
        """Rows x scores."""
        return self.weighted(products(self.left, self.right) if self.values is None else self.values[:, None])

    @cached
    def regressors(self) -> Array:
        """`left`, or a constant where the scores have no factors."""
        return self.left if self.left.any() else np.ones((len(self.matrix()), self.left.shape[1] or 1))

    @cached
    def errors(self) -> Array:
        """What least squares on `left` leaves of `right`."""
        right = self.right if self.right.size else self.matrix()
        left, weighted = self.regressors, self.weighted(self.regressors)
        errors = right - left @ np.linalg.lstsq(weighted.T @ left, weighted.T @ right, rcond=1e-12)[0]
        return errors * (np.abs(errors).max(axis=0) > 1e-9 * np.abs(right).max(axis=0))

    def by_score(self, of_left: Array) -> Array:
        """From a last axis of `left`'s columns to one of scores."""
        if self.values is not None:
            return of_left.sum(axis=-1, keepdims=True)
        return np.repeat(of_left, self.right.shape[1], axis=-1)

    def shares(self, left_out: Array | None = None) -> Array:
        """Rows x scores: each row's share of the information, which is its partial leverage."""
        squares = self.by_score(self.weighted(self.regressors**2))
        own = squares if left_out is None else self.by_score(self.weighted(self.regressors * left_out))
        return own / (squares.sum(axis=0) + 1e-300)

    def influence(self) -> tuple[Array, Array]:
        """The scores less what their sum's size implies, with `left_out` for `left`; and the matching `shares`."""
        scores, left_out = self.matrix(), self.left_out if self.corrected else None
        shares, total = self.shares(left_out), scores.sum(axis=0)
        if left_out is not None:
            change = self.weighted(left_out - self.left)
            if self.values is None:
                scores = scores + products(change, self.right)
            else:
                scores = scores + (change * self.right).sum(axis=1, keepdims=True)
        return scores - shares * total, shares


def products(left: Array, right: Array) -> Array:
    """Each column of `left` times each of `right`."""
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)
