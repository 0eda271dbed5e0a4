"""The law of all of x, row by row: one marginal a column, tied by their residuals' correlation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pycit._base import Array, Rows, cached
from pycit._chunks import spaced_rows
from pycit._kernels.odds import Exponential, Odds
from pycit._kernels.streams import normals
from pycit.conditional._marginals import Continuous, Marginal

# Noise in a Monte Carlo average costs 1 / draws of Jensen's gap, so it cannot make RBPT reject.
_N_AVERAGING_DRAWS = 64
_CORRELATION_ROWS = 20_000
_TRIAL_DRAWS = 8000  # in all, by which the normal scores' correlation is adjusted

# One array for each column of x, rows x draws, a factor's holding its codes.
Draws = list[Array]
LogDensity = Callable[[Array], Array]


class Conditional(Protocol):
    @property
    def mean(self) -> Array:
        """Rows x dense columns, like `scale`."""

    @property
    def scale(self) -> Array: ...

    def take(self, rows: Rows) -> "Conditional": ...

    def draw(self, seed: int, n_draws: int) -> Draws: ...

    def nodes(self, seed: int) -> tuple[Draws, Array]:
        """Points and weights (rows x points) that average a function of x."""

    def odds(self, x: Array) -> Odds | LogDensity:
        """What CPT's sampler needs to permute these rows' x (rows x columns)."""


@dataclass(frozen=True)
class Dependence:
    """How the columns of x move together given z."""

    residual: Array  # the correlation of the dense columns' residuals
    latent_root: Array  # a root of the correlation of the normal scores behind the columns


@dataclass(frozen=True)
class Joint:
    marginals: Sequence[Marginal]
    dependence: Dependence | None = None

    @cached
    def mean(self) -> Array:
        return np.concatenate([marginal.mean for marginal in self.marginals], axis=1)

    @cached
    def scale(self) -> Array:
        return np.concatenate([marginal.scale for marginal in self.marginals], axis=1)

    def take(self, rows: Rows) -> "Joint":
        return Joint([marginal.take(rows) for marginal in self.marginals], self.dependence)

    def draw(self, seed: int, n_draws: int) -> Draws:
        width, n = len(self.marginals), len(self.marginals[0].mean)
        scores = normals(seed, width, n * n_draws)
        if self.dependence is not None:
            scores = self.dependence.latent_root.astype(np.float32) @ scores
        return [m.from_normal(s.reshape(n, n_draws)) for m, s in zip(self.marginals, scores, strict=True)]

    def nodes(self, seed: int) -> tuple[Draws, Array]:
        if len(self.marginals) > 1:
            return averaging_draws(self, seed)
        points, weights = self.marginals[0].nodes()
        return [points], weights

    def odds(self, x: Array) -> Odds:
        if self.dependence is None:
            return self.marginals[0].odds(x[:, 0])
        parts = [marginal.natural(column) for marginal, column in zip(self.marginals, x.T, strict=True)]
        parts += self._coupling(parts, self.dependence.residual)
        return Exponential(np.hstack([part.t for part in parts]), np.hstack([part.eta for part in parts]))

    def _coupling(self, parts: list[Exponential], correlation: Array) -> list[Exponential]:
        """The terms of -e'(R^-1 - I)e / 2 in the standardised residuals e; exact for Gaussian columns.

        Its linear terms are added to the marginals' own, in place.
        """
        values, scales, means = [], [], []
        for marginal, part in zip(self.marginals, parts, strict=True):
            typical = typical_scale(marginal)
            varying = isinstance(marginal, Continuous)
            values.append(part.t[:, : len(typical)])
            centre, unit = marginal.first_statistic
            means.append((marginal.mean - centre) / unit)
            scales.append(np.broadcast_to(marginal.scale if varying else typical, means[-1].shape) / unit)
        t, mean, scale = np.hstack(values), np.hstack(means), np.hstack(scales)
        # A factor's own dummies are already tied by its marginal.
        owner = np.repeat(np.arange(len(values)), [v.shape[1] for v in values])
        excess = np.linalg.inv(correlation) - np.linalg.inv(correlation * (owner[:, None] == owner))
        linear = (mean / scale) @ excess / scale
        for j, part in enumerate(parts):
            part.eta[:, : values[j].shape[1]] += linear[:, owner == j]
        varies = np.ptp(scale, axis=0) > 0
        a, b = np.nonzero(np.triu(varies[:, None] | varies))
        weights = -excess[a, b] * np.where(a == b, 0.5, 1.0)
        return [Exponential(t[:, a] * t[:, b], weights / (scale[:, a] * scale[:, b]))]


def typical_scale(law: Conditional | Marginal) -> Array:
    """Each dense column's root mean square scale over the rows; never zero."""
    return np.sqrt((law.scale**2).mean(axis=0)) + 1e-300


def averaging_draws(conditional: Conditional, seed: int) -> tuple[Draws, Array]:
    draws = conditional.draw(seed, _N_AVERAGING_DRAWS)
    return draws, np.broadcast_to(1 / _N_AVERAGING_DRAWS, draws[0].shape)


def fit_dependence(marginals: Sequence[Marginal], x: Array, dense: Array) -> Dependence:
    """From rows whose x (coded, and dense) the `marginals` were not fitted to."""
    rows = spaced_rows(len(x), _CORRELATION_ROWS)
    joint = Joint(marginals).take(rows)
    typical = typical_scale(joint)
    varying = np.concatenate([[isinstance(m, Continuous)] * m.mean.shape[1] for m in marginals])
    residual = _correlation(((dense[rows] - joint.mean) / np.where(varying, joint.scale, typical)).T)

    def coded_correlation(columns: Sequence[Array]) -> Array:
        residuals = []
        for marginal, values in zip(joint.marginals, columns, strict=True):
            points, weights = marginal.nodes()
            centred = values - (points * weights).sum(axis=1, keepdims=True)
            residuals.append((centred / marginal.scale if isinstance(marginal, Continuous) else centred).ravel())
        return _correlation(np.array(residuals))

    # Rounding a normal score to a few values weakens its correlations, so the scores' must be stronger.
    latent = wanted = coded_correlation(list(x[rows].T[:, :, None]))
    if not all(isinstance(m, Continuous) and m.shape is None for m in marginals):
        for _ in range(2):
            trial = Joint(joint.marginals, Dependence(residual, _root(latent)))
            latent = latent + wanted - coded_correlation(trial.draw(0, max(1, _TRIAL_DRAWS // len(joint.mean))))
    return Dependence(residual, _root(latent))


def _correlation(residuals: Array) -> Array:
    """Of rows that have mean zero; shrunk slightly toward independence, so that it can be inverted."""
    unit = residuals / (np.linalg.norm(residuals, axis=1, keepdims=True) + 1e-300)
    correlation = 0.9999 * unit @ unit.T
    np.fill_diagonal(correlation, 1)
    return correlation


def _root(correlation: Array) -> Array:
    values, vectors = np.linalg.eigh(correlation)
    root = vectors * np.sqrt(np.maximum(values, 1e-6)) @ vectors.T
    return root / np.linalg.norm(root, axis=1, keepdims=True)
