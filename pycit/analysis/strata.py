"""One question in each stratum."""

from collections.abc import Hashable

import numpy as np

from pycit._base import Array, Data, Option, Options, Rng
from pycit._data import as_frame, as_sample
from pycit._data.blocks import Block
from pycit._data.checks import MIN_ROWS, check_censored
from pycit._data.formula import parse_formula, variables_of
from pycit._data.question import read_question
from pycit._data.roles import Reader
from pycit._data.sampling import sampling_names
from pycit._data.tables import is_table
from pycit._data.unlabeled import single_columns
from pycit.analysis.family import Family
from pycit.analysis.imputed import over_imputations
from pycit.analysis.keywords import pop_data_keywords
from pycit.analysis.rows import Attempt, attempt, report_missing
from pycit.methods._keywords import KEYWORDS
from pycit.results import Analysis, Result


@over_imputations
def by_group(
    x: Data,
    y: Data = None,
    z: Data = None,
    *,
    data: Data = None,
    by: Data,
    method: str = "gcm",
    adjust: str | None = "holm",
    alpha: float = 0.05,
    rng: Rng = None,
    n_jobs: int | None = None,
    **options: Option,
) -> Analysis:
    """Test one question in each stratum, and adjust for the number of strata.

    Parameters
    ----------
    x, y, z, data
        As in the tests: a formula, column names or values.
    by : str, list of str or array_like
        The column or columns whose values define the strata, or one label a row.
    method : str
        The test, by name.
    adjust : str or None
        A method of ``statsmodels.stats.multitest.multipletests``, ``"bh"``, or None.
    alpha : float
        The family-wise error or false discovery rate to hold.
    rng : int or Generator, optional
        A stratum's seed comes from this and the stratum's name.
    n_jobs : int, optional
        Cores. It never changes a result.
    **options
        Passed to the test.

    Returns
    -------
    Analysis
        One row a stratum, in sorted order. A stratum that cannot be tested has the reason in its row.
        After Ctrl-C it has the rows that had finished, and is marked `partial`.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 400))
    >>> site = np.repeat(["north", "south"], 200)
    >>> pycit.by_group(x, x * (site == "south") + z + noise, z, by=site, rng=0).rejected
    ('south',)
    """
    family = Family.of(method, adjust, alpha, rng, n_jobs, options)
    reading = pop_data_keywords(options)
    reader = Reader(data)
    keys = list(single_columns(reader.read(by, "by")[0]))
    strata = _strata(keys)
    if (largest := max(map(len, strata.values()), default=0)) < MIN_ROWS:
        raise ValueError(
            f"A test needs at least {MIN_ROWS} rows, but the largest stratum of by has {largest}. "
            "If by is continuous, cut it into a few classes."
        )
    n_rows = len(keys[0].values)
    by_names = reader.names_in(by, "by") or []
    design = {name: value for name, value in reading.items() if KEYWORDS[name].role == "design"}
    independent = {name: value for name, value in design.items() if value is False}
    given = {"x": x, "y": y, "z": z} | {name: value for name, value in design.items() if value is not False}
    frame = None if data is None else _columns_used(reader, given, by_names, sampling_names(reader, design))
    stratum_of = np.full(n_rows, len(strata))
    for code, positions in enumerate(strata.values()):
        stratum_of[positions] = code
    # A lag stays within its stratum, as it does within a cluster.
    units = {"cluster": stratum_of} if design.get("cluster") is None else {}
    question = read_question(x, y, z, frame, design | units)
    for role, value in given.items():
        if reader.names_in(value, role) is None:
            reader.read(value, role)  # so that its rows must pair with those of by
    parts = *question.blocks, *question.sampling.values(), keys
    report_missing([block for part in parts for block in part], reading["missing"])
    held_out = _held_out(options, n_rows)
    unlabeled = _unlabeled_by_stratum(reading["unlabeled"], by_names)

    response = question.blocks[1][0]
    values = {role: value for role, value in given.items() if value is not None and not reader.names_in(value, role)}
    rows = {}
    for name, positions in strata.items():
        inputs = given | independent | {role: _take(value, positions) for role, value in values.items()}
        inputs |= {
            "data": _take(frame, positions),
            "unlabeled": unlabeled.get(name),
            "missing": reading["missing"],
        }
        own = {} if held_out is None else {"test_size": held_out[positions]}
        # Alone, a stratum whose events are all coded 1 could not tell that the others use 1 and 2.
        times = response._replace(values=response.values[positions]) if response.censored else None
        rows[name] = inputs, own, times
    shape = n_rows // len(rows), sum(len(block.names) for role in question.blocks for block in role)
    attempts = family.run(_run, rows, [family.of_size(len(rows))], shape, "Strata")

    index_names = tuple(key.names[0] for key in keys)
    nulls = [row.result.null_hypothesis for row in attempts.values() if isinstance(row.result, Result)]
    n_unplaced = n_rows - sum(map(len, strata.values()))
    return family.gather(
        attempts,
        title=f"Tests by {', '.join(index_names)}",
        null_hypothesis=f"within the stratum, {next(iter(nulls), '')}",
        index_names=index_names,
        notes=(f"Rows dropped because their stratum is missing: {n_unplaced:,}.",) if n_unplaced else (),
    )


def _strata(keys: list[Block]) -> dict[Hashable, Array]:
    """Return each stratum's name and the positions of its rows."""
    if not keys:
        raise ValueError("by must name a column, or hold one label a row.")
    factors = [key.as_category() for key in keys]
    codes = np.hstack([factor.values for factor in factors])
    placed = np.flatnonzero((codes >= 0).all(axis=1))
    placed = placed[np.lexsort(codes[placed].T[::-1])]
    starts = np.flatnonzero(np.diff(codes[placed], axis=0, prepend=-1).any(axis=1))
    strata: dict[Hashable, Array] = {}
    for positions in np.split(placed, starts)[1:]:
        name = tuple((f.labels or ())[code] for f, code in zip(factors, codes[positions[0]], strict=True))
        strata[name if len(name) > 1 else name[0]] = positions
    return strata


def _columns_used(reader: Reader, given: dict[str, Data], by_names: list[Hashable], sampling: list[Hashable]) -> Data:
    """Return the columns that the question names. A formula's dot leaves out those of `by`."""
    x = given["x"]
    if isinstance(x, str) and "~" in x and given["y"] is None:
        used = {v for part in parse_formula(x, reader.available, by_names + sampling) for v in variables_of(part)}
    else:
        used = {name for role in "xyz" for name in reader.names_in(given[role], role) or ()}
    frame = as_frame(reader.data)
    if not {*used, *sampling} <= set(reader.available):
        return frame  # whole, so that the error to come can suggest the nearest name
    return frame.loc[:, [name in used or name in sampling for name in reader.available]]


def _held_out(options: Options, n_rows: int) -> Array | None:
    """A `test_size` that marks rows, of which each stratum needs its own part."""
    if np.ndim(options.get("test_size", 0)) == 0:
        return None
    marks = np.asarray(options["test_size"])
    if marks.shape != (n_rows,):
        raise ValueError(f"test_size must mark each of the {n_rows:,} rows, but has shape {marks.shape}.")
    return marks


def _unlabeled_by_stratum(unlabeled: Data, by_names: list[Hashable]) -> dict[Hashable, Data]:
    if unlabeled is None:
        return {}
    if not (by_names and is_table(unlabeled)):
        raise TypeError("unlabeled must be a frame here, and by must name columns that it has too.")
    frame = as_frame(unlabeled)
    strata = _strata(Reader(frame).lookup(by_names, "unlabeled"))
    return {name: frame.iloc[positions] for name, positions in strata.items()}


def _take(values: Data, positions: Array) -> Data:
    """Return some rows of anything that a test accepts, in a container that it reads alike."""
    if values is None:
        return None
    if is_table(values) and not isinstance(values, np.ndarray):
        values = as_frame(values)
    if isinstance(values, list | tuple):
        is_columns = all(hasattr(value, "name") for value in values)
        return [_take(value, positions) for value in values] if is_columns else [values[i] for i in positions]
    return (
        values.iloc[positions]
        if hasattr(values, "iloc")
        else (values if hasattr(values, "dtype") else np.asarray(values))[positions]
    )


def _run(name: Hashable, row: tuple[dict[str, Data], Options, Block | None], family: Family) -> Attempt:
    inputs, own, times = row

    def run() -> Result:
        if times is not None:
            check_censored([], [times], [])
        return family.test(name, as_sample(**inputs), **own)

    return attempt(run)
