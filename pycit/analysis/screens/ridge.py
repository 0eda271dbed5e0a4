"""All the slopes of a table from one decomposition, with any columns taken out again."""

from dataclasses import dataclass

import numpy as np

from pycit._base import Array, cached
from pycit._learners.surface.features import inverse_root
from pycit.analysis.screens.hat_matrix import FREE, HatMatrix

# Shares of the rows. Up to the first, every column gets an unshrunk slope. Past it, the slopes are shrunk to the
# smaller of these degrees of freedom, or to the larger if the residual still has slopes. Large ones are then freed.
_ALL_FREE = 1 / 6
_DF_SHARES = (0.1, 0.6)


@dataclass(frozen=True)
class Ridge:
    """The regression on all the columns L (columns x rows) with one penalty. P is the precision (L L' + penalty)^-1."""

    smoother: HatMatrix
    loadings: Array  # columns x directions: P = loadings loadings', but for the directions that the rows do not span
    penalty: float
    strengths: Array  # the eigenvalues of L L'

    @classmethod
    def path(cls, slopes: Array) -> list["Ridge"]:
        """From the most shrunk to the least."""
        width, n = slopes.shape
        left, singular, right = np.linalg.svd(slopes, full_matrices=False)
        strengths, ridges = singular**2, []
        for penalty in dict.fromkeys(_penalty_for(strengths, share * n, n) for share in _shares(width, n)):
            fitted = strengths / (strengths + penalty)
            smoother = HatMatrix.of_mean(n).with_part(np.sqrt(fitted)[:, None] * right).merged()
            ridges.append(cls(smoother, left / np.sqrt(strengths + penalty), penalty, strengths))
        return ridges

    @cached
    def kept(self) -> Array:
        """The share that a residual keeps of each direction in the centred rows."""
        n = len(self.smoother.leverage)
        return np.append(self.penalty / (self.strengths + self.penalty), np.ones(n))[: n - 1]

    @property
    def is_shrunk(self) -> bool:
        return self.penalty > FREE * len(self.smoother.leverage)

    def removal(self, columns: Array) -> Array:
        """The root that the smoother loses with these columns: their block of P, whitening their rows of P L."""
        own = self.loadings[columns]
        precision = own @ own.T
        if len(self.loadings) > own.shape[1]:
            precision += (np.eye(len(own)) - (own * (self.strengths + self.penalty)) @ own.T) / self.penalty
        return inverse_root(precision, 0.0) @ own @ self.smoother.parts[0][0][1:]

    @cached
    def unexplained(self) -> Array:
        """For each column, its inner product with its own residual."""
        return self.loadings**2 @ self.strengths * self.penalty

    @cached
    def slack_factor(self) -> float:
        """Turns one minus a leverage into that of a projection whose residuals are as dependent as these.

        A shrunk fit gives a row much weight in its own fitted value without tying it to the others.
        """
        return float((self.kept**2).sum() ** 2 / (self.kept**4).sum() / self.kept.sum())

    def leftover_score(self, residuals: Array, excluded: Array) -> float:
        """The largest normal score for the share of a residual that the regression on the other columns would fit."""
        fitted = ((residuals @ self.smoother.parts[0][0].T) ** 2).sum(axis=1)
        if len(excluded):
            fitted -= ((residuals @ self.removal(excluded).T) ** 2).sum(axis=1)
        weights = self.kept**2 / (self.kept**2).sum()
        expected = weights @ (1 - self.kept)
        spread = np.sqrt(2 * weights**2 @ (1 - self.kept - expected) ** 2)
        return float((fitted / ((residuals**2).sum(axis=1) + 1e-300) - expected).max() / (spread + 1e-12))


def _shares(width: int, n: int) -> tuple[float, ...]:
    return (1.0,) if width <= _ALL_FREE * n else _DF_SHARES


def _penalty_for(strengths: Array, df: float, n: int) -> float:
    penalties = n * np.geomspace(FREE, 1e6, 300)
    return float(penalties[((strengths / (strengths + penalties[:, None])).sum(axis=1) <= df).argmax()])
