"""Whether the residuals of x and of y are both correlated along the rows, and not because the table was sorted."""

from collections.abc import Iterator

import numpy as np

from pycit._base import Array
from pycit._data import Sample
from pycit._designs import Summands
from pycit._designs.series import autocorrelations

# In standard errors: the autocorrelation of either residual at lag 1, and then the variance that both add.
_ONE_IS_CORRELATED, _BOTH_ARE = 2.6, 2.2
_LARGE = 0.25  # an autocorrelation that counts in a short series, though it is under so many standard errors
_LEAST_EXCESS = 0.04  # of the variance; less would move a size of 0.05 by under 0.005
_ROWS_A_LEVEL = 50  # with fewer, a level's own effect makes its rows' residuals negatively correlated
_MAX_SORT_KEYS = 3  # of each role
_LEAST_RUN = 4  # rows, on average; independent values give 2, and a series about as many
_KEPT_BY_SHUFFLE = 0.25  # of the excess, below which the order came from sorting
# The growth of third differences with the lag that noise does not reach: times sqrt(n), and whatever n is.
_CHANCE_GROWTH, _CLEAR_GROWTH = 3.0, 0.4


def is_series(sample: Sample, rx: Array, ry: Array) -> bool:
    if not is_autocorrelated(rx, ry):
        return False
    widths = sample.z.dense_widths
    signed = not (widths[widths > 1] > len(sample) / _ROWS_A_LEVEL).any()
    ex, ey = each_given_the_other(rx, ry)
    excess = excess_variance(ex, ey, min(_BOTH_ARE, _LARGE * len(sample) ** 0.5), signed)
    shuffled = (excess_variance(ex[order], ey[order], _BOTH_ARE, signed) for order in _unsorted(sample, ex, ey))
    return excess > 0 and all(left >= _KEPT_BY_SHUFFLE * excess for left in shuffled)


def each_given_the_other(rx: Array, ry: Array) -> tuple[Array, Array]:
    """Or an effect would pass on the autocorrelation of one to the other."""
    return Summands(ry, rx).errors, Summands(rx, ry).errors


def is_autocorrelated(*sides: Array) -> bool:
    """At lag 1, in any column. Rows that are zero are missing."""
    for side in sides:
        seen = np.asarray(side.any(axis=1))
        variance = np.einsum("nk,nk->k", side, side) / max(seen.sum(), 1)
        error = variance * np.count_nonzero(seen[1:] & seen[:-1]) ** 0.5
        if (np.abs(np.einsum("nk,nk->k", side[1:], side[:-1])) > _ONE_IS_CORRELATED * error).any():
            return True
    return False


def excess_variance(rx: Array, ry: Array, least_errors: float, signed: bool = True) -> float:
    """Twice the sum over lags of the product of the two autocorrelations, or 0 if within so many standard errors.

    It is taken over 1, 4, 16, ... lags, up to the first at which the more correlated series is near zero.
    Negative autocorrelations count if `signed`.
    """
    weaker, stronger = sorted((autocorrelations(side)[1:] for side in (rx, ry)), key=lambda lags: abs(lags[0]))
    if stronger[0] < 0 and not signed:
        return 0.0
    longest = 1 + int(np.argmax(np.abs(stronger[1:]) < len(rx) ** -0.5))
    ends = np.minimum(4 ** np.arange(longest.bit_length() // 2 + 2), longest) - 1
    totals, errors = (stronger * weaker).cumsum()[ends], np.sqrt((stronger**2).cumsum()[ends] / len(rx))
    return 2 * float(totals.max(where=totals > np.maximum(least_errors * errors, _LEAST_EXCESS / 2), initial=0))


def _unsorted(sample: Sample, ex: Array, ey: Array) -> Iterator[Array]:
    """For each column by which the table may have been sorted, the rows shuffled within its rising or falling runs.

    A trend, or a switch from before to after, has long runs too. But after a sort by one role, the other is a smooth
    function of the row's place plus independent noise.
    """
    n = len(sample)
    for role, other, errors in (sample.x, sample.y, ey), (sample.y, sample.x, ex):
        keys = role.values.T[:_MAX_SORT_KEYS]
        for key in *keys, *-keys:
            runs = np.append(0, (np.diff(key) < 0).cumsum())
            if runs[-1] > n / _LEAST_RUN:
                continue
            # A column that was sorted on before this one changes about once a run.
            earlier_key = np.count_nonzero(np.diff(other.values, axis=0), axis=0).min() <= 2 * runs[-1]
            # The errors hold no curve in a key with two values.
            curved = ((key > key.min()) & (key < key.max())).any()
            off_line = Summands(key[:, None] - key.mean(), other.values - other.values.mean(axis=0)).errors
            if earlier_key or (curved and not _wanders(np.hstack([errors, off_line]), n / (runs[-1] + 1))):
                yield np.argsort(runs + np.random.default_rng(0).random(n))


def _wanders(series: Array, run_length: float) -> bool:
    """Whether any column's third differences grow with the lag. A series' do; those of a curve plus noise do not."""

    def size(lag: int) -> Array:
        differences = series
        for _ in range(3):
            differences = differences[lag:] - differences[:-lag]
        return np.sqrt(np.abs(differences)).mean(axis=0) ** 2  # so that a few jumps count for little

    growth = min(_CHANCE_GROWTH / len(series) ** 0.5, _CLEAR_GROWTH)
    return bool((size(max(3, int(run_length**0.5 / 4))) > (1 + growth) * size(1)).any())
