"""A design matrix in which a category's columns are held as codes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from pycit._base import Array
from pycit._kernels.groups import add_group_sums, add_group_values

_FIRST_CAPACITY = 48


@dataclass(frozen=True)
class Sparse:
    """One feature a group, equal to `values` on the group's rows and zero elsewhere."""

    codes: Array
    values: Array
    size: int

    def __len__(self) -> int:
        return self.size

    def scaled(self, factors: Array) -> "Sparse":
        return replace(self, values=self.values * factors)


# Features x rows.
Block = Array | Sparse


def inner(left: Block, right: Block) -> Array:
    """Each feature of `left` times each of `right`, summed over the rows."""
    if not isinstance(left, Sparse):
        return inner(right, left).T if isinstance(right, Sparse) else left @ right.T
    if isinstance(right, Sparse):
        cells = left.codes * right.size + right.codes
        return np.bincount(cells, left.values * right.values, left.size * right.size).reshape(left.size, -1)
    sums = np.zeros((len(right), left.size))
    add_group_sums(left.codes, left.values, np.ascontiguousarray(right), sums)
    return sums.T


def as_dense(block: Block) -> Array:
    return (block.codes == np.arange(block.size)[:, None]) * block.values if isinstance(block, Sparse) else block


def combine(coefficients: Array, block: Block) -> Array:
    """The features' sum with these coefficients, one value a row."""
    return coefficients[block.codes] * block.values if isinstance(block, Sparse) else coefficients @ block


class Features:
    """Blocks one after another. The dense ones share an array, so that one matrix product serves them all."""

    def __init__(self, n_rows: int, blocks: Iterable[Block] = (), capacity: int = _FIRST_CAPACITY) -> None:
        self.size = 0
        self.dense_places = np.zeros(0, np.intp)
        self.sparse: list[tuple[slice, Sparse]] = []
        self._buffer = np.empty((capacity, n_rows))
        for block in blocks:
            self.append(block)

    @property
    def dense(self) -> Array:
        return self._buffer[: len(self.dense_places)]

    def append(self, block: Block) -> None:
        start, self.size = self.size, self.size + len(block)
        if isinstance(block, Sparse):
            self.sparse.append((slice(start, self.size), block))
            return
        used = len(self.dense_places)
        if used + len(block) > len(self._buffer):
            larger = np.empty((2 * (used + len(block)), block.shape[1]))
            larger[:used] = self.dense
            self._buffer = larger
        self._buffer[used : used + len(block)] = block
        self.dense_places = np.concatenate([self.dense_places, np.arange(start, self.size)])

    def scale_rows(self, factors: Array) -> None:
        self._buffer[: len(self.dense_places)] *= factors
        self.sparse = [(place, block.scaled(factors)) for place, block in self.sparse]

    def times(self, block: Block, start: int = 0) -> Array:
        """These features, from the block that begins at `start`, x the block's."""
        first = int(np.searchsorted(self.dense_places, start)) if start else 0
        if not self.sparse:
            return inner(self.dense[first:], block)
        products = np.empty((self.size, len(block)))
        products[self.dense_places[first:]] = inner(self.dense[first:], block)
        for place, sparse in self.sparse:
            if place.start >= start:
                products[place] = inner(sparse, block)
        return products[start:]

    def gram(self) -> Array:
        gram = np.empty((self.size, self.size))
        gram[np.ix_(self.dense_places, self.dense_places)] = self.dense @ self.dense.T
        for place, sparse in self.sparse:
            gram[:, place] = products = self.times(sparse)
            gram[place] = products.T
        return gram

    def combine(self, coefficients: Array) -> Array:
        """Outputs x rows, for coefficients that are outputs x features."""
        total = coefficients[:, self.dense_places] @ self.dense
        for place, sparse in self.sparse:
            add_group_values(sparse.codes, sparse.values, np.ascontiguousarray(coefficients[:, place]), total)
        return total


def inverse_root(gram: Array, penalty: Array | float) -> Array:
    """The lower triangle R with R'R = (gram + diag(penalty))^-1."""
    jitter = 0.0
    while True:
        penalised = gram.copy()
        penalised.flat[:: len(gram) + 1] += penalty + jitter
        factor, failed = dpotrf(penalised.T, lower=True, overwrite_a=True)
        if not failed or not np.isfinite(jitter):
            return dtrtri(factor, lower=True, overwrite_c=True)[0]
        # Rounding has left a direction of nearly collinear features negative.
        jitter = max(100 * jitter, 1e-12 * np.abs(gram).max(), 1e-300)
