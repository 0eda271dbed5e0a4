"""z in unit-free form, which is all that the automatic regression ever sees."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from pycit._base import Array, T
from pycit._data import Columns

_SKEWED = 0.8  # a column with more skew than this is smoothed on a logarithmic scale
_ROWS_A_VALUE = 4  # a number whose values repeat this often can also group the rows
_MAX_VALUES = 1000


@dataclass(frozen=True)
class Inputs:
    """Columns x rows: numbers standardised, the same with long tails drawn in, and discrete columns' codes."""

    linear: Array
    warped: Array
    codes: Array
    _memo: dict[object, object] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.linear.shape[1]

    def evaluate(self, function: Callable[["Inputs"], T]) -> T:
        """`function` of these rows, computed once: terms are built on the values of earlier ones."""
        if function not in self._memo:
            self._memo[function] = function(self)
        return cast(T, self._memo[function])

    def remember(self, function: Callable[["Inputs"], T], value: T) -> None:
        self._memo[function] = value

    def afresh(self) -> "Inputs":
        return replace(self, _memo={})


class Scaler:
    """Learns each column's location, scale and skew, and maps any rows to `Inputs`.

    The discrete columns are the `n_factors` categories of three or more levels, and then the numbers with few
    values, whose last code stands for a value not seen here.
    """

    def __init__(self, z: Columns) -> None:
        self._factors = [j for j in z.informative if len(z.levels[j] or ()) > 2]
        self._numbers = [j for j in z.informative if len(z.levels[j] or ()) <= 2]
        values = np.ascontiguousarray(z.values.T[self._numbers])
        ordered = np.sort(values, axis=1)
        changes = ordered[:, 1:] > ordered[:, :-1]
        self.n_values = 1 + np.count_nonzero(changes, axis=1)
        self.few_valued = np.flatnonzero(
            (self.n_values > 1) & (self.n_values <= min(len(z) / _ROWS_A_VALUE, _MAX_VALUES))
        )
        self._distinct = [ordered[j, np.append(True, changes[j])] for j in self.few_valued]
        self.number_names = [z.names[j] for j in self._numbers]
        self.group_names = [z.names[j] for j in self._factors] + [self.number_names[j] for j in self.few_valued]
        self.n_factors = len(self._factors)
        self.sizes = [len(z.levels[j] or ()) for j in self._factors] + [len(d) + 1 for d in self._distinct]

        self._centre = values.mean(axis=1, keepdims=True)
        varies = self.n_values[:, None] > 1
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
        linear = np.ascontiguousarray(z.values.T[self._numbers])
        codes = np.empty((len(self.sizes), len(z)), np.intp)
        codes[: self.n_factors] = z.values.T[self._factors]
        for out, j, distinct in zip(codes[self.n_factors :], self.few_valued, self._distinct, strict=True):
            place = np.searchsorted(distinct[:-1], linear[j])
            out[:] = np.where(distinct[place] == linear[j], place, len(distinct))
        linear -= self._centre
        linear *= self._inverse_scale
        warped = draw_in_tails(linear)
        if len(self._skewed):
            warped[self._skewed] = draw_in_tails((self._logs(linear) - self._log_centre) / self._log_scale)
        return Inputs(linear, warped, codes)

    def indicators(self, inputs: Inputs, most_levels: float = np.inf) -> list[Array]:
        """Levels x rows, for each category with at most so many levels."""
        pairs = zip(inputs.codes, self.sizes[: self.n_factors], strict=False)
        return [codes == np.arange(size)[:, None] for codes, size in pairs if size <= most_levels]

    def _logs(self, linear: Array) -> Array:
        return np.log(np.maximum(self._side * linear[self._skewed] - self._low, 0) + self._offset)


def draw_in_tails(standardised: Array) -> Array:
    """Leave the bulk as it is, and keep outliers from using up a smoother's resolution.

    The tails grow as a square root, which is much quicker to compute than a logarithm.
    """
    divisor = np.square(standardised)
    divisor *= 0.1
    divisor += 1
    return np.divide(standardised, np.sqrt(np.sqrt(divisor, out=divisor), out=divisor), out=divisor)


def _root_mean_square(values: Array) -> Array:
    return np.sqrt(np.einsum("jn,jn->j", values, values) / values.shape[1])[:, None]
