"""A statistic's rank among resampled ones."""

from collections.abc import Callable
from functools import partial

import numpy as np

from pycit._base import Array, check_count
from pycit._engine.outcome import Outcome
from pycit._parallel import fan_out, in_threads

DEFAULT_RESAMPLES = 999
MAX_RESAMPLES = 10_000_000
# Equal statistics can differ by the order in which their terms were summed.
_TIE_TOLERANCE = 1e-11
_BLOCK_DRAWS = 128
_MANY_ROWS = 20_000  # past this, smaller blocks keep Ctrl-C prompt
_CELLS_WORTH_THREADS = 300_000

EXTREMENESS = {"two-sided": np.abs, "greater": np.positive, "less": np.negative}

# (block number, draws in it) -> one statistic a draw
BlockStatistics = Callable[[int, int], Array]


def check_resamples(n_resamples: object) -> int:
    return check_count(n_resamples, "n_resamples", 1, MAX_RESAMPLES)


def rank_among(observed: float, null: Array, name: str, draws: str, alternative: str = "greater") -> Outcome:
    """The Monte Carlo p-value, in which ties count. "two-sided" suits a null that is centred on zero."""
    order = EXTREMENESS[alternative]
    tolerance = _TIE_TOLERANCE * max(abs(observed), abs(float(null[0])))
    pvalue = (1 + np.count_nonzero(order(null) >= order(observed) - tolerance)) / (1 + len(null))
    return Outcome(observed, name, pvalue, f"{len(null):,} {draws}", alternative, null_distribution=null)


def resample(
    statistics: BlockStatistics,
    n_resamples: int,
    n_rows: int,
    cost: float | None,
    n_jobs: int | None,
    block: int = 0,
) -> Array:
    """Run blocks whose sizes never depend on the cores: through joblib given a draw's `cost`, else on threads."""
    block = block or (_BLOCK_DRAWS if n_rows <= _MANY_ROWS else _BLOCK_DRAWS // 2)
    sizes = list(enumerate(min(block, n_resamples - start) for start in range(0, n_resamples, block)))
    if cost is not None:
        shared = (statistics,)
        return np.concatenate(
            fan_out(_one_block, sizes, n_jobs=n_jobs, shared=shared, label="resampling", cost=cost * block)
        )
    n_jobs = n_jobs if n_rows * n_resamples >= _CELLS_WORTH_THREADS else 1
    return np.concatenate(in_threads(partial(_one_block, statistics=statistics), sizes, n_jobs))


def _one_block(size: tuple[int, int], statistics: BlockStatistics) -> Array:
    return statistics(*size)
