"""One analysis, repeated on simulated responses."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypedDict

import numpy as np

from pycit._base import Array, Data, Option, Options, Rng, check_alpha, check_count, child_seed, warn
from pycit._data import Sample, as_sample
from pycit._data.imputations import imputations_in
from pycit._learners import NuisanceStore, shared_fits
from pycit._learners.losses import as_loss
from pycit._nuisance import Models, as_seed
from pycit._parallel import check_n_jobs, fan_out
from pycit.analysis.cost import row_cost, size_of
from pycit.analysis.keywords import check_keywords, check_method, pop_data_keywords
from pycit.analysis.rows import attempt
from pycit.methods import SPECS, TESTS
from pycit.results.wording import independence

_MOST_SIMULATIONS = 1_000_000
_MOST_REMARKS = 3

Draw = Callable[[np.random.Generator], Sample]


class Description(TypedDict):
    """How a simulation ran, as the fields of its result."""

    method: str
    title: str
    null_hypothesis: str
    responses: str
    settings: dict[str, str]
    alpha: float
    nobs: int
    n_dropped: int
    seed: int
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Study:
    """One checked analysis, ready to be repeated."""

    sample: Sample
    method: str
    options: dict[str, Option]
    alpha: float
    n_sim: int
    seed: int

    @classmethod
    def of(
        cls,
        question: tuple[Data, ...],
        method: str,
        alpha: float,
        n_sim: int,
        rng: Rng,
        n_jobs: int | None,
        options: Options,
    ) -> "Study":
        method = check_method(method, "method")
        check_keywords(options, [method])
        alpha, n_sim = check_alpha(alpha), check_count(n_sim, "n_sim", 1, _MOST_SIMULATIONS)
        options, seed = dict(options), as_seed(rng)
        if imputations_in(question[-1]):
            raise ValueError("data is a list of imputations, and a simulation takes one table. Pass one of them.")
        options["n_jobs"] = check_n_jobs(n_jobs)
        sample = as_sample(*question, **pop_data_keywords(options))
        if sample.y.censored:
            raise ValueError(f"{sample.y.names[0]!r} holds censored times, which a simulation cannot draw.")
        if "loss" in SPECS[method].options:  # a y that the test reads as labels is drawn as labels
            loss = as_loss(options.get("loss", "squared"))
            sample = Models.of(options.get("learner", "auto"), loss=loss).prepare(sample)
        return cls(sample, method, options, alpha, n_sim, seed)

    def run(self, draws: Sequence[Draw], responses: str) -> tuple[Array, Array, Description]:
        """Return statistics and p-values (draws x simulations, NaN where refused), and the description."""
        items = [(which, number) for which in range(len(draws)) for number in range(self.n_sim)]
        shared = (self, draws, NuisanceStore())
        cost = row_cost(self.method, self.options, *size_of(self.sample))
        runs = fan_out(_run, items, n_jobs=self.options["n_jobs"], shared=shared, label="Simulations", cost=cost)
        statistics, pvalues = np.array([numbers for numbers, _, _ in runs]).T.reshape(2, len(draws), -1)
        if np.isnan(pvalues).all():
            raise next(error for _, error, _ in runs if isinstance(error, Exception))
        remarks = Counter(remark for _, _, some in runs for remark in some).most_common(_MOST_REMARKS)
        notes = [f"In {count:,} of {len(runs):,} simulations: {remark}" for remark, count in remarks]
        for note in notes:
            warn(note)
        sample = self.sample
        settings = {k: _shown(v) for k, v in self.options.items() if k != "n_jobs"}
        settings |= sample.design.describe(None)
        return (
            statistics,
            pvalues,
            {
                "method": self.method,
                "title": next(title for _, title, _ in runs if isinstance(title, str)),
                "null_hypothesis": independence(sample.x.names, sample.y.names, sample.z.names),
                "responses": responses,
                "settings": settings,
                "alpha": self.alpha,
                "nobs": len(sample),
                "n_dropped": sample.n_dropped,
                "seed": self.seed,
                "notes": tuple(notes),
            },
        )


def _shown(value: object) -> str:
    if isinstance(value, np.ndarray | list):
        return f"{len(value):,} values"
    return getattr(value, "__name__", None) or " ".join(str(value).split())


def _run(
    item: tuple[int, int], study: Study, draws: Sequence[Draw], fits: NuisanceStore
) -> tuple[tuple[float, float], str | Exception, tuple[str, ...]]:
    """The numbers, the test's title or its refusal, and remarks. Every effect meets the same noise."""
    which, number = item
    sample = draws[which](np.random.default_rng(child_seed(study.seed, number, 0)))
    test = partial(TESTS[study.method], sample, rng=child_seed(study.seed, number, 1), **study.options)
    with shared_fits(fits):  # x and z never change
        result, warnings = attempt(test)
    if isinstance(result, Exception):
        return (np.nan, np.nan), result, (f"the test refused, and the rate leaves them out. {result}",)
    return (result.statistic, result.pvalue), result.title, warnings
