"""The ridge fit of a chosen basis, with each row's leave-one-out prediction in closed form."""

from collections.abc import Iterator

import numpy as np

from pycit._base import Array
from pycit._chunks import row_tiles
from pycit._data import Columns
from pycit._learners.surface.evidence import inverse_root
from pycit._learners.surface.inputs import Inputs, Scaler
from pycit._learners.surface.search import Basis

_CHUNK_ROWS = 4096
_LEAST_SLACK = 0.01


class Surface:
    """Targets (rows x targets) regressed on one basis.

    `left_out` predicts each row from the others, or from the other `folds` where those are given.
    """

    def __init__(
        self,
        basis: Basis,
        scaler: Scaler,
        z: Columns,
        targets: Array,
        inputs: Inputs | None,
        folds: Array | None,
    ) -> None:
        self._basis, self._scaler = basis, scaler
        self._mean = targets.mean(axis=0)
        centred = targets - self._mean
        blocks = [term(scaler(z.take(slice(1))) if inputs is None else inputs) for term, _ in basis]
        penalty = np.repeat([0, *(1 / variance for _, variance in basis)], [1, *map(len, blocks)])
        whole = None if inputs is None else [(slice(None), np.concatenate([np.ones((1, len(z))), *blocks]))]

        n_folds = 1 if folds is None else int(folds.max()) + 1
        grams = np.zeros((n_folds, len(penalty), len(penalty)))
        moments = np.zeros((n_folds, len(penalty), targets.shape[1]))
        for rows, features in whole or self._chunks(z):
            for fold in range(n_folds):
                chosen = slice(None) if folds is None else folds[rows] == fold
                part = features[:, chosen]
                grams[fold] += part @ part.T
                moments[fold] += part @ centred[rows][chosen]
        gram, moment = grams.sum(axis=0), moments.sum(axis=0)
        penalty = penalty + 1e-11 * gram.diagonal().max()
        root = inverse_root(gram, penalty)
        self._coefficients = root.T @ (root @ moment)

        self.left_out, self.leverage = np.empty_like(centred), np.zeros(len(z))
        if folds is None:
            for rows, features in whole or self._chunks(z):
                whitened = root @ features
                slack = np.maximum(1 - np.einsum("pn,pn->n", whitened, whitened), _LEAST_SLACK)
                # Past a half, leaving a row out is extrapolation, which can be wild; go only part of the way.
                leverage = 1 - np.maximum(slack, np.sqrt(slack / 2))
                residual = centred[rows] - features.T @ self._coefficients
                self.left_out[rows] = targets[rows] - residual / (1 - leverage[:, None])
                self.leverage[rows] = leverage
            return
        roots = [inverse_root(gram - part, penalty) for part in grams]
        coefficients = np.array([r.T @ (r @ (moment - m)) for r, m in zip(roots, moments, strict=True)])
        for rows, features in whole or self._chunks(z):
            by_fold = features.T @ coefficients
            self.left_out[rows] = self._mean + by_fold[folds[rows], np.arange(features.shape[1])]

    @property
    def kinds(self) -> list[str]:
        return [term.kind for term, _ in self._basis]

    @property
    def description(self) -> str:
        return ", ".join(self.kinds)

    def predict(self, z: Columns) -> Array:
        return self._mean + np.concatenate([features.T @ self._coefficients for _, features in self._chunks(z)])

    def _chunks(self, z: Columns) -> Iterator[tuple[slice, Array]]:
        for rows in row_tiles(len(z), _CHUNK_ROWS):
            inputs = self._scaler(z.take(rows))
            yield (
                rows,
                np.concatenate([np.ones((1, len(inputs))), *(term(inputs) for term, _ in self._basis)]),
            )
