"""The one wrapper over scikit-learn estimators."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from sklearn import get_config
from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from pycit._base import Array
from pycit._data import Columns
from pycit._data.checks import MAX_LEVELS
from pycit._learners.auto import Auto
from pycit._learners.base import Constant, Learner, side_by_side, single_columns
from pycit._learners.estimator_features import FeatureReader, Features, feature_reader
from pycit._learners.estimator_parts import UserEstimator, comes_from, parts_of, prepared_clone
from pycit._learners.fit import Fit, FitPlan, OutOfFold
from pycit._parallel import passes_of


def ridge_penalty(estimator: UserEstimator) -> float | None:
    """The penalty, if this is plain least squares or ridge, which pycit solves in closed form."""
    if type(estimator) not in (LinearRegression, Ridge) or estimator.positive or not estimator.fit_intercept:
        return None
    alpha = getattr(estimator, "alpha", 0.0)
    return float(alpha) if isinstance(alpha, Real) and float(alpha) >= 0 else None


def _awaits_final_estimator(estimator: UserEstimator) -> bool:
    return any(getattr(part, "final_estimator", "") is None for part in parts_of(estimator))


class Estimator(Learner):
    """Fits a seeded clone for each column of a target."""

    def __init__(self, estimator: UserEstimator, keyword: str) -> None:
        self._estimator, self._keyword = estimator, keyword
        self.name = " ".join(repr(estimator).split())
        self.frozen = isinstance(estimator, FrozenEstimator)
        self._classifies = (
            is_classifier(estimator) if hasattr(estimator, "__sklearn_tags__") else hasattr(estimator, "predict_proba")
        )
        # A stack has the method only once its default final estimator is fitted.
        if self._classifies and not (hasattr(estimator, "predict_proba") or _awaits_final_estimator(estimator)):
            raise TypeError(f"{keyword} is a classifier without predict_proba; wrap it in CalibratedClassifierCV.")

    @property
    def passes(self) -> float:
        return passes_of(self._estimator)

    def wants_classes(self) -> bool:
        return self._classifies

    def for_numbers(self) -> Learner:
        return Auto()

    def fit_columns(self, z: Columns, target: Columns, plan: FitPlan) -> Fit:
        if not z.informative:
            return Constant.of(target, plan)
        features = feature_reader(self._estimator, z)
        fit = self._fit_classes if self._classifies else self._fit_numbers
        return side_by_side([f for c in single_columns(target) for f in fit(features, z, c, plan)])

    def left_out(self, z: Columns, target: Columns, plan: FitPlan) -> OutOfFold:
        if self.frozen:
            return OutOfFold(self.fit(z, target, plan).predict(z), self.name)
        return super().left_out(z, target, plan)

    def _fit_numbers(self, features: FeatureReader, z: Columns, column: Columns, plan: FitPlan) -> list[Fit]:
        dense = column.dense()
        if self.frozen and dense.shape[1] > 1:
            raise ValueError(f"{self._keyword} is a frozen regressor, and {column.names[0]!r} has classes.")
        models = [self._fitted(features(z), np.array(values), plan) for values in dense.T]
        return [EstimatorFit(model, features, self.name, self._keyword) for model in models]

    def _fit_classes(self, features: FeatureReader, z: Columns, column: Columns, plan: FitPlan) -> list[Fit]:
        factor = column.as_factor()
        labels, codes = factor.levels[0] or (), factor.values[:, 0].astype(np.intp)
        if column.levels[0] is None and len(labels) > min(MAX_LEVELS, max(2, len(z) // 2)):
            raise ValueError(f"{self._keyword} is a classifier, but {column.names[0]!r} is continuous.")
        values = np.eye(len(labels))[:, 1:] if column.levels[0] else np.unique(column.values)[:, None]
        if codes.min() == codes.max():
            return [Constant(values[codes[0]])]
        # The user's labels keep class_weight and a frozen classifier meaningful. XGBoost takes only 0, 1, ...
        plain = np.array(labels)
        usable = len(set(map(type, labels))) == 1 and plain.dtype.kind in "biU"
        if self.frozen or (usable and not any(comes_from(part, "xgboost") for part in parts_of(self._estimator))):
            known, target = list(labels), plain[codes]
        else:
            present, target = np.unique(codes, return_inverse=True)
            known, values = list(range(len(present))), values[present]
        model = self._fitted(features(z), target, plan)
        if unknown := [label for label in np.asarray(model.classes_).tolist() if label not in known]:
            raise ValueError(f"{self._keyword} predicts the class {unknown[0]!r}, which {column.names[0]!r} lacks.")
        class_values = values[[known.index(label) for label in model.classes_]]
        return [EstimatorFit(model, features, self.name, self._keyword, class_values)]

    def _fitted(self, features: Features, target: Array, plan: FitPlan) -> UserEstimator:
        model, weights = prepared_clone(self._estimator, plan.seed), plan.design.weights
        keywords = {} if weights is None or self.frozen else {self._weight_keyword(model): weights}
        try:
            model.fit(features, target, **keywords)
        except Exception as error:
            if not isinstance(error, ValueError) and not comes_from(error, "catboost", "lightgbm"):
                raise
            columns = list(getattr(features, "columns", ())) or f"{features.shape[1]} columns"
            raise ValueError(
                f"{self._keyword} could not be fitted on {columns}, which in some tests are z's alone: {error}"
            ) from error
        return model

    def _weight_keyword(self, model: UserEstimator) -> str:
        """Pipelines want the final step's name in front, and searches pass keywords on."""
        if get_config()["enable_metadata_routing"] or has_fit_parameter(model, "sample_weight"):
            return "sample_weight"
        if isinstance(model, Pipeline):
            return f"{model.steps[-1][0]}__{self._weight_keyword(model.steps[-1][1])}"
        for inner in ("estimator", "regressor"):
            if hasattr(getattr(model, inner, None), "fit"):
                return self._weight_keyword(getattr(model, inner))
        raise ValueError(f"weights were given, but {self._keyword} ({type(model).__name__}) takes no sample_weight.")


@dataclass(frozen=True)
class EstimatorFit:
    model: UserEstimator
    features: FeatureReader
    description: str
    keyword: str
    class_values: Array | None = None

    def predict(self, z: Columns) -> Array:
        method = self.model.predict if self.class_values is None else self.model.predict_proba
        output = np.asarray(method(self.features(z)), dtype=float)
        width = 1 if self.class_values is None else len(self.class_values)
        if output.size != len(z) * width:
            raise ValueError(f"{self.keyword} returned the shape {output.shape} for {len(z)} rows.")
        if not np.isfinite(output).all():
            raise ValueError(f"{self.keyword} ({self.description}) returned NaN or infinite predictions.")
        output = output.reshape(len(z), width)
        if self.class_values is None:
            return output
        return output / output.sum(axis=1, keepdims=True) @ self.class_values
