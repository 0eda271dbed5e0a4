"""A user's own law of x given z."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pycit._base import Array, Data, LearnerLike, Rows, cached
from pycit._chunks import row_tiles
from pycit._data import Columns
from pycit._learners import FitPlan, as_learner
from pycit.conditional._joint import Draws, LogDensity, averaging_draws
from pycit.conditional._laws import Law, LawFit, Learned

_MOMENT_ROWS, _MOMENT_DRAWS = 4096, 256  # the rows drawn at a time, and the draws that estimate each one's moments


class CustomLaw(Protocol):
    """What an object needs in order to serve as ``x_model``. Only `sample` is required.

    z is a 2-D array in your units, with a category as its dummies. x has one value a row, or one row
    of values if it has several columns; a category is given by its level's number, from 0.

    - ``log_density(x, z)``, one number a row, up to a constant: needed by `cpt` and `coinp`.
    - ``mean(z)``: replaces a Monte Carlo average.
    - ``fit(z, x)``: called on a copy of the object, with the training rows.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> class Poisson:
    ...     def sample(self, z, rng):
    ...         return rng.poisson(np.exp(z[:, 0]))
    ...     def log_density(self, x, z):
    ...         return x * z[:, 0]
    >>> rng = np.random.default_rng(0)
    >>> z = rng.normal(size=(200, 1))
    >>> x = Poisson().sample(z, rng)
    >>> pycit.cpt(x, x + rng.normal(size=200), z, x_model=Poisson(), n_resamples=99, rng=0).pvalue
    0.01
    """

    def sample(self, z: Array, rng: np.random.Generator) -> Array:
        """Draw one x for each row of z."""


def as_law(x_model: LearnerLike) -> Law:
    if isinstance(x_model, Law):
        return x_model
    if hasattr(x_model, "sample") and not hasattr(x_model, "predict"):
        return _Custom(x_model)
    return Learned(as_learner(x_model, "x_model"))


def _as_given(x: Array) -> Array:
    return x[:, 0] if x.shape[1] == 1 else x


@dataclass(frozen=True)
class _Custom(Law):
    law: LearnerLike

    def learn(self, z: Columns, x: Columns, plan: FitPlan) -> LawFit:
        law = self.law
        if hasattr(law, "fit"):
            law = deepcopy(law)
            law.fit(np.array(z.dense()), _as_given(np.array(x.values)))
        return _CustomFit(law, z, x.take(slice(0)), plan.seed)


@dataclass(frozen=True)
class _CustomFit:
    law: LearnerLike
    z: Columns
    layout: Columns
    seed: int

    @property
    def description(self) -> str:
        return type(self.law).__name__

    def at(self, z: Columns | None) -> "_CustomConditional":
        return _CustomConditional(self.law, (self.z if z is None else z).dense(), self.layout, self.seed)


@dataclass(frozen=True)
class _CustomConditional:
    law: LearnerLike
    z: Array
    layout: Columns
    seed: int

    @cached
    def _moments(self) -> tuple[Array, Array]:
        means, scales = [], []
        for rows in row_tiles(len(self.z), _MOMENT_ROWS):
            draws = self.take(rows).draw(self.seed + rows.start, _MOMENT_DRAWS)
            dense = self.layout.with_values(np.stack(draws, axis=-1).reshape(-1, len(draws))).dense()
            means.append(dense.reshape(*draws[0].shape, -1).mean(axis=1))
            scales.append(dense.reshape(*draws[0].shape, -1).std(axis=1))
        return np.concatenate(means), np.concatenate(scales)

    @property
    def mean(self) -> Array:
        if hasattr(self.law, "mean") and not any(self.layout.levels):
            return self._checked(self.law.mean(self.z.copy()), "mean", len(self.z), len(self.layout.names))
        return self._moments[0]

    @property
    def scale(self) -> Array:
        return self._moments[1]

    def take(self, rows: Rows) -> "_CustomConditional":
        return _CustomConditional(self.law, self.z[rows], self.layout, self.seed)

    def draw(self, seed: int, n_draws: int) -> Draws:
        rng, shape = np.random.default_rng(seed), (len(self.z), len(self.layout.names))
        draws = [self._checked(self.law.sample(self.z.copy(), rng), "sample", *shape) for _ in range(n_draws)]
        return list(np.stack(draws, axis=-1).transpose(1, 0, 2).copy())

    def nodes(self, seed: int) -> tuple[Draws, Array]:
        return averaging_draws(self, seed)

    def odds(self, x: Array) -> LogDensity:
        if not hasattr(self.law, "log_density"):
            raise TypeError("x_model needs a log_density(x, z) method for conditional permutations.")
        return _Density(self.law, x, self.z)

    @staticmethod
    def _checked(values: Data, method: str, n: int, width: int) -> Array:
        values = np.asarray(values, dtype=float)
        if values.size != n * width or not np.isfinite(values).all():
            raise ValueError(f"x_model.{method} must return {width} finite value(s) for each of the {n} rows.")
        return values.reshape(n, width)


@dataclass(frozen=True)
class _Density:
    law: LearnerLike
    x: Array
    z: Array

    def __call__(self, origins: Array) -> Array:
        """log q(x[origins[i, b]] | z[i])."""
        z = np.repeat(self.z, origins.shape[1], axis=0)
        values = np.asarray(self.law.log_density(_as_given(self.x[origins.ravel()]), z), dtype=float)
        if values.size != origins.size or np.isnan(values).any():
            raise ValueError("x_model.log_density must return one number for each row, and no NaN.")
        return np.maximum(values, -1e150).reshape(origins.shape)
