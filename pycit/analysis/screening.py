"""Each feature, or named group of features, given the others."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from pycit._base import warn
from pycit._data import as_frame, as_sample, check_names
from pycit._data.blocks import Block
from pycit._data.checks import Uninformative, check_category, check_magnitudes, complete_rows, quoted
from pycit._data.roles import Reader
from pycit._data.unlabeled import single_columns
from pycit._nuisance import as_seed
from pycit._parallel import check_n_jobs, collected_warnings, fan_out
from pycit.analysis.adjustment import check_adjust, strictest_threshold
from pycit.analysis.keywords import check_keywords, check_method, pop_data_keywords
from pycit.analysis.rows import Outcome, attempt, gather, report_missing, row_seed, run_test
from pycit.results import Analysis, Result
from pycit.results.effect import check_alpha
from pycit.results.wording import list_names, row_label


def screen(
    data: Any,
    y: Any,
    features: Any = None,
    *,
    given: Any = None,
    method: str = "gcm",
    adjust: str | None = "fdr_bh",
    alpha: float = 0.05,
    rng: Any = None,
    n_jobs: int | None = None,
    **options: Any,
) -> Analysis:
    """Test each feature, or named group of features, given all the others.

    Parameters
    ----------
    data : DataFrame, dict of columns or 2-D array
        An array's columns are named x1, x2, ...
    y : str or array_like
        The response: a column's name, or its values.
    features : list or dict, optional
        Column names, a dict from a group's name to its columns, or a list that mixes names with
        such dicts or with lists of names. A group or a categorical column is one hypothesis.
        By default every column that has no other role.
    given : str or list of str, optional
        Columns that every test conditions on and none tests.
    method : str
        The test, by name.
    adjust : str or None
        A method of ``statsmodels.stats.multitest.multipletests``, ``"bh"``, or None.
    alpha : float
        The false discovery or family-wise error rate to hold.
    rng : int or Generator, optional
        A row's seed comes from this and the row's name.
    n_jobs : int, optional
        Cores. It never changes a result.
    **options
        Passed to the test.

    Returns
    -------
    Analysis
        One row a feature. A column with nothing to condition on, such as an id or a constant, has the
        reason in its row. One that could be a confounder but cannot be read is an error.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> a, b, c, noise = np.random.default_rng(0).normal(size=(4, 200))
    >>> data = {"a": a, "b": b, "c": c, "y": a + noise}
    >>> pycit.screen(data, "y", ["a", {"others": ["b", "c"]}], rng=0).rejected
    ('a',)
    """
    method = check_method(method, "method")
    check_keywords(options, [method])
    adjust, alpha, seed = check_adjust(adjust), check_alpha(alpha), as_seed(rng)
    options["n_jobs"] = check_n_jobs(n_jobs)
    reading = pop_data_keywords(options)
    if isinstance(data, np.ndarray) and data.ndim == 2:
        data = {f"x{j + 1}": column for j, column in enumerate(data.T)}
    reader = Reader(as_frame(data))
    fixed = _listed(given)
    check_names(fixed, reader.available, "given")
    response, clusters = reader.read(y, "y")[0], reader.read(reading["cluster"], "cluster")[0]
    if not response:
        raise ValueError("y must name the response column, or hold its values.")
    roles = dict.fromkeys(reader.names_in(y, "y") or (), "y")
    _check_unused(fixed, "given", roles)
    roles |= dict.fromkeys(reader.names_in(reading["cluster"], "cluster") or (), "cluster")
    roles |= dict.fromkeys(fixed, "given")
    groups = _groups(features, reader.available, roles)

    # Sorted, so that no result depends on the order of the features.
    columns = sorted({name for group in groups.values() for name in group}, key=str)
    unusable = {name: error for name in columns if (error := _fault_of(name, y, reader))}
    columns = sorted({*fixed, *columns} - set(unusable), key=str)
    blocks = dict(zip(columns, reader.lookup(columns, "given"), strict=True))
    _check_gaps([block for name, block in blocks.items() if name not in fixed], response)
    report_missing([*blocks.values(), *response, *clusters], reading["missing"])

    outcomes = {name: Outcome(unusable[c]) for name, group in groups.items() for c in group if c in unusable}
    rows = [(name, group, row_seed(seed, name)) for name, group in groups.items() if name not in outcomes]
    question = {"y": _table(response), **reading, "cluster": _table(clusters) or None}
    threshold = strictest_threshold(max(len(rows), 1), adjust, alpha)
    shared = ({name: block.to_pandas() for name, block in blocks.items()}, question, method, options, threshold)
    tested = fan_out(_run, rows, n_jobs=n_jobs, shared=shared, label="Features")
    outcomes |= {name: outcome for (name, _, _), outcome in zip(rows, tested, strict=True)}

    y_names = list_names([name for block in response for name in block.names])
    others = "the other features" + (f" and {list_names(list(map(str, fixed)))}" if fixed else "")
    notes = [
        f"{name} stands for {list_names(list(map(str, group)))}." for name, group in groups.items() if group != [name]
    ]
    left_out = f"No test conditions on {quoted(list(map(str, unusable)))}, which cannot be used."
    analysis = gather(
        {name: outcomes[name] for name in groups},
        adjust=adjust,
        alpha=alpha,
        seed=seed,
        title=f"Screen of features for {y_names}",
        null_hypothesis=f"{y_names} is independent of the feature given {others}",
        index_names=("feature",),
        notes=(*notes, left_out) if unusable else tuple(notes),
    )
    if unusable:
        warn(f"{left_out} The summary says why.")
    return analysis


def _listed(names: Any) -> list[Any]:
    if names is None:
        return []
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def _groups(features: Any, available: list[Any], roles: dict[Any, str]) -> dict[Hashable, list[Any]]:
    """Return each row's name and its columns."""
    if features is None:
        features = [name for name in available if name not in roles]
    pairs: list[tuple[Hashable, list[Any]]] = []
    for entry in [features] if isinstance(features, Mapping) else _listed(features):
        if isinstance(entry, Mapping):
            pairs += [(name, _listed(members)) for name, members in entry.items()]
        elif isinstance(entry, Hashable) and (entry in available or not isinstance(entry, Iterable | str)):
            pairs.append((entry, [entry]))
        else:
            pairs.append((" + ".join(sorted(map(str, _listed(entry)))), _listed(entry)))
    groups: dict[Hashable, list[Any]] = {}
    for name, members in pairs:
        if name in groups or not members:
            raise ValueError(f"features: {row_label(name)!r} {'is listed twice' if members else 'has no columns'}.")
        if not all(isinstance(member, Hashable) for member in members):
            raise TypeError(f"features: the group {name!r} must be a flat list of column names.")
        groups[name] = sorted(set(members), key=str)
    if not groups:
        raise ValueError("There are no features to test.")
    columns = [column for group in groups.values() for column in group]
    check_names(columns, available, "features")
    _check_unused(columns, "features", roles)
    return groups


def _check_unused(columns: list[Any], keyword: str, roles: dict[Any, str]) -> None:
    for column in columns:
        if column in roles:
            raise ValueError(f"{column!r} is in both {keyword} and {roles[column]}; keep it in one.")


def _fault_of(column: Hashable, y: Any, reader: Reader) -> Exception | None:
    """Return why a column cannot be tested even alone, where the other tests lose nothing without it.

    Raise if they would: a confounder that is left out for one stray cell makes other features look relevant.
    """
    with collected_warnings():
        try:
            (block,) = reader.lookup([column], "features")
            present = block.take(complete_rows([block])[0])
            if len(present.values):
                check_category(present)
                check_magnitudes(present.values.astype(float), present.names)
        except (Uninformative, TypeError) as error:
            return error
        try:
            as_sample(reader.data[[column]], y, data=reader.data)
        except (ValueError, TypeError) as error:
            return error
    return None


def _check_gaps(features: list[Block], response: list[Block]) -> None:
    """Refuse a feature, such as a column of comments, that would take most rows from the tests of the others."""
    if len(features) < 2:
        return
    present = ~np.hstack([block.gaps() for block in features])[complete_rows(response)[0]]
    present = present[present.any(axis=1)]
    sparse = [block.names[0] for block, column in zip(features, present.T, strict=True) if column.mean() < 0.5]
    if sparse:
        raise ValueError(
            f"{quoted(sparse)} {'is' if len(sparse) == 1 else 'are'} missing in most rows, which every test would "
            "lose. List the features without it, fill it in, or drop those rows first."
        )


def _table(blocks: list[Block]) -> dict[str, Any]:
    return {block.names[0]: block.to_pandas() for block in single_columns(blocks)}


def _run(
    row: tuple[Hashable, list[Any], int],
    columns: dict[Hashable, Any],
    question: dict[str, Any],
    method: str,
    options: dict[str, Any],
    threshold: float,
) -> Outcome:
    _, tested, seed = row

    def run() -> Result:
        x = {str(name): columns[name] for name in tested}
        z = {str(name): column for name, column in columns.items() if name not in tested}
        return run_test(method, as_sample(x, z=z or None, **question), options | {"rng": seed}, threshold)

    return attempt(run)
