"""The term that lets the final fit move the linear predictor inside its link.

If E[x | z] = G(u) and the fit of u errs by d, curves in the fitted u miss (G'(u) - mean G') d. Two targets that bend
along the same u miss it together, which biases a test by about df / sqrt(n) standard errors times the covariance of
their G'. The predictor's own features, times G', span that error.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pycit._base import Array
from pycit._learners.surface.evidence import Evidence
from pycit._learners.surface.groupings import ByGroup
from pycit._learners.surface.inputs import Inputs
from pycit._learners.surface.terms import LinearPredictor, Reduced, Term, link_basis, link_slope

_LEAST_BIAS = 0.5  # standard errors by that formula; the two targets' links remove about half
_LEAST_DF = 1.5  # times sqrt(n); with fewer, a large value of the formula is noise in the curves
_CURVE_PENALTY = np.diag([1e-6, 1e-6, 10, 10, 10, 10, 10])  # on `link_basis`, whose line and parabola are free


class Linked(NamedTuple):
    """A standardised target, the additive part of its fit, and its residual."""

    target: Array
    predictor: LinearPredictor
    residual: Array


@dataclass(frozen=True, eq=False)
class Tangent:
    """Some `terms` of a linear predictor, times the derivative of a `curve` in it."""

    predictor: LinearPredictor
    curve: Array  # the coefficients of `link_basis`
    terms: tuple[Term, ...]
    kind = "link"

    def __call__(self, inputs: Inputs) -> Array:
        slope = link_slope(self.curve, link_basis(inputs.evaluate(self.predictor)))
        return slope * np.concatenate([inputs.evaluate(term) for term in self.terms])


def find_tangent(model: Evidence, linked: Sequence[Linked]) -> Reduced | None:
    """For the link whose error would bias a test most, if by more than `_LEAST_BIAS`.

    Its coefficients have unit variance where the predictor errs as its posterior says. Groupings are left out: their
    tangents cost power, and remove little.
    """
    targets, squares = np.array([one.target for one in linked]), np.array([one.residual**2 for one in linked])
    score_sds = np.sqrt(squares @ squares.T)
    largest, found = _LEAST_BIAS, None
    for k, one in enumerate(linked):
        terms = tuple(term for term, _ in one.predictor.parts if not isinstance(term, ByGroup))
        if (df := model.df_of(terms)) < _LEAST_DF * np.sqrt(model.n):
            continue
        basis = link_basis(model.inputs.evaluate(one.predictor))
        centred = basis - basis.mean(axis=1, keepdims=True)
        curves = np.linalg.solve(centred @ centred.T + _CURVE_PENALTY, centred @ targets.T).T
        slopes = np.array([link_slope(curve, basis) for curve in curves])
        size, means = np.sqrt(slopes[k] @ slopes[k] / model.n) + 1e-300, slopes.mean(axis=1)
        covariances = (slopes - means[:, None]) @ slopes[k] / model.n / size**2
        bias = df * squares[k].mean() * np.delete(np.abs(covariances) / score_sds[k], k).max()
        if bias > largest:
            curves[k, 0] -= means[k]
            largest, found = bias, Tangent(one.predictor, curves[k] / size, terms)
    return None if found is None else Reduced(found, model.posterior_root(found.terms))
