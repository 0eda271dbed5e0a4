"""The test object that causal-learn calls, and keeps in the graph that it returns."""

from collections.abc import Iterable
from pickle import PicklingError
from uuid import uuid4

import joblib
import numpy as np
from causallearn.utils.cit import CIT_Base

from pycit._base import Array, Data, Option, check_count
from pycit.adapters._questions import Questions


class PycitTest(CIT_Base):
    def __init__(
        self, data: Array, cache_path: str | None, method: str, factors: list[int], /, **settings: Option
    ) -> None:
        super().__init__(data, cache_path)
        # The host never compares a saved cache's settings, and sees only the corners of the data.
        digest = "" if cache_path is None else _digest((method, factors, settings, np.ascontiguousarray(data)))
        if self.pvalue_cache.get("parameters_hash", digest) != digest:
            raise ValueError(f"cache_path {cache_path} holds the p-values of another test or other data.")
        self.check_cache_method_consistent(f"pycit_{method}", digest)
        self._questions = Questions(_columns(data, factors), method, settings.pop("rng"), settings)

    def __call__(self, X: int, Y: int, condition_set: Iterable[int] | None = None) -> float:
        (x,), (y,), given, key = self.get_formatted_XYZ_and_cachekey(X, Y, condition_set)
        if key not in self.pvalue_cache:
            self.pvalue_cache[key] = self._questions.ask(_name(x), _name(y), map(_name, given)).pvalue
        return self.pvalue_cache[key]


def _digest(value: object) -> str:
    try:
        return joblib.hash(value)
    except PicklingError:  # a lambda cannot be recognised again, so its cache serves no other run
        return uuid4().hex


def _name(column: int) -> str:
    """Causal-learn's own name for the node."""
    return f"X{column + 1}"


def _columns(data: Array, factors: list[int]) -> dict[str, Data]:
    columns: dict[str, Data] = {_name(j): column for j, column in enumerate(np.array(data.T, float, order="C"))}
    for j in factors:
        from pandas import Categorical

        name = _name(check_count(j, "categorical", 0, len(columns) - 1))
        columns[name] = Categorical(data[:, j])
    return columns
