"""The authors' second model for RBPT2, made cheap for many targets on one z."""

from functools import cache
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve, eigh
from sklearn.base import BaseEstimator, RegressorMixin

PENALTIES = np.logspace(0, -10, 10)


class SharedRidge(RegressorMixin, BaseEstimator):
    """Kernel ridge with the kernel (z.z'/d + 1)^2 and a penalty chosen by two-fold cross-validation.

    Fifty cells of the grid have the same z, so whatever depends on z alone is kept between fits.
    """

    _fitted_z: NDArray | None = None
    _asked_z: NDArray | None = None

    def __sklearn_clone__(self) -> Self:
        return self

    def fit(self, z: NDArray, target: NDArray) -> Self:
        z, target = np.asarray(z), np.asarray(target)
        if self._fitted_z is None or not np.array_equal(z, self._fitted_z):
            self._factorise(z)
        errors = np.zeros(len(PENALTIES))
        for kept, left_out, values, vectors, reach in self._folds:
            weights = (target[kept] @ vectors) / (values + PENALTIES[:, None])
            errors += np.mean((weights @ reach - target[left_out]) ** 2, axis=1)
        self.dual_coef_ = cho_solve(self._factor(errors.argmin()), target, check_finite=False)
        return self

    def predict(self, z: NDArray) -> NDArray:
        z = np.asarray(z)
        if self._asked_z is None or not np.array_equal(z, self._asked_z):
            self._asked_z, self._cross = z.copy(), _kernel(z, self._fitted_z)
        return self._cross @ self.dual_coef_

    def _factorise(self, z: NDArray) -> None:
        self._fitted_z, self._asked_z = z.copy(), None
        kernel = _kernel(z, z)
        self._factor = cache(lambda best: cho_factor(kernel + PENALTIES[best] * np.eye(len(z))))
        halves = slice((len(z) + 1) // 2), slice((len(z) + 1) // 2, None)
        self._folds = []
        for kept, left_out in (halves, halves[::-1]):
            values, vectors = eigh(kernel[kept, kept], driver="evd")
            self._folds.append((kept, left_out, values, vectors, vectors.T @ kernel[kept, left_out]))


def _kernel(first: NDArray, second: NDArray) -> NDArray:
    return (first @ second.T / first.shape[1] + 1) ** 2
