"""The laws that a user can name, and the one that is learned by default."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Protocol

import numpy as np

from pycit._base import Array, Option, cached
from pycit._data import Columns
from pycit._learners import FitPlan, Learner, as_learner
from pycit._learners.base import as_classes, single_columns
from pycit.conditional._counts import CountsFit, is_tied
from pycit.conditional._fitting import (
    ClassesFit,
    ContinuousFit,
    Curve,
    FittedClasses,
    FittedScale,
    Known,
    MarginalFit,
    Regression,
)
from pycit.conditional._joint import Conditional, Dependence, Joint, fit_dependence
from pycit.conditional._marginals import Marginal


class LawFit(Protocol):
    @property
    def description(self) -> str: ...

    def at(self, z: Columns | None) -> Conditional:
        """The law at new rows; given None, at the training rows, each left out of the fit."""


class Law(ABC):
    @property
    def closed_form(self) -> bool:
        """Whether it is quick to learn, and free of the GIL."""
        return False

    @property
    def mean_learner(self) -> Learner | None:
        """What regresses x on z, where one learner settles the whole law."""
        return None

    @property
    def is_searched(self) -> bool:
        """Whether pycit chose the law's form. A test then widens its null for what that form misses."""
        return self.mean_learner is not None and self.mean_learner.selects_terms

    @abstractmethod
    def learn(self, z: Columns, x: Columns, plan: FitPlan) -> LawFit: ...


@dataclass
class _JointFit:
    columns: Sequence[MarginalFit]
    x: Columns

    @property
    def description(self) -> str:
        return " | ".join(dict.fromkeys(column.description for column in self.columns))

    @cached
    def _left_out(self) -> list[Marginal]:
        return [column.at(None) for column in self.columns]

    @cached
    def _dependence(self) -> Dependence | None:
        return fit_dependence(self._left_out, self.x.values, self.x.dense()) if len(self.columns) > 1 else None

    def at(self, z: Columns | None) -> Joint:
        return Joint(self._left_out if z is None else [c.at(z) for c in self.columns], self._dependence)


@dataclass(frozen=True)
class Learned(Law):
    """A law of whatever kind each column is, whose mean comes from one learner."""

    learner: Learner

    @property
    def closed_form(self) -> bool:
        return self.learner.closed_form

    @property
    def mean_learner(self) -> Learner:
        return self.learner

    def learn(self, z: Columns, x: Columns, plan: FitPlan) -> LawFit:
        return _JointFit([self._column(z, c, plan.child(j)) for j, c in enumerate(single_columns(x))], x)

    def _column(self, z: Columns, column: Columns, plan: FitPlan) -> MarginalFit:
        if np.ptp(column.values) == 0:
            raise ValueError(
                f"{column.names[0]!r} is constant in the training rows: too few rows differ from its usual value."
            )
        if as_classes(column) is not None:
            return ClassesFit(FittedClasses(self.learner, z, column, plan), _class_values(column), "x_model")
        mean, values = Regression(self.learner, z, column, plan), column.values[:, 0]
        if is_tied(values):
            return CountsFit(z, values, mean, plan)
        scale = FittedScale(as_learner("auto"), z, values, mean, plan)
        return ContinuousFit(mean, scale, scale.standardised)


def _is_known(argument: Option) -> bool:
    return isinstance(argument, Real | list | tuple | np.ndarray) or (
        callable(argument) and not hasattr(argument, "fit")
    )


def _is_quick(argument: Option, keyword: str) -> bool:
    return _is_known(argument) or as_learner(argument, keyword).closed_form


def _is_constant(scale: Option) -> bool:
    return isinstance(scale, str) and scale == "constant"


def _class_values(x: Columns) -> Array:
    return np.arange(float(len(x.levels[0]))) if x.levels[0] else np.unique(x.values)


@dataclass(frozen=True)
class _Column:
    """One column of a known function that gives several."""

    curve: Curve
    column: int
    description = "known"

    def at(self, z: Columns | None) -> Array:
        return self.curve.at(z)[:, [self.column]]


@dataclass(frozen=True)
class Gaussian(Law):
    """x given z is normal.

    Parameters
    ----------
    mean, scale : learner, number or function
        A learner (a name or an estimator) is fitted. A number, or a function of the 2-D z array in your
        units with a category as its dummies, is taken as known. ``scale="constant"`` fits one number.
        With several columns in x, a function gives one column each, and their correlation is estimated.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> z, noise, y = np.random.default_rng(0).normal(size=(3, 200))
    >>> law = pycit.conditional.Gaussian(mean=lambda z: z[:, 0] ** 2, scale=1)
    >>> pycit.crt(z**2 + noise, y + noise, z, x_model=law, rng=0).pvalue
    0.001
    """

    mean: Option = "auto"
    scale: Option = "auto"

    @property
    def closed_form(self) -> bool:
        return _is_quick(self.mean, "mean") and (_is_constant(self.scale) or _is_quick(self.scale, "scale"))

    def learn(self, z: Columns, x: Columns, plan: FitPlan) -> LawFit:
        for name, levels in zip(x.names, x.levels, strict=True):
            if levels:
                raise ValueError(f"x_model is Gaussian, but {name!r} is a category; use Categorical.")
        return _JointFit([self._column(z, x, j, plan.child(j)) for j in range(len(x.names))], x)

    def _column(self, z: Columns, x: Columns, j: int, plan: FitPlan) -> MarginalFit:
        def known(argument: Option, keyword: str) -> Curve:
            return _Column(Known(argument, z, f"Gaussian's {keyword}", len(x.names)), j)

        mean = (
            known(self.mean, "mean")
            if _is_known(self.mean)
            else Regression(as_learner(self.mean, "mean"), z, x.select([j]), plan)
        )
        if _is_known(self.scale):
            return ContinuousFit(mean, known(self.scale, "scale"))
        learner = None if _is_constant(self.scale) else as_learner(self.scale, "scale")
        return ContinuousFit(mean, FittedScale(learner, z, x.values[:, j], mean, plan))


def _learn_classes(argument: Option, keyword: str, width: int, z: Columns, x: Columns, plan: FitPlan) -> LawFit:
    table: Curve = (
        Known(argument, z, keyword, width)
        if _is_known(argument)
        else FittedClasses(as_learner(argument, keyword), z, x, plan)
    )
    return _JointFit([ClassesFit(table, _class_values(x), keyword)], x)


@dataclass(frozen=True)
class Bernoulli(Law):
    """x given z takes one of two values.

    Parameters
    ----------
    prob : learner, number or function
        The probability of the larger value, or of the second level. Fitted or known, as in `Gaussian`.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> rng = np.random.default_rng(0)
    >>> treated, z = rng.random(200) < 0.5, rng.normal(size=200)
    >>> y = z + 2 * treated + rng.normal(size=200)
    >>> pycit.crt(treated, y, z, x_model=pycit.conditional.Bernoulli(prob=0.5), rng=0).pvalue
    0.001
    """

    prob: Option = "auto"

    @property
    def closed_form(self) -> bool:
        return _is_quick(self.prob, "Bernoulli's prob")

    def learn(self, z: Columns, x: Columns, plan: FitPlan) -> LawFit:
        if len(x.names) > 1 or len(_class_values(x)) != 2:
            raise ValueError(f"x_model is Bernoulli, but x ({', '.join(x.names)}) is not one two-valued column.")
        return _learn_classes(self.prob, "Bernoulli's prob", 1, z, x, plan)


@dataclass(frozen=True)
class Categorical(Law):
    """x given z takes one of several levels.

    Parameters
    ----------
    probs : learner, sequence or function
        One probability a level, in sorted order. Fitted or known, as in `Gaussian`.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> rng = np.random.default_rng(0)
    >>> arm, z = rng.choice(["a", "b", "c"], 200), rng.normal(size=200)
    >>> y = z + 2 * (arm == "c") + rng.normal(size=200)
    >>> pycit.crt(arm, y, z, x_model=pycit.conditional.Categorical(probs=[1 / 3] * 3), rng=0).pvalue
    0.001
    """

    probs: Option = "auto"

    @property
    def closed_form(self) -> bool:
        return _is_quick(self.probs, "Categorical's probs")

    def learn(self, z: Columns, x: Columns, plan: FitPlan) -> LawFit:
        if len(x.names) > 1:
            raise ValueError(f"x_model is Categorical, but x has several columns ({', '.join(x.names)}).")
        return _learn_classes(self.probs, "Categorical's probs", len(_class_values(x)), z, x, plan)
