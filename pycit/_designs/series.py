"""Rows ordered in time."""

from dataclasses import dataclass

import numpy as np

from pycit._base import Array
from pycit._designs.base import Design, Grouped, Variance
from pycit._designs.jackknife import compact, jackknife_terms, moulton_factor, totals_by
from pycit._designs.summands import Summands

MIN_TIMES = 10
_LEAST_COSINES = 4
# Times over the factor by which autocorrelation multiplies the variance. Two random walks are worth about 7.
_LEAST_EFFECTIVE_TIMES, _EFFECTIVE_TIMES_A_COSINE = 13, 3.5
_UNIT_ROOT = 14.0  # a random walk exceeds it one time in twenty
_MILD_FACTOR = 3.0  # below this, a series is short rather than persistent
_FLATNESS = 0.8  # the scores' spectrum over the cosines that are used, against its value at zero
_LEAST_BLOCKS = 12
_LEAST_CAPTURED = 0.1  # of the long-run variance, so that no correction exceeds a factor of ten
TOO_PERSISTENT = (
    "x and y are too persistent along the rows to test, as series near a unit root are. "
    "Test their differences: 'diff(y) ~ diff(x) | diff(z)'."
)


@dataclass(frozen=True, eq=False)
class Serial(Grouped):
    """The variance is the mean squared projection of the scores on v = 0.4 T^(2/3) cosines, with v degrees of freedom.

    That is Lazarus, Lewis, Stock and Watson's (2018), over the T distinct `times` in their order. Persistent
    residuals get fewer cosines. The units are blocks of consecutive times.
    """

    times: Array
    ordered = True

    @classmethod
    def of(cls, *codes: Array) -> Design:
        (times,) = codes
        if (count := times.max() + 1) < MIN_TIMES:
            raise ValueError(f"time has {count} distinct values; at least {MIN_TIMES} are needed, or give cluster too.")
        return cls(times * min(count, max(_most_cosines(count), _LEAST_BLOCKS)) // count, times)

    @property
    def periods(self) -> Array:
        return self.times

    def describe(self, summands: Summands | None) -> dict[str, str]:
        text = f"{np.count_nonzero(np.bincount(self.times)):,} in order"
        cosines = "" if summands is None else f"; variance from {self._cosines(summands)[0]} cosines"
        return {"times": text + cosines} | super().describe(summands)

    def check_persistence(self, summands: Summands) -> None:
        spectrum = self._spectrum(summands)
        sides = (totals_by(compact(self.times), side) for side in (summands.regressors, summands.errors))
        unit_roots = max(map(_distance_from_a_unit_root, sides)) < _UNIT_ROOT
        if spectrum[0] > _MILD_FACTOR and (unit_roots or len(spectrum) / spectrum[0] < _LEAST_EFFECTIVE_TIMES):
            raise ValueError(TOO_PERSISTENT)

    def variance(self, summands: Summands) -> Variance:
        from scipy.fft import dct

        times, (count, flatness) = compact(self.times), self._cosines(summands)
        terms, df = jackknife_terms(times * (count + 1) // (times.max() + 1), summands)
        projections = dct(totals_by(times, terms), axis=0, norm="ortho")[1 : count + 1]
        return Variance(projections.T @ projections * (times.max() + 1) / (count + 1) / flatness, df)

    def repetition(self, summands: Summands) -> float:
        return max(1.0, self._spectrum(summands)[0]) * moulton_factor(compact(self.times), summands)

    def _cosines(self, summands: Summands) -> tuple[int, float]:
        """How many to use, and the share of the long-run variance that they capture."""
        spectrum = self._spectrum(summands)
        most = min(_most_cosines(len(spectrum)), len(spectrum) - 1)
        if not summands.corrected or spectrum[0] <= 1:
            return most, 1.0
        shares = spectrum[1 : most + 1].cumsum() / np.arange(1, most + 1) / spectrum[0]
        flat = int(np.argmin(np.append(shares >= _FLATNESS, False)))
        count = max(1, min(flat, round(len(spectrum) / spectrum[0] / _EFFECTIVE_TIMES_A_COSINE)))
        # A short series seems less persistent than it is.
        return count, float(
            np.clip(shares[count - 1], _LEAST_CAPTURED, 1) / (1 + 3 * (spectrum[0] - 1) / len(spectrum))
        )

    def _spectrum(self, summands: Summands) -> Array:
        """Of a product of independent series, at each cosine: Bartlett's formula, for the most persistent columns."""
        times = compact(self.times)
        left, right = (autocorrelations(totals_by(times, side)) for side in (summands.regressors, summands.errors))
        both = left * right
        both = both[: max(2, int(np.argmax(both <= 0)))]  # later lags are noise (Geyer 1992)
        return 2 * np.fft.rfft(both, 2 * len(left)).real[: len(left)] - both[0]


def autocorrelations(series: Array) -> Array:
    """About zero, at every lag, of the column (rows x columns) in which that at lag 1 is largest."""
    from scipy.fft import next_fast_len

    squares = np.einsum("nk,nk->k", series, series) + 1e-300
    column = (np.abs(np.einsum("nk,nk->k", series[1:], series[:-1])) / squares).argmax()
    length = next_fast_len(2 * len(series), real=True)
    return np.fft.irfft(np.abs(np.fft.rfft(series[:, column], length)) ** 2, length)[: len(series)] / squares[column]


def _distance_from_a_unit_root(series: Array) -> float:
    """T (1 - rho) from Durbin and Watson's ratio, in the most persistent column (Sargan and Bhargava 1983)."""
    steps, squares = (np.diff(series, axis=0) ** 2).sum(axis=0), (series**2).sum(axis=0)
    return float(len(series) / 2 * (steps[squares > 0] / squares[squares > 0]).min(initial=np.inf))


def _most_cosines(n_times: int) -> int:
    return max(_LEAST_COSINES, int(0.4 * n_times ** (2 / 3)))
