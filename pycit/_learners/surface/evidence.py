"""A Bayesian linear model that grows one term at a time, judging each by marginal likelihood."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from pycit._base import Array
from pycit._learners.surface.terms import Reduced, Term

# Prior variances tried for a term, as signal to noise in its strongest direction.
_SIGNAL_TO_NOISE = np.logspace(-0.5, 9, 29)
_FLAT_PRIOR = 1e8
_PLAUSIBLE_NATS = 2.0
_NEGLIGIBLE = 0.03  # degrees of freedom


@dataclass(frozen=True, eq=False)
class Trial:
    """What adding one term would do."""

    term: Term
    features: Array
    gain: float  # in log marginal likelihood, at the best prior variance
    variance: float  # that prior variance, over the noise variance
    largest_variance: float  # the largest that the data do not speak against
    overlap: Array
    strengths: Array
    directions: Array

    def reduced(self, variance: float) -> tuple[Term, float]:
        """The term as it enters the final fit with this prior variance."""
        kept = self.strengths * variance > _NEGLIGIBLE
        if not 0 < kept.sum() < 0.8 * len(kept):
            return self.term, variance
        return Reduced(self.term, self.directions.T[kept]), variance


class Evidence:
    """Keeps the inverse covariance of the target as I - U'U, so that a new term only appends to U."""

    def __init__(self, target: Array) -> None:
        self.n = len(target)
        self._target = target - target.mean()
        self._target /= np.sqrt(self._target @ self._target / self.n) or 1.0
        self._whitened = np.full((1, self.n), self.n**-0.5)
        self.residual = self._target.copy()
        self._misfit = float(self._target @ self._target)

    @property
    def noise_variance(self) -> float:
        return max(self._misfit / self.n, 1e-14)

    def unexplained(self, features: Array) -> Array:
        """The part of each feature that the terms so far do not account for."""
        return features - (features @ self._whitened.T) @ self._whitened

    def unexplained_size(self, features: Array) -> Array:
        """The sum of squares of that part, for standardised features."""
        return self.n * 1.001 - ((features @ self._whitened.T) ** 2).sum(axis=1)

    def trial(self, term: Term, features: Array) -> Trial:
        overlap = features @ self._whitened.T
        gram = features @ features.T
        strengths, directions = np.linalg.eigh(gram - overlap @ overlap.T)
        size = np.trace(gram) + 1e-12
        strengths = np.maximum(strengths, 1e-12 * size)
        scores = (directions.T @ (features @ self.residual)) ** 2
        variances = np.minimum(_SIGNAL_TO_NOISE / strengths[-1], 1e10 / size)
        growth = 1 + variances[:, None] * strengths
        explained = variances * (scores / growth).sum(axis=1) / (self.n * self.noise_variance)
        gains = -0.5 * (np.log(growth).sum(axis=1) + (self.n - 1) * np.log(np.maximum(1 - explained, 1e-9)))
        best = int(gains.argmax())
        largest = np.flatnonzero(gains >= gains[best] - _PLAUSIBLE_NATS)[-1]
        return Trial(term, features, gains[best], variances[best], variances[largest], overlap, strengths, directions)

    def accept(self, trial: Trial, variance: float) -> None:
        kept = trial.strengths * variance > 1e-3
        scale = (trial.strengths[kept] + 1 / variance) ** -0.5
        rotation = trial.directions.T[kept] * scale[:, None]
        whitened = rotation @ trial.features - (rotation @ trial.overlap) @ self._whitened
        scores = whitened @ self._target
        self.residual = self.residual - scores @ whitened
        self._misfit -= float(scores @ scores)
        self._whitened = np.concatenate([self._whitened, whitened])

    def include(self, term: Term, features: Array) -> float:
        """Add a term without shrinking it; returns the prior variance that does so."""
        self.accept(self.trial(term, features), _FLAT_PRIOR)
        return _FLAT_PRIOR


def inverse_root(gram: Array, penalty: Array) -> Array:
    """R with R'R = (gram + diag(penalty))^-1."""
    return dtrtri(dpotrf(gram + np.diag(penalty), lower=True)[0], lower=True)[0]
