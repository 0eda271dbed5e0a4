"""An R model as a scikit-learn estimator."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags, check_consistent_length, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import assert_all_finite, check_is_fitted, validate_data

from pycit._base import Array, Data, Options, check_choice

from ._models import FIT, MEAN, MODELS, PREDICT
from ._session import Code, call, require

_FULL_NAMES = {spelling: name for name in MODELS for spelling in (name, *name.split("::"))}


class RLearner(BaseEstimator):
    """An R model as a scikit-learn estimator, for the ``learner`` or ``x_model`` of any test.

    Parameters
    ----------
    model : {"mgcv::gam", "ranger", "glmnet"} or pair of str
        An additive model with a smooth for each numeric column, a random forest, or ``cv.glmnet`` at
        ``lambda.min``. Or the R source of two functions, ``function(x, y, ...)`` and
        ``function(model, x)``, where `x` is a data frame with your column names and factors.
    task : {"regression", "classification"}
        For classes `y` reaches R as a factor, and the second function returns their probabilities:
        a column for each class or, of two classes, the second's alone.
    args : dict, optional
        Further arguments of the fitting function, such as ``{"num.trees": 200}``.
    random_state : int, optional
        Seeds R for this model alone; R's own random state is left as it was.

    Notes
    -----
    A factor level that the training rows lack is predicted as their most common level.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> from pycit.r_compat import RLearner
    >>> z, x, y = np.random.default_rng(0).normal(size=(3, 200))
    >>> gam = RLearner("mgcv::gam", args={"method": "REML"})
    >>> result = pycit.gcm(x + z**2, y + z**2, z, learner=gam, x_model=gam, rng=0)  # doctest: +SKIP
    """

    takes_labels = True

    def __init__(
        self,
        model: str | tuple[str, str] = "mgcv::gam",
        *,
        task: str = "regression",
        args: Options | None = None,
        random_state: int | None = None,
    ) -> None:
        self.model = model
        self.task = task
        self.args = args
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.categorical = tags.input_tags.string = True
        if self._classifies():
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags

    def fit(self, X: Data, y: Data) -> "RLearner":
        """Fit the model in R. The fit is kept as bytes, so that it can be pickled."""
        check_choice(self.task, ("regression", "classification"), "task")
        if not isinstance(self.args, Mapping | None):
            raise TypeError(f"args must be a dict of the R function's arguments; got {self.args!r}.")
        fit, predictor = self._functions()
        frame, y = self._frame(X, reset=True), column_or_1d(y, warn=True)
        check_consistent_length(frame, y)
        assert_all_finite(y, input_name="y")
        if self._classifies():
            self.classes_, y = np.unique(y, return_inverse=True)
        self._names = dict(enumerate(map(str, frame.columns)))
        if isinstance(self.model, str):
            # The named models parse column names, and refuse a factor with one level.
            self._names = {j: f"v{j}" for j in self._names if frame.iloc[:, j].nunique() > 1}
            fit, predictor = (fit, predictor) if self._names else MEAN
        self._levels = {
            j: pd.Categorical(frame.iloc[:, j]).remove_unused_categories().value_counts()
            for j in self._names
            if not pd.api.types.is_numeric_dtype(frame.iloc[:, j])
        }
        self._predictor = Code(predictor)
        self._seed = int(np.random.default_rng(self.random_state).integers(2**31))
        self.model_ = call(FIT, fit=Code(fit), y=y.astype(float), options=self.args or {}, **self._data(frame))
        return self

    def predict(self, X: Data) -> Array:
        """Return the fitted values, or the most probable classes."""
        values = self._predict(X)
        return self.classes_[values.argmax(axis=1)] if self._classifies() else values[:, 0]

    def _classifies(self) -> bool:
        return self.task == "classification"

    @available_if(_classifies)
    def predict_proba(self, X: Data) -> Array:
        """Return a column of probabilities for each of ``classes_``."""
        return self._predict(X)

    def score(self, X: Data, y: Data) -> float:
        """Return R squared, or the accuracy of the classes."""
        return (accuracy_score if self._classifies() else r2_score)(y, self.predict(X))

    def _functions(self) -> tuple[str, str]:
        if isinstance(self.model, str) and self.model in _FULL_NAMES:
            name = _FULL_NAMES[self.model]
            require(name.split("::")[0])
            return MODELS[name]
        if isinstance(self.model, tuple | list) and list(map(type, self.model)) == [str, str]:
            return self.model[0], self.model[1]
        raise ValueError(
            "model must be 'mgcv::gam', 'ranger', 'glmnet', or the R source of a fit and a predict "
            f"function as a pair of strings; got {self.model!r}."
        )

    def _frame(self, X: Data, *, reset: bool) -> pd.DataFrame:
        if not isinstance(X, pd.DataFrame):
            values = validate_data(self, X, reset=reset)
            return pd.DataFrame(values, columns=[f"V{j + 1}" for j in range(values.shape[1])])
        validate_data(self, X, reset=reset, skip_check_array=True)
        for name, column in X.items():
            if column.isna().any() or column.isin([np.inf, -np.inf]).any():
                raise ValueError(f"Column {name!r} has missing or infinite values.")
        return X

    def _data(self, frame: pd.DataFrame) -> dict[str, Data]:
        """The arguments that fitting and predicting share."""
        columns = {}
        for j, name in self._names.items():
            if (counts := self._levels.get(j)) is None:
                columns[name] = frame.iloc[:, j].to_numpy(float)
            else:
                codes = counts.index.astype(object).get_indexer(frame.iloc[:, j].astype(object))
                columns[name] = np.where(codes < 0, counts.argmax(), codes)
        return {
            "columns": columns,
            "levels": {self._names[j]: list(map(str, counts.index)) for j, counts in self._levels.items()},
            "n": len(frame),
            "classes": list(map(str, self.classes_)) if self._classifies() else None,
            "seed": self._seed,
        }

    def _predict(self, X: Data) -> Array:
        check_is_fitted(self, "model_")
        frame = self._frame(X, reset=False)
        values = call(PREDICT, predictor=self._predictor, fitted=self.model_, **self._data(frame))
        width = len(self.classes_) if self._classifies() else 1
        if width == 2 and len(values) == len(frame):
            return np.column_stack([1 - values, values])
        if len(values) != width * len(frame):
            raise ValueError(
                f"The R predict function returned {len(values)} numbers for {len(frame)} rows; "
                f"it must return {width} a row."
            )
        return values.reshape(width, len(frame)).T
