"""From what the caller passed to a checked Sample."""

from __future__ import annotations

import numpy as np

from pycit._base import Array, check_choice, warn
from pycit._data.blocks import Block
from pycit._data.checks import (
    MAX_LEVELS,
    MIN_ROWS,
    DroppedRows,
    Uninformative,
    check_category,
    check_censored,
    check_magnitudes,
    complete_rows,
    describe_gaps,
    imputation_advice,
    incomplete_rows,
    warn_of_spellings,
)
from pycit._data.columns import Columns
from pycit._data.containers import UserData
from pycit._data.copies import CONSTANT, find_originals
from pycit._data.lags import lag_functions
from pycit._data.question import ROLES, Question, read_question
from pycit._data.roles import Reader
from pycit._data.sample import Sample
from pycit._data.sampling import Sampling, design_of, read_sampling, sampled_rows
from pycit._data.tables import is_table
from pycit._data.terms import evaluate_terms, inputs_of
from pycit._data.unlabeled import coded_like, read_unlabeled, single_columns, stacked
from pycit._designs import Design

_CHUNK_CELLS = 1 << 16  # columns are interleaved a cache-sized piece at a time
_FEWEST_CHUNK_ROWS = 1024


def as_sample(
    x: UserData,
    y: UserData = None,
    z: UserData = None,
    data: UserData = None,
    *,
    cluster: UserData = None,
    time: UserData = None,
    weights: UserData = None,
    strata: UserData = None,
    unlabeled: UserData = None,
    missing: str = "drop",
) -> Sample:
    """Check a test's input, and return its complete rows. A Sample is returned as it is."""
    if isinstance(x, Sample):
        return x
    check_choice(missing, ("drop", "raise"), "missing")
    question = read_question(x, y, z, data, {"cluster": cluster, "time": time, "weights": weights, "strata": strata})
    roles = question.blocks
    needed = [block for part in (*roles, *question.sampling.values()) for block in part]
    complete, gappy = complete_rows(needed)
    kept = complete & sampled_rows(question.sampling)
    n = int(np.count_nonzero(kept))
    n_incomplete = int(np.count_nonzero(incomplete_rows(needed))) if gappy else 0
    losses = []
    if n_incomplete:
        losses.append(f"{n_incomplete:,} of {len(kept):,} rows have a missing value in {describe_gaps(needed)}")
    if n < MIN_ROWS:
        shortage = f"A test needs at least {MIN_ROWS} complete rows, but there are {n}"
        raise ValueError(f"{': '.join([shortage, *losses])}.")
    if n < len(kept):
        roles = [[block.take(kept) for block in blocks] for blocks in roles]
    if unlabeled is not None:
        roles[0], roles[2] = _with_unlabeled(unlabeled, question, roles[0], roles[2], losses)
    if losses and missing == "raise":
        raise ValueError(f"{'; '.join(losses)}. Fill them in, or pass missing='drop'.")
    if question.terms is not None:
        roles = list(map(evaluate_terms, question.terms, roles))
    sample = _assemble(question, roles, design_of(question.sampling, kept), kept, n)
    if losses:
        message = f"{'; '.join(losses)}. They were dropped.{imputation_advice(n_incomplete, len(kept))}"
        warn(DroppedRows(message) if n_incomplete else message)
    return sample


def _with_unlabeled(
    unlabeled: UserData, question: Question, x: list[Block], z: list[Block], losses: list[str]
) -> list[list[Block]]:
    """Stack the usable unlabeled rows under x and z, so that both get the same terms and codes."""
    found = read_unlabeled(unlabeled, question.columns[0], question.columns[2])
    if question.terms is not None:
        lags = lag_functions(_sampling_of(unlabeled, question.sampling), unlabeled, question.terms[::2])
        found = [inputs_of(*part, lags) for part in zip(question.terms[::2], found, strict=True)]
    extra = list(map(coded_like, found[0] + found[1], single_columns(x + z)))
    kept = complete_rows(extra)[0]
    if count := np.count_nonzero(incomplete_rows(extra)):
        losses.append(
            f"{count:,} of {len(kept):,} unlabeled rows have a missing value or an unseen level in "
            f"{describe_gaps(extra)}"
        )
    below = (block.take(kept) if block.labels is None else block._replace(values=block.values[kept]) for block in extra)
    return [[stacked(block, next(below)) for block in single_columns(role)] for role in (x, z)]


def _sampling_of(unlabeled: UserData, labelled: Sampling) -> Sampling:
    """Return the units and times of the unlabeled rows, where they have columns of the same names."""
    if not is_table(unlabeled):
        return {}
    reader = Reader(unlabeled, "unlabeled")
    names = {keyword: block.names[0] for keyword in ("cluster", "time") for block in labelled.get(keyword, ())}
    return read_sampling(reader, {keyword: name for keyword, name in names.items() if name in reader.available})


def _assemble(question: Question, roles: list[list[Block]], design: Design, kept: Array, n: int) -> Sample:
    check_censored(*roles)
    for block in (*roles[0], *roles[1]):
        check_category(block, MAX_LEVELS)
    for block in roles[2]:
        check_category(block)
    for block in (*roles[0], *roles[1], *roles[2]):
        warn_of_spellings(block)
    n_all = len(roles[0][0].values)
    values = [_matrix(blocks, rows) for blocks, rows in zip(roles, (n_all, n, n_all), strict=True)]
    for blocks, matrix in zip(roles, values, strict=True):
        check_magnitudes(matrix, [name for block in blocks for name in block.names])
    x, y, z = _describe(roles, [matrix[:n] for matrix in values], question.named)
    if n_all == n:
        return Sample(x, y, z, design, kept)
    return Sample(x, y, z, design, kept, x.with_values(values[0][n:]), z.with_values(values[2][n:]))


def _matrix(blocks: list[Block], n: int) -> Array:
    if len(blocks) == 1:  # Numba would compile a second time for a read-only array
        values = np.ascontiguousarray(blocks[0].values, dtype=np.float64)
        return values if values.flags.writeable and values.flags.aligned else values.copy()
    matrix = np.empty((n, sum(len(block.names) for block in blocks)))
    step = max(_CHUNK_CELLS // max(matrix.shape[1], 1), _FEWEST_CHUNK_ROWS)
    for start in range(0, n if blocks else 0, step):
        rows = slice(start, start + step)
        np.concatenate([block.values[rows] for block in blocks], axis=1, out=matrix[rows])
    return matrix


def _describe(roles: list[list[Block]], values: list[Array], named: list[bool]) -> list[Columns]:
    """Return x, y and z with their informative columns; refuse a constant x or y, and a copy across roles."""
    order = (2, 0, 1)  # z first, so that x and y are the copies
    names = [name for r in order for block in roles[r] for name in block.names]
    levels = [labels for r in order for block in roles[r] for labels in [block.labels] * len(block.names)]
    originals = find_originals([values[r] for r in order], [len(labels or ()) for labels in levels])
    if len(set(names)) < len(names):
        names = _distinct(names)
    described, start = {}, 0
    for r in order:
        own = slice(start, start + values[r].shape[1])
        informative, copies = [], []
        for j, original in enumerate(originals[own]):
            if original == start + j:
                informative.append(j)
            elif original >= start:
                copies.append((j, original - start))
            elif original != CONSTANT:
                other = "z" if original < values[2].shape[1] else "x"
                raise ValueError(
                    f"{names[start + j]!r} in {ROLES[r]} and {names[original]!r} in {other} are the same "
                    "column, up to units or labels; keep only one."
                )
            elif ROLES[r] != "z":
                raise Uninformative(f"{names[start + j]!r} is constant in the rows used, so it cannot be {ROLES[r]}.")
        categories = tuple(block.categories for block in roles[r] for _ in block.names)
        described[r] = Columns(
            values[r],
            tuple(names[own]),
            tuple(levels[own]),
            tuple(informative),
            named[r],
            tuple(copies),
            categories if any(categories) else (),
            any(block.censored for block in roles[r]),
        )
        start = own.stop
    return [described[r] for r in range(3)]


def _distinct(names: list[str]) -> list[str]:
    """Tell apart different columns that came with one name, such as a Series and its logarithm."""
    seen: dict[str, None] = {}
    for name in names:
        while name in seen:
            name += "'"
        seen[name] = None
    return list(seen)
