"""The residuals of x and y given z, which the covariance tests and RESIT share."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pycit._base import Array, Rng
from pycit._data import Columns, Sample
from pycit._engine.outcome import Outcome
from pycit._engine.scores import Scores
from pycit._learners import OutOfFold
from pycit._nuisance import Fits, Part, as_seed
from pycit._nuisance.degenerate import ROUNDING, is_rounding
from pycit._parallel import single_threaded_blas
from pycit._product_law import ORDINARY_LEVELS
from pycit.results import Result

MAX_PRODUCTS = 2000


def residuals(fits: Fits, part: Part = "test") -> Scores:
    """The products of x's residuals, on the left, and y's."""
    return residual_products(fits, part, fits.split.part(part).x.dense(), *fits.regress_both(part))


def residual_products(fits: Fits, part: Part, x: Array, x_fit: OutOfFold, y_fit: OutOfFold) -> Scores:
    """The same for any function `x` of x and z."""
    sample, leverage = fits.split.part(part), None
    y = sample.y.dense()
    if x_fit.leverage is not None and y_fit.leverage is not None:
        leverage = min(x_fit.leverage.mean(axis=1), y_fit.leverage.mean(axis=1), key=np.sum)
    pair, fitted = (_residual(x, x_fit), _residual(y, y_fit)), np.hstack([x_fit.smooth(x), y_fit.smooth(y)])
    return Scores(sample, None, *pair, fitted, fits.plan.tolerance, leverage, pair)


def with_first_levels(residual: Array, role: Columns) -> Array:
    """Add the residual of each category's first level, so that no level is special."""
    ends = np.cumsum([len(levels) - 1 if levels else 1 for levels in role.levels])
    pairs = [
        (end, len(levels) - 1) for end, levels in zip(ends, role.levels, strict=True) if levels and len(levels) > 2
    ]
    first = np.array([-residual[:, end - width : end].sum(axis=1) for end, width in pairs]).reshape(-1, len(residual))
    first[np.abs(first).max(axis=1) < ROUNDING] = 0
    return np.hstack([residual, first.T])


def _residual(target: Array, fit: OutOfFold) -> Array:
    residual = target - fit.prediction
    if fit.leverage is not None:
        residual *= np.sqrt(1 - fit.leverage)  # gives the rows that are hard to predict their due weight
    if target.shape[1] > 1:
        residual[:, is_rounding(residual, target)] = 0  # a level that z determines
    return residual


def check_pairs(sample: Sample) -> None:
    count = len(sample.x.dense_names) * len(sample.y.dense_names)
    if count > MAX_PRODUCTS:
        raise ValueError(f"x and y give {count:,} pairs of columns or levels; the limit is {MAX_PRODUCTS:,}.")


def from_residuals(
    method: str,
    title: str,
    conclude: Callable[[Scores, int], Outcome],
    sample: Sample,
    rng: Rng,
    reference: str = "auto",
) -> Result:
    """Conclude from the user's own residuals, which are the `sample`'s x and y."""
    for role in (sample.x, sample.y):
        if any(role.levels):
            raise ValueError(f"Residuals must be numbers, but one of {role.names} is a category.")
    check_pairs(sample)
    pair, seed = (np.array(sample.x.values), np.array(sample.y.values)), as_seed(rng)
    scores = Scores(sample, None, *pair, tolerance=ORDINARY_LEVELS if reference == "auto" else None, residuals=pair)
    with single_threaded_blas():
        outcome = conclude(scores, seed % 2**63)
    null = f"the residuals {', '.join(sample.x.names)} and {', '.join(sample.y.names)} are uncorrelated"
    outcome = replace(outcome, null_text=outcome.null_text or null)
    return outcome.as_result(method, title, sample, (0, len(sample)), seed, {"split": "none: the residuals were given"})
