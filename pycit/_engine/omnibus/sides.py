"""All the functions of x, and those of y, each less its mean given z."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice, product
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from pycit._base import Array, cached
from pycit._data import Columns, Sample
from pycit._designs import Design
from pycit._engine.omnibus.functions import Number, finest_degree
from pycit._engine.residuals import residual
from pycit._learners import FitPlan, OutOfFold
from pycit._learners.auto import Auto
from pycit._nuisance.categories import has_unit_effects
from pycit._nuisance.degenerate import is_rounding

# Regresses values on z, after searching for the terms that some other columns need.
Regress = Callable[[Array, Array | None], OutOfFold]

_MAX_SEARCHED = 12  # functions
_BADLY_SCALED = 0.1  # an R-squared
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

    @property
    def identity(self) -> tuple[object, ...]:
        """What makes it the same function in another copy of the table."""
        return self.name, self.degree, self.level, self.plain, self.joint


@dataclass(frozen=True)
class Side:
    """One role's `functions`, with their residuals given z and what `Scores` needs of them: rows x functions."""

    functions: tuple[Function, ...]
    values: Array
    fitted: Array
    residuals: Array  # those that `gcm` reports
    left_out: Array | None = None
    leverage: Array | None = None  # one a row, in the fit of the plain functions
    finer_leverage: Array | None = None  # in that of the others, which has more terms

    @classmethod
    def of(cls, functions: Sequence[Function], targets: Array, fit: OutOfFold, design: Design) -> "Side":
        values = residual(targets, fit, design)
        if targets.shape[1] == 1 and is_rounding(values, targets).all():  # `residual` sees to several columns
            values[:] = 0
        left_out = None if fit.fitted is None else targets - fit.prediction
        leverage = None if fit.leverage is None else fit.leverage.mean(axis=1)
        return cls(tuple(functions), values, fit.smooth(targets), values, left_out, leverage)

    def beside(self, other: "Side") -> "Side":
        left_out = None
        if self.left_out is not None or other.left_out is not None:
            left_out = np.hstack([side.values if side.left_out is None else side.left_out for side in (self, other)])
        values, fitted = np.hstack([self.values, other.values]), np.hstack([self.fitted, other.fitted])
        return Side(
            self.functions + other.functions, values, fitted, self.residuals, left_out, self.leverage, other.leverage
        )

    @cached
    def plain(self) -> list[int]:
        return [j for j, function in enumerate(self.functions) if function.plain]

    def leverage_of(self, j: int) -> Array | None:
        return self.leverage if self.functions[j].plain else self.finer_leverage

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


class Sides:
    """`x` and `y`, given `both` their regressions on z.

    A search for terms costs as much as `gcm`'s fit, so the finer functions first take the terms that x and y needed,
    and get a search of their own only if they come to matter.
    """

    x: Side
    y: Side

    def __init__(self, sample: Sample, both: Sequence[OutOfFold], seed: int) -> None:
        self._sample, self._both, self._seed, design = sample, both, seed, sample.design
        plain = [_plain(role, fit, design) for role, fit in zip((sample.x, sample.y), both, strict=True)]
        self._plain = [side for side, _ in plain]
        self._numbers = [
            {
                j: Number.of(targets[:, j], side.values[:, j])
                for j, function in enumerate(side.functions)
                if not function.bounded and side.squares[j]
            }
            for side, targets in plain
        ]
        self._build(spreads_searched=False)

    def refit(self, i: int, j: int) -> bool:
        """Search for the terms that x's function i and y's function j need. False if there is nothing new to search."""
        if not self._sample.z.informative:
            return False
        if not self._spreads_searched and _is_badly_scaled(self.x, i) and _is_badly_scaled(self.y, j):
            self._build(spreads_searched=True)
            return True
        places = [(role, k - len(self._plain[role].functions)) for role, k in enumerate((i, j))]
        new = [(role, k) for role, k in places if k >= 0 and (role, k) not in self._searched]
        if not new or len(self._searched) >= _MAX_SEARCHED:
            return False
        self._searched.update(new)
        self.x, self.y = self._regressed(np.column_stack([self._finer[role].rows[k] for role, k in new]))
        return True

    def _build(self, spreads_searched: bool) -> None:
        numbers = [dict(own) for own in self._numbers]
        places = [(own, j) for own in numbers for j in own if not own[j].by_value]
        if places and self._sample.z.informative:
            sizes = np.column_stack([own[j].size for own, j in places])
            fit = self._regress(sizes, sizes if spreads_searched else None)
            for k, (own, j) in enumerate(places):
                own[j] = own[j].with_spread(fit.select(slice(k, k + 1)))
        self._finer = [_finer(side, own) for side, own in zip(self._plain, numbers, strict=True)]
        self._spreads_searched, self._searched = spreads_searched, set[tuple[int, int]]()
        self.x, self.y = self._regressed(None)

    @cached
    def _regress(self) -> Regress:
        """A user's learner was chosen for the means. The default one finds how the rest of each law moves with z."""
        sample, further = self._sample, self._both[0].further
        if further is None:
            plan = FitPlan(self._seed, sample.design, unit_effects=has_unit_effects(sample))
            further = Auto().left_out_together(sample.z, [sample.x, sample.y], plan)[0].further
        assert further is not None
        return further

    def _regressed(self, searched: Array | None) -> Iterator[Side]:
        for side, finer in zip(self._plain, self._finer, strict=True):
            if finer.functions:
                fit, searched = self._regress(finer.rows.T, searched), None
                side = side.beside(Side.of(finer.functions, finer.rows.T, fit, self._sample.design))
            yield side


def _is_badly_scaled(side: Side, j: int) -> bool:
    """Whether z explains much of a function, of unit variance, from which the spread should have removed it."""
    return side.functions[j].of_residual and side.squares[j] < (1 - _BADLY_SCALED) * len(side.values)


def _plain(role: Columns, fit: OutOfFold, design: Design) -> tuple[Side, Array]:
    """The residuals of `gcm`, with one for every level so that none is special; and their targets."""
    dense = role.dense()
    side = Side.of(_plain_functions(role), dense, fit, design)
    if len(side.functions) == dense.shape[1]:
        return side, dense
    mixing = block_diag(*(np.c_[-np.ones(width), np.eye(width)] if width > 1 else 1.0 for width in role.dense_widths))
    targets, values = dense @ mixing, side.values @ mixing
    values[:, is_rounding(values, targets)] = 0
    left_out = None if side.left_out is None else side.left_out @ mixing
    return replace(side, values=values, fitted=side.fitted @ mixing, left_out=left_out), targets


def _plain_functions(role: Columns) -> list[Function]:
    functions, share = [], 1 / len(role.names)
    for name, levels, column in zip(role.names, role.levels, role.values.T, strict=True):
        if levels:
            shown = levels if len(levels) > 2 else levels[1:]
            functions += [Function(name, 1, str(level), share / len(shown), plain=True) for level in shown]
        elif ((column == column.min()) | (column == column.max())).all():
            functions.append(Function(name, 1, f"{column.max():g}", share, plain=True))
        else:
            functions.append(Function(name, 1, None, share, plain=True, bounded=False))
    return functions


class _Finer(NamedTuple):
    """Functions x rows, before their regression on z."""

    functions: list[Function]
    rows: Array


def _finer(side: Side, numbers: dict[int, Number]) -> _Finer:
    functions, rows = [], []
    firsts = {j: side.values[:, j] for j, function in enumerate(side.functions) if function.bounded and side.squares[j]}
    for j, number in numbers.items():
        own = number.functions(max(2, _MAX_FUNCTIONS // len(numbers)))
        first = side.functions[j]._replace(plain=False, bounded=True, of_residual=not number.by_value)
        functions += [first._replace(degree=d + 1) for d in range(len(own))]
        rows += list(own)
        if len(own):
            firsts[j] = own[0]
    joint, products = _products([side.functions[j] for j in firsts], list(firsts.values()))
    return _Finer(functions + joint, np.array(rows + products).reshape(-1, len(side.values)))


def _products(functions: list[Function], values: list[Array]) -> tuple[list[Function], list[Array]]:
    """Of two columns, then of three, for as long as all of that order fit: what only columns together show."""
    columns: dict[str, list[int]] = {}
    for j, function in enumerate(functions):
        columns.setdefault(function.name, []).append(j)
    room = _JOINT_A_DEGREE * finest_degree(len(values[0])) if values else 0
    joint: list[Function] = []
    rows: list[Array] = []
    for order in range(2, len(columns) + 1):
        every = (factors for members in combinations(columns.values(), order) for factors in product(*members))
        if len(chosen := list(islice(every, room + 1))) > room:
            break
        room -= len(chosen)
        for factors in chosen:
            name = " times ".join(_with_level(functions[j]) for j in factors)
            joint.append(Function(name, order, share=1 / len(chosen), joint=True))
            rows.append(np.prod([values[j] / values[j].std() for j in factors], axis=0))
    return joint, rows


def _with_level(function: Function) -> str:
    return function.name if function.level is None else f"{function.name}[{function.level}]"
