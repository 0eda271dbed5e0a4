"""Which test is meant, and which keywords it takes."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import cache
from inspect import signature
from typing import Any

from pycit._data import Sample
from pycit._engine import HOLD_OUT, Models, Plan
from pycit._engine.losses import as_loss
from pycit.methods import TESTS


def check_method(method: Any, keyword: str) -> str:
    """Return the name of a test that is given by its name or as its function."""
    for name, test in TESTS.items():
        if method is test or (isinstance(method, str) and method.lower() == name):
            return name
    raise ValueError(f"{keyword}: {method!r} is not a test. The tests are {', '.join(TESTS)}.")


@cache
def keywords_of(method: str) -> frozenset[str]:
    """Return the keywords that an analysis may pass on to the test."""
    return frozenset(signature(TESTS[method]).parameters) - {"x", "y", "z", "data"}


def check_keywords(options: Mapping[str, Any], methods: Collection[str]) -> None:
    """Raise, before any row runs, for a keyword or a value that none of the tests takes."""
    for keyword, value in options.items():
        takers = [method for method in methods if keyword in keywords_of(method)]
        if not takers:
            tests = " or ".join(methods) if len(methods) < len(TESTS) else "any test"
            raise TypeError(f"{keyword!r} is not a keyword of {tests}. {_hint(keyword, methods)}")
        objections = [error for method in takers if (error := _objection(method, {keyword: value}))]
        if len(objections) == len(takers):
            raise objections[0]
    # Some tests look at the data before they look at these.
    get = options.get
    Plan.of(HOLD_OUT, get("test_size"), get("n_folds"), get("n_repeats", 1), 0, None, get("in_sample", False))
    Models.of(get("learner", "auto"), get("x_model", "auto"), as_loss(get("loss", "squared")))


def _hint(keyword: str, methods: Collection[str]) -> str:
    if takers := [method for method in TESTS if keyword in keywords_of(method)]:
        return f"It belongs to {', '.join(takers)}."
    taken = sorted(frozenset().union(*map(keywords_of, methods)))
    nearest = get_close_matches(keyword, taken, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"The keywords are {', '.join(taken)}."


class _DataReached(Exception):
    pass


class _NoSample(Sample):
    """Stops a test at its first look at the data, by when it has checked its own keywords."""

    def __getattr__(self, name: str) -> Any:
        raise _DataReached


def _objection(method: str, options: Mapping[str, Any]) -> Exception | None:
    try:
        with suppress(_DataReached):
            TESTS[method](object.__new__(_NoSample), **options)
    except (ValueError, TypeError) as error:
        return error
    return None


def pop_data_keywords(options: dict[str, Any]) -> Mapping[str, Any]:
    """Remove and return the keywords that belong to the checking of the data."""
    defaults = {"cluster": None, "unlabeled": None, "missing": "drop"}
    return {keyword: options.pop(keyword, default) for keyword, default in defaults.items()}
