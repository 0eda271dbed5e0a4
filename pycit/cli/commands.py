"""From parsed arguments to one call of the library."""

from __future__ import annotations

import re
from argparse import Namespace
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from pycit.analysis import by_group, compare, screen, simulate_size
from pycit.analysis.keywords import check_method
from pycit.cli.flags import Function, flag_of, keywords_of, keywords_of_tests
from pycit.methods import TESTS
from pycit.r_compat import cross_check
from pycit.results.report import Report

if TYPE_CHECKING:
    from pandas import DataFrame

_ANALYSES: dict[str, Function] = {"compare": compare, "screen": screen, "size": simulate_size}
_NAME_IN_FORMULA = re.compile(r"`([^`]+)`|([^\W\d][\w.]*+)(?!\s*\()")


def run_command(arguments: Namespace) -> Report:
    """Check the flags, read the data, and return the library's result."""
    given = vars(arguments)
    options = {keyword: given[keyword] for keyword in arguments.keywords if keyword in given}
    function = _choose_function(arguments, options)
    if "formula" in given and "~" not in arguments.formula:
        raise ValueError(f"The formula {arguments.formula!r} must have the form 'y ~ x | z' or 'y ~ x'.")
    data = _diabetes() if arguments.command == "demo" else _read(arguments.file, arguments)
    if "unlabeled" in options:
        options["unlabeled"] = _read(options["unlabeled"], arguments)
    if function is screen:
        features = _features(arguments, data)
        return screen(data, arguments.y, features, given=arguments.given, **options)
    return function(arguments.formula, data=data, **options)


def _choose_function(arguments: Namespace, options: dict[str, Any]) -> Function:
    """Return the function to call, fit `options` to it, and refuse a flag that would have no effect."""
    given = vars(arguments)
    function = _ANALYSES.get(arguments.command, by_group)
    if function is compare:
        listed = ",".join(arguments.methods or TESTS).split(",")
        methods = options["methods"] = [check_method(name, "--methods") for name in listed]
    else:
        methods = [options.get("method", keywords_of(function)["method"].default)]
    subject = " or ".join(methods)
    if given.get("check_r"):
        if options.pop("method", "gcm") != "gcm":
            raise ValueError(f"--check-r checks gcm, not {subject}.")
        function, methods, subject = cross_check, [], "--check-r"
    elif given.get("by"):
        options["by"] = arguments.by
    elif function is by_group:
        options.pop("method", None)
        function = TESTS[methods[0]]
    takers = keywords_of_tests()
    for keyword in options:
        if keyword not in keywords_of(function) and not set(methods).intersection(takers.get(keyword, ())):
            owners = takers.get(keyword) or ["--check-r" if keyword in keywords_of(cross_check) else "--by"]
            raise ValueError(f"{subject} does not take {flag_of(keyword)}, which is for {', '.join(owners)}.")
    return function


def _features(arguments: Namespace, data: DataFrame) -> list[Any]:
    groups = {name: columns for name, *columns in arguments.group or ()}
    if len(groups) < len(arguments.group or ()) or not all(groups.values()):
        raise ValueError("Each --group takes a name of its own, and then its columns.")
    used = {arguments.y, vars(arguments).get("cluster"), *(arguments.given or ())}.union(*groups.values())
    singles = arguments.features or [name for name in data.columns if name not in used]
    return [*singles, *({name: columns} for name, columns in groups.items())]


def _read(file: str, arguments: Namespace) -> DataFrame:
    from pycit.cli.files import read_table

    sheet = arguments.sheet if file == arguments.file else None
    table = read_table(file, sep=arguments.sep, decimal=arguments.decimal, encoding=arguments.encoding, sheet=sheet)
    return _spelled_as(_names_typed(vars(arguments)), table)


def _names_typed(given: dict[str, Any]) -> set[str]:
    names = {quoted or bare for quoted, bare in _NAME_IN_FORMULA.findall(given.get("formula", ""))}
    names.update(given[key] for key in ("y", "cluster") if key in given)
    lists = [given.get(key) or () for key in ("by", "features", "given")]
    return names.union(*lists, *(group[1:] for group in given.get("group") or ()))


def _spelled_as(typed: Iterable[str], table: DataFrame) -> DataFrame:
    """Rename each column that a typed name matches but for its letter case, unless that is ambiguous."""
    typed, columns = sorted(typed), [str(name) for name in table.columns]
    for name in typed:
        alike = [j for j, column in enumerate(columns) if column.casefold() == name.casefold()]
        if len(alike) == 1 and columns[alike[0]] not in typed:
            columns[alike[0]] = name
    return table.set_axis(columns, axis=1)


def _diabetes() -> DataFrame:
    from sklearn.datasets import load_diabetes

    return load_diabetes(as_frame=True, scaled=False).frame.rename(columns={"target": "progression"})
