"""The named scikit-learn learners, made free of the data's units."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from pycit._base import Array
from pycit._data import Columns
from pycit._learners.base import Constant, Learner, as_classes, side_by_side, single_columns
from pycit._learners.estimator import EstimatorFit
from pycit._learners.estimator_parts import UserEstimator
from pycit._learners.fit import Fit, FitPlan
from pycit._learners.scaling import Scaling

# Trees settle equal splits by rounding error. On a binary grid the sums are exact, so units cannot matter.
_TREE_GRID = 2.0**-8


@dataclass(frozen=True)
class Preset(Learner):
    name: str

    def fit_columns(self, z: Columns, target: Columns, plan: FitPlan) -> Fit:
        dense = z.select(z.informative).dense()
        if not np.ptp(dense, axis=0).any():
            return Constant.of(target, plan)
        if self.name == "lasso":
            features = partial(_standardised, Scaling.of(dense))
        else:
            features = partial(_ranked, [np.unique(column) for column in dense.T])
        inputs = features(z)
        return side_by_side([self._fit_column(features, inputs, c, plan) for c in single_columns(target)])

    def _fit_column(self, features: Callable[[Columns], Array], inputs: Array, column: Columns, plan: FitPlan) -> Fit:
        classes, seed, weights = as_classes(column), plan.seed % 2**32, plan.design.weights
        if classes is not None and self.name != "lasso" and np.ptp(classes[0]):
            model = _model(self.name, True, seed).fit(inputs, classes[0], sample_weight=weights)
            return EstimatorFit(model, features, self.name, "learner", classes[1][model.classes_])
        fits = []
        for values in column.dense().T:
            mean, scale = values.mean(), values.std() or 1.0
            scaled = (values - mean) / scale
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)  # at the path's end, which is not chosen
                target = scaled if self.name == "lasso" else np.round(scaled / _TREE_GRID) * _TREE_GRID
                model = _model(self.name, False, seed).fit(inputs, target, sample_weight=weights)
            fits.append(_Rescaled(EstimatorFit(model, features, self.name, "learner"), mean, scale, self.name))
        return side_by_side(fits)


def _model(name: str, classes: bool, seed: int) -> UserEstimator:
    if name == "lasso":
        from sklearn.linear_model import LassoCV
        from sklearn.model_selection import KFold

        return LassoCV(cv=KFold(5, shuffle=True, random_state=seed))
    from sklearn import ensemble

    if name == "forest":
        forest = ensemble.RandomForestClassifier if classes else ensemble.RandomForestRegressor
        return forest(min_samples_leaf=5, max_features=1.0, random_state=seed)
    boosting = ensemble.HistGradientBoostingClassifier if classes else ensemble.HistGradientBoostingRegressor
    return boosting(max_leaf_nodes=8, min_samples_leaf=10, early_stopping=False, random_state=seed)


@dataclass(frozen=True)
class _Rescaled:
    fit: Fit
    mean: float
    scale: float
    description: str

    def predict(self, z: Columns) -> Array:
        return self.mean + self.scale * self.fit.predict(z)


def _standardised(scaling: Scaling, z: Columns) -> Array:
    return scaling(z.select(z.informative).dense())


def _ranked(distinct: list[Array], z: Columns) -> Array:
    columns = z.select(z.informative).dense().T
    return np.column_stack([np.searchsorted(known, new) for known, new in zip(distinct, columns, strict=True)])
