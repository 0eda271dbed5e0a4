"""Slopes that differ between the levels of an absorbed category."""

import numpy as np

from pycit._base import Array
from pycit._data import Columns
from pycit._learners.absorption import Effects
from pycit._learners.surface.screen import SHORTLIST

_STANDARD_ERRORS = 4.0
_LEAST_CORRELATION = 0.1
_UNDERSMOOTHING = 25.0
_MAX_SLOPES = 4


def level_slopes(effects: list[Effects], z: Columns, residuals: Array) -> list[Effects]:
    """The slopes by level that the `residuals` (targets x rows) of the fit without them call for.

    Of several targets, only slopes that they share confound. Others are left out, and with them the change to
    the usual fixed-effects estimate.
    """
    numbers = [j for j in z.informative if len(z.levels[j] or ()) <= 2][:SHORTLIST]
    residuals = residuals / (residuals.std(axis=1, keepdims=True) + 1e-300)
    found = []
    for effect in effects:
        codes = effect.at(z)[0]
        counts = np.maximum(np.bincount(codes, minlength=effect.size), 1)
        for j in numbers:
            centres = np.bincount(codes, z.values[:, j], effect.size) / counts
            within = z.values[:, j] - centres[codes]
            squares = np.bincount(codes, within * within, effect.size)
            varies = (squares > 1e-10 * counts * z.values[:, j].var()) & (counts > 2)
            if np.count_nonzero(varies) > _STANDARD_ERRORS**2:
                scores = np.array([np.bincount(codes, within * r, effect.size)[varies] for r in residuals])
                score, excess = _evidence(scores / np.sqrt(squares[varies]), residuals, counts[varies])
                if score > _STANDARD_ERRORS:
                    penalty = squares[varies].mean() / (excess * _UNDERSMOOTHING)
                    found.append((score, Effects(effect.column, effect.size, j, centres, penalty)))
    return [effect for _, effect in sorted(found, key=lambda pair: -pair[0])[:_MAX_SLOPES]]


def _evidence(slopes: Array, residuals: Array, counts: Array) -> tuple[float, float]:
    """From standardised `slopes` (targets x levels): the standard errors by which they vary, and their variance."""
    noise = float(np.average(counts / (counts - 1.0), weights=counts))
    if len(slopes) == 1:
        excess = slopes[0] ** 2 / noise - 1
        return float(excess.mean() / (excess.std() + 1e-300) * np.sqrt(len(excess))), float(excess.mean())
    # The last target less its share of the first, so that an effect of one on the other is not taken for this.
    share = float(residuals[0] @ residuals[-1]) / residuals.shape[1]
    products = slopes[0] * (slopes[-1] - share * slopes[0]) / noise
    shared = abs(float(products.mean()))
    score = shared / (products.std() + 1e-300) * np.sqrt(len(products))
    return float(score) * (shared > _LEAST_CORRELATION * (slopes**2).mean() / noise), shared
