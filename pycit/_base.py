"""What every layer shares: the names of types, the warning, seeds and the checks of plain keywords."""

import sys
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Generic, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Rows = Array | slice
Rng = int | np.random.Generator | None
T = TypeVar("T")

# What a user passes, which is checked where it enters. Nothing else is left untyped.
Data: TypeAlias = Any  # values in any container, the names of columns, or a formula
LearnerLike: TypeAlias = Any  # a learner's name, or any object with `fit` and `predict`
Option: TypeAlias = Any  # the value of any keyword of a test
Options = Mapping[str, Option]

_PACKAGE = str(Path(__file__).parent)
_collector: ContextVar[list[str] | None] = ContextVar("collector", default=None)


class PycitWarning(UserWarning):
    """The one class of warning that pycit gives."""


def warn(message: str) -> None:
    """Warn at the caller's own line, however deep in pycit the cause lies, unless warnings are being collected."""
    if (messages := _collector.get()) is not None:
        messages.append(message)
        return
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, PycitWarning, stacklevel=level)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Gather what `warn` is given in this thread, and in those of `in_threads`, in place of showing it."""
    messages: list[str] = []
    with setting(_collector, messages):
        yield messages


@contextmanager
def setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def child_seed(seed: int, *labels: int) -> int:
    """A seed below 2**63 for the stream that `labels` name, unrelated to its siblings' (SplitMix64)."""
    for label in labels:
        seed = (seed * 0xD1342543DE82EF95 + (int(label) + 1) * 0x9E3779B97F4A7C15) % 2**64
        seed = (seed ^ seed >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        seed = (seed ^ seed >> 27) * 0x94D049BB133111EB % 2**64
        seed = (seed ^ seed >> 31) >> 1
    return seed


def check_choice(value: object, choices: Collection[str], keyword: str) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{keyword} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
    return value


def check_count(value: object, keyword: str, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{keyword} must be a whole number; got {value!r}.")
    if not least <= int(value) <= most:
        raise ValueError(f"{keyword} must be at least {least:,} and at most {most:,}; got {int(value):,}.")
    return int(value)


def check_flag(value: object, keyword: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{keyword} must be True or False; got {value!r}.")
    return bool(value)


def check_size(value: object, keyword: str) -> float:
    """Return `value` if it is a finite number that is not negative."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{keyword} must be a number; got {value!r}.")
    if not 0 <= float(value) < float("inf"):
        raise ValueError(f"{keyword} must be finite and not negative; got {value!r}.")
    return float(value)


def check_alpha(alpha: object) -> float:
    """Return `alpha` if it is a number strictly between 0 and 1."""
    if not isinstance(alpha, Real):
        raise TypeError(f"alpha must be a number between 0 and 1, such as 0.05; got {alpha!r}.")
    if not 0 < float(alpha) < 1:
        raise ValueError(f"alpha must lie strictly between 0 and 1, such as 0.05; got {alpha!r}.")
    return float(alpha)


class cached(Generic[T]):
    """`functools.cached_property` without its lock, which before Python 3.12 all instances share."""

    def __init__(self, method: Callable[..., T]) -> None:
        self._method = method

    def __get__(self, instance: object, owner: type | None = None) -> T:
        if instance is None:
            return cast(T, self)
        value = vars(instance)[self._method.__name__] = self._method(instance)
        return value
