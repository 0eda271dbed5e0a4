"""The terms with one coefficient for each group of rows: a mean, a slope, or one wave of a curve."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from pycit._base import Array
from pycit._learners.surface.features import Sparse
from pycit._learners.surface.inputs import Inputs
from pycit._learners.surface.terms import LinearPredictor


@dataclass(frozen=True)
class Levels:
    """The values of one discrete column."""

    column: int
    size: int

    @property
    def parts(self) -> frozenset["Levels | Phases"]:
        return frozenset([self])

    def __call__(self, inputs: Inputs) -> Array:
        return inputs.codes[self.column]


@dataclass(frozen=True)
class Phases:
    """The place in a cycle of `size` steps, such as the weekday of a day number."""

    column: int
    origin: float
    step: float
    size: int

    @property
    def parts(self) -> frozenset["Levels | Phases"]:
        return frozenset([self])

    def __call__(self, inputs: Inputs) -> Array:
        return np.rint((inputs.linear[self.column] - self.origin) / self.step).astype(np.intp) % self.size


@dataclass(frozen=True)
class Cells:
    """The combinations of two groupings that the rows have; the last code stands for any other."""

    parts: frozenset[Levels | Phases]
    first: "Grouping" = field(compare=False)
    second: "Grouping" = field(compare=False)
    table: Array = field(compare=False)
    size: int = field(compare=False)

    @classmethod
    def over(cls, first: "Grouping", second: "Grouping", inputs: Inputs) -> "Cells":
        used = np.zeros(first.size * second.size, bool)
        used[inputs.evaluate(first) * second.size + inputs.evaluate(second)] = True
        count = int(np.count_nonzero(used))
        return cls(first.parts | second.parts, first, second, np.where(used, used.cumsum() - 1, count), count + 1)

    def __call__(self, inputs: Inputs) -> Array:
        return self.table[inputs.evaluate(self.first) * self.second.size + inputs.evaluate(self.second)]


Grouping = Levels | Phases | Cells


@dataclass(frozen=True)
class Wave:
    """One of a series of ever finer functions of a column: a line, a parabola, and then cosines."""

    column: int
    degree: int

    def __call__(self, inputs: Inputs) -> Array:
        if self.degree == 1:
            return inputs.linear[self.column]
        warped = inputs.warped[self.column]
        if self.degree == 2:
            return warped * warped - 1
        return np.cos(self.degree * np.pi / (1 + np.exp(np.minimum(-1.7 * warped, 50))))


Multiplier = Wave | LinearPredictor


@dataclass(frozen=True)
class ByGroup:
    grouping: Grouping
    multiplier: Multiplier | None = None

    @property
    def kind(self) -> str:
        if self.multiplier is not None:
            return "slopes by group"
        return {Levels: "factor", Phases: "periodic", Cells: "cell means"}[type(self.grouping)]

    def __call__(self, inputs: Inputs) -> Sparse:
        multiplier: Callable[[Inputs], Array] | None = self.multiplier
        values = np.ones(len(inputs)) if multiplier is None else inputs.evaluate(multiplier)
        return Sparse(inputs.evaluate(self.grouping), values, self.grouping.size)
