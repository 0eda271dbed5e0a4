"""Which test is meant, and which keywords it takes."""

from collections.abc import Callable, Collection, Iterable
from difflib import get_close_matches
from functools import partial

from pycit._base import Data, Option, Options
from pycit.methods import SPECS, TESTS

# The keywords of `as_sample`, and their defaults.
DATA_KEYWORDS = {k: default for spec in SPECS.values() for k, default in spec.with_role("design", "reading").items()}
DESIGN_KEYWORDS = frozenset().union(*(spec.designs for spec in SPECS.values()))


def listed(names: Data) -> list[Data]:
    """One name, several or None, as a list."""
    if names is None:
        return []
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def check_method(method: object, keyword: str) -> str:
    """Return the name of a test that is given by its name or as its function."""
    for name, test in TESTS.items():
        if method is test or (isinstance(method, str) and method.lower() == name):
            return name
    raise ValueError(f"{keyword}: {method!r} is not a test. The tests are {', '.join(TESTS)}.")


def check_keywords(options: Options, methods: Collection[str]) -> None:
    """Raise, before any row runs, for a keyword, a value or a combination that none of the tests takes."""
    for keyword, value in options.items():
        if keyword in DESIGN_KEYWORDS and value is None:
            continue  # it asks for nothing, so a test that lacks the keyword need not refuse it
        takers = [SPECS[method] for method in methods if keyword in SPECS[method].options]
        if not takers:
            tests = " or ".join(methods) if len(methods) < len(TESTS) else "any test"
            raise TypeError(f"{keyword!r} is not a keyword of {tests}. {_hint(keyword, methods)}")
        _raise_if_all_do(partial(spec.check_value, keyword, value) for spec in takers)
    _raise_if_all_do(partial(SPECS[method].check, options) for method in methods)


def check_graph_test(method: object, options: Options, caller: str) -> str:
    """Return the test's name, or raise for options that it cannot take, or that make no sense in a graph."""
    name = check_method(method, "method")
    check_keywords(options, [name])
    if options.get("margin") is not None or options.get("unlabeled") is not None:
        raise ValueError(f"{caller} takes neither margin= nor unlabeled=.")
    return name


def _raise_if_all_do(checks: Iterable[Callable[[], object]]) -> None:
    errors = []
    for check in checks:
        try:
            check()
            return
        except (ValueError, TypeError) as error:
            errors.append(error)
    raise errors[0]


def _hint(keyword: str, methods: Collection[str]) -> str:
    if takers := [method for method in TESTS if keyword in SPECS[method].options]:
        return f"It belongs to {', '.join(takers)}."
    taken = sorted({name for method in methods for name in SPECS[method].options})
    nearest = get_close_matches(keyword, taken, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"The keywords are {', '.join(taken)}."


def declared_design(options: Options) -> Options:
    """Those of the keywords that say how the rows were sampled, and hold columns or values."""
    return {k: v for k, v in options.items() if k in DESIGN_KEYWORDS and v is not None and v is not False}


def pop_data_keywords(options: dict[str, Option]) -> Options:
    """Remove and return the keywords that belong to the checking of the data."""
    return {keyword: options.pop(keyword, default) for keyword, default in DATA_KEYWORDS.items()}
