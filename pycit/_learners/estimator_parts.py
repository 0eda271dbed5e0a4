"""What a user's estimator is made of, and a copy of it that is repeatable and keeps to one core."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from functools import partial
from typing import Any, TypeAlias

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

UserEstimator: TypeAlias = Any
_CATBOOST_LOGGING = {"verbose", "silent", "logging_level"}  # it takes only one of them


def parameters_of(part: UserEstimator) -> dict[str, Any]:
    """Its own parameters. A frozen estimator's are not ours to read or to set."""
    readable = hasattr(part, "get_params") and not isinstance(part, FrozenEstimator | type)
    return part.get_params(deep=False) if readable else {}


def parts_of(value: UserEstimator) -> Iterator[UserEstimator]:
    """The estimator and every estimator and splitter within it, a search's candidates included."""
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from parts_of(item)
    elif not isinstance(value, type) and (hasattr(value, "fit") or hasattr(value, "get_n_splits")):
        yield value
        yield from parts_of(parameters_of(value))


def comes_from(part: UserEstimator, *libraries: str) -> bool:
    """Whether its class, or one that it derives from, belongs to one of the libraries."""
    return any(kind.__module__.partition(".")[0] in libraries for kind in type(part).__mro__)


def prepared_clone(estimator: UserEstimator, seed: int) -> UserEstimator:
    """An unfitted copy, with a seed and one thread wherever the user left them open."""
    replaced = {id(part): _clone_catboost(part) for part in parts_of(estimator) if comes_from(part, "catboost")}
    model = clone(deepcopy(estimator, replaced) if replaced else estimator, safe=False)
    if isinstance(model, FrozenEstimator):
        return model
    nested = model.get_params() if hasattr(model, "get_params") else {}
    unseeded = [name for name, value in nested.items() if name.split("__")[-1] == "random_state" and value is None]
    if unseeded:
        model.set_params(**{name: (seed + i) % 2**32 for i, name in enumerate(unseeded)})
    for i, part in enumerate(parts_of(model), len(unseeded)):
        own = parameters_of(part)
        if own.get("random_state", 0) is None:  # a candidate in a search's grid, which has no nested name
            part.set_params(random_state=(seed + i) % 2**32)
        elif hasattr(part, "get_n_splits") and getattr(part, "random_state", 0) is None:
            part.random_state = (seed + i) % 2**32
        if comes_from(part, "lightgbm", "xgboost") and own.get("n_jobs") is None:  # None is every core to them
            part.set_params(n_jobs=1)
    return model


def _clone_catboost(model: UserEstimator) -> UserEstimator:
    """CatBoost copies lists such as `cat_features`, which scikit-learn's own clone takes for a fault.

    By default it also takes every core, prints each round, and writes a folder of logs.
    """
    given = model.get_params()
    quiet = {} if _CATBOOST_LOGGING & set(given) else {"silent": True}
    copy = type(model)(**({"thread_count": 1, "allow_writing_files": False} | quiet | given))
    copy.__sklearn_clone__ = partial(_clone_catboost, copy)
    return copy
