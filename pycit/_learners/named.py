"""From what the user passed as a learner to a `Learner`."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Protocol

from pycit._base import Array, LearnerLike, check_choice
from pycit._data import Columns
from pycit._learners.auto import Auto
from pycit._learners.base import Constant, Learner
from pycit._learners.fit import Fit, FitPlan
from pycit._learners.linear import Linear
from pycit._learners.scaling import Scaling

_SMOOTHERS = {
    "spline": ("thin_plate", "fit_additive"),
    "kernel_ridge": ("kernel_ridge", "fit_gaussian_ridge"),
    "quadratic_ridge": ("kernel_ridge", "fit_quadratic_ridge"),
}
LEARNERS = ("auto", "linear", "least_squares", "lasso", "forest", "boosting", *_SMOOTHERS)


class _ArrayFit(Protocol):
    def predict(self, z: Array, /) -> Array: ...


def as_learner(learner: LearnerLike, keyword: str = "learner") -> Learner:
    if isinstance(learner, Learner):
        return learner
    if isinstance(learner, str):
        return _by_name(check_choice(learner, LEARNERS, keyword), keyword)
    if isinstance(learner, type) and hasattr(learner, "get_params"):
        raise TypeError(f"{keyword} must be an estimator, not its class: write {learner.__name__}().")
    # A stack of estimators has no `predict` until it is fitted, though its class has.
    predicts = hasattr(learner, "predict") or hasattr(type(learner), "predict")
    if isinstance(learner, type) or not (hasattr(learner, "fit") and predicts):
        raise TypeError(f"{keyword} must be one of {LEARNERS} or a scikit-learn estimator; got {learner!r}.")
    from pycit._learners.estimator import Estimator, ridge_penalty

    if (penalty := ridge_penalty(learner)) is not None:
        return Linear(keyword, penalty, logistic=False, name=repr(learner))
    return Estimator(learner, keyword)


def _by_name(name: str, keyword: str) -> Learner:
    if name == "auto":
        return Auto()
    if name == "linear":
        return Linear(keyword)
    if name == "least_squares":
        return Linear(keyword, logistic=False)
    if name in _SMOOTHERS:
        module, function = _SMOOTHERS[name]
        return ArraySmoother(name, getattr(import_module(f"pycit._learners.{module}"), function))
    from pycit._learners.presets import Preset

    return Preset(name)


@dataclass(frozen=True)
class ArraySmoother(Learner):
    """A closed-form smoother on dense arrays; classes are fitted as indicators."""

    name: str
    fit_arrays: Callable[[Array, Array], _ArrayFit]
    closed_form = True

    def fit_columns(self, z: Columns, target: Columns, plan: FitPlan) -> Fit:
        if plan.design.weights is not None:
            raise ValueError(f"The learner {self.name!r} takes no weights; 'auto', 'linear' and 'forest' do.")
        if not z.informative:
            return Constant.of(target, plan)
        features, dense = z.select(z.informative).dense(), target.dense()
        scaling, mean = Scaling.of(features), dense.mean(axis=0)
        return _SmootherFit(self.fit_arrays(scaling(features), dense - mean), scaling, mean, self.name)


@dataclass(frozen=True)
class _SmootherFit:
    fit: _ArrayFit
    scaling: Callable[[Array], Array]
    mean: Array
    description: str

    def predict(self, z: Columns) -> Array:
        return self.mean + self.fit.predict(self.scaling(z.select(z.informative).dense()))
