"""Kernel ridge regression: R's exact form, a Gaussian learner, and the RBPT paper's quadratic kernel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg

from pycit._base import Array
from pycit._chunks import row_blocks
from pycit._learners.scaling import Scaling

MAX_SYSTEM = 10_000  # unknowns in one dense solve
EXACT_ROWS = 1000
LANDMARKS = 500  # in place of all the rows, above EXACT_ROWS
R_PENALTIES = tuple(10.0**power for power in range(-6, 5))
_QUADRATIC_PENALTIES = np.logspace(0, -10, 10)
_GAUSSIAN_PENALTIES = np.logspace(2, -8, 31)  # a row


@dataclass(frozen=True)
class RidgeFit:
    """intercept + features(z) @ weights, with the penalty that each target was given."""

    features: Callable[[Array], Array]
    weights: Array
    penalties: Array
    intercept: Array | float = 0.0

    def predict(self, z: Array) -> Array:
        fitted = np.empty((len(z), self.weights.shape[1]))
        for rows in row_blocks(len(z), len(self.weights)):
            fitted[rows] = self.features(z[rows]) @ self.weights + self.intercept
        return fitted


def fit_kernel_ridge(
    z: Array, targets: Array, *, sigma: float = 1.0, penalties: Sequence[float] = R_PENALTIES
) -> RidgeFit:
    """R's form: the kernel exp(-sigma |z - z'|^2) with no scaling or intercept, and a penalty a row.

    Among several `penalties`, each target takes the best over ten consecutive folds.
    """
    n = len(z)
    check_exact_rows(n)
    features = partial(gaussian_kernel, centres=z, sigma=sigma)
    if len(penalties) == 1:
        chosen = np.full(targets.shape[1], penalties[0])
        return RidgeFit(features, _solve(features(z), targets, n * penalties[0]), chosen)
    values, vectors = linalg.eigh(features(z).T, driver="evd", overwrite_a=True, check_finite=False)
    values, rotated, size = values.clip(0), vectors.T @ targets, n // 10
    errors = np.zeros((len(penalties), targets.shape[1]))
    for error, penalty in zip(errors, penalties, strict=True):
        # With H = (K + penalty I)^-1 on all rows, a fold's held-out residuals are H[f, f]^-1 (H y)[f].
        root = (values + (n - size) * penalty) ** -0.5
        for fold in range(10):
            half = vectors[fold * n // 10 :][:size] * root
            error += np.sum(_solve(half @ half.T, half @ (root[:, None] * rotated), 0.0) ** 2, axis=0)
    chosen = np.asarray(penalties)[errors.argmin(axis=0)]
    return RidgeFit(features, vectors @ (rotated / (values[:, None] + n * chosen)), chosen)


def fit_gaussian_ridge(z: Array, targets: Array) -> RidgeFit:
    """A Gaussian kernel of median bandwidth on standardised z, an intercept, and a leave-one-out penalty."""
    n, scaling = len(z), Scaling.of(z)
    landmarks = scaling(z if n <= EXACT_ROWS else z[np.random.default_rng(0).choice(n, LANDMARKS, False)])
    sigma, centres, whiten = landmark_root(landmarks, 1.0, 1e-10, len(landmarks))
    rank = len(centres)
    features = partial(_scaled_gaussian, scaling=scaling, centres=centres, sigma=sigma)

    level = targets.mean(axis=0)
    centred = targets - level
    gram, moments, mean = np.zeros((rank, rank)), np.zeros((rank, targets.shape[1])), np.zeros(rank)
    for rows in row_blocks(n, rank):
        design = features(z[rows]) @ whiten
        gram += design.T @ design
        moments += design.T @ centred[rows]
        mean += design.sum(axis=0) / n
    values, vectors = linalg.eigh(gram - n * np.outer(mean, mean), driver="evd", check_finite=False)
    rotate, mean, moments = whiten @ vectors, mean @ vectors, vectors.T @ moments
    inverses = 1 / (values.clip(0)[:, None] + n * _GAUSSIAN_PENALTIES)

    errors = np.zeros((targets.shape[1], len(_GAUSSIAN_PENALTIES)))
    for rows in row_blocks(n, max(rank, len(_GAUSSIAN_PENALTIES))):
        design = features(z[rows]) @ rotate - mean
        unexplained = 1 - 1 / n - design**2 @ inverses
        for error, target, moment in zip(errors, centred[rows].T, moments.T, strict=True):
            residuals = target[:, None] - design @ (inverses * moment[:, None])
            error += np.sum((residuals / unexplained) ** 2, axis=0)
    best = errors.argmin(axis=1)
    weights = inverses[:, best] * moments
    return RidgeFit(features, rotate @ weights, _GAUSSIAN_PENALTIES[best], level - mean @ weights)


def fit_quadratic_ridge(z: Array, targets: Array) -> RidgeFit:
    """The kernel (z.z'/d + 1)^2 on unscaled z, with the penalty best over two folds, as in the RBPT paper."""
    n, width = len(z), (z.shape[1] + 1) * (z.shape[1] + 2) // 2
    _check_size(min(n, width), "Quadratic kernel ridge", "rows, or else as many products of z's columns")
    halves = slice(0, (n + 1) // 2), slice((n + 1) // 2, n)
    features: Callable[[Array], Array]
    if n // 2 > width:
        features = _monomials
        parts = [_normal_equations(z[half], targets[half], width) for half in halves]
        system, right = parts[0][0] + parts[1][0], parts[0][1] + parts[1][1]
    else:
        kernel = _quadratic(z, z)
        features, system, right = partial(_quadratic, centres=z), kernel, targets
        parts = [(np.ascontiguousarray(kernel[half, half]), targets[half]) for half in halves]

    errors = np.zeros((len(_QUADRATIC_PENALTIES), targets.shape[1]))
    for part, train, test in zip(parts, halves, halves[::-1], strict=True):
        weights = np.hstack([_solve(*part, penalty) for penalty in _QUADRATIC_PENALTIES])
        if features is _monomials:
            fitted = RidgeFit(features, weights, _QUADRATIC_PENALTIES).predict(z[test])
        else:
            fitted = system[test, train] @ weights
        errors += np.mean((fitted.reshape(-1, *errors.shape) - targets[test, None]) ** 2, axis=0)
    chosen = _QUADRATIC_PENALTIES[errors.argmin(axis=0)]
    if features is not _monomials and n > width:
        features, (system, right) = _monomials, _normal_equations(z, targets, width)
    weights = np.empty_like(right)
    for penalty in np.unique(chosen):
        weights[:, chosen == penalty] = _solve(system, right[:, chosen == penalty], penalty)
    return RidgeFit(features, weights, chosen)


def check_exact_rows(n: int) -> None:
    _check_size(n, "Exact kernel ridge", "rows")


def _check_size(size: int, model: str, unit: str) -> None:
    if size > MAX_SYSTEM:
        raise ValueError(
            f"{model} takes at most {MAX_SYSTEM:,} {unit}, not {size:,}; the learner 'kernel_ridge' has no such limit."
        )


def _solve(system: Array, right: Array, penalty: float) -> Array:
    """(system + penalty I)^-1 right. A penalty that rounding would swallow is raised until it counts."""
    shifted = system.copy()
    rounding = len(system) * np.finfo(float).eps * system.diagonal()
    shifted[np.diag_indices_from(shifted)] += np.maximum(penalty, 4 * rounding)
    factor = linalg.cho_factor(shifted.T, lower=True, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factor, right, check_finite=False)


def landmark_root(landmarks: Array, decay: float, tolerance: float, max_rank: int) -> tuple[float, Array, Array]:
    """sigma, centres and W such that gaussian_kernel(z, centres, sigma) @ W is a root of the kernel.

    The kernel falls to exp(-decay) at the median distance between the landmarks.
    """
    distances = _squared_distances(landmarks, landmarks)
    apart = distances[np.triu(distances > 1e-10)]  # repeated rows would pull the median to zero
    sigma = decay / float(np.median(apart)) if apart.size else 1.0
    # Pivoting keeps only the landmarks that the others do not span: few, when z has few columns.
    factor, pivots, rank, _ = linalg.lapack.dpstrf(np.exp(-sigma * distances), tol=tolerance)
    rank = min(rank, max_rank)
    return sigma, landmarks[pivots[:rank] - 1], linalg.lapack.dtrtri(np.triu(factor[:rank, :rank]))[0]


def _squared_distances(z: Array, centres: Array) -> Array:
    origin = centres.mean(axis=0)  # far from the origin the expansion below would cancel
    z, centres = z - origin, centres - origin
    distances = z @ (-2 * centres.T)
    distances += np.sum(z**2, axis=1)[:, None]
    distances += np.sum(centres**2, axis=1)
    return np.maximum(distances, 0, out=distances)


def gaussian_kernel(z: Array, centres: Array, sigma: float) -> Array:
    kernel = _squared_distances(z, centres)
    kernel *= -sigma
    # Products of tinier entries underflow, which slows LAPACK severalfold.
    return np.exp(np.maximum(kernel, -100, out=kernel), out=kernel)


def _scaled_gaussian(z: Array, scaling: Scaling, centres: Array, sigma: float) -> Array:
    return gaussian_kernel(scaling(z), centres, sigma)


def _quadratic(z: Array, centres: Array) -> Array:
    kernel = z @ (centres.T / max(z.shape[1], 1))
    kernel += 1
    return np.square(kernel, out=kernel)


def _monomials(z: Array) -> Array:
    """Features whose inner products are the quadratic kernel."""
    columns = np.vstack([np.ones(len(z)), z.T / np.sqrt(max(z.shape[1], 1))])
    squares = [columns**2]
    return np.vstack(squares + [np.sqrt(2) * columns[j] * columns[:j] for j in range(len(columns))]).T


def _normal_equations(z: Array, targets: Array, width: int) -> tuple[Array, Array]:
    gram, moments = np.zeros((width, width)), np.zeros((width, targets.shape[1]))
    for rows in row_blocks(len(z), width):
        design = _monomials(z[rows])
        gram += design.T @ design
        moments += design.T @ targets[rows]
    return gram, moments
