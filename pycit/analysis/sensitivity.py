"""How strong an omitted confounder would have to be to explain an effect away."""

from collections.abc import Iterable
from dataclasses import replace
from math import nan, sqrt

import numpy as np

from pycit._base import Data, Option, Rng, check_alpha, check_size, collected_warnings
from pycit._data import Columns, Sample, as_sample, check_names
from pycit._data.imputations import imputations_in
from pycit._engine.pooling import pooled
from pycit.analysis.keywords import check_keywords, listed, pop_data_keywords
from pycit.methods import gcm
from pycit.methods._imputed import on_each
from pycit.results import Effect, Result
from pycit.results.sensitivity import Benchmark, Sensitivity


def sensitivity(
    x: Data,
    y: Data = None,
    z: Data = None,
    *,
    data: Data = None,
    benchmark: Data = None,
    multiples: float | Iterable[float] = (1, 2, 3),
    effect: str | None = None,
    alpha: float = 0.05,
    rng: Rng = None,
    n_jobs: int | None = None,
    **options: Option,
) -> Sensitivity:
    """Say how strong an omitted confounder would have to be to explain `gcm`'s estimate away.

    Parameters
    ----------
    x, y, z, data
        As in `gcm`. The effect is a difference in means or risks, so y cannot be censored.
    benchmark : str or list, optional
        Columns of z whose strength a confounder is compared with. A list within the list is one group.
    multiples : float or list of float
        How many times as strong as each benchmark the confounder is taken to be.
    effect : str, optional
        Where x has several levels or columns, the row of ``effects()`` in question.
    alpha : float
        One minus the level of the intervals.
    rng : int or Generator, optional
        The seed of every fit.
    n_jobs : int, optional
        Cores. It never changes a result.
    **options
        Passed to `gcm`.

    Returns
    -------
    Sensitivity

    Examples
    --------
    >>> import numpy as np, pycit
    >>> a, b, own, noise = np.random.default_rng(0).normal(size=(4, 2000))
    >>> data = {"a": a, "b": b, "x": a / 3 + own, "y": a / 2 + own + noise}
    >>> found = pycit.sensitivity("y ~ x | a + b", data=data, benchmark=["a"], rng=0)
    >>> round(found.robustness_value, 1), bool(found.to_frame().loc["2 x a", "ci_low"] > 0)
    (0.6, True)
    """
    check_keywords(options, ["gcm"])
    if options.get("scale", "difference") != "difference" or options.get("margin") is not None:
        raise ValueError("sensitivity bounds a difference in means or risks, so it takes neither scale= nor margin=.")
    alpha, reading = check_alpha(alpha), pop_data_keywords(options)
    times = [check_size(multiple, "multiples") for multiple in listed(multiples)]
    groups = [list(map(str, listed(group))) for group in listed(benchmark)]

    def fit(frame: Data, seed: int) -> list[Result]:
        sample = as_sample(x, y, z, frame, **reading)
        if sample.y.censored:
            raise ValueError(
                f"sensitivity bounds a difference in means or risks, and {sample.y.names[0]!r} is censored."
            )
        shorter = [_without(group, sample) for group in groups]
        full = gcm(sample, rng=seed, n_jobs=n_jobs, **options)
        _chosen(full, effect)
        with collected_warnings():
            return [full, *(gcm(short, rng=seed, n_jobs=n_jobs, **options) for short in shorter)]

    by_frame = on_each(fit, imputations_in(data) or [data], rng)
    result, *shorter = (pooled(versions, options) for versions in zip(*by_frame, strict=True))
    chosen = _chosen(result, effect)
    marks = [
        Benchmark(" + ".join(group), multiple, *_shares(chosen, _chosen(short, effect), multiple))
        for group, short in zip(groups, shorter, strict=True)
        for multiple in times
    ]
    return Sensitivity(result=result, effect=chosen, benchmarks=tuple(marks), alpha=alpha)


def _without(names: list[str], sample: Sample) -> Sample:
    """The same rows, less some covariates. A term such as bs(age, 4) goes with all its columns."""
    terms = [name.rpartition("[")[0] if name.endswith("]") and name not in names else name for name in sample.z.names]
    check_names(names, dict.fromkeys(terms), "benchmark must name columns of z")

    def rest(z: Columns) -> Columns:
        return z.select(np.flatnonzero([term not in names for term in terms]))

    return replace(
        sample, z=rest(sample.z), unlabeled_z=None if sample.unlabeled_z is None else rest(sample.unlabeled_z)
    )


def _chosen(result: Result, name: str | None) -> Effect:
    effects = {each.name: each for each in (*result.contrasts, result.effect) if each and each.residual_sds}
    if not effects:
        raise ValueError("sensitivity needs an effect: a numeric, binary or ordered y, and an x that z does not fix.")
    if name is None and result.effect:
        return result.effect
    if name not in effects:
        raise ValueError(f"effect must say which row of effects() is meant: {', '.join(map(repr, effects))}.")
    return effects[name]


def _shares(full: Effect, short: Effect, multiple: float) -> tuple[float, float]:
    """Cinelli and Hazlett's bounds, from what leaving the covariate out adds to each residual variance."""
    assert full.residual_sds and short.residual_sds
    pairs = zip(short.residual_sds, full.residual_sds, strict=True)
    gain_x, gain_y = (max((without / (within or 1e-150)) ** 2 - 1, 0.0) for without, within in pairs)
    if (share_x := multiple * gain_x) >= 1:
        return nan, nan
    # Given x, which both cause, the confounder and the covariate are no longer independent.
    collider = share_x * gain_x / (1 + gain_x - share_x)
    return share_x, min((sqrt(multiple) + sqrt(collider)) ** 2 / (1 - collider) * gain_y, 1.0)
