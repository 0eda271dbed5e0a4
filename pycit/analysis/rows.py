"""The rows of an analysis: running one whatever goes wrong, and gathering them all."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pycit._base import Option, T, check_choice, child_seed, collected_warnings, warn
from pycit._data.blocks import Block
from pycit._data.checks import DroppedRows, describe_gaps, imputation_advice, incomplete_rows, quoted
from pycit._parallel import fan_out
from pycit.analysis.adjustment import adjusted
from pycit.results import Analysis, Result
from pycit.results.analysis_stack import StackedResults, pvalues_of
from pycit.results.wording import row_label


class Attempt(NamedTuple):
    """A row's result, or the error with which its test refused, and the warnings on the way."""

    result: Result | Exception
    warnings: tuple[str, ...] = ()


class Unfinished(Exception):
    """Ctrl-C came before this row was done."""


UNFINISHED = Attempt(Unfinished("the run was interrupted."))


def attempt(run: Callable[[], Result]) -> Attempt:
    """Run one row, whatever goes wrong in it. Dropped rows are left for `report_missing`, which speaks once for all."""
    with collected_warnings() as messages:
        try:
            result = run()
        except Exception as error:
            return Attempt(_portable(error))
    return Attempt(result, own_warnings(messages))


def own_warnings(messages: Iterable[str]) -> tuple[str, ...]:
    return tuple(message for message in dict.fromkeys(messages) if not isinstance(message, DroppedRows))


def _portable(error: Exception) -> Exception:
    """A built-in error in its place, since an estimator's own may not survive the way back from a worker."""
    for kind in (ValueError, TypeError):
        if isinstance(error, kind):
            return kind(str(error))
    return RuntimeError(f"{type(error).__name__}: {error}")


def until_interrupted(function: Callable[..., T], items: Iterable[object], **how: Option) -> list[T]:
    """As `fan_out`; after Ctrl-C, the results of the first items, if there are any."""
    done: list[T] = []
    try:
        fan_out(function, items, done=done, **how)
    except KeyboardInterrupt:
        if not done:
            raise
    return done


def row_seed(seed: int, name: Hashable) -> int:
    """Return a seed that depends on the row's name, and not on its place."""
    return child_seed(seed, *row_label(name).encode(errors="backslashreplace")) % 2**32


def report_missing(blocks: Iterable[Block], missing: str, by_test: bool = False) -> None:
    """Give the analysis's one warning, or error, about rows with a missing value."""
    check_choice(missing, ("drop", "raise"), "missing")
    if not (gappy := [block for block in blocks if block.missing().any()]):
        return
    incomplete = incomplete_rows(gappy)
    loss = f"{incomplete.sum():,} of {len(incomplete):,} rows have a missing value in {describe_gaps(gappy)}."
    if missing == "raise":
        raise ValueError(f"{loss} Fill them in, or pass missing='drop'.")
    fate = "Each test drops those that lack one of its own columns" if by_test else "They were dropped"
    warn(f"{loss} {fate}.{imputation_advice(incomplete.sum(), len(incomplete))}")


def gather(
    attempts: Mapping[Hashable, Attempt],
    *,
    adjust: str | None,
    alpha: float,
    seed: int,
    title: str,
    null_hypothesis: str,
    index_names: tuple[str, ...],
    notes: tuple[str, ...],
    names: Sequence[Hashable] | None = None,
    stacked: StackedResults | None = None,
) -> Analysis:
    """Adjust over the rows that were tested, and give each distinct warning once.

    `names` orders the rows, where some are `stacked` and have no attempt of their own.
    """
    singles = {name: o.result for name, o in attempts.items() if isinstance(o.result, Result)}
    results: Mapping[Hashable, Result] = stacked.with_singles(singles) if stacked else singles
    errors = {name: o.result for name, o in attempts.items() if isinstance(o.result, Exception)}
    n_unfinished = sum(isinstance(error, Unfinished) for error in errors.values())
    if n_unfinished and not results:
        raise KeyboardInterrupt
    if errors and not results:
        commonest = Counter(map(str, errors.values())).most_common(1)[0][0]
        raise next(error for error in errors.values() if str(error) == commonest)
    rows_warned: dict[str, list[str]] = {}
    for name, row in attempts.items():
        for message in row.warnings:
            rows_warned.setdefault(message, []).append(row_label(name))
    for message, labels in rows_warned.items():
        warn(message if len(labels) == len(results) else f"For {quoted(labels)}: {message}")
    if own_nulls := [(row_label(name), r.null_text) for name, r in singles.items() if r.null_text]:
        others = "likewise" if len(own_nulls) == len(results) else null_hypothesis
        null_hypothesis = f"for {', '.join(own_nulls[0])}; for the others, {others}"
    if n_unfinished:
        title += " (partial)"
        notes += (f"Interrupted with {n_unfinished:,} rows to go. Any adjustment counts each of them as p = 1.",)
        warn(f"The analysis is partial. {notes[-1]}")
    tested = list(results)
    pvalues = np.append(pvalues_of(results, tested), np.ones(n_unfinished))
    return Analysis(
        names=tuple(attempts if names is None else names),
        results=results,
        refusals={name: str(error) for name, error in errors.items()},
        warnings={name: row.warnings for name, row in attempts.items() if row.warnings},
        adjust=adjust,
        pvalues_adjusted=dict(zip(tested, adjusted(pvalues, adjust, alpha), strict=False)) if adjust and tested else {},
        alpha=alpha,
        seed=seed,
        title=title,
        null_hypothesis=null_hypothesis,
        index_names=index_names,
        notes=notes,
        partial=n_unfinished > 0,
    )
