"""z in unit-free form, which is all that the automatic regression ever sees."""

from dataclasses import dataclass

import numpy as np

from pycit._base import Array
from pycit._data import Columns

# A factor with more levels gets a main effect only; a smaller one can interact like any column.
MAX_SPREAD_LEVELS = 16
_SKEWED = 0.8


@dataclass(frozen=True)
class Inputs:
    """Columns x rows: standardised, standardised with long tails drawn in, and large factors' codes."""

    linear: Array
    warped: Array
    codes: Array

    def __len__(self) -> int:
        return self.linear.shape[1]


class Scaler:
    """Learns each column's location, scale and skew, and maps any rows to `Inputs`."""

    def __init__(self, z: Columns) -> None:
        sizes = {j: len(z.levels[j] or ()) for j in z.informative}
        self._numbers = [j for j, size in sizes.items() if size <= 2]
        self._spread = {j: size for j, size in sizes.items() if 2 < size <= MAX_SPREAD_LEVELS}
        self._factors = [j for j, size in sizes.items() if size > MAX_SPREAD_LEVELS]
        self.factor_sizes = [sizes[j] for j in self._factors]

        values = self._columns(z)
        self._centre = values.mean(axis=1, keepdims=True)
        varies = values.max(axis=1, keepdims=True) > values.min(axis=1, keepdims=True)
        values -= self._centre
        self._inverse_scale = varies / np.where(varies, _root_mean_square(values), 1.0)
        values *= self._inverse_scale

        skew = np.einsum("jn,jn,jn->j", values, values, values) / len(z)
        self._skewed = np.flatnonzero(np.abs(skew) > _SKEWED)
        if len(self._skewed):
            self._side = np.sign(skew[self._skewed, None])
            self._low = (self._side * values[self._skewed]).min(axis=1, keepdims=True)
            # A lognormal of this skew starts about 3 / skew deviations below its mean.
            self._offset = np.maximum(3 / np.abs(skew[self._skewed, None]) + self._low, -0.3 * self._low)
            logs = self._logs(values)
            self._log_centre, self._log_scale = logs.mean(1, keepdims=True), logs.std(1, keepdims=True)

    def __call__(self, z: Columns) -> Inputs:
        linear = self._columns(z)
        linear -= self._centre
        linear *= self._inverse_scale
        warped = draw_in_tails(linear)
        if len(self._skewed):
            warped[self._skewed] = draw_in_tails((self._logs(linear) - self._log_centre) / self._log_scale)
        return Inputs(linear, warped, z.values.T[self._factors].astype(np.intp))

    def _columns(self, z: Columns) -> Array:
        values = np.ascontiguousarray(z.values.T[self._numbers])
        indicators = [z.values[:, j] == np.arange(size)[:, None] for j, size in self._spread.items()]
        return np.concatenate([values, *indicators]) if indicators else values

    def _logs(self, linear: Array) -> Array:
        return np.log(np.maximum(self._side * linear[self._skewed] - self._low, 0) + self._offset)


def draw_in_tails(standardised: Array) -> Array:
    """Leave the bulk as it is, and keep outliers from using up a smoother's resolution."""
    return 3 * np.arcsinh(standardised / 3)


def _root_mean_square(values: Array) -> Array:
    return np.sqrt(np.einsum("jn,jn->j", values, values) / values.shape[1])[:, None]
