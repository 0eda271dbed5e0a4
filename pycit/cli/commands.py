"""From parsed arguments to one call of the library."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pycit._base import Option
from pycit._data.roles import Reader
from pycit.analysis import by_group, check_dag, compare, screen, sensitivity, simulate_size
from pycit.analysis.graphs.reading import as_dag
from pycit.analysis.keywords import DESIGN_KEYWORDS, check_method, listed
from pycit.cli.flags import Function, flag_of, keywords_of, keywords_of_tests
from pycit.cli.imputations import unstack
from pycit.cli.options import ReadOptions
from pycit.cli.selection import Selection
from pycit.methods import TESTS
from pycit.r_compat import cross_check
from pycit.results.report import Report

if TYPE_CHECKING:
    from pandas import DataFrame

_ANALYSES: dict[str, Function] = {
    "compare": compare,
    "screen": screen,
    "dag": check_dag,
    "sensitivity": sensitivity,
    "size": simulate_size,
}
_LABEL_KEYWORDS, _TIME_KEYWORDS = ("by", "cluster", "strata"), ("time",)
_LATENT_ADVICE = "Mark a node that was not measured as [latent], or name it with --latent."


def run_command(arguments: Namespace) -> Report:
    """Check the flags, read the data, and return the library's result."""
    given = vars(arguments)
    options = {keyword: given[keyword] for keyword in arguments.keywords if keyword in given}
    function = _choose_function(arguments, options)
    if "formula" in given and "~" not in arguments.formula:
        raise ValueError(
            f"The formula {arguments.formula!r} must have the form 'y ~ x | z' or 'y ~ x'. It needs quotes."
        )
    selection = _selection(arguments)
    if function is check_dag:
        return _check_graph(arguments, selection, options)
    data = _diabetes() if arguments.command == "demo" else _read_data(selection, arguments)
    table = data[0] if isinstance(data, list) else data
    if "unlabeled" in options:
        alike = Selection(names=frozenset(table.columns), labels=frozenset(selection.typed_as_labels()), optional=True)
        options["unlabeled"] = _read(options["unlabeled"], alike, arguments)
    if function is screen:
        features = _features(arguments, table)
        return screen(data, arguments.y, features, given=arguments.given, **options)
    return function(arguments.formula, data=data, **options)


def _choose_function(arguments: Namespace, options: dict[str, Option]) -> Function:
    """Return the function to call, fit `options` to it, and refuse a flag that would have no effect."""
    given = vars(arguments)
    function = _ANALYSES.get(arguments.command, by_group)
    if function is compare:
        names = ",".join(arguments.methods or TESTS).split(",")
        methods = options["methods"] = [check_method(name, "--methods") for name in names]
    elif function is sensitivity:
        methods, options["benchmark"] = ["gcm"], arguments.benchmark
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


def _check_graph(arguments: Namespace, selection: Selection, options: dict[str, Option]) -> Report:
    from pycit.cli.streams import encoding_of

    saved = Path(arguments.graph).read_bytes()
    graph = "\n".join(saved.decode(encoding_of(saved)).splitlines())
    nodes = as_dag(graph, listed(arguments.latent)).observed
    selection = replace(selection, names=selection.names.union(nodes), advice=_LATENT_ADVICE)
    return check_dag(graph, _read_data(selection, arguments), latent=arguments.latent, **options)


def _features(arguments: Namespace, data: DataFrame) -> list[str | dict[str, list[str]]]:
    groups = {name: columns for name, *columns in arguments.group or ()}
    if len(groups) < len(arguments.group or ()) or not all(groups.values()):
        raise ValueError("Each --group takes a name of its own, and then its columns.")
    used = _selection(arguments).names.union(Reader(data).names_in(arguments.y, "y") or ())
    singles = arguments.features or [name for name in data.columns if name not in used]
    return [*singles, *({name: columns} for name, columns in groups.items())]


def _selection(arguments: Namespace) -> Selection:
    """Return the columns that the formula and the flags name."""
    given = vars(arguments)

    def named(*keywords: str) -> frozenset[str]:
        return frozenset(name for keyword in keywords for name in listed(given.get(keyword) or None))

    names = named("y", "by", "imputation", "features", "given", *DESIGN_KEYWORDS)
    names = names.union(*(columns for _, *columns in given.get("group") or ()))
    others = arguments.command == "screen" and not arguments.features
    return Selection(given.get("formula", ""), names, named(*_LABEL_KEYWORDS), named(*_TIME_KEYWORDS), others)


def _read_data(selection: Selection, arguments: Namespace) -> DataFrame | list[DataFrame]:
    """Return the table, or a list of its imputations."""
    tables = [_read(file, selection, arguments) for file in arguments.files]
    if arguments.imputation:
        return [rows for table in tables for rows in unstack(table, arguments.imputation)]
    return tables if len(tables) > 1 else tables[0]


def _read(file: str, selection: Selection, arguments: Namespace) -> DataFrame:
    from pycit.cli.files import read_table

    sheet = arguments.sheet if file in arguments.files else None
    na_values = None if arguments.na_values is None else tuple(arguments.na_values)
    return read_table(
        file, ReadOptions(selection, arguments.sep, arguments.decimal, arguments.encoding, sheet, na_values)
    )


def _diabetes() -> DataFrame:
    from sklearn.datasets import load_diabetes

    return load_diabetes(as_frame=True, scaled=False).frame.rename(columns={"target": "progression"})
