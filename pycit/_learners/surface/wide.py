"""Groupings with too many groups to factor, which are fitted by iteration beside the factored terms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pycit._base import Array
from pycit._kernels.groups import add_group_values
from pycit._learners.iterative import conjugate_gradients
from pycit._learners.surface.features import Sparse, inner
from pycit._learners.surface.groupings import ByGroup

_MAX_STEPS = 30
# Of the sum of squares that the groups could explain: enough where that is mostly noise, and where it is not.
_LEFT_OF_NOISE, _LEFT_OF_SIGNAL = 3e-4, 1e-10
_NOISE_SHARE = 0.3  # of the residual, which one grouping can explain by chance

Map = Callable[[Array], Array]


@dataclass(frozen=True)
class WideTerm:
    """`novelty` is the share of its groups' information that coarser groupings leave."""

    term: ByGroup
    penalty: float
    novelty: float


class WideFit:
    """Ridge on some `blocks`, after the factored features.

    `crossed` holds those features' products with each block, and `regress` gives their coefficients from moments.
    """

    def __init__(
        self, terms: Sequence[WideTerm], blocks: list[Sparse], crossed: list[Array], regress: Map, within: Map
    ) -> None:
        self._terms, self._blocks, self._crossed = terms, blocks, crossed
        self._regress, self._within = regress, within
        self._ends = np.cumsum([block.size for block in blocks])
        self._penalty = np.repeat([term.penalty for term in terms], [block.size for block in blocks])
        self._sizes = [np.bincount(block.codes, block.values**2, block.size) for block in blocks]

    def leverage(self, skipped: Sequence[bool]) -> Array:
        """About what the terms that are not `skipped` add to each row's."""
        leverage = np.zeros(len(self._blocks[0].codes))
        for term, block, sizes, skip in zip(self._terms, self._blocks, self._sizes, skipped, strict=True):
            if not skip:
                leverage += block.values**2 * (term.novelty / (sizes + term.penalty / term.novelty))[block.codes]
        return leverage

    def solve(self, targets: Array, moments: Array) -> list[Array]:
        """Targets x groups for each block. `moments` are the factored features' (features x targets)."""
        fitted = self._regress(moments)
        scores = self._sums(targets) - self._through_features(fitted)
        inverse = 1 / (np.concatenate(self._sizes) + self._penalty)
        explained = scores**2 @ inverse
        residual_squares = (targets**2).sum(axis=1) - (fitted * moments.T).sum(axis=1)
        noisy = explained < _NOISE_SHARE * len(self._blocks) * residual_squares
        enough = explained * np.where(noisy, _LEFT_OF_NOISE, _LEFT_OF_SIGNAL)
        return self._by_block(conjugate_gradients(self._times, scores, inverse, enough, _MAX_STEPS))

    def values(self, tables: list[Array]) -> Array:
        return fitted_values(self._blocks, tables)

    def _times(self, coefficients: Array) -> Array:
        tables = self._by_block(coefficients)
        # A product with one vector at a time is several times quicker than one with a few.
        moments = sum(np.array([c @ row for row in table]) for c, table in zip(self._crossed, tables, strict=True))
        displaced = self._through_features(self._regress(np.transpose(moments)))
        return self._sums(self._within(self.values(tables))) - displaced + self._penalty * coefficients

    def _through_features(self, coefficients: Array) -> Array:
        return np.hstack([np.array([row @ crossed for row in coefficients]) for crossed in self._crossed])

    def _sums(self, columns: Array) -> Array:
        return np.hstack([inner(columns, block) for block in self._blocks])

    def _by_block(self, coefficients: Array) -> list[Array]:
        return [np.ascontiguousarray(part) for part in np.split(coefficients, self._ends[:-1], axis=1)]


def fitted_values(blocks: Sequence[Sparse], tables: Sequence[Array]) -> Array:
    """Targets x rows."""
    total = np.zeros((len(tables[0]), len(blocks[0].codes)))
    for block, table in zip(blocks, tables, strict=True):
        add_group_values(block.codes, block.values, table, total)
    return total
