"""The kinds of term that a surface is a sum of. Each maps `Inputs` to features x rows."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pycit._base import Array
from pycit._kernels.search import farthest_points
from pycit._learners.surface.inputs import Inputs, draw_in_tails

# By number of axes: centres at the coarsest level, their growth a level, and width over covering radius.
_RESOLUTION = {1: (6, 2.0, 1.6), 2: (16, 2.3, 1.15), 3: (30, 2.3, 0.95)}
_ROWS_FOR_CENTRES = 4000


class Term(Protocol):
    @property
    def kind(self) -> str: ...

    def __call__(self, inputs: Inputs) -> Array: ...


@dataclass(frozen=True, eq=False)
class Linear:
    columns: Array
    kind = "linear"

    def __call__(self, inputs: Inputs) -> Array:
        return inputs.linear[self.columns]


@dataclass(frozen=True, eq=False)
class Components:
    """Leading principal components, for more columns than could each have a slope."""

    loadings: Array
    kind = "linear"

    def __call__(self, inputs: Inputs) -> Array:
        return self.loadings @ inputs.linear


@dataclass(frozen=True, eq=False)
class Products:
    left: Array
    right: Array
    kind = "quadratic"

    def __call__(self, inputs: Inputs) -> Array:
        products = inputs.linear[self.left] * inputs.linear[self.right]
        # The weight makes a pooled prior the same in every direction of z.
        products[self.left == self.right] *= 0.5**0.5
        return products


@dataclass(frozen=True, eq=False)
class Levels:
    factor: int
    size: int
    kind = "factor"

    def __call__(self, inputs: Inputs) -> Array:
        return (inputs.codes[self.factor] == np.arange(self.size)[:, None]).astype(float)


@dataclass(frozen=True, eq=False)
class Cells:
    """An indicator for each combination of values that some discrete columns take."""

    columns: Array
    keys: Array
    kind = "cell means"

    @classmethod
    def over(cls, columns: Array, inputs: Inputs) -> "Cells":
        return cls(columns, np.unique(_cell_keys(columns, inputs)))

    def __call__(self, inputs: Inputs) -> Array:
        return (_cell_keys(self.columns, inputs) == self.keys[:, None]).astype(float)


def _cell_keys(columns: Array, inputs: Inputs) -> Array:
    # Summed one column at a time, so that equal rows get equal keys to the last bit.
    return np.asarray(sum(inputs.linear[j] * np.cos(j + 0.5) for j in columns))


@dataclass(frozen=True, eq=False)
class Box:
    """A few cuts, each (column, threshold, side): the indicator of all at once, and of each alone."""

    cuts: tuple[tuple[int, float, float], ...]
    kind = "step"

    def inside(self, inputs: Inputs) -> Array:
        inside = np.ones(len(inputs), bool)
        for column, threshold, side in self.cuts:
            inside &= side * inputs.linear[column] > side * threshold
        return inside

    def __call__(self, inputs: Inputs) -> Array:
        alone = [Box((cut,)).inside(inputs) for cut in self.cuts if len(self.cuts) > 1]
        return np.array([self.inside(inputs), *(0.5 * side for side in alone)], dtype=float)


@dataclass(frozen=True, eq=False)
class Index:
    """A linear combination of columns with unit variance."""

    columns: Array
    weights: Array

    def __call__(self, inputs: Inputs) -> Array:
        return self.weights @ inputs.linear[self.columns]


Axes = tuple[int | Index, ...]


def coordinates(axes: Axes, inputs: Inputs) -> Array:
    return np.array([draw_in_tails(a(inputs)) if isinstance(a, Index) else inputs.warped[a] for a in axes])


def n_centres(axes: Axes, level: int) -> int:
    coarsest, growth, _ = _RESOLUTION[min(len(axes), 3)]
    return int(coarsest * growth**level)


@dataclass(frozen=True, eq=False)
class Bumps:
    """Gaussian bumps spread over the data along a few axes; each level is finer than the last."""

    axes: Axes
    level: int
    centres: Array
    width: float

    @classmethod
    def over(cls, axes: Axes, level: int, inputs: Inputs) -> "Bumps":
        points = coordinates(axes, inputs)
        if len(inputs) > _ROWS_FOR_CENTRES:
            extremes = np.concatenate([points.argmin(axis=1), points.argmax(axis=1)])
            spaced = np.arange(0, len(inputs), len(inputs) // _ROWS_FOR_CENTRES)
            points = points.take(np.concatenate([extremes, spaced]), axis=1)
        chosen = np.full(n_centres(axes, level), -1)
        radius = farthest_points(points, chosen) ** 0.5
        width = _RESOLUTION[min(len(axes), 3)][2] * (radius or 1.0)
        if chosen[-1] < 0:
            width *= 0.4  # every distinct point has a bump, so let each have a value of its own
        return cls(axes, level, points[:, chosen[chosen >= 0]].T / width, width)

    @property
    def kind(self) -> str:
        return "smooth" if len(self.axes) == 1 else "smooth interaction"

    @property
    def saturated(self) -> bool:
        return len(self.centres) < n_centres(self.axes, self.level)

    def __call__(self, inputs: Inputs) -> Array:
        points = coordinates(self.axes, inputs) / self.width
        exponent = np.dot(self.centres, points)
        exponent -= 0.5 * (self.centres**2).sum(axis=1)[:, None]
        exponent -= 0.5 * (points**2).sum(axis=0)
        # The floor keeps subnormal numbers, which are slow, out of the matrix products.
        return np.exp(np.maximum(exponent, -60, out=exponent), out=exponent)


_LINK_CENTRES = np.linspace(-2.4, 2.4, 5)[:, None]
_LINK_WIDTH = 1.0


def link_basis(index: Array) -> tuple[Array, Array]:
    """A few smooth functions of an index, and their derivatives."""
    offset = (index - _LINK_CENTRES) / _LINK_WIDTH
    bumps = np.exp(-0.5 * np.minimum(offset**2, 120))
    values = np.concatenate([index[None], index[None] ** 2 / 2, bumps])
    return values, np.concatenate([np.ones((1, len(index))), index[None], bumps * offset / -_LINK_WIDTH])


@dataclass(frozen=True, eq=False)
class Ridge:
    """A fitted curve along an index, with the features that turn the index.

    Those let the final fit refine the direction, and count what finding it cost.
    """

    index: Index
    link: Array
    kind = "single index"

    def __call__(self, inputs: Inputs) -> Array:
        values, slopes = link_basis(self.index(inputs))
        return np.concatenate([values, (self.link @ slopes) * inputs.linear[self.index.columns]])


@dataclass(frozen=True, eq=False)
class Reduced:
    """A term's features, turned so that the combinations that its prior leaves no room for can be left out."""

    term: Term
    directions: Array

    @property
    def kind(self) -> str:
        return self.term.kind

    def __call__(self, inputs: Inputs) -> Array:
        return self.directions @ self.term(inputs)
