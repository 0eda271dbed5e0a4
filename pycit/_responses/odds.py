"""logit P(y = 1) = b x + f(z): odds ratios."""

import numpy as np

from pycit._base import Array
from pycit._data import Columns
from pycit._learners.folds import class_codes
from pycit._responses.base import Response, Terms
from pycit._responses.conditional_odds import conditional_terms, given_totals
from pycit._responses.sets import Sets

_MAX_STEPS, _CONVERGED = 50, 1e-9


class Odds(Response):
    name = "log odds"

    @staticmethod
    def read(y: Columns) -> tuple[Array, str]:
        if y.dense_width > 1 or (codes := class_codes(y, 0)) is None:
            raise ValueError(
                f"scale='odds_ratio' needs one y with two values, and {', '.join(map(repr, y.names))} is not that. "
                "For a count, use scale='ratio'."
            )
        return codes.astype(float), "odds ratio: factor on the odds of y for a unit of x, given z"

    def terms(self, predictor: Array, x: Array, leverage: Array | None = None) -> Terms:
        from scipy.special import expit, logit

        if self.sets is not None:
            return conditional_terms(self.y, self.weights, self.sets, predictor, x)
        # Noise in the predictor would inflate b. Firth's (1993) adjustment of the residuals removes that bias.
        added = 0.0 if leverage is None else leverage
        intercept = logit(np.average(self.y, weights=self.weights)) - np.average(predictor, weights=self.weights)
        for _ in range(_MAX_STEPS):
            chances = expit(predictor + intercept)
            variances, residuals = chances * (1 - chances), self.y - chances + added * (0.5 - chances)
            step = self.weights @ residuals / (self.weights @ (variances * (1 + added)) + 1e-300)
            if abs(step) < _CONVERGED:
                break
            intercept += np.clip(step, -1, 1)
        return self.centred_terms(variances + 1e-300, residuals, x)

    @staticmethod
    def event_share(y: Array) -> float:
        return float(min(y.mean(), 1 - y.mean()))

    def effective_events(self, sets: Sets) -> Array:
        return self.y * (1 - sets.sums(self.y) / sets.sizes)

    def chances(self, predictor: Array, sets: Sets) -> Array:
        return given_totals(self.y, sets, predictor, np.empty((len(predictor), 0)))[0]

    def searched(self) -> Array:
        return self.y
