"""Dependence between rows that the user did not declare."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pycit._base import Array
from pycit._data import Columns, Sample
from pycit._data.repeats import repeated_units
from pycit._designs import Clustered, Design, Serial, Summands
from pycit._designs.series import autocorrelations
from pycit._learners import Auto, FitPlan
from pycit._nuisance.categories import matched_sets
from pycit._nuisance.degenerate import Determined
from pycit._nuisance.plan import Plan

IF_GROUPED = "If the rows are only grouped, put the group in z or give cluster=."
_SWITCH = "time=False declares the rows independent."
# In standard errors: the autocorrelation of either residual at lag 1, and then the variance that both add.
_ONE_IS_CORRELATED, _BOTH_ARE = 2.6, 2.2
_LEAST_EXCESS = 0.04  # of the variance; less would move a size of 0.05 by under 0.005
_KEPT_BY_SHUFFLE = 0.25  # of the excess, below which the order came from sorting
_SLOW = 40  # a run's length over a lag at which a smooth function of the sort key has barely changed
_MAX_SORT_KEYS = 3  # of each role
_ENOUGH_ROWS = 50_000  # to see any autocorrelation that matters
_LEAST_UNITS, _LEAST_PERIODS = 15, 3  # with two periods, a unit's own effect leaves one residual
_ROWS_A_LEVEL = 50  # with fewer, a level's own effect makes its rows' residuals negatively correlated


class Inferred(NamedTuple):
    design: Design
    note: str


def design_in(sample: Sample) -> Design:
    """The dependence that the rows have, whatever a test will be told of it."""
    if sample.design.units is not None:
        return sample.design

    def fit() -> list[Array]:
        fits = Auto().left_out_together(sample.z, roles := (sample.x, sample.y), FitPlan(0))
        return [role.dense() - fit.prediction for role, fit in zip(roles, fits, strict=True)]

    found = repeats_design(sample) or serial_design(sample, dict(zip("xy", fit(), strict=True)), fit)
    return sample.design if found is None else found.design


def evident_design(sample: Sample, plan: Plan) -> Inferred | None:
    """Clusters that show in x and z themselves."""
    z, weights = sample.z, sample.design.weights
    if plan.in_sample and (matched := matched_sets(z)):
        note = f"{z.names[matched[0]]!r} has few rows a level, whose in-sample residuals were taken as clusters."
        return Inferred(Clustered(z.values[:, matched[0]].astype(np.intp), weights=weights), note)
    return None if plan.is_fixed else repeats_design(sample)


def repeats_design(sample: Sample) -> Inferred | None:
    if (repeats := repeated_units(sample.x, sample.z)) is None:
        return None
    note = f"Rows that repeat {repeats[1]!r} and the other numbers in x and z were taken as clusters. {_SWITCH}"
    return Inferred(Clustered(repeats[0], weights=sample.design.weights), note)


def serial_design(sample: Sample, at_hand: Mapping[str, Array], fit: Callable[[], list[Array]]) -> Inferred | None:
    """Time, if the residuals of both x and y are correlated along the rows, and not by a sort.

    If they are so within the levels of a category in z, those levels are clusters.
    The residuals `at_hand`, or else the values, settle nearly every call; the rest `fit` both on all the rows.
    """
    series = [at_hand[role] if role in at_hand else _centred(getattr(sample, role)) for role in ("x", "y")]
    z = sample.z
    by_level = {j: _level_by_level(z.values[:, j]) for j in _panel_units(z)}
    # Within a level, its own effect makes the residuals negatively correlated, which says nothing.
    by_level = {j: rows for j, rows in by_level.items() if _is_correlated([side[rows] for side in series], False)}
    if not (along_rows := _is_correlated(series, True)) and not by_level:
        return None
    try:
        rx, ry = series if all(side.any(axis=1).all() for side in series) and len(at_hand) == 2 else fit()
    except Determined:
        return None
    # Each less its share of the other, or an effect would pass on one's order to the other.
    partial = Summands(ry, rx).errors, Summands(rx, ry).errors
    for j, rows in by_level.items():
        if _excess_variance(partial[0][rows], partial[1][rows], signed=False):
            note = (
                f"The residuals of x and y are both correlated along the rows of each level of {z.names[j]!r}, "
                f"so its levels were taken as clusters. {_SWITCH}"
            )
            return Inferred(Clustered(z.values[:, j].astype(np.intp), weights=sample.design.weights), note)
    signed = not any(width > len(sample) / _ROWS_A_LEVEL for width in sample.z.dense_widths[sample.z.dense_widths > 1])
    excess = along_rows and _excess_variance(*partial, signed)
    if not excess:
        return None
    roles = (sample.x, partial[1]), (sample.y, partial[0])
    keys = [(key, other) for role, other in roles for key in role.values.T[:_MAX_SORT_KEYS]]
    for order in (_unsorted(sign * key, other) for key, other in keys for sign in (1, -1)):
        if (
            order is not None
            and _excess_variance(partial[0][order], partial[1][order], signed) < _KEPT_BY_SHUFFLE * excess
        ):
            return None
    note = f"The residuals of x and y are both correlated along the rows, so their order was taken as time. {_SWITCH}"
    return Inferred(replace(Serial.of(np.arange(len(sample))), weights=sample.design.weights), note)


def _level_by_level(codes: Array) -> Array:
    """The rows of the first levels, as many as are needed, each level's in their own order."""
    rows = np.flatnonzero(codes <= max(_LEAST_UNITS, codes.max() * _ENOUGH_ROWS / len(codes)))
    return rows[np.argsort(codes[rows], kind="stable")]


def _panel_units(z: Columns) -> list[int]:
    """The categories that could be the units of a panel, those with most levels first."""
    counts = {j: len(levels or ()) for j, levels in enumerate(z.levels)}
    return sorted((j for j in counts if _LEAST_UNITS <= counts[j] <= len(z) / _LEAST_PERIODS), key=lambda j: -counts[j])


def _centred(role: Columns) -> Array:
    dense = role.dense()
    return dense - dense.mean(axis=0)


def _is_correlated(series: list[Array], signed: bool) -> bool:
    scores = np.concatenate([_lag_one_scores(side) for side in series])
    return bool((np.abs(scores) if signed else scores).max() >= _ONE_IS_CORRELATED)


def _lag_one_scores(series: Array) -> Array:
    """Each column's autocorrelation at lag 1 in standard errors. Rows that are zero are missing."""
    seen = np.asarray(series.any(axis=1))
    pairs, variance = np.count_nonzero(seen[1:] & seen[:-1]), np.einsum("nk,nk->k", series, series) / max(seen.sum(), 1)
    return np.einsum("nk,nk->k", series[1:], series[:-1]) / (variance * pairs**0.5 + 1e-300)


def _excess_variance(rx: Array, ry: Array, signed: bool) -> float:
    """Twice the sum over lags of the product of the two autocorrelations; 0 if either series could be white noise.

    It is taken over 1, 4, 16, ... lags, up to the first at which the more correlated series is near zero.
    """
    weaker, stronger = sorted((autocorrelations(side)[1:] for side in (rx, ry)), key=lambda lags: abs(lags[0]))
    if stronger[0] < 0 and not signed:
        return 0.0
    longest = 1 + int(np.argmax(np.abs(stronger[1:]) < len(rx) ** -0.5))
    ends = np.minimum(4 ** np.arange(longest.bit_length() // 2 + 2), longest) - 1
    totals, errors = (stronger * weaker).cumsum()[ends], np.sqrt((stronger**2).cumsum()[ends] / len(rx))
    return 2 * float(totals.max(where=totals > np.maximum(_BOTH_ARE * errors, _LEAST_EXCESS / 2), initial=0))


def _unsorted(key: Array, other: Array) -> Array | None:
    """The rows shuffled within each run in which `key` does not fall, which undoes a sort by it."""
    runs = np.append(0, (np.diff(key) < 0).cumsum())
    if runs[-1] > len(key) / 4:
        return None  # independent values give n / 2 runs, and a series about as many
    # A trend, or a switch from before to after, has long runs too. But a sort by it moves the other only slowly.
    near, far = autocorrelations(other)[[1, max(2, len(key) // (runs[-1] + 1) // _SLOW)]]
    if near - far > max(near / 3, 4 / np.sqrt(len(key))):
        return None
    return np.argsort(runs + np.random.default_rng(0).random(len(key)))
