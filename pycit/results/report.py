"""What every result shares: immutability, JSON and display in a notebook."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from pycit.results.tables import Summary

JsonObject = dict[str, Any]  # for the user to index as deep as they like


class Report(ABC):
    """The base of the frozen dataclasses that pycit returns."""

    def __post_init__(self) -> None:
        self.__setstate__(vars(self))

    def __getstate__(self) -> dict[str, object]:
        return {k: dict(v) if isinstance(v, MappingProxyType) else v for k, v in vars(self).items()}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update({name: _read_only(value) for name, value in state.items()})

    @abstractmethod
    def summary(self) -> "Summary":
        """Return tables that render as text, HTML, LaTeX or CSV."""

    @abstractmethod
    def to_dict(self) -> JsonObject:
        """Return plain values that strict JSON can hold."""

    def to_json(self, indent: int | None = 2) -> str:
        """Return `to_dict` as JSON text."""
        return json.dumps(self.to_dict(), indent=indent, allow_nan=False)

    def _repr_html_(self) -> str:
        return self.summary().as_html()


def _read_only(value: object) -> object:
    if isinstance(value, (str, int, float)) or value is None:
        return value
    if isinstance(value, np.ndarray):
        value = np.array(value)
        value.flags.writeable = False
    elif isinstance(value, (tuple, list)):
        value = getattr(value, "_make", tuple)(map(_read_only, value))  # a named tuple keeps its class
    elif isinstance(value, dict):
        value = MappingProxyType(dict(value))
    return value


def json_safe(values: Mapping[str, object]) -> JsonObject:
    """Return built-in types only, with None for NaN and infinity and text for any other label."""
    return {str(key): _plain(value) for key, value in values.items()}


def _plain(value: object) -> object:
    if isinstance(value, (np.ndarray, np.number, np.bool_)):
        value = value.tolist()
    if isinstance(value, Mapping):
        return json_safe(value)
    if isinstance(value, (tuple, list)):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value)
