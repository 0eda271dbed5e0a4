"""The fit behind simulated nulls: a Gaussian process, which is none of the learners that a test can name.

Its kernel is Matérn 5/2 with one length a column, plus a linear part, plus an intercept for each cluster.
Marginal likelihood tunes it on a subsample, whose rows then serve as landmarks for the fit on all rows.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.linalg.lapack import dpotri

from pycit._base import Array

_TUNING_ROWS = 500
_MOST_NONLINEAR_COLUMNS = 16
_MOST_KERNELS = 4
_CHUNK_ROWS = 4096
_MOST_STEPS = 40
# A column costs about a nat for each factor e by which its inverse length passes this, so idle ones drop out.
_IDLE_WEIGHT = 0.02


class Smoothed(NamedTuple):
    fitted: Array  # (rows, targets)
    leverage: Array  # (rows, targets)
    relevance: Array  # for each column of z, from 0 to 1
    others: list[Array]  # for each target, its smoother applied to the other columns


def standardised(values: Array) -> Array:
    centred = values - values.mean(axis=0)
    return centred / np.where(np.ptp(values, axis=0) > 0, centred.std(axis=0), np.inf)


def smooth(z: Array, targets: Array, cluster: Array | None, others: Array | None = None) -> Smoothed:
    """Regress `targets` on the standardised `z`. The smoother that they tune is applied to `others` too."""
    n, width = targets.shape
    others = np.empty((n, 0)) if others is None else others
    order = np.random.default_rng(0).permutation(n)
    if cluster is not None and n > _TUNING_ROWS:
        # Runs of one cluster's rows, so that the subsample shows how alike they are.
        order = order[np.argsort(cluster[order], kind="stable")]
        run = np.arange(n) // 4
        order = order[np.argsort(np.random.default_rng(0).permutation(run[-1] + 1)[run], kind="stable")]
    result = Smoothed(np.empty((n, width)), np.empty((n, width)), np.zeros(z.shape[1]), [])
    for group in np.array_split(np.arange(width), min(width, _MOST_KERNELS)):
        process = _GaussianProcess(z, standardised(targets[:, group]), cluster, order[:_TUNING_ROWS])
        fitted, leverage = process.fit(np.column_stack([targets[:, group], others]))
        result.fitted[:, group], result.leverage[:, group] = fitted[:, : len(group)], leverage[:, None]
        result.others.extend([fitted[:, len(group) :]] * len(group))
        np.maximum(result.relevance, process.relevance, out=result.relevance)
    return result


def _matern(a: Array, b: Array) -> tuple[Array, Array]:
    """The kernel, and minus twice its derivative in the squared distance."""
    squares = (a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T
    distance = np.sqrt(5 * np.maximum(squares, 0))
    decay = np.exp(-distance)
    near = (1 + distance) * decay
    return near + distance * distance * decay / 3, 5 / 3 * near


def _nonlinear_candidates(z: Array, targets: Array) -> Array:
    """The columns that enter the Matérn kernel; of many, those most related to the targets or their squares."""
    if z.shape[1] <= _MOST_NONLINEAR_COLUMNS:
        return np.arange(z.shape[1])
    squares, both = standardised(z * z), np.column_stack([targets, standardised(targets**2) / 2])
    return np.argsort(-((z.T @ both) ** 2 + (squares.T @ both) ** 2).sum(axis=1))[:_MOST_NONLINEAR_COLUMNS]


class _GaussianProcess:
    """All variances are in units of the noise variance."""

    def __init__(self, z: Array, targets: Array, cluster: Array | None, rows: Array) -> None:
        from scipy.optimize import minimize

        self._z, self._cluster, self._nonlinear = z, cluster, _nonlinear_candidates(z, targets)
        some, width = z[rows], len(self._nonlinear)
        same = np.zeros((len(rows),) * 2) if cluster is None else 1.0 * (cluster[rows, None] == cluster[rows])
        data = (some[:, self._nonlinear], some @ some.T / max(z.shape[1], 1), same, targets[rows])
        start = np.r_[np.full(width, -np.log(2 * width or 1) / 2), 0.0, -1.0, -1.0]
        best = start
        if targets[rows].any():
            bounds = [(-7, 3)] * width + [(-9, 12)] * 3
            stop = {"maxfun": _MOST_STEPS, "ftol": 2e-5}
            best = minimize(_negative_log_likelihood, start, data, "L-BFGS-B", jac=True, bounds=bounds, options=stop).x
        self._weights, (self._kernel_variance, self._linear_variance, self._cluster_variance) = (
            np.exp(best[:width]),
            np.exp(best[width:]),
        )
        self._landmarks = data[0] * self._weights
        among = _matern(self._landmarks, self._landmarks)[0]
        self._root = cholesky(among + 1e-9 * np.eye(len(rows)), lower=True)
        self.relevance = np.zeros(z.shape[1])
        self.relevance[self._nonlinear] = np.minimum(self._weights * np.sqrt(self._kernel_variance), 1)

    def fit(self, targets: Array) -> tuple[Array, Array]:
        """The posterior mean without the clusters' intercepts, and each row's leverage."""
        mean = targets.mean(axis=0)
        size = len(self._landmarks) + self._z.shape[1] + 1
        gram, moment = np.diag(np.r_[np.ones(size - 1), 0.0]), np.zeros((size, targets.shape[1]))
        for rows in self._chunks():
            features = self._whitened(self._features(rows), rows)
            gram += features.T @ features
            moment += features.T @ self._whitened(targets[rows] - mean, rows)
        root = cholesky(gram, lower=True)
        coefficients = cho_solve((root, True), moment)
        fitted, leverage = np.empty_like(targets), np.empty(len(targets))
        for rows in self._chunks():
            features = self._features(rows)
            fitted[rows] = mean + features @ coefficients
            leverage[rows] = (solve_triangular(root, self._whitened(features, rows).T, lower=True) ** 2).sum(0)
        return fitted, leverage

    def _chunks(self) -> Iterator[Array]:
        units = np.arange(len(self._z)) if self._cluster is None else self._cluster
        order = np.argsort(units, kind="stable")
        cuts = np.unique(np.searchsorted(units[order], units[order[::_CHUNK_ROWS]]))
        yield from np.split(order, cuts[1:])

    def _features(self, rows: Array) -> Array:
        z = self._z[rows]
        kernel = _matern(self._landmarks, z[:, self._nonlinear] * self._weights)[0]
        nonlinear = np.sqrt(self._kernel_variance) * solve_triangular(self._root, kernel, lower=True).T
        return np.column_stack([nonlinear, z * np.sqrt(self._linear_variance / max(z.shape[1], 1)), np.ones(len(z))])

    def _whitened(self, values: Array, rows: Array) -> Array:
        """Take out the share of each cluster's mean that makes its rows uncorrelated."""
        if self._cluster is None:
            return values
        _, starts, sizes = np.unique(self._cluster[rows], return_index=True, return_counts=True)
        share = (1 - (1 + sizes * self._cluster_variance) ** -0.5) / sizes
        return values - np.repeat(np.add.reduceat(values, starts) * share[:, None], sizes, axis=0)


def _negative_log_likelihood(logs: Array, z: Array, linear: Array, same: Array, targets: Array) -> tuple[float, Array]:
    """Minus the log marginal likelihood, with the noise variance profiled out, and its gradient."""
    n = len(targets)
    weights, variances = np.exp(logs[:-3]), np.exp(logs[-3:])
    scaled = z * weights
    kernel, derivative = _matern(scaled, scaled)
    covariance = variances[0] * kernel + variances[1] * linear + variances[2] * same
    covariance.flat[:: n + 1] += 1
    root = cholesky(covariance, lower=True, check_finite=False)
    inverse = dpotri(root, lower=True)[0]
    inverse += np.tril(inverse, -1).T
    solved = inverse @ targets
    quadratic_form = np.vdot(targets, solved)
    cost = n / 2 * np.log(quadratic_form) + np.log(root.diagonal()).sum() + np.log1p(weights / _IDLE_WEIGHT).sum()
    by_covariance = (inverse - n / quadratic_form * solved @ solved.T) / 2
    derivative *= by_covariance
    by_weight = 2 * variances[0] * ((scaled * (derivative @ scaled)).sum(0) - derivative.sum(0) @ scaled**2)
    by_variance = variances * [np.vdot(by_covariance, part) for part in (kernel, linear, same)]
    return cost, np.r_[by_weight + weights / (weights + _IDLE_WEIGHT), by_variance]
