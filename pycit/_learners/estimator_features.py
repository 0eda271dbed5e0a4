"""The features that a user's estimator is given: what its user would give it."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

from pycit._base import Array
from pycit._data import Columns
from pycit._learners.estimator_parts import UserEstimator, comes_from, parameters_of, parts_of

Features: TypeAlias = Array | pd.DataFrame
FeatureReader: TypeAlias = Callable[[Columns], Features]

_ENCODERS = (ColumnTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder)
# How scikit-learn, LightGBM, CatBoost and XGBoost are told of categories.
_CATEGORY_PARAMETERS = ("categorical_features", "categorical_feature", "cat_features", "enable_categorical")
_GRIDS = ("param_grid", "param_distributions")
_NOT_IN_BOOSTERS_NAMES = re.compile(r'[][{}<",:\s]')
# Where a fitted meta-estimator keeps the model that meets the features first.
_FIRST_MODELS = ("steps", "best_estimator_", "regressor_", "estimators_", "estimator")


def feature_reader(estimator: UserEstimator, z: Columns) -> FeatureReader:
    """A plain model gets an array. Whatever might pick columns by name gets a frame, with labels if it asks."""
    if isinstance(estimator, FrozenEstimator):
        return _as_trained(estimator.estimator, z)
    parts = [part for part in parts_of(estimator) if hasattr(part, "fit")]
    parameters = [(name, value) for part in parts for name, value in _settings(part)]
    mentioned = {word for _, value in parameters if not isinstance(value, str) for word in _words(value)}
    declared = [value for name, value in parameters if name in _CATEGORY_PARAMETERS and _is_set(value)]
    by_name = set(_words(declared))
    encodes = any(isinstance(part, _ENCODERS) or getattr(part, "takes_labels", False) for part in parts)
    if encodes or (declared and not by_name):
        labelled = set(z.names)
    elif mentioned.intersection(z.names) or (z.named and (mentioned or len(parts) > 1)):
        labelled = mentioned
    else:
        return _informative_columns
    names = [name for j in range(len(z.names)) for name in _names_of(z, j, labelled)]
    given = _legal(names, mentioned) if any(comes_from(part, "lightgbm", "xgboost") for part in parts) else names
    positions = [j for value in declared if isinstance(value, Collection) for j in value if type(j) is int]
    return _Frame(tuple(names), tuple(given), frozenset(by_name | {names[j] for j in positions if j < len(names)}))


@dataclass(frozen=True)
class _Frame:
    """A frame of some columns and dummies of z."""

    names: tuple[str, ...]
    given_names: tuple[str, ...]
    categorical: frozenset[str]  # CatBoost refuses floats as labels
    own_codes: bool = False

    def __call__(self, z: Columns) -> pd.DataFrame:
        whole = [name in self.names for name in z.names]
        frame = z.select(np.flatnonzero(whole)).frame(dummies=False, own_codes=self.own_codes)
        if not all(whole):
            frame = pd.concat([frame, z.select(np.flatnonzero(np.logical_not(whole))).frame(dummies=True)], axis=1)
        for name in self.categorical.intersection(frame.columns):
            if frame[name].dtype.kind == "f" and (frame[name] % 1 == 0).all():
                frame[name] = frame[name].astype(np.int64)
        return frame[list(self.names)].set_axis(self.given_names, axis=1)


def _names_of(z: Columns, j: int, labelled: Collection[str]) -> tuple[str, ...]:
    return (z.names[j],) if z.names[j] in labelled else z.take(slice(0)).select([j]).dense_names


def _settings(part: UserEstimator) -> Iterator[tuple[str, Any]]:
    """Each parameter with its value, or in a search with each of the values that it tries."""
    for name, value in parameters_of(part).items():
        if name not in _GRIDS:
            yield name, value
            continue
        for grid in [value] if isinstance(value, Mapping) else value:
            for key, values in grid.items():
                yield from ((key.split("__")[-1], tried) for tried in (values if isinstance(values, list) else ()))


def _is_set(value: object) -> bool:
    return value is True or (isinstance(value, Collection) and not isinstance(value, str) and len(value) > 0)


def _words(value: object) -> Iterator[str]:
    """The text within a parameter's value, which may name columns. A step's own name does not."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, np.ndarray):
        yield from _words(value.tolist() if value.dtype.kind in "UO" else None)
    elif isinstance(value, Collection) and not hasattr(value, "fit"):
        items = list(value)
        is_step = isinstance(value, tuple) and len(items) > 1 and _is_step(items[1])
        for item in items[2:] if is_step else items:
            yield from _words(item)


def _is_step(value: object) -> bool:
    return value in ("passthrough", "drop") if isinstance(value, str) else hasattr(value, "fit")


def _legal(names: list[str], mentioned: Collection[str]) -> list[str]:
    """LightGBM and XGBoost refuse names such as ``region[north]``."""
    legal: dict[str, None] = {}
    for name in names:
        new = name if name in mentioned else _NOT_IN_BOOSTERS_NAMES.sub("_", name)
        while new in legal or (new != name and new in names):
            new += "_"
        legal[new] = None
    return list(legal)


def _as_trained(model: UserEstimator, z: Columns) -> FeatureReader:
    """A frozen model gets the columns that it was trained on, in that order and with the table's own codes."""
    while not (trained := _trained_names(model)) and (first := _first_model(model)) is not None:
        model = first
    if not trained:
        return _all_columns
    ours = {*z.names, *z.dense_names}
    spelled = {name.replace(" ", "_"): name for name in ours} | {name: name for name in ours}  # as LightGBM stores them
    if missing := [name for name in trained if name not in spelled]:
        raise ValueError(f"The frozen estimator needs the column {missing[0]!r}, but here it gets {z.names}.")
    names = tuple(spelled[name] for name in trained)
    positions = model.get_cat_feature_indices() if comes_from(model, "catboost") else ()
    given = names if comes_from(model, "lightgbm") else tuple(trained)
    return _Frame(names, given, frozenset(names[j] for j in positions), own_codes=True)


def _trained_names(model: UserEstimator) -> list[str]:
    """The names of a fitted model's features; none if it was given an array, for which boosters make some up."""
    found = getattr(model, "feature_names_" if comes_from(model, "catboost") else "feature_names_in_", None)
    names = [] if found is None else list(map(str, found))
    made_up = comes_from(model, "catboost", "lightgbm") and all(
        n in (str(j), f"Column_{j}") for j, n in enumerate(names)
    )
    return [] if made_up else names


def _first_model(model: UserEstimator) -> UserEstimator | None:
    inner = parts_of([vars(model).get(name) for name in _FIRST_MODELS]) if hasattr(model, "__dict__") else iter(())
    return next(inner, None)


def _all_columns(z: Columns) -> Array:
    return np.array(z.dense())


def _informative_columns(z: Columns) -> Array:
    return _all_columns(z.select(z.informative))
