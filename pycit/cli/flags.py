"""The library's keywords as flags, read from its signatures and the tests' specifications."""

from __future__ import annotations

import argparse
import ast
import inspect
import re
from collections.abc import Callable, Collection

from pycit._base import Option
from pycit.analysis.keywords import DESIGN_KEYWORDS, listed
from pycit.methods import SPECS, TESTS
from pycit.results.report import Report

Function = Callable[..., Report]


class Columns(argparse.Action):
    """Stores a column's name, or a list of names if the flag is repeated."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, name: object, flag: str | None = None
    ) -> None:
        earlier = getattr(namespace, self.dest, None)
        setattr(namespace, self.dest, [*listed(earlier), name] if earlier else name)


_QUESTION = ("x", "y", "z", "data", "graph")
_SPECS = {TESTS[name]: spec for name, spec in SPECS.items()}
# Keywords whose value on the command line is not a Python literal.
_SPECIAL: dict[str, dict[str, Option]] = {
    "rng": {"type": int, "metavar": "N"},
    "unlabeled": {"type": str, "metavar": "FILE"},
    "multiples": {"type": float, "nargs": "+", "metavar": "K"},
    "effect": {"type": str, "metavar": "NAME"},
    "method": {"type": str.lower, "choices": TESTS, "metavar": "TEST"},
    **{design: {"type": str, "metavar": "COLUMN", "action": Columns} for design in DESIGN_KEYWORDS},
}
# Keywords that take a value or False. The flag for False is --no-KEYWORD.
_NEGATIONS = {"time": "The rows are independent, whatever their order suggests."}
# The keywords of the analyses and of the cross-check. A test's are described by its `TestSpec`.
_HELP = {
    "method": f"One of {', '.join(TESTS)}.",
    "adjust": 'A method of statsmodels.stats.multitest.multipletests, "bh", or None.',
    "alpha": "The level at which a test rejects; with --adjust, the family-wise error or false discovery rate.",
    "others": "Condition each test on the other features too.",
    "separators": 'Test a missing edge given each minimal set that separates its ends ("all"), or given "one".',
    "multiples": "How many times as strong as each benchmark the confounder is taken to be.",
    "effect": "Where x has several levels or columns, the one in question, as the test's summary names it.",
    "n_sim": "Simulated responses, at most a million.",
    "null": '"residuals" is a flexible fit of y on z plus the residuals of rows with similar z; "strata" moves z to '
    "a grid and shuffles y in each cell, which suits a z of one or two columns.",
    "regr_method": 'R\'s regression: "gam", "kernel.ridge" or "xgboost". By default "gam", or "kernel.ridge" if a '
    "column of z has too few values for it.",
    "regr_pars": "R's regr.pars.",
    "nsim": "Monte Carlo draws on each side, when x or y has several columns.",
}


def flag_of(keyword: str) -> str:
    """Return the flag that sets a keyword."""
    return "--seed" if keyword == "rng" else "--" + keyword.replace("_", "-")


def with_flags(message: str) -> str:
    """Return a message with the library's keywords, as in ``n_folds=5`` or ``time=False``, spelled as flags."""

    def as_flag(match: re.Match[str]) -> str:
        keyword, negated, *value = match.groups("")
        return f"{flag_of(f'no_{keyword}' if negated else keyword)} {''.join(value)}".strip()

    keywords = "|".join([*keywords_of_tests(), *_HELP, "latent", "benchmark"])
    message = message.replace("the list of completed frames as data=", "the completed files")
    return re.sub(rf"""(?<![\w'])({keywords})=(?:True|(False)|['"](\w+)['"]|([\d.]*\d))?""", as_flag, message)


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
    for name, spec in SPECS.items():
        for keyword in spec.options:
            takers.setdefault(keyword, []).append(name)
    return takers


def add_flags(group: argparse._ActionsContainer, functions: Collection[Function], taken: Collection[str]) -> list[str]:
    """Add a flag for each keyword that is not yet `taken`, and return those keywords.

    A flag that is not given sets nothing, so every default is the library's own.
    """
    owners: dict[str, list[Function]] = {}
    for function in functions:
        for keyword in keywords_of(function):
            if keyword not in taken:
                owners.setdefault(keyword, []).append(function)
    for keyword, owned_by in owners.items():
        settings: dict[str, Option] = {"type": _value, "metavar": "VALUE"}
        if isinstance(keywords_of(owned_by[0])[keyword].default, bool):
            settings = {"action": argparse.BooleanOptionalAction}
        settings |= _SPECIAL.get(keyword, {})
        settings["help"] = _help(keyword, owned_by, len(functions)).replace("%", "%%")
        flags = group.add_mutually_exclusive_group() if keyword in _NEGATIONS else group
        flags.add_argument(flag_of(keyword), dest=keyword, default=argparse.SUPPRESS, **settings)
        if keyword in _NEGATIONS:
            negation: dict[str, Option] = {"action": "store_false", "help": _NEGATIONS[keyword]}
            flags.add_argument(flag_of(f"no_{keyword}"), dest=keyword, default=argparse.SUPPRESS, **negation)
    return list(owners)


def _value(text: str) -> object:
    """Return a number, or any other Python literal, as such, and the rest as text."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def _help(keyword: str, functions: list[Function], n_offered: int) -> str:
    """Give each meaning that the keyword has, its default if it has just one, and the tests that take it."""
    meanings: dict[str, list[Function]] = {}
    for function in functions:
        meanings.setdefault(_description(keyword, function), []).append(function)
    parts = []
    for meaning, sharers in meanings.items():
        defaults = {str(keywords_of(function)[keyword].default) for function in sharers}
        takers = [name for name, test in TESTS.items() if test in sharers]
        parts += [meaning] if meaning else []
        parts += [f"Default: {defaults.pop()}."] if len(defaults) == 1 and defaults != {"None"} else []
        parts += [f"[{', '.join(takers)}]"] if 0 < len(takers) < n_offered else []
    return " ".join(parts)


def _description(keyword: str, function: Function) -> str:
    if function not in _SPECS:
        return _HELP.get(keyword, "")
    described = _SPECS[function].options[keyword]
    return described.shell or described.text.replace("`", "")
