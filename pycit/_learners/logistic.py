"""Multinomial logistic regression by Newton's method, on features of unit variance.

scikit-learn's takes a second to import and milliseconds a fit, which the default path cannot spare.
"""

import numpy as np

from pycit._base import Array

# Keeps separated classes finite, and moves no other fit by a visible amount.
_VANISHING_PENALTY = 1e-8
_MAX_STEPS, _LEAST_DECREMENT = 100, 1e-7
_MAX_FULL_NEWTON = 600  # coefficients; above it, the Hessian is taken to be diagonal over classes


def probabilities(log_odds: Array) -> Array:
    """All classes' probabilities from the later classes' log odds to the first, along the last axis."""
    top = np.maximum(log_odds.max(axis=-1, keepdims=True), 0)
    weights = np.exp(np.concatenate([-top, log_odds - top], axis=-1))
    return weights / weights.sum(axis=-1, keepdims=True)


def fit_logistic(
    features: Array,
    codes: Array,
    n_classes: int,
    penalty: float = _VANISHING_PENALTY,
    offset: Array | float = 0.0,
    row_weights: Array | None = None,
) -> Array:
    """The intercepts and then the slopes: (1 + features) x (classes - 1)."""
    design = np.column_stack([np.ones(len(codes)), features])
    observed = codes[:, None] == np.arange(1, n_classes)
    rows = np.arange(len(codes))
    counts = np.ones(len(codes)) if row_weights is None else row_weights
    counted = design.T * counts

    def evaluate(weights: Array) -> tuple[float, Array]:
        fitted = probabilities(offset + design @ weights)
        return penalty * (weights**2).sum() / 2 - counts @ np.log(fitted[rows, codes] + 1e-300), fitted[:, 1:]

    weights = np.zeros((design.shape[1], n_classes - 1))
    misfit, fitted = evaluate(weights)
    for _ in range(_MAX_STEPS):
        gradient = counted @ (observed - fitted) - penalty * weights
        step = _newton_step(design, counted, fitted, gradient, penalty)
        if (gradient * step).sum() < _LEAST_DECREMENT:
            return weights + step
        while (trial := evaluate(weights + step))[0] > misfit and np.abs(step).max() > 1e-10:
            step /= 2
        weights, (misfit, fitted) = weights + step, trial
    return weights


def _newton_step(design: Array, counted: Array, fitted: Array, gradient: Array, penalty: float) -> Array:
    width, n_odds = gradient.shape
    if n_odds == 1 or gradient.size > _MAX_FULL_NEWTON:
        blocks = np.array([(counted * (p * (1 - p))) @ design for p in fitted.T]) + penalty * np.eye(width)
        return np.linalg.solve(blocks, gradient.T[:, :, None])[:, :, 0].T
    hessian = np.zeros((n_odds, width, n_odds, width))
    for a, b in zip(*np.triu_indices(n_odds), strict=True):
        hessian[a, :, b] = hessian[b, :, a] = (counted * (fitted[:, a] * ((a == b) - fitted[:, b]))) @ design
    system = hessian.reshape(gradient.size, -1) + penalty * np.eye(gradient.size)
    return np.linalg.solve(system, gradient.T.ravel()).reshape(n_odds, width).T
