"""Each feature, or named group of features, given the others or given covariates alone."""

from collections.abc import Hashable

import numpy as np

from pycit._base import Data, Option, Rng, check_flag, collected_warnings, warn
from pycit._data import as_sample
from pycit._data.blocks import Block
from pycit._data.checks import MAX_LEVELS, Uninformative, check_category, check_magnitudes, complete_rows, quoted
from pycit._data.containers import read_column
from pycit._data.roles import Reader
from pycit.analysis.family import Family
from pycit.analysis.imputed import over_imputations
from pycit.analysis.keywords import pop_data_keywords
from pycit.analysis.rows import Attempt, report_missing
from pycit.analysis.screens.features import Groups, Source, check_unused, read_given, read_groups
from pycit.analysis.screens.runs import Job, given_covariates_alone, given_others
from pycit.analysis.table import Table
from pycit.results import Analysis
from pycit.results.wording import independence, list_names

_MOST_GROUPS_NAMED = 50


@over_imputations
def screen(
    data: Data,
    y: Data,
    features: Data = None,
    *,
    given: Data = None,
    others: bool = True,
    method: str = "gcm",
    adjust: str | None = "fdr_bh",
    alpha: float = 0.05,
    rng: Rng = None,
    n_jobs: int | None = None,
    **options: Option,
) -> Analysis:
    """Test each feature, or named group of features, given all the others or given covariates alone.

    Parameters
    ----------
    data : DataFrame, dict of columns, 2-D array or sparse matrix
        A matrix's columns are named x1, x2, ... A list of frames holds multiple imputations.
    y : str or array_like
        The response: a column's name, ``"Surv(time, event)"``, or its values.
    features : list or dict, optional
        Column names, a dict from a group's name to its columns, or a list that mixes names with
        such dicts or with lists of names. A group or a categorical column is one hypothesis.
        By default every column that has no other role.
    given : str, list of str, array or frame, optional
        What every test conditions on and none tests: columns' names, or values.
    others : bool
        Whether each test also conditions on the other features. Without them, as in genomics, a screen
        asks what goes with y, and not what adds to the rest.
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
        After Ctrl-C it has the rows that had finished, and is marked `partial`.

    Notes
    -----
    With over 24 features, the default test shares its fits between them, so a row differs slightly from
    the same test run alone.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> a, b, c, noise = np.random.default_rng(0).normal(size=(4, 200))
    >>> data = {"a": a, "b": b, "c": c, "y": a + noise}
    >>> pycit.screen(data, "y", ["a", {"others": ["b", "c"]}], rng=0).rejected
    ('a',)
    """
    family = Family.of(method, adjust, alpha, rng, n_jobs, options)
    others, reading = check_flag(others, "others"), pop_data_keywords(options)
    source = Source(data, y, given, *reading.values())
    fixed, fixed_values = read_given(given, source)
    design = Table(source.frame([]), reading).design
    roles = {name: key for key, value in {**design, "y": y}.items() for name in source.names_in(value, key) or ()}
    check_unused(fixed, "given", {name: key for name, key in roles.items() if key == "y"})
    named, roles = list(roles) or source.names[:1], roles | dict.fromkeys(fixed, "given")
    table = Table.of(source.frame(named), reading)
    groups = read_groups(features, source, roles)
    if not (response := Reader(table.frame).read(y, "y")[0]):
        raise ValueError("y must name the response column, or hold its values.")

    tested = sorted({name for group in groups.values() for name in group}, key=str) if others else []
    frame = source.frame([*named, *(name for name in fixed if name not in fixed_values), *tested])
    table = Table(frame.assign(**fixed_values) if fixed_values else frame, reading)
    unusable = {name: error for name in tested if (error := _fault_of(name, y, table))}
    # Sorted, so that no result depends on the order of the features.
    columns = sorted({*fixed, *tested} - set(unusable), key=str)
    table = table.encoded([*named, *columns])
    blocks = table.blocks(columns, y)
    _check_gaps([block for name, block in zip(columns, blocks, strict=False) if name not in roles], response)
    report_missing(blocks, reading["missing"])
    if not others:
        _report_own_gaps(source.with_gaps(name for group in groups.values() for name in group), reading["missing"])

    attempts = {name: Attempt(unusable[c]) for name, group in groups.items() for c in group if c in unusable}
    rows = {name: group for name, group in groups.items() if name not in attempts} if attempts else groups
    job = Job(table, y, columns, family.of_size(len(rows)))
    done, stacked = (given_others(job, rows), None) if others else given_covariates_alone(job, rows, source)

    y_names = list_names([name for block in response for name in block.names])
    conditions = ["the other features"] * others + [list_names(list(map(str, fixed)))] * bool(fixed)
    left_out = [f"No test conditions on {quoted(list(map(str, unusable)))}, which cannot be used."] * bool(unusable)
    analysis = family.gather(
        attempts | done,
        names=list(groups),
        stacked=stacked,
        title=f"Screen of features for {y_names}",
        null_hypothesis=independence(["the feature"], [y_names], [" and ".join(conditions)] if conditions else []),
        index_names=("feature",),
        notes=(*_meanings(groups), *left_out),
    )
    for note in left_out:
        warn(f"{note} The summary says why.")
    return analysis


def _report_own_gaps(features: list[Hashable], missing: str) -> None:
    if not features:
        return
    loss = f"There are missing values in {quoted(list(map(str, features)))}."
    if missing == "raise":
        raise ValueError(f"{loss} Fill them in, or pass missing='drop'.")
    warn(f"{loss} Each feature is tested on the rows that it has.")


def _meanings(groups: Groups) -> list[str]:
    named = [(name, group) for name, group in groups.items() if group != [name]][:_MOST_GROUPS_NAMED]
    return [f"{name} stands for {list_names(list(map(str, group)))}." for name, group in named]


def _fault_of(column: Hashable, y: Data, table: Table) -> Exception | None:
    """Return why a column cannot be tested even alone, where the other tests lose nothing without it.

    Raise if they would: a confounder that is left out for one stray cell makes other features look relevant.
    """
    with collected_warnings():
        try:
            block = read_column(table.frame[column], str(column))
            present = block.take(complete_rows([block])[0])
            if len(present.values):
                check_category(present, MAX_LEVELS)
                check_magnitudes(present.values.astype(float), present.names)
        except (Uninformative, TypeError) as error:
            return error
        try:
            as_sample([column], y, data=table.frame)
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
