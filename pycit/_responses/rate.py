"""log E[y] = b x + f(z): ratios of risks, rates or means, by Poisson's score."""

import numpy as np

from pycit._base import Array
from pycit._data import Columns
from pycit._engine.slopes import is_indicator
from pycit._responses.base import Response, Terms


class Rate(Response):
    name = "log mean"

    @staticmethod
    def read(y: Columns) -> tuple[Array, str]:
        values = y.values[:, 0]
        if y.dense_width > 1 or y.order_of(0) or values.min() < 0:
            raise ValueError(
                f"scale='ratio' needs one y that is binary, a count or a number that is not negative, and "
                f"{', '.join(map(repr, y.names))} is not."
            )
        kind, what = ("risk", "probability") if is_indicator(y) else ("mean" if (values % 1).any() else "rate", "mean")
        return values, f"{kind} ratio: factor on the {what} of y for a unit of x, given z"

    def terms(self, predictor: Array, x: Array, leverage: Array | None = None) -> Terms:
        if self.sets is None:
            means = np.exp(predictor - predictor.max())
            means *= self.weights @ self.y / (self.weights @ means)
        else:
            means = self.sets.shares(predictor)
            means *= self.sets.sums(self.weights * self.y) / self.sets.sums(self.weights * means)
        return self.centred_terms(means, self.y - means, x)

    def dispersion(self, terms: Terms) -> float:
        return float(terms.residuals @ terms.residuals / terms.variances.sum())

    def searched(self) -> Array:
        return np.sqrt(self.y)  # which evens out the variance of a count

    @property
    def importance(self) -> Array:
        """A few large counts can outweigh all the rest, so a fit must not have to extrapolate to them."""
        return self.y + self.y.mean()
