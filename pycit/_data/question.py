"""What the caller asks: which columns are x, y and z, and which say how the rows were sampled."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from pycit._data.blocks import Block
from pycit._data.containers import UserData
from pycit._data.formula import Term, parse_formula, variables_of
from pycit._data.lags import lag_functions
from pycit._data.roles import Reader
from pycit._data.sampling import Sampling, read_sampling, sampling_names
from pycit._data.tables import is_table
from pycit._data.terms import inputs_of

ROLES = ("x", "y", "z")


class Question(NamedTuple):
    """The blocks of x, y and z: a row must be complete in these. With a formula, they are its terms' inputs."""

    blocks: list[list[Block]]
    named: list[bool]
    terms: list[list[Term]] | None
    sampling: Sampling
    columns: list[list[Block]]  # as the table has them, before any is lagged or filled in


def read_question(x: UserData, y: UserData, z: UserData, data: UserData, design: Mapping[str, UserData]) -> Question:
    """Read a formula, column names or values, and the keywords of the `design`."""
    if isinstance(x, str) and data is None:
        raise TypeError(f"{x!r} names columns, so their table must be given as data=.")
    reader = Reader(data)
    terms = None
    if isinstance(x, str) and y is None and ("~" in x or x not in reader.available):
        if z is not None:
            raise TypeError("With a formula, z goes after the bar: 'y ~ x | z'.")
        terms = parse_formula(x, reader.available, sampling_names(reader, design))
        columns = [reader.lookup(variables_of(part), "formula") for part in terms]
        sampling = read_sampling(reader, design)
        lags = lag_functions(sampling, data, terms)
        blocks = [inputs_of(*part, lags) for part in zip(terms, columns, strict=True)]
        named = [True] * 3
        alone = [[term[0].text for term in part if len(term) == 1] for part in terms]
    elif x is None or y is None:
        hint = "Pass the table as data=, with" if is_table(x) else "Give x and y, or data= and"
        raise TypeError(f"{'x' if x is None else 'y'} is missing. {hint} a formula such as 'y ~ x | z'.")
    else:
        read = list(map(reader.read, (x, y, z), ROLES))
        blocks, named = [pair[0] for pair in read], [pair[1] for pair in read]
        columns, sampling = blocks, read_sampling(reader, design, x, y)
        alone = [names or [] for names in map(reader.names_in, (x, y, z), ROLES)]
    for role, found in zip(ROLES[:2], blocks, strict=False):
        if not found:
            raise ValueError(f"{role} has no columns.")
    for first, second in ((0, 1), (0, 2), (1, 2)):
        for name in alone[first]:
            if name in alone[second]:
                raise ValueError(f"{name!r} is in both {ROLES[first]} and {ROLES[second]}; keep it in one.")
    return Question(blocks, named, terms, sampling, columns)
