"""`screen` as a scikit-learn feature selector."""

from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from pycit._base import Array, Option, Options, Rng, warn
from pycit._data import as_frame
from pycit._data.checks import MIN_ROWS, quoted
from pycit._data.containers import UserData, is_pandas_column, is_series
from pycit._data.tables import is_table
from pycit.analysis import screen
from pycit.results import Analysis

_MOST_CLASSES = 10
_LEAST_ROWS_A_CLASS = 5


class ScreenSelector(SelectorMixin, BaseEstimator):
    """Keep the features on which y depends given all the others, at a controlled error rate.

    Parameters
    ----------
    method, adjust, alpha, n_jobs
        As in `pycit.screen`.
    options : dict, optional
        Passed to the test, such as ``{"learner": "forest"}``.
    random_state : int, RandomState or Generator, optional

    Attributes
    ----------
    support_ : array of bool
        The features that were rejected, and those that could not be tested, of which `fit` warns.
    pvalues_ : array
        Before adjustment; NaN where a feature was not tested.
    analysis_ : Analysis or None
        The screen; None if there were too few rows for one.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(200, 4))
    >>> ScreenSelector(random_state=0).fit(X[:, :3], X[:, 0] + X[:, 3]).get_support()
    array([ True, False, False])
    """

    def __init__(
        self,
        method: str = "gcm",
        *,
        adjust: str | None = "fdr_bh",
        alpha: float = 0.05,
        options: Options | None = None,
        random_state: Rng | np.random.RandomState = None,
        n_jobs: int | None = None,
    ) -> None:
        self.method, self.adjust, self.alpha = method, adjust, alpha
        self.options, self.random_state, self.n_jobs = options, random_state, n_jobs

    def fit(self, X: UserData, y: UserData) -> Self:
        """Screen the columns of X. A y of text, or of up to ten integer labels, is read as classes."""
        # Validation would turn nullable integers into floats, and a category into its labels.
        column = as_frame({"y": y})["y"].reset_index(drop=True) if is_series(y) or is_pandas_column(y) else None
        if is_table(X) and not issparse(X):  # its categorical columns stay as they are
            validate_data(self, X, y, skip_check_array=True)
            check_consistent_length(X, y)
            frame = as_frame(X).reset_index(drop=True)
        else:
            X, y = validate_data(self, X, y, ensure_all_finite="allow-nan", ensure_min_samples=2)
            frame = pd.DataFrame(X).add_prefix("x")
        names, y = list(frame.columns), pd.Series(column_or_1d(y, warn=True)) if column is None else column
        self.analysis_ = None if len(frame) < MIN_ROWS else self._screen(frame, _response(y))
        results, rejected = (self.analysis_.results, self.analysis_.rejected) if self.analysis_ else ({}, ())
        self.pvalues_ = np.array([results[name].pvalue if name in results else np.nan for name in names])
        self.support_ = np.isnan(self.pvalues_) | [name in rejected for name in names]
        if untested := [str(name) for name in names if name not in results]:
            why = "analysis_.summary() says why" if self.analysis_ else f"a test needs {MIN_ROWS} rows"
            warn(f"{quoted(untested)} could not be tested, and will be kept: {why}.")
        return self

    def _screen(self, frame: pd.DataFrame, y: pd.Series) -> Analysis:
        rng = self.random_state
        if isinstance(rng, np.random.RandomState):
            rng = int(rng.randint(2**31 - 1))
        name = "y"
        while name in frame.columns:
            name += "_"
        settings: dict[str, Option] = {"method": self.method, "adjust": self.adjust, "alpha": self.alpha}
        found = screen(frame.assign(**{name: y}), name, rng=rng, n_jobs=self.n_jobs, **settings, **(self.options or {}))
        if found.partial:
            raise KeyboardInterrupt  # or a pipeline would go on with half a selection
        return found

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _response(y: pd.Series) -> pd.Series:
    if pd.api.types.infer_dtype(y) in ("integer", "string"):
        counts = y.value_counts()
        if 2 < len(counts) <= _MOST_CLASSES and counts.min() >= _LEAST_ROWS_A_CLASS:
            return y.astype("category")
    return y
