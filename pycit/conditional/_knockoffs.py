"""Second-order Gaussian knockoffs of x."""

import numpy as np

from pycit._base import Array
from pycit._data import Sample


def gaussian_knockoff(train: Sample, test: Sample, seed: int) -> Array:
    """x's columns of the equicorrelated knockoff of (x, z), from the training rows' mean and covariance."""
    if any(train.x.levels):
        raise ValueError(f"sampler='knockoff' needs numbers, but x {train.x.names} has a category; use 'conditional'.")
    fitted, observed = (s.x.beside(s.z.select(s.z.informative)).dense() for s in (train, test))
    if fitted.shape[1] + 2 > len(fitted):
        raise ValueError("sampler='knockoff' needs more training rows than columns; use 'conditional'.")
    mean, scale, width = fitted.mean(axis=0), fitted.std(axis=0), len(train.x.names)
    scale = np.where(scale > 0, scale, 1.0)
    standardised = (fitted - mean) / scale
    values, vectors = np.linalg.eigh(standardised.T @ standardised / len(fitted))
    values, vectors = values[values > 1e-9], vectors[:, values > 1e-9]
    s = min(1.0, 2 * values[0])
    precision = (vectors / values) @ vectors[:width].T
    spread, axes = np.linalg.eigh(2 * s * np.eye(width) - s * s * precision[:width])
    noise = np.random.default_rng(seed).standard_normal((len(test), width))
    shift = noise @ (axes * np.sqrt(np.maximum(spread, 0)) @ axes.T) - s * ((observed - mean) / scale) @ precision
    return observed[:, :width] + shift * scale[:width]
