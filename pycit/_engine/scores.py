"""Values by row, which carry the design that gives their mean its null law."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from pycit._base import Array, Rows
from pycit._data import Sample
from pycit._designs import Variance
from pycit._product_law import Support, Tolerance, normal_score, strata_by


@dataclass(frozen=True)
class Scores:
    """One score a row of `sample`; or, without `values`, each column of `left` times each of `right`.

    `values` are to first order the row sums of `left * right`, two factors that are independent given z under the
    null, with the `fitted` means (rows x columns) that they were centred by. Their sum gets the law of such products
    where `tolerance` says that the normal one fails.
    """

    sample: Sample
    values: Array | None = None
    left: Array = field(default_factory=lambda: np.empty((0, 0)))
    right: Array = field(default_factory=lambda: np.empty((0, 0)))
    fitted: Array | None = None
    tolerance: Tolerance | None = None
    leverage: Array | None = None  # where rows were left out one at a time
    residuals: tuple[Array, Array] | None = None  # of x and of y
    extras: Mapping[str, Array] = field(default_factory=dict)  # what a test's own conclusion needs

    @classmethod
    def pooled(cls, folds: list["Scores"], rows: list[Rows], sample: Sample) -> "Scores":
        """The folds' scores, whose `rows` make up `sample`."""

        def joined(parts: list[Array | None]) -> Array:
            whole = np.empty((len(sample), *np.shape(parts[0])[1:]))  # type: ignore[arg-type]
            for part, places in zip(parts, rows, strict=True):
                whole[places] = part
            return whole

        first = folds[0]
        names = [name for name, value in vars(first).items() if isinstance(value, np.ndarray) and value.size]
        arrays = {name: joined([getattr(fold, name) for fold in folds]) for name in names}
        extras = {name: joined([fold.extras[name] for fold in folds]) for name in first.extras}
        residuals = first.residuals and (arrays["left"], arrays["right"])
        return replace(first, sample=sample, residuals=residuals, extras=extras, **arrays)  # type: ignore[arg-type]

    def summed(self, left: Array | None = None) -> "Scores":
        """With one score a row: the sum of `left`, by default the present one, times `right`."""
        left = self.left if left is None else left
        return replace(self, left=left, values=(left * self.right).sum(axis=1))

    def matrix(self) -> Array:
        """Rows x scores."""
        return products(self.left, self.right) if self.values is None else self.values[:, None]

    def variance(self, columns: Array) -> Variance:
        """Of the sums of these columns, which are scores of the same rows."""
        return self.sample.design.variance(columns, self.leverage)

    def inflation(self, columns: Array) -> Array:
        """That variance over each column's sum of squares."""
        sizes = self.residuals and sum(r**2 @ (1 / ((r**2).sum(axis=0) + 1e-300)) for r in self.residuals) + 1e-300
        return self.sample.design.inflation(columns, self.leverage, sizes)  # type: ignore[arg-type]

    def is_irregular(self) -> bool:
        """Whether the scores are too skewed or sparse for the normal law."""
        return self.tolerance is not None and bool(self.tolerance.exceeded(self.left, self.right).any())

    def strata(self) -> Array:
        return np.zeros(len(self.sample), np.uint8) if self.fitted is None else strata_by(self.fitted)

    def normal_scores(self) -> Array:
        """For each column of `matrix`, the normal quantile of its sum under the law of products."""
        scores, strata = self.matrix(), self.strata()
        sides = [side.T[:, :, None] if self.values is None else [side] for side in (self.left, self.right)]
        pairs = product(*([Support.of(factor, strata) for factor in side] for side in sides))
        sums = scores.sum(axis=0) / np.sqrt(self.inflation(scores)), np.einsum("nk,nk->k", scores, scores)
        return np.array([normal_score(a, b, *both) for (a, b), *both in zip(pairs, *sums, strict=True)])


def products(left: Array, right: Array) -> Array:
    """Each column of `left` times each of `right`."""
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)
