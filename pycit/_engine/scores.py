"""Values by row, which carry the design that gives their mean its null law."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from math import inf

import numpy as np

from pycit._base import Array, Rows
from pycit._data import Sample
from pycit._designs import Summands, Variance
from pycit._product_law import Support, Tolerance, normal_score, strata_by

_WIDENED_LEVEL = 0.02  # the tail at which a widened null matches the design's t law


@dataclass(frozen=True)
class Scores:
    """One score a row of `sample`; or, without `values`, each column of `left` times each of `right`.

    `values` are to first order the row sums of `left * right`, two factors that are independent given z under the
    null, with the `fitted` means (rows x columns) that they were centred by. Their sum gets the law of such products
    where `tolerance` says that the normal one fails. The arrays are unweighted: the methods apply the design's weights.
    """

    sample: Sample
    values: Array | None = None
    left: Array = field(default_factory=lambda: np.empty((0, 0)))
    right: Array = field(default_factory=lambda: np.empty((0, 0)))
    fitted: Array | None = None
    tolerance: Tolerance | None = None
    leverage: Array | None = None  # where rows were left out one at a time
    left_out: Array | None = None  # `left` from a fit without the row's unit, where `left` itself is in-sample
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

    def summed(self) -> "Scores":
        """With one score a row: the sum of `left` times `right`."""
        return replace(self, values=(self.left * self.right).sum(axis=1))

    def mapped(self, function: Callable[[Array], Array]) -> "Scores":
        """With a linear `function` applied to the left factor."""
        left_out = None if self.left_out is None else function(self.left_out)
        return replace(self, left=function(self.left), left_out=left_out)

    @property
    def summands(self) -> Summands:
        weights, corrected = self.sample.design.weights, self.tolerance is not None or not self.left.size
        return Summands(self.left, self.right, self.values, weights, self.leverage, self.left_out, corrected)

    def matrix(self) -> Array:
        """Rows x scores."""
        return self.summands.matrix()

    def variance(self) -> Variance:
        """Of the sums of the columns of `matrix`."""
        return self.sample.design.variance(self.summands)

    def inflation(self) -> Array:
        """That variance over each column's sum of squares."""
        sizes = self.residuals and sum(r**2 @ (1 / ((r**2).sum(axis=0) + 1e-300)) for r in self.residuals) + 1e-300
        return self.sample.design.inflation(self.summands, sizes)  # type: ignore[arg-type]

    def widening(self) -> float:
        """What multiplies the variance of a null that was resampled as if the rows were independent."""
        from scipy.special import ndtri, stdtrit

        df = inf if self.sample.design.units is None else self.variance().df.min()
        t_over_normal = 1.0 if df == inf else stdtrit(df, _WIDENED_LEVEL) / ndtri(_WIDENED_LEVEL)
        return float(self.inflation().mean() * t_over_normal**2)

    def repetition(self) -> float:
        return self.sample.design.repetition(self.summands)

    def is_irregular(self) -> bool:
        """Whether the scores are too skewed or sparse for the normal law."""
        if self.tolerance is None:
            return False
        left, count = self.summands.weighted(self.left), len(self.sample) / self.repetition()
        return bool(self.tolerance.exceeded(left, self.right, count).any())

    def strata(self) -> Array:
        return np.zeros(len(self.sample), np.uint8) if self.fitted is None else strata_by(self.fitted)

    def normal_scores(self) -> Array:
        """For each column of `matrix`, the normal quantile of its sum under the law of products."""
        scores, strata, repetition = self.matrix(), self.strata(), self.repetition()
        factors = self.summands.weighted(self.left), self.right
        sides = [side.T[:, :, None] if self.values is None else [side] for side in factors]
        pairs = product(*([Support.of(factor, strata) for factor in side] for side in sides))
        sums = zip(scores.sum(axis=0), np.einsum("nk,nk->k", scores, scores), self.inflation(), strict=True)
        return np.array(
            [normal_score(a, b, *rest, repetition=repetition) for (a, b), rest in zip(pairs, sums, strict=True)]
        )
