"""The residuals of x and y given z, which the covariance tests and RESIT share."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pycit._base import Array, Rng
from pycit._data import Columns, Sample
from pycit._designs import Design
from pycit._engine.outcome import Outcome
from pycit._engine.scores import Scores
from pycit._learners import OutOfFold
from pycit._nuisance import Fits, Models, Part, as_seed
from pycit._nuisance.degenerate import ROUNDING, is_rounding
from pycit._parallel import single_threaded_blas
from pycit._product_law import ORDINARY_LEVELS
from pycit.results import Result

MAX_PRODUCTS = 2000


def residuals(fits: Fits, part: Part = "test") -> Scores:
    """The products of x's residuals, on the left, and y's."""
    return residual_products(fits, part, fits.split.part(part).x.dense(), *fits.regress_both(part))


def residuals_of_all_rows(fits: Fits) -> Scores:
    """By the default learner, for judging how the rows depend on each other."""
    whole = replace(fits.unsplit(), models=Models.of("auto"), all_rows=True)
    return residuals(whole)


def residual_products(fits: Fits, part: Part, x: Array, x_fit: OutOfFold, y_fit: OutOfFold) -> Scores:
    """The same for any function `x` of x and z."""
    sample, leverage = fits.split.part(part), None
    y = sample.y.dense()
    if x_fit.leverage is not None and y_fit.leverage is not None:
        leverage = min(x_fit.leverage.mean(axis=1), y_fit.leverage.mean(axis=1), key=np.sum)
    pair = residual(x, x_fit, sample.design), residual(y, y_fit, sample.design)
    fitted = np.hstack([x_fit.smooth(x), y_fit.smooth(y)])
    left_out = None if x_fit.fitted is None else (x - x_fit.prediction) * pair[0].any(axis=0)
    return Scores(sample, None, *pair, fitted, fits.plan.tolerance, leverage, left_out, pair)


def with_first_levels(residual: Array, role: Columns) -> Array:
    """Add the residual of each category's first level, so that no level is special."""
    ends = role.dense_widths.cumsum()
    pairs = [
        (end, len(levels) - 1) for end, levels in zip(ends, role.levels, strict=True) if levels and len(levels) > 2
    ]
    first = np.array([-residual[:, end - width : end].sum(axis=1) for end, width in pairs]).reshape(-1, len(residual))
    first[np.abs(first).max(axis=1) < ROUNDING] = 0
    return np.hstack([residual, first.T])


def residual(target: Array, fit: OutOfFold, design: Design) -> Array:
    """A left-out residual times sqrt(1 - leverage); or, where whole units were left out, the in-sample one."""
    residual = target - (fit.prediction if fit.fitted is None else fit.fitted)
    if design.units is not None:
        # Predictions from other units all share those units' mean error.
        residual -= np.average(residual, axis=0, weights=design.weights)
    if fit.leverage is not None:
        residual *= np.sqrt(1 - fit.leverage)  # which gives every row the noise's own variance
    if target.shape[1] > 1:
        residual[:, is_rounding(residual, target)] = 0  # a level that z determines
    return residual


def check_pairs(sample: Sample) -> None:
    count = sample.x.dense_width * sample.y.dense_width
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
        sample.design.check_persistence(scores.summands)
        outcome = conclude(scores, seed % 2**63)
    null = f"the residuals {', '.join(sample.x.names)} and {', '.join(sample.y.names)} are uncorrelated"
    outcome = replace(outcome, null_text=outcome.null_text or null)
    settings = {"split": "none: the residuals were given"} | sample.design.describe(scores.summands)
    return outcome.as_result(method, title, sample, (0, len(sample)), seed, settings)
