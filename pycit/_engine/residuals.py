"""The residuals of x and y given z, which the covariance tests and RESIT share."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pycit._base import Array
from pycit._data import Sample, as_sample
from pycit._engine.degenerate import is_rounding
from pycit._engine.plan import Rng, as_seed
from pycit._engine.split import Split
from pycit._engine.verdict import RowValues, Verdict
from pycit._learners import LeftOut
from pycit._parallel import in_threads, single_threaded_blas
from pycit.results import Result

MAX_PRODUCTS = 2000
_ROWS_WORTH_THREADS = 3000


def residuals(split: Split, part: str = "test") -> RowValues:
    """The keys are "rx" and "ry", rows x columns, and "leverage" where rows were left out one at a time."""
    sample = getattr(split, part)
    fits = [lambda: split.x_mean(part), lambda: split.regress("y", split.models.learner, part)]
    both_at_once = split.models.quick and len(split.sample) >= _ROWS_WORTH_THREADS
    fitted = in_threads(lambda fit: fit(), fits, split.plan.n_jobs if both_at_once else 1)
    return residual_pair(sample.x.dense(), fitted[0], sample.y.dense(), fitted[1])


def residual_pair(x: Array, x_fit: LeftOut, y: Array, y_fit: LeftOut) -> RowValues:
    values = {"rx": _residual(x, x_fit), "ry": _residual(y, y_fit)}
    if x_fit.leverage is not None and y_fit.leverage is not None:
        values["leverage"] = min(x_fit.leverage.mean(axis=1), y_fit.leverage.mean(axis=1), key=np.sum)
    return values


def _residual(target: Array, fit: LeftOut) -> Array:
    residual = target - fit.prediction
    if fit.leverage is not None:
        residual *= np.sqrt(1 - fit.leverage)  # gives the rows that are hard to predict their due weight
    if target.shape[1] > 1:
        residual[:, is_rounding(residual, target)] = 0  # a level that z determines
    return residual


def products(rows: RowValues) -> Array:
    """Each x residual times each y residual."""
    rx, ry = rows["rx"], rows["ry"]
    return (rx[:, :, None] * ry[:, None, :]).reshape(len(rx), -1)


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
    **options: Any,
) -> Result:
    """Conclude from the user's own residuals, which are checked like any x and y."""
    sample, seed = as_sample(rx, ry, **options), as_seed(rng)
    for role in (sample.x, sample.y):
        if any(role.levels):
            raise ValueError(f"Residuals must be numbers, but one of {role.names} is a category.")
    check_pairs(sample)
    rows = {"rx": np.array(sample.x.values), "ry": np.array(sample.y.values)}
    if sample.cluster is not None:
        rows["cluster"] = sample.cluster
    with single_threaded_blas():
        verdict = conclude(rows, seed % 2**63)
    null = f"the residuals {', '.join(sample.x.names)} and {', '.join(sample.y.names)} are uncorrelated"
    verdict = replace(verdict, null_text=verdict.null_text or null)
    return verdict.as_result(method, title, sample, (0, len(sample)), seed, {"split": "none: the residuals were given"})
