"""Running a screen's rows: one test a feature, or from shared fits where the test and the rows allow it."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from pycit._base import Array, Data, collected_warnings
from pycit._chunks import row_tiles
from pycit._data import Sample
from pycit._data.checks import MAX_LEVELS, Uninformative
from pycit._data.repeats import repeated_units
from pycit._designs import Design
from pycit._learners import NuisanceStore, shared_fits
from pycit._learners.fit import numbers
from pycit._nuisance.degenerate import Determined, check_classes
from pycit._parallel import in_threads, single_threaded_blas
from pycit._parallel.workers import backend_is_configured
from pycit.analysis.family import Family
from pycit.analysis.rows import (
    UNFINISHED,
    Attempt,
    attempt,
    own_warnings,
    until_interrupted,
)
from pycit.analysis.screens import given_covariates
from pycit.analysis.screens.features import Groups, Part, Source
from pycit.analysis.screens.given_covariates import Blocks
from pycit.analysis.screens.given_others import SharedFits
from pycit.analysis.screens.terms import MAX_CELLS, TooLarge
from pycit.analysis.table import Table
from pycit.methods import SPECS
from pycit.results import Result
from pycit.results.analysis_stack import StackedResults

MOST_UNSHARED = 24  # features; up to here each row is exactly the single test
_SHARED_OPTIONS = {"statistic", "alternative", "n_resamples", "reference", "n_jobs"}
_SHARED_WIDTH = 2  # a row from shared fits costs about as much as a test on so many columns
_MOST_SHARED_TASKS, _LEAST_SHARED_ROWS = 64, 8  # a task must outlast the sending of the fits
_USUAL_TERMS = 200
_PILOT_FEATURES, _PILOT_CELLS = 256, 5_000_000
# A block of features stays in the cache; on many rows, it is wide enough for quick products, within a bound on memory.
_CACHED_CELLS, _QUICK_WIDTH, _MAX_BLOCK_CELLS, _LEAST_BLOCK = 1 << 17, 64, 1 << 23, 8
_MOST_PARTS, _LEAST_PART = 40, 512  # a part is what a worker gets, and what Ctrl-C can lose
_FIRST_TRIED = 10


@dataclass(frozen=True)
class Job:
    """What every row has in common. Its z is `columns`, less its own."""

    table: Table
    y: Data
    columns: list[Hashable]
    family: Family

    @property
    def can_share(self) -> bool:
        """Whether this is the default test, which predicts each row from the others."""
        method, options = self.family.method, self.family.options
        defaults = SPECS[method].defaults
        changed = {k for k, v in options.items() if not (isinstance(v, type(defaults[k])) and v == defaults[k])}
        return method == "gcm" and changed <= _SHARED_OPTIONS and self.table.reading["unlabeled"] is None

    def sample(self, x: Data) -> Sample:
        """`x` lists columns, or maps names to values."""
        return self.table.sample(x, self.y, [name for name in self.columns if name not in x])

    def run(self, rows: Mapping[Hashable, Data], shared: SharedFits | None = None) -> dict[Hashable, Attempt]:
        shape = len(self.table), _SHARED_WIDTH if shared else len(self.columns) + 2
        together = max(len(rows) // _MOST_SHARED_TASKS, _LEAST_SHARED_ROWS) if shared else 1
        return self.family.run(_run_row, rows, (self, shared, NuisanceStore()), shape, "Features", together)


def _run_row(name: Hashable, x: Data, job: Job, shared: SharedFits | None, fits: NuisanceStore) -> Attempt:
    def run() -> Result:
        with suppress(Determined, TooLarge):
            if shared and (result := shared.test(list(map(str, x)), job.family.options_for(name))):
                return result
        with shared_fits(fits):
            return job.family.test(name, job.sample(x))

    return attempt(run)


def given_others(job: Job, groups: Groups) -> dict[Hashable, Attempt]:
    shared, warned = None, tuple[str, ...]()
    if len(groups) > MOST_UNSHARED and job.can_share:
        # A column that copies another cannot stand as x, but any other gives the same rows and columns.
        for name in job.columns[:_FIRST_TRIED]:
            with collected_warnings() as messages, suppress(ValueError):
                sample = job.sample([name])
                if _suits_sharing(sample):
                    with single_threaded_blas(), suppress(TooLarge):
                        shared = SharedFits(sample, list(map(str, job.columns)))
                    warned = own_warnings(messages)
                break
    attempts = job.run(groups, shared)
    return {
        name: o._replace(warnings=tuple(dict.fromkeys(warned + o.warnings))) if isinstance(o.result, Result) else o
        for name, o in attempts.items()
    }


def _suits_sharing(sample: Sample) -> bool:
    """Whether y is uncensored, the rows are independent and of equal weight, and their smoother can be held whole."""
    design, widths = sample.design, np.append(sample.x.dense_widths, sample.z.dense_widths)
    if type(design) is not Design or design.weights is not None or sample.y.censored:
        return False
    fits = widths.max() < MAX_LEVELS and len(sample) * (widths.sum() + _USUAL_TERMS) <= MAX_CELLS
    return bool(fits and (design.declared or repeated_units(sample.x, sample.z) is None))


def given_covariates_alone(
    job: Job, groups: Groups, source: Source
) -> tuple[dict[Hashable, Attempt], StackedResults | None]:
    """The features that are single columns of numbers go in blocks, and the others one at a time."""
    numeric = source.holds_numbers()
    names = [name for name, group in groups.items() if group == [name] and numeric[source.places[name]]]
    names.sort(key=source.places.__getitem__)
    attempts: dict[Hashable, Attempt] = {}
    stacked, blocks = None, _blocks(job, names, source) if len(names) > MOST_UNSHARED and job.can_share else None
    if blocks is not None:
        records = _run_blocks(blocks, source, np.array([source.places[name] for name in names]), job)
        if len(records) < len(names):
            attempts = dict.fromkeys(groups.keys() - set(names[: len(records)]), UNFINISHED)
        tested = records["template"] >= 0
        for j in np.flatnonzero(~tested):
            if records["template"][j] != given_covariates.ALONE:
                attempts[names[j]] = _refusal(records["template"][j])
            elif len(records) < len(names):
                attempts[names[j]] = UNFINISHED
        stacked = StackedResults(
            [names[j] for j in np.flatnonzero(tested).tolist()], records[tested], blocks.templates(job.family.seed)
        )
    rest = {
        name: _Values(source, group)
        for name, group in groups.items()
        if name not in attempts and name not in (stacked or ())
    }
    try:
        return attempts | job.run(rest), stacked
    except KeyboardInterrupt:
        return attempts | dict.fromkeys(rest, UNFINISHED), stacked


class _Values(Mapping[str, Data]):
    """A row's columns, fetched when it runs. It travels to a worker as those values alone."""

    def __init__(self, source: Source, names: list[Hashable]) -> None:
        self._source, self._names = source, {str(name): name for name in names}

    def __getitem__(self, name: str) -> Data:
        return self._source.column(self._names[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __reduce__(self) -> tuple[type, tuple[dict[str, Data]]]:
        return dict, (dict(self),)


def _blocks(job: Job, names: list[Hashable], source: Source) -> Blocks | None:
    """None where each feature needs a test of its own, which then also names any fault in y."""
    stand_in = {"x": np.random.default_rng(0).random(len(source))}
    with collected_warnings():
        sample = job.table.sample(stand_in, job.y, job.columns).in_own_order()
    if not _suits_sharing(sample) or sample.y.dense_width > 1 or sample.z.dense_width > len(sample) / 4:
        return None
    check_classes(sample, 0)
    count = min(_PILOT_FEATURES, max(_PILOT_CELLS // len(source), _LEAST_BLOCK))
    some = sorted(names, key=str)[:: -(-len(names) // count)]
    places = np.array([source.places[name] for name in some])
    pilot = source.numbers(np.sort(places)).block(slice(None))[places.argsort().argsort()]
    complete = [row for row in pilot.compress(sample.kept, axis=1) if np.isfinite(row).all()][:_FIRST_TRIED]
    if not all(_suits_sharing(replace(sample, x=numbers(row))) for row in complete):
        return None
    with single_threaded_blas(), suppress(Determined, TooLarge):
        return Blocks(sample, pilot, job.family.options)
    return None


def _run_blocks(blocks: Blocks, source: Source, places: Array, job: Job) -> Array:
    """Threads read the caller's own matrix; only a backend that was asked for gets copies, of one part at a time."""
    width = max(_CACHED_CELLS // len(source), min(_QUICK_WIDTH, _MAX_BLOCK_CELLS // len(source)), _LEAST_BLOCK)
    size = -(-max(len(places) // _MOST_PARTS, _LEAST_PART) // width) * width
    parts, n_jobs = [Part(source, places[tile]) for tile in row_tiles(len(places), size)], job.family.options["n_jobs"]
    workers, threads = (n_jobs, 1) if backend_is_configured() else (1, n_jobs)
    done = until_interrupted(
        _run_part, parts, n_jobs=workers, shared=(blocks, width, threads), label="Blocks of features"
    )
    return np.concatenate(done)


def _run_part(part: Part, blocks: Blocks, width: int, n_jobs: int | None) -> Array:
    values = part.read()
    return np.concatenate(
        in_threads(lambda tile: blocks.test(values.block(tile)), row_tiles(len(values), width), n_jobs)
    )


def _refusal(reason: int) -> Attempt:
    if reason == given_covariates.CONSTANT:
        return Attempt(Uninformative("It is constant in the rows used."))
    least = given_covariates.LEAST_CARRIERS
    return Attempt(ValueError(f"It has one value in all but under {least} rows, too few to test."))
