"""The regressions of R's gcm.test, through pycit's own smoothers."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial

import numpy as np

from pycit._base import Array, Option, Options
from pycit._learners.kernel_ridge import R_PENALTIES, fit_kernel_ridge
from pycit._learners.thin_plate import fit_additive

PARAMETERS = {"gam": ("numBasisFcts",), "kernel.ridge": ("sigma", "lambda", "lambdas.CV")}
_DEFAULT_BASIS = 100  # R's numBasisFcts
_MGCV_KNOTS = 2000
_MAX_BASIS = 5000  # functions over all columns


def as_regression(method: str | None, parameters: Options | None) -> Callable[[Array, Array], Array]:
    """Check `regr_method` and `regr_pars`, and return a function (z, targets) -> in-sample residuals."""
    if not isinstance(method, str) or method not in PARAMETERS:
        raise ValueError(
            f"With Z, regr_method must be 'gam' or 'kernel.ridge'; got {method!r}. R's default, 'xgboost', "
            "changes with xgboost's version: pass R's residuals as resid_x and resid_y, or use pycit.gcm."
        )
    parameters = check_parameters(parameters)
    if unknown := [name for name in parameters if name not in PARAMETERS[method]]:
        raise ValueError(f"regr_pars for {method!r} takes {', '.join(PARAMETERS[method])}; got {unknown[0]!r}.")
    given = {name: _positive(name, value) for name, value in parameters.items()}
    if method == "gam":
        return partial(_gam, most=int(given.get("numBasisFcts", [_DEFAULT_BASIS])[0]))
    penalties = given.get("lambda") or given.get("lambdas.CV") or R_PENALTIES
    return partial(_kernel_ridge, sigma=given.get("sigma", [1.0])[0], penalties=penalties)


def check_parameters(parameters: object) -> Options:
    if not isinstance(parameters, Mapping | None):
        raise TypeError(f"regr_pars must be a dict, such as {{'sigma': 0.5}}; got {parameters!r}.")
    return parameters or {}


def gam_basis_size(z: Array, most: int = _DEFAULT_BASIS) -> int:
    """Return the size of each column's basis: n / (3 d) for n rows and d columns, rounded up, from 3 to `most`."""
    return max(3, min(most, -(-len(z) // (3 * z.shape[1]))))


def _positive(name: str, value: Option) -> list[float]:
    values, several = np.ravel(value), name == "lambdas.CV"
    counted = len(values) == 1 or (several and len(values) > 1)
    if not (counted and values.dtype.kind in "iuf" and np.all(np.isfinite(values) & (values > 0))):
        wanted = "positive numbers" if several else "one positive number"
        raise ValueError(f"regr_pars[{name!r}] must be {wanted}; got {value!r}.")
    return values.astype(float).tolist()


def _kernel_ridge(z: Array, targets: Array, **parameters: Option) -> Array:
    return targets - fit_kernel_ridge(z, targets, **parameters).predict(z)


def _gam(z: Array, targets: Array, most: int) -> Array:
    size = gam_basis_size(z, most)
    total = sum(min(size, len(np.unique(column))) - 1 for column in z.T)
    if total >= min(len(z), _MAX_BASIS):
        raise ValueError(
            f"'gam' would need {total:,} basis functions for these {z.shape[1]} columns of Z; it takes fewer "
            f"than the rows, and than {_MAX_BASIS:,}. Lower regr_pars['numBasisFcts'], or use pycit.gcm."
        )
    fit = fit_additive(z, targets, basis_size=size, choose_knots=_mgcv_knots, as_mgcv=True)
    return targets - fit.predict(z)


def _mgcv_knots(column: Array) -> Array:
    distinct = np.unique(column)
    return distinct if len(distinct) <= _MGCV_KNOTS else distinct[_sample_as_r(len(distinct))]


@lru_cache(maxsize=8)
def _sample_as_r(n: int) -> Array:
    """R's ``set.seed(1); sort(sample(n, 2000)) - 1``, which is how mgcv thins its knots."""
    # R fills the Mersenne Twister from a congruential generator, less that generator's first 51 values.
    words = [1]
    for _ in range(51 + 624):
        words.append((69069 * words[-1] + 1) % 2**32)
    twister = np.random.MT19937(0)
    twister.state = {
        "bit_generator": "MT19937",
        "state": {"key": np.array(words[-624:], np.uint32), "pos": 624},
    }
    pool, chosen = np.arange(n), []
    for left in range(n, n - _MGCV_KNOTS, -1):
        bits, index = (left - 1).bit_length(), left
        while index >= left:
            index = 0
            for _ in range(bits // 16 + 1):
                index = index << 16 | int(twister.random_raw()) >> 16
            index %= 2**bits
        chosen.append(pool[index])
        pool[index] = pool[left - 1]
    return np.sort(chosen)
