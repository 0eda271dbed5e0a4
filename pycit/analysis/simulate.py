"""How often an analysis rejects on the user's own x and z, with simulated responses."""

from collections.abc import Callable, Iterable
from functools import partial
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from pycit._base import Array, Data, Option, Rng, check_choice
from pycit._data import Sample
from pycit._learners.base import as_classes, single_columns
from pycit._parallel import single_threaded_blas
from pycit.analysis.null_residuals import ResidualNull, covariates
from pycit.analysis.null_strata import StrataNull
from pycit.analysis.null_surface import smooth
from pycit.analysis.simulate_study import Study
from pycit.results.simulation import PowerSimulation, SizeSimulation
from pycit.results.wording import list_names

_NULLS: dict[str, type[ResidualNull | StrataNull]] = {"residuals": ResidualNull, "strata": StrataNull}


def simulate_size(
    x: Data,
    y: Data = None,
    z: Data = None,
    *,
    data: Data = None,
    method: str = "gcm",
    alpha: float = 0.05,
    n_sim: int = 400,
    null: str = "residuals",
    rng: Rng = None,
    n_jobs: int | None = None,
    **options: Option,
) -> SizeSimulation:
    """Estimate the false-positive rate of an analysis on your own data.

    It keeps x and z, draws responses that depend on z as y does but not on x, and tests each.

    Parameters
    ----------
    x, y, z, data
        As in the tests: a formula, column names or values.
    method : str
        The test, by name.
    alpha : float
        The level at which a simulated test counts as rejecting.
    n_sim : int
        Simulated responses, at most a million.
    null : {"residuals", "strata"}
        A flexible fit of y on z plus the residuals of rows with similar z; or z moved to a grid and y
        shuffled in each cell, which suits a z of one or two columns.
    rng : int or Generator, optional
        An int is the seed. ``rng=result.seed`` repeats a result.
    n_jobs : int, optional
        Cores. It never changes a result.
    **options
        Passed to the test. The default responses keep the dependence within clusters and over time, also where
        it is only inferred.

    Returns
    -------
    SizeSimulation
        With `rate`, `conf_int()`, `verdict` and `pvalues`.

    Notes
    -----
    The responses hold only the dependence on z that can be found in these rows. So a high rate condemns
    an analysis more surely than a low one clears it.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> z, a, b = np.random.default_rng(0).normal(size=(3, 200))
    >>> pycit.simulate_size(z**2 + a, z**2 + b, z, learner="linear", x_model="linear", n_sim=50, rng=0).rate
    1.0
    """
    check_choice(null, _NULLS, "null")
    if options.get("margin") is not None:
        raise ValueError("With margin=, no effect is the alternative: use simulate_power(effects=[margin]).")
    study = Study.of((x, y, z, data), method, alpha, n_sim, rng, n_jobs, options)
    with single_threaded_blas():
        responses = _NULLS[null](study.sample)
    statistics, pvalues, described = study.run([responses.draw], responses.description)
    return SizeSimulation(statistics=statistics[0], pvalues=pvalues[0], **described)


def simulate_power(
    x: Data,
    y: Data = None,
    z: Data = None,
    *,
    effects: float | Iterable[float],
    data: Data = None,
    shape: Callable[[Array, Array], ArrayLike] | None = None,
    method: str = "gcm",
    alpha: float = 0.05,
    n_sim: int = 200,
    rng: Rng = None,
    n_jobs: int | None = None,
    **options: Option,
) -> PowerSimulation:
    """Estimate how often an analysis would find effects of given sizes on your own x and z.

    Each effect is added to the null responses of `simulate_size`, in place of any that the data has.

    Parameters
    ----------
    effects : list of float
        Slopes, in units of y for one unit of x; for a y of classes, in log odds of its last class.
        Each column of x, or each level after a factor's first, gets the slope. 0 is always added,
        since power means little if the level does not hold.
    shape : callable, optional
        ``shape(x, z)`` gives one number a row, which the effect multiplies in place of x. Both are 2-D
        arrays of the complete rows, with a factor as dummies.
    n_sim : int
        Simulated responses for each effect, at most a million.
    x, y, z, data, method, alpha, rng, n_jobs, **options
        As in `simulate_size`.

    Returns
    -------
    PowerSimulation
        With `effects`, `power`, `conf_int()`, `verdict` and `pvalues`.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 200))
    >>> float(pycit.simulate_power(x, z + noise, z, effects=[0.5], n_sim=20, rng=0).power[-1])
    1.0
    """
    sizes = _check_effects(effects)
    if shape is not None and not callable(shape):
        raise TypeError(f"shape must be a function of (x, z); got {shape!r}.")
    study = Study.of((x, y, z, data), method, alpha, n_sim, rng, n_jobs, options)
    sample = study.sample
    signal = _signal(sample, shape)
    with single_threaded_blas():
        responses = ResidualNull(sample)
        # What z predicts of the signal is left out, so that y depends on z alike at every effect.
        shift = (signal - smooth(covariates(sample), signal, sample.design.units).fitted)[:, 0]
    draws = [partial(responses.draw, shift=size * shift) for size in sizes]
    _, pvalues, described = study.run(draws, responses.description)
    return PowerSimulation(pvalues=pvalues, effects=sizes, unit=_unit(sample, shape), **described)


def _check_effects(effects: float | Iterable[float]) -> Array:
    listed = list(effects) if isinstance(effects, Iterable) else [effects]
    if not all(isinstance(effect, Real) and not isinstance(effect, bool) for effect in listed):
        raise TypeError(f"effects must be a list of numbers; got {effects!r}.")
    sizes = np.array(listed, float)
    if not listed or not np.isfinite(sizes).all():
        raise ValueError(f"effects must hold at least one number, and only finite ones; got {effects!r}.")
    return np.union1d(sizes, [0.0])


def _signal(sample: Sample, shape: Callable[[Array, Array], ArrayLike] | None) -> Array:
    x = sample.x.dense()
    signal = x.sum(axis=1) if shape is None else np.asarray(shape(x.copy(), sample.z.dense().copy()), float)
    if signal.shape not in ((len(x),), (len(x), 1)) or not np.isfinite(signal).all():
        raise ValueError(f"shape must return one finite number for each of the {len(x):,} complete rows.")
    if not np.ptp(signal):
        raise ValueError("The effect would be the same in every row; pass a shape= that varies with x.")
    return signal.reshape(-1, 1)


def _unit(sample: Sample, shape: Callable[[Array, Array], ArrayLike] | None) -> str:
    changed = []
    for column in single_columns(sample.y):
        name, last = column.names[0], column.levels[0][-1] if column.levels[0] else f"{column.values.max():g}"
        changed.append(name if as_classes(column) is None else f"the log odds of {name} = {last}")
    cause = list_names(sample.x.dense_names, 3) if shape is None else "shape(x, z)"
    return f"change in {list_names(changed, 3)} for one unit of {cause}"
