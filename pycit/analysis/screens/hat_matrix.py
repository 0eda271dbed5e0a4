"""A ridge regression as a matrix that any target can be put through, and to which terms can be added."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pycit._base import Array, cached
from pycit._learners.leave_out import slack_of
from pycit._learners.surface.features import inverse_root

FREE = 1e-9  # a penalty, for each row, that only keeps collinear features apart


@dataclass(frozen=True)
class HatMatrix:
    """The hat matrix is the sum of sign * root' root over `parts`. Targets and features are all columns x rows."""

    parts: tuple[tuple[Array, int], ...]
    leverage: Array

    @classmethod
    def of_mean(cls, n: int) -> Self:
        return cls(((np.full((1, n), n**-0.5), 1),), np.full(n, 1 / n))

    def with_part(self, root: Array, sign: int = 1) -> "HatMatrix":
        return HatMatrix((*self.parts, (root, sign)), self.leverage + sign * np.einsum("kn,kn->n", root, root))

    def residuals(self, targets: Array) -> Array:
        """In sample."""
        left = targets.copy()
        for root, sign in self.parts:
            left -= (targets @ root.T * sign) @ root
        return left

    @cached
    def slack(self) -> Array:
        """What divides a residual to leave its row out."""
        return slack_of(self.leverage)

    def extension(self, features: Array, penalty: Array | float) -> tuple[Array, Array]:
        """The root that these features would add (Woodbury's identity), and the root of their precision."""
        left = self.residuals(features)
        whitener = inverse_root(left @ features.T, penalty + FREE * np.einsum("kn,kn->k", features, features))
        return whitener @ left, whitener

    def plus(self, features: Array, penalty: Array | float) -> "HatMatrix":
        return self.with_part(self.extension(features, penalty)[0]) if len(features) else self

    def merged(self) -> "HatMatrix":
        """In one part, which is quicker to apply. No part may be negative."""
        return HatMatrix(((np.concatenate([root for root, _ in self.parts]), 1),), self.leverage)

    def without_rows(self, gaps: Array) -> "HatMatrix":
        """Of a merged smoother: its fit to the other rows, for targets that are zero in these."""
        ((root, _),) = self.parts
        inside = root[:, gaps]
        if inside.shape[1] > len(root):
            shares, directions = np.linalg.eigh(inside @ inside.T)
            directions = directions * np.sqrt(np.maximum(shares, 0))
        else:
            shares, turn = np.linalg.eigh(inside.T @ inside)
            directions = inside @ turn
        return self.with_part((directions / np.sqrt(np.maximum(1 - shares, 1e-8))).T @ root)
