"""The kinds of term in numbers that a surface is a sum of. Each maps `Inputs` to features x rows."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pycit._base import Array
from pycit._kernels.search import farthest_points, radial_basis
from pycit._learners.surface.features import Block, combine
from pycit._learners.surface.inputs import Inputs, draw_in_tails

# By number of axes: centres at the coarsest level, their growth a level, and width over covering radius.
_RESOLUTION = {1: (6, 2.0, 1.6), 2: (16, 2.3, 1.15), 3: (30, 2.3, 0.95)}
_ROWS_FOR_CENTRES = 4000
_SATURATED_WIDTH = 0.4  # where every distinct point has a centre, this lets each have a value of its own
_LEADING_SHARE = 0.3  # of an index's largest weight
_LINK_CENTRES = np.linspace(-2.4, 2.4, 5)[:, None]


class Term(Protocol):
    @property
    def kind(self) -> str: ...

    def __call__(self, inputs: Inputs) -> Block: ...


@dataclass(frozen=True)
class Intercept:
    kind = ""

    def __call__(self, inputs: Inputs) -> Array:
        return np.ones((1, len(inputs)))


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
class Box:
    """A few cuts, each (column, threshold, side): the indicator of all at once, and of each alone."""

    cuts: tuple[tuple[int, float, float], ...]
    kind = "step"

    def inside(self, inputs: Inputs) -> Array:
        return np.logical_and.reduce(self.sides(inputs)) if self.cuts else np.ones(len(inputs), bool)

    def __call__(self, inputs: Inputs) -> Array:
        return self.features(self.sides(inputs))

    def sides(self, inputs: Inputs) -> Array:
        """Cuts x rows."""
        return np.array([side * inputs.linear[column] > side * threshold for column, threshold, side in self.cuts])

    @staticmethod
    def features(sides: Array) -> Array:
        return 1.0 * sides if len(sides) == 1 else np.vstack([sides.all(axis=0), 0.5 * sides])


@dataclass(frozen=True, eq=False)
class Index:
    """A linear combination of columns with unit variance."""

    columns: Array
    weights: Array

    @property
    def leading(self) -> Array:
        """The columns that carry it."""
        return np.sort(self.columns[np.abs(self.weights) > _LEADING_SHARE * np.abs(self.weights).max()])

    def __call__(self, inputs: Inputs) -> Array:
        return self.weights @ inputs.linear[self.columns]


@dataclass(frozen=True, eq=False)
class LinearPredictor:
    """The fitted sum of some earlier terms, standardised."""

    parts: tuple[tuple[Term, Array], ...]
    centre: float
    scale: float

    def __call__(self, inputs: Inputs) -> Array:
        total = sum(combine(coefficients, inputs.evaluate(term)) for term, coefficients in self.parts)
        return np.asarray((total - self.centre) / self.scale)


Axes = tuple[int | Index, ...]


def coordinates(axes: Axes, inputs: Inputs) -> Array:
    return np.array([draw_in_tails(a(inputs)) if isinstance(a, Index) else inputs.warped[a] for a in axes])


def n_centres(axes: Axes, level: int) -> int:
    coarsest, growth, _ = _RESOLUTION[min(len(axes), 3)]
    return int(coarsest * growth**level)


def _bell_curves(points: Array, centres: Array) -> Array:
    features = np.empty((len(centres), points.shape[1]))
    radial_basis(points, centres, features)
    return features


@dataclass(frozen=True, eq=False)
class RadialBasis:
    """Bell curves spread over the data along a few axes; each level is finer than the last."""

    axes: Axes
    level: int
    centres: Array
    width: float

    @classmethod
    def over(cls, axes: Axes, level: int, inputs: Inputs) -> "RadialBasis":
        points = coordinates(axes, inputs)
        if len(inputs) > _ROWS_FOR_CENTRES:
            extremes = np.concatenate([points.argmin(axis=1), points.argmax(axis=1)])
            points = points.take(np.concatenate([extremes, np.arange(_ROWS_FOR_CENTRES)]), axis=1)
        chosen = np.full(n_centres(axes, level), -1)
        radius = farthest_points(points, chosen) ** 0.5
        width = _RESOLUTION[min(len(axes), 3)][2] * (radius or 1.0) * (_SATURATED_WIDTH if chosen[-1] < 0 else 1)
        return cls(axes, level, np.ascontiguousarray(points[:, chosen[chosen >= 0]].T) / width, width)

    @property
    def kind(self) -> str:
        return "smooth" if len(self.axes) == 1 else "smooth interaction"

    @property
    def saturated(self) -> bool:
        return len(self.centres) < n_centres(self.axes, self.level)

    def __call__(self, inputs: Inputs) -> Array:
        return _bell_curves(coordinates(self.axes, inputs) / self.width, self.centres)


def link_basis(index: Array) -> Array:
    """A few smooth functions of an index of unit variance: itself, its square, and bell curves."""
    return np.concatenate([index[None], index[None] ** 2 / 2, _bell_curves(index[None], _LINK_CENTRES)])


def link_slope(coefficients: Array, basis: Array) -> Array:
    """The derivative of that `basis`, summed with these coefficients."""
    index, bells = basis[0], coefficients[2:]
    return coefficients[0] + (coefficients[1] - bells @ basis[2:]) * index + (bells * _LINK_CENTRES[:, 0]) @ basis[2:]


@dataclass(frozen=True, eq=False)
class SingleIndex:
    """A fitted curve along an index, with the features that turn the index.

    Those let the final fit refine the direction, and count what finding it cost.
    """

    index: Index
    link: Array
    kind = "single index"

    def __call__(self, inputs: Inputs) -> Array:
        basis = link_basis(self.index(inputs))
        return np.concatenate([basis, link_slope(self.link, basis) * inputs.linear[self.index.columns]])


@dataclass(frozen=True, eq=False)
class Link:
    """Curves in the fit so far, as in Pregibon's link test: the mean of a probability or a count is not additive.

    They are made orthogonal to the fit itself, whose multiples would only undo its shrinkage.
    """

    predictor: LinearPredictor
    slopes: Array
    kind = "link"

    @classmethod
    def over(cls, predictor: LinearPredictor, inputs: Inputs) -> "Link":
        values = inputs.evaluate(predictor)
        return cls(predictor, link_basis(values)[1:] @ values / len(values))

    def __call__(self, inputs: Inputs) -> Array:
        values = inputs.evaluate(self.predictor)
        return link_basis(values)[1:] - self.slopes[:, None] * values


@dataclass(frozen=True, eq=False)
class Harmonics:
    """A cycle in one column: its first harmonics, and the features that adjust its frequency."""

    column: int
    frequency: float  # radians a standard deviation
    count: int
    kind = "periodic"

    def __call__(self, inputs: Inputs) -> Array:
        values = inputs.linear[self.column]
        waves = np.cumprod(np.broadcast_to(np.exp(1j * self.frequency * values), (self.count, len(values))), axis=0)
        waves = np.concatenate([waves / np.arange(1, self.count + 1)[:, None], waves[:1] * values / 4])
        return np.concatenate([waves.real, waves.imag])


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
