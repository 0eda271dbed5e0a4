"""Several tests on one question."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from pycit._base import Data, Option, Rng, check_alpha
from pycit._data import Sample, as_sample
from pycit._learners import NuisanceStore, shared_fits
from pycit._nuisance import as_seed
from pycit._parallel import check_n_jobs, fan_out
from pycit.analysis.cost import row_cost, size_of
from pycit.analysis.imputed import over_imputations
from pycit.analysis.keywords import check_keywords, check_method, declared_design, pop_data_keywords
from pycit.analysis.rows import Attempt, attempt, gather
from pycit.methods import SPECS, TESTS
from pycit.results import Analysis
from pycit.results.wording import independence


@over_imputations
def compare(
    x: Data,
    y: Data = None,
    z: Data = None,
    *,
    data: Data = None,
    methods: str | Iterable[str] | None = None,
    alpha: float = 0.05,
    rng: Rng = None,
    n_jobs: int | None = None,
    **options: Option,
) -> Analysis:
    """Put one question to several tests, to see how far the answer depends on the choice of test.

    Parameters
    ----------
    x, y, z, data
        As in the tests: a formula, column names or values.
    methods : list of str, optional
        The tests, by name. By default all of them.
    alpha : float
        The level at which a row counts as rejected.
    rng : int or Generator, optional
        Every test gets this seed, so a row equals the test called alone.
    n_jobs : int, optional
        Cores. It never changes a result.
    **options
        Each goes to the tests that take it, and is an error if none does.

    Returns
    -------
    Analysis
        One row a test. A test that refuses the question has the reason in its row.

    Notes
    -----
    The p-values are not adjusted, and the smallest of them is not a valid p-value.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 200))
    >>> pycit.compare(x, x + z + noise, z, methods=["gcm", "cpt"], rng=0).rejected
    ('gcm', 'cpt')
    """
    listed = TESTS if methods is None else [methods] if isinstance(methods, str) or callable(methods) else methods
    names = list(dict.fromkeys(check_method(method, "methods") for method in listed))
    if not names:
        raise ValueError(f"methods is empty. The tests are {', '.join(TESTS)}.")
    check_keywords(options, names)
    alpha, seed = check_alpha(alpha), as_seed(rng)
    options |= {"rng": seed, "n_jobs": check_n_jobs(n_jobs)}
    reading = pop_data_keywords(options)
    designs = list(declared_design(reading))
    sample = as_sample(x, y, z, data, **reading)
    cost = sum(row_cost(name, options, *size_of(sample)) for name in names) / len(names)
    attempts = fan_out(
        _run, names, n_jobs=n_jobs, shared=(sample, designs, options, NuisanceStore()), label="Tests", cost=cost
    )
    return gather(
        dict(zip(names, attempts, strict=True)),
        adjust=None,
        alpha=alpha,
        seed=seed,
        title="Comparison of conditional independence tests",
        null_hypothesis=independence(sample.x.names, sample.y.names, sample.z.names),
        index_names=("method",),
        notes=("The tests share one question: the smallest of their p-values is not a valid p-value.",),
    )


def _run(method: str, sample: Sample, designs: list[str], options: dict[str, Option], fits: NuisanceStore) -> Attempt:
    taken = SPECS[method].options
    if refused := [name for name in designs if name not in SPECS[method].designs]:
        return Attempt(ValueError(f"This test needs independent rows of equal weight, so it takes no {refused[0]}=."))
    if "unlabeled" not in taken:
        sample = replace(sample, unlabeled_x=None, unlabeled_z=None)
    own = {keyword: value for keyword, value in options.items() if keyword in taken}
    with shared_fits(fits):
        return attempt(partial(TESTS[method], sample, **own))
