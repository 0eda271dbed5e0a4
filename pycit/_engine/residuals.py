"""The residuals of x and y given z, which the covariance tests and RESIT share."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pycit._base import Array
from pycit._data import Columns, Sample, as_sample
from pycit._engine.degenerate import ROUNDING, is_rounding
from pycit._engine.plan import Rng, as_seed
from pycit._engine.split import Split
from pycit._engine.verdict import RowValues, Verdict
from pycit._learners import LeftOut
from pycit._parallel import single_threaded_blas
from pycit._product_law import ORDINARY_LEVELS
from pycit.results import Result

MAX_PRODUCTS = 2000


def residuals(split: Split, part: str = "test") -> RowValues:
    """The keys are "rx", "ry" and "fitted", rows x columns, and "leverage" where rows were left out one at a time."""
    sample = getattr(split, part)
    x_fit, y_fit = split.regress_both(part)
    return residual_pair(sample.x.dense(), x_fit, sample.y.dense(), y_fit)


def residual_pair(x: Array, x_fit: LeftOut, y: Array, y_fit: LeftOut) -> RowValues:
    values = {"rx": _residual(x, x_fit), "ry": _residual(y, y_fit)}
    values["fitted"] = np.hstack([x_fit.smooth(x), y_fit.smooth(y)])
    if x_fit.leverage is not None and y_fit.leverage is not None:
        values["leverage"] = min(x_fit.leverage.mean(axis=1), y_fit.leverage.mean(axis=1), key=np.sum)
    return values


def with_first_levels(residual: Array, role: Columns) -> Array:
    """Add the residual of each category's first level, so that no level is special."""
    ends = np.cumsum([len(levels) - 1 if levels else 1 for levels in role.levels])
    pairs = [(end, len(levels) - 1) for end, levels in zip(ends, role.levels, strict=True) if len(levels or ()) > 2]
    first = np.array([-residual[:, end - width : end].sum(axis=1) for end, width in pairs]).reshape(-1, len(residual))
    first[np.abs(first).max(axis=1) < ROUNDING] = 0
    return np.hstack([residual, first.T])


def _residual(target: Array, fit: LeftOut) -> Array:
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
    conclude: Callable[[RowValues, int], Verdict],
    rx: Any,
    ry: Any,
    rng: Rng,
    reference: str = "auto",
    **options: Any,
) -> Result:
    """Conclude from the user's own residuals, which are checked like any x and y."""
    sample, seed = as_sample(rx, ry, **options), as_seed(rng)
    for role in (sample.x, sample.y):
        if any(role.levels):
            raise ValueError(f"Residuals must be numbers, but one of {role.names} is a category.")
    check_pairs(sample)
    rows = {"rx": np.array(sample.x.values), "ry": np.array(sample.y.values), "row": np.arange(len(sample))}
    rows |= {"tolerance": ORDINARY_LEVELS if reference == "auto" else None, "sample": sample}
    if sample.cluster is not None:
        rows["cluster"] = sample.cluster
    with single_threaded_blas():
        verdict = conclude(rows, seed % 2**63)
    null = f"the residuals {', '.join(sample.x.names)} and {', '.join(sample.y.names)} are uncorrelated"
    verdict = replace(verdict, null_text=verdict.null_text or null)
    return verdict.as_result(method, title, sample, (0, len(sample)), seed, {"split": "none: the residuals were given"})
