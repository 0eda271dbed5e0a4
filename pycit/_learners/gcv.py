"""Choosing a ridge fit's penalties by generalised cross-validation (Wood 2004)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

from pycit._base import Array

_TOLERANCE = 1e-7
_MAX_STEP = 5.0  # in log penalty
_MAX_TRIALS = 15
_MAX_ITERATIONS = 200


class _Point(NamedTuple):
    """The fit at some log penalties, in coordinates where the penalty is the identity."""

    score: float
    log_penalties: Array
    held: Array  # 1 for each coefficient that the penalty acts on
    inverse: Array
    solution: Array
    rss: float
    df: float


@dataclass(frozen=True)
class GCV:
    """The score n RSS / (residual df)^2 of a ridge fit with a penalty for each block, from X'X, X'y, y'y."""

    gram: Array
    moments: Array
    total: float
    pivots: list[Array]  # one array a block
    n: int
    n_unpenalised: int
    as_mgcv: bool

    def minimise(self, start: Array) -> Array:
        """The coefficients at a local minimum, by the safeguarded Newton search of Wood (2004)."""
        # mgcv's stopping rule is absolute for small scores; ours is relative to the target's variance.
        unit = 1.0 if self.as_mgcv else self.total / self.n
        point = self._at(start)
        while not np.isfinite(point.score):
            point = self._at(point.log_penalties + _MAX_STEP)
        gradient, hessian = self._derivatives(point)
        for iteration in range(_MAX_ITERATIONS):
            better = self._descend(point, gradient, hessian)
            if better is None:
                break
            gain, point, size = point.score - better.score, better, unit + better.score
            flat = np.linalg.norm(gradient) <= _TOLERANCE ** (1 / 3) * size
            gradient, hessian = self._derivatives(point)
            if iteration >= 2 and flat and gain <= _TOLERANCE * size:
                break
        if self.as_mgcv:
            point = self._follow_asymptotes(point, gradient)
        return point.solution * self._scale(point.log_penalties)

    def _descend(self, point: _Point, gradient: Array, hessian: Array) -> _Point | None:
        if not gradient.any():
            return None
        steepest = -gradient / np.abs(gradient).max()
        values, vectors = np.linalg.eigh(hessian)
        steps = []
        # Where the score is not convex mgcv takes steepest descent; reflecting the curvature is quicker.
        if values[0] > 0 or not self.as_mgcv:
            floor = 0.0 if self.as_mgcv else _TOLERANCE * point.score
            newton = -vectors @ (vectors.T @ gradient / (np.abs(values) + floor))
            newton /= max(1.0, np.abs(newton).max() / _MAX_STEP)
            steps = [newton / 2**halvings for halvings in range(3 if self.as_mgcv else 6)]
        steps += [steepest / 2**halvings for halvings in range(_MAX_TRIALS - 1 - len(steps))]
        trials = (self._at(point.log_penalties + step) for step in steps)
        return next((trial for trial in trials if trial.score < point.score), None)

    def _follow_asymptotes(self, point: _Point, gradient: Array) -> _Point:
        """Push each penalty further downhill, since its best value may be zero or infinite."""
        for step in np.diag(np.where(gradient < 0, 2.0, -2.0)):
            for _ in range(5):
                trial = self._at(point.log_penalties + step)
                if trial.score >= point.score:
                    break
                point = trial
        return point

    def _scale(self, log_penalties: Array) -> Array:
        return np.repeat(np.exp(-log_penalties / 2), list(map(len, self.pivots)))

    def _at(self, log_penalties: Array) -> _Point:
        scale = self._scale(log_penalties)
        system = self.gram * scale
        system *= scale[:, None]
        held = np.ones(len(scale))
        if self.as_mgcv:
            # mgcv factors the summed penalty, and loses what is rounding error beside its largest term.
            sizes = np.concatenate(self.pivots) / scale**2
            held[sizes <= (len(scale) + self.n_unpenalised) * 2.0**-53 * sizes.max()] = 0
        system[np.diag_indices_from(system)] += held
        factor, failed = linalg.lapack.dpotrf(system.T, overwrite_a=True)
        if failed:
            return _Point(np.inf, log_penalties, held, system, scale, np.inf, 0.0)
        inverse = linalg.lapack.dtrtri(factor, overwrite_c=True)[0]
        half = (self.moments * scale) @ inverse
        solution = inverse @ half
        rss = max(self.total - half @ half - held @ solution**2, 1e-15 * self.total)
        df = self.n - self.n_unpenalised - len(scale) + held @ np.einsum("ij,ij->i", inverse, inverse)
        score = self.n * rss / df**2 if df > 0 else np.inf
        return _Point(score, log_penalties, held, inverse, solution, rss, df)

    def _derivatives(self, point: _Point) -> tuple[Array, Array]:
        """Gradient and Hessian of the score in the log penalties."""
        member = np.repeat(np.eye(len(self.pivots)), list(map(len, self.pivots)), axis=0)
        shrink = point.inverse @ point.inverse.T
        held = shrink * point.held
        excess = held @ held.T - shrink
        d_df = -np.diag(excess) @ member
        dd_df = np.diag(d_df) + 2 * member.T @ (shrink * excess) @ member

        parts = member * point.solution[:, None]
        moved = shrink @ parts
        twice = member * (held @ point.solution)[:, None]
        d_rss = 2 * point.solution @ twice
        mixed = twice.T @ moved
        dd_rss = np.diag(d_rss) + 2 * (-parts.T @ excess @ parts - mixed - mixed.T)

        a, b = d_rss / point.rss, d_df / point.df
        slope = a - 2 * b
        curvature = dd_rss / point.rss - np.outer(a, a) - 2 * (dd_df / point.df - np.outer(b, b))
        return point.score * slope, point.score * (curvature + np.outer(slope, slope))
