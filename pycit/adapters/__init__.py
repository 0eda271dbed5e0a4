"""Pycit's tests inside other libraries. Each adapter imports its host only when it is used."""

from typing import TYPE_CHECKING

from pycit.adapters._causal_learn import causal_learn
from pycit.adapters._pgmpy import PgmpyTest
from pycit.adapters._tigramite import tigramite

if TYPE_CHECKING:
    from pycit.adapters._selector import ScreenSelector

__all__ = ["PgmpyTest", "ScreenSelector", "causal_learn", "tigramite"]


def __getattr__(name: str) -> object:
    if name == "ScreenSelector":
        from pycit.adapters._selector import ScreenSelector

        return ScreenSelector
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
