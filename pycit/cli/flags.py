"""The library's keywords as flags, read from its signatures and docstrings."""

from __future__ import annotations

import argparse
import ast
import inspect
import re
from collections.abc import Callable, Collection, Iterable
from typing import Any

from pycit.methods import TESTS

Function = Callable[..., Any]

_QUESTION = ("x", "y", "z", "data")
_ENTRY = re.compile(r"^(\w+(?:, \w+)*)(?: : (.*))?\n((?: +.*\n?)+)", re.MULTILINE)
_PYTHON_ONLY = re.compile(r",? or (?:any scikit-learn|a law|loss\(|the rows marked)[^\n]*?(?=\.(?: |$))")
# Keywords whose value on the command line is not what it is in Python.
_SPECIAL: dict[str, dict[str, Any]] = {
    "rng": {"type": int, "metavar": "N", "help": "The seed. By default one is drawn, and printed."},
    "cluster": {"type": str, "metavar": "COLUMN", "help": "Marks the rows that are not independent."},
    "unlabeled": {"type": str, "metavar": "FILE", "help": "Extra rows with x and z but no y."},
    "method": {"type": str.lower, "choices": TESTS, "metavar": "TEST", "help": f"One of {', '.join(TESTS)}."},
}


def flag_of(keyword: str) -> str:
    """Return the flag that sets a keyword."""
    return "--seed" if keyword == "rng" else "--" + keyword.replace("_", "-")


def keywords_of(function: Function) -> dict[str, inspect.Parameter]:
    """Return the options of a test or an analysis."""
    return {
        name: parameter
        for name, parameter in inspect.signature(function).parameters.items()
        if name not in _QUESTION and parameter.kind is not parameter.VAR_KEYWORD
    }


def keywords_of_tests() -> dict[str, list[str]]:
    """Return each keyword of any test, with the names of the tests that take it."""
    takers: dict[str, list[str]] = {}
    for name, test in TESTS.items():
        for keyword in keywords_of(test):
            takers.setdefault(keyword, []).append(name)
    return takers


def add_flags(group: Any, functions: Iterable[Function], taken: Collection[str]) -> list[str]:
    """Add a flag for each keyword that is not yet `taken`, and return those keywords.

    A flag that is not given sets nothing, so every default is the library's own.
    """
    owners: dict[str, list[Function]] = {}
    for function in functions:
        for keyword in keywords_of(function):
            if keyword not in taken:
                owners.setdefault(keyword, []).append(function)
    for keyword, owned_by in owners.items():
        settings: dict[str, Any] = {"type": _value, "metavar": "VALUE"}
        if isinstance(keywords_of(owned_by[0])[keyword].default, bool):
            settings = {"action": argparse.BooleanOptionalAction}
        settings |= _SPECIAL.get(keyword, {})
        settings["help"] = _help(keyword, owned_by, settings.get("help")).replace("%", "%%")
        group.add_argument(flag_of(keyword), dest=keyword, default=argparse.SUPPRESS, **settings)
    return list(owners)


def _value(text: str) -> Any:
    """Return a number, or any other Python literal, as such, and the rest as text."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def _help(keyword: str, functions: list[Function], description: str | None) -> str:
    """Give each meaning that the keyword has, its default if it has just one, and the tests that take it."""
    meanings: dict[str, list[Function]] = {}
    for function in functions:
        meanings.setdefault(description or _description(keyword, function), []).append(function)
    parts = []
    for meaning, sharers in meanings.items():
        defaults = {str(keywords_of(function)[keyword].default) for function in sharers}
        takers = [name for name, test in TESTS.items() if test in sharers]
        parts += [meaning] if meaning else []
        parts += [f"Default: {defaults.pop()}."] if len(defaults) == 1 and defaults != {"None"} else []
        parts += [f"[{', '.join(takers)}]"] if 0 < len(takers) < len(TESTS) else []
    return " ".join(parts)


def _description(keyword: str, function: Function) -> str:
    for names, kind, text in _ENTRY.findall(inspect.getdoc(function) or ""):
        if keyword in names.split(", "):
            choices = ", ".join(re.findall(r'"[\w.]+"', kind))
            text = _PYTHON_ONLY.sub("", " ".join(text.replace("`", "").split()))
            return f"{choices}: {text}" if choices else text
    return ""
