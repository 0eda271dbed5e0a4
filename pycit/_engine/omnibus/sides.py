"""All the functions of x, and those of y, each less its mean given z."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from math import prod
from typing import NamedTuple

import numpy as np

from pycit._base import Array, cached
from pycit._data import Columns, Sample
from pycit._designs import Design
from pycit._engine.omnibus.functions import Number, finest_degree
from pycit._engine.residuals import residual
from pycit._learners import FitPlan, OutOfFold
from pycit._learners.auto import Auto
from pycit._nuisance.categories import has_unit_effects
from pycit._nuisance.degenerate import ROUNDING, is_rounding

# Regresses values on z, after searching for the terms that some other columns need.
Regress = Callable[[Array, Array | None], OutOfFold]

_JOINT_A_DEGREE = 5  # products of columns, for each degree of the finest function
_MAX_FUNCTIONS = 120  # of a role; many columns get fewer degrees each


class Function(NamedTuple):
    """A polynomial in a number, the indicator of a `level`, or a product of such functions of several columns.

    A `plain` one is a residual as `gcm` takes it. Only `bounded` ones enter the parts beyond those of `gcm`.
    """

    name: str
    degree: int = 1
    level: str | None = None
    share: float = 1.0  # of its role's weight at this degree
    plain: bool = False
    bounded: bool = True
    joint: bool = False
    of_residual: bool = False  # not of the value itself


@dataclass(frozen=True)
class Side:
    """One role's `functions`, with their residuals given z and what `Scores` needs of them: rows x functions."""

    functions: tuple[Function, ...]
    values: Array
    fitted: Array
    residuals: Array  # those that `gcm` reports
    left_out: Array | None = None
    leverage: Array | None = None  # one a row

    @classmethod
    def of(cls, functions: Sequence[Function], targets: Array, fit: OutOfFold, design: Design) -> "Side":
        values = residual(targets, fit, design)
        values[:, is_rounding(values, targets)] = 0
        left_out = None if fit.fitted is None else targets - fit.prediction
        leverage = None if fit.leverage is None else fit.leverage.mean(axis=1)
        return cls(tuple(functions), values, fit.smooth(targets), values, left_out, leverage)

    def beside(self, other: "Side") -> "Side":
        left_out = None
        if self.left_out is not None or other.left_out is not None:
            left_out = np.hstack([side.values if side.left_out is None else side.left_out for side in (self, other)])
        values, fitted = np.hstack([self.values, other.values]), np.hstack([self.fitted, other.fitted])
        return Side(self.functions + other.functions, values, fitted, self.residuals, left_out, self.leverage)

    @cached
    def plain(self) -> list[int]:
        return [j for j, function in enumerate(self.functions) if function.plain]

    def places(self, name: str) -> list[int]:
        """Of one column's functions: the plain ones, and then by degree."""
        return [j for j, function in enumerate(self.functions) if function.name == name]

    @cached
    def firsts(self) -> list[int]:
        """For each plain function, its bounded form."""
        ranks = {f.name: j for j, f in enumerate(self.functions) if f.degree == 1 and not f.plain}
        return [ranks.get(self.functions[j].name, j) for j in self.plain]

    def kurtoses(self, places: list[int]) -> list[float]:
        """Zero for a function that z determines."""
        shares = self.values[:, places] ** 2 / (self.squares[places] + 1e-300)
        return (len(shares) * np.einsum("nk,nk->k", shares, shares)).tolist()

    @cached
    def squares(self) -> Array:
        return np.einsum("nk,nk->k", self.values, self.values)


def sides_of(sample: Sample, both: Sequence[OutOfFold], seed: int) -> tuple[Side, Side]:
    """x's and y's, given their regressions on z."""
    design = sample.design
    plain = [_plain(role, fit, design) for role, fit in zip((sample.x, sample.y), both, strict=True)]
    # With weights, a row's leverage says how it was sampled, which may follow x and y.
    numbers = {
        (role, j): Number.of(targets[:, j], side.values[:, j], side.leverage if design.weights is None else None)
        for role, (side, targets) in enumerate(plain)
        for j, function in enumerate(side.functions)
        if not function.bounded and side.squares[j]
    }
    sides = [side for side, _ in plain]
    if not numbers and len(sample.x.names) == len(sample.y.names) == 1:
        return sides[0], sides[1]
    regress = both[0].further or _default_regression(sample, seed)
    if numbers and sample.z.informative:
        sizes = np.column_stack([number.size for number in numbers.values()])
        fit = regress(sizes, sizes)
        for k, (key, number) in enumerate(numbers.items()):
            numbers[key] = number.with_spread(fit.select(slice(k, k + 1)))
    x, y = (
        _finer(side, {j: number for (owner, j), number in numbers.items() if owner == role})
        for role, side in enumerate(sides)
    )
    if not x.functions and not y.functions:
        return sides[0], sides[1]
    targets = np.concatenate([x.rows, y.rows]).T
    joint = [function.joint for function in x.functions + y.functions]
    fit = regress(targets, _principal_components(targets[:, joint]) if any(joint) else None)
    for role, (finer, columns) in enumerate([(x, slice(len(x.rows))), (y, slice(len(x.rows), None))]):
        if finer.functions:
            side = Side.of(finer.functions, targets[:, columns], fit.select(columns), design)
            side.fitted[:] += finer.explained.T
            sides[role] = sides[role].beside(side)
    return sides[0], sides[1]


def _principal_components(columns: Array) -> Array:
    """The same space in an order that owes nothing to the columns', without those that add up to zero."""
    values, vectors = np.linalg.eigh(columns.T @ columns)
    return columns @ vectors[:, values > ROUNDING * values[-1]]


def _default_regression(sample: Sample, seed: int) -> Regress:
    """A user's learner was chosen for the means. The default one finds how the rest of each law moves with z."""
    plan = FitPlan(seed, sample.design, unit_effects=has_unit_effects(sample))
    further = Auto().left_out_together(sample.z, [sample.x, sample.y], plan)[0].further
    assert further is not None
    return further


def _plain(role: Columns, fit: OutOfFold, design: Design) -> tuple[Side, Array]:
    """The residuals of `gcm`, with one for every level so that none is special; and their targets."""
    dense, functions, start = role.dense(), [], 0
    if not any(len(levels or ()) > 2 for levels in role.levels):
        mixing = None
    else:
        mixing = np.zeros((dense.shape[1], sum(len(levels) if len(levels or ()) > 2 else 1 for levels in role.levels)))
    for name, levels, width in zip(role.names, role.levels, role.dense_widths, strict=True):
        share, column = 1 / len(role.names), dense[:, start]
        if mixing is not None:
            block = np.eye(width) if width == 1 else np.c_[-np.ones(width), np.eye(width)]
            mixing[start : start + width, len(functions) : len(functions) + block.shape[1]] = block
        if levels:
            shown = levels if width > 1 else levels[1:]
            functions += [Function(name, 1, str(level), share / len(shown), plain=True) for level in shown]
        elif ((column == column.min()) | (column == column.max())).all():
            functions.append(Function(name, 1, f"{column.max():g}", share, plain=True))
        else:
            functions.append(Function(name, 1, None, share, plain=True, bounded=False))
        start += width
    side = Side.of(functions, dense, fit, design)
    if mixing is None:
        return side, dense
    targets, values = dense @ mixing, side.values @ mixing
    values[:, is_rounding(values, targets)] = 0
    left_out = None if side.left_out is None else side.left_out @ mixing
    return Side(side.functions, values, side.fitted @ mixing, side.residuals, left_out, side.leverage), targets


class _Finer(NamedTuple):
    """Functions x rows, before their regression on z; and what was `explained` and taken out of them already."""

    functions: list[Function]
    rows: Array
    explained: Array


def _finer(side: Side, numbers: dict[int, Number]) -> _Finer:
    functions, none = [], np.empty((0, len(side.values)))
    targets, explained = [none], [none]
    firsts = {j: side.values[:, j] for j, function in enumerate(side.functions) if function.bounded and side.squares[j]}
    for j, number in numbers.items():
        rows, curves = number.functions(max(2, _MAX_FUNCTIONS // len(numbers)))
        first = side.functions[j]._replace(plain=False, bounded=True, of_residual=not number.by_value)
        functions += [first._replace(degree=d + 1) for d in range(len(rows))]
        targets.append(rows - curves)
        explained.append(curves)
        firsts[j] = targets[-1][0]
    joint, products = _products([side.functions[j] for j in firsts], list(firsts.values()))
    if joint:
        targets.append(products)
        explained.append(np.zeros_like(products))
    return _Finer(functions + joint, np.concatenate(targets), np.concatenate(explained))


def _products(functions: list[Function], values: list[Array]) -> tuple[list[Function], Array]:
    """Of two columns, then of three, for as long as all of that order fit: what only columns together show."""
    columns: dict[str, list[int]] = {}
    for j, function in enumerate(functions):
        columns.setdefault(function.name, []).append(j)
    room = _JOINT_A_DEGREE * finest_degree(len(values[0])) if values else 0
    joint: list[Function] = []
    rows = []
    for order in range(2, len(columns) + 1):
        chosen = []
        for members in combinations(columns.values(), order):
            chosen += product(*members) if prod(map(len, members)) <= room else [()] * (room + 1)
            if len(chosen) > room:
                return joint, np.array(rows)
        room -= len(chosen)
        for factors in chosen:
            name = " times ".join(_with_level(functions[j]) for j in factors)
            joint.append(Function(name, order, share=1 / len(chosen), joint=True))
            rows.append(prod(values[j] / values[j].std() for j in factors))
    return joint, np.array(rows)


def _with_level(function: Function) -> str:
    return function.name if function.level is None else f"{function.name}[{function.level}]"
