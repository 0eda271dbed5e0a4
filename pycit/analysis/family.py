"""One test put to many questions, with an error rate that holds over all of them."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

from pycit._base import Option, Options, Rng, check_alpha, warn
from pycit._chunks import row_tiles
from pycit._data import Sample
from pycit._engine.ranks import MAX_RESAMPLES
from pycit._nuisance import as_seed
from pycit._parallel import check_n_jobs
from pycit.analysis.adjustment import check_adjust, strictest_threshold
from pycit.analysis.cost import row_cost
from pycit.analysis.keywords import DATA_KEYWORDS, check_keywords, check_method
from pycit.analysis.rows import UNFINISHED, Attempt, gather, row_seed, until_interrupted
from pycit.methods import SPECS, TESTS
from pycit.results import Analysis, Result

# With this many possible p-values below a threshold, resampling costs little power.
_ENOUGH_RANKS = 10


@dataclass(frozen=True)
class Family:
    """`options` are the test's, less those that read the data. A p-value under `threshold` is always rejected."""

    method: str
    options: Options
    adjust: str | None
    alpha: float
    seed: int
    threshold: float

    @classmethod
    def of(
        cls, method: str, adjust: str | None, alpha: float, rng: Rng, n_jobs: int | None, options: Options
    ) -> "Family":
        """Check an analysis's keywords, before any row runs."""
        method = check_method(method, "method")
        check_keywords(options, [method])
        own = {name: value for name, value in options.items() if name not in DATA_KEYWORDS}
        adjust, alpha, seed = check_adjust(adjust), check_alpha(alpha), as_seed(rng)
        return cls(method, own | {"n_jobs": check_n_jobs(n_jobs)}, adjust, alpha, seed, alpha)

    def of_size(self, n_tests: int) -> "Family":
        return replace(self, threshold=strictest_threshold(max(n_tests, 1), self.adjust, self.alpha))

    def options_for(self, name: Hashable) -> dict[str, Option]:
        return {**self.options, "rng": row_seed(self.seed, name)}

    def test(self, name: Hashable, sample: Sample, **own: Option) -> Result:
        """Run one row's test, with more resamples if its p-value is too small for the default number to place.

        A rerun happens only when the first p-value is at most some c. So the final one is below t < c
        only if the rerun's is, and below t >= c only if the first is: it is valid either way.
        """
        test, options = TESTS[self.method], self.options_for(name) | own
        result = test(sample, **options)
        if result.null_distribution is None or "n_resamples" not in SPECS[self.method].options:
            return result
        ranks = len(result.null_distribution) + 1
        # Combining folds or repeats multiplies a p-value, and so the smallest one within reach.
        enough = max(_ENOUGH_RANKS, 2 * result.pvalue_factor)
        if result.pvalue * ranks > enough or round(self.threshold * ranks, 6) >= enough / 2:
            return result
        wanted = min(math.ceil(round(enough / self.threshold, 6)) - 1, MAX_RESAMPLES)
        if options.get("n_resamples") is None:
            return test(sample, **options | {"n_resamples": wanted})
        if self.threshold * ranks < 1:
            warn(
                f"n_resamples={options['n_resamples']} cannot give a p-value as small as {self.threshold:.2g}, the "
                f"strictest threshold here. Leave it out, or raise it to {wanted:,}."
            )
        return result

    def run(
        self,
        function: Callable[..., Attempt],
        rows: Mapping[Hashable, object],
        shared: Sequence[object],
        shape: tuple[int, int],
        label: str,
        together: int = 1,
    ) -> dict[Hashable, Attempt]:
        """Call ``function(name, row, *shared)`` for each row, until done or interrupted.

        `shape` is that of a typical test's data. So many rows run `together`, as `shared` is sent with each task.
        """
        items = list(rows.items())
        done = until_interrupted(
            _run_each,
            [items[tile] for tile in row_tiles(len(items), together)],
            n_jobs=self.options["n_jobs"],
            shared=(function, *shared),
            cost=together * row_cost(self.method, self.options, *shape),
            label=label,
        )
        return dict(zip_longest(rows, chain.from_iterable(done), fillvalue=UNFINISHED))

    def gather(self, attempts: Mapping[Hashable, Attempt], **description: Option) -> Analysis:
        return gather(attempts, adjust=self.adjust, alpha=self.alpha, seed=self.seed, **description)


def _run_each(rows: list[tuple[Hashable, object]], function: Callable[..., Attempt], *shared: object) -> list[Attempt]:
    return [function(name, row, *shared) for name, row in rows]
