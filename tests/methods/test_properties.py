"""Seeded properties of every test, on generated frames."""

import warnings
from itertools import cycle

import numpy as np
import pandas as pd
import pytest

import pycit
from pycit.methods import TESTS

KINDS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "huge": lambda rng, n: rng.normal(size=n) * 1e30,
    "tiny": lambda rng, n: rng.normal(size=n) * 1e-30,
    "wild": lambda rng, n: rng.standard_cauchy(n) ** 3,
    "outlier": lambda rng, n: np.r_[1e12, rng.normal(size=n - 1)],
    "spike": lambda rng, n: np.r_[rng.normal(size=3), np.zeros(n - 3)],
    "zeros": lambda rng, n: rng.lognormal(size=n) * (rng.random(n) < 0.3),
    "count": lambda rng, n: rng.poisson(1.5, n),
    "flag": lambda rng, n: rng.random(n) < 0.4,
    "label": lambda rng, n: rng.choice(list("abc"), n),
    "many labels": lambda rng, n: pd.Categorical(rng.permutation(n) % (n // 3)),
    "sorted": lambda rng, n: np.arange(n),
    "holed": lambda rng, n: np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n)),
    "constant": lambda rng, n: np.full(n, 0.1),
}
TAME = ["normal", "zeros", "count", "flag", "label"]


def question(seed, kinds=tuple(KINDS), least_rows=20):
    """A frame, and the names of its x, y and z."""
    rng = np.random.default_rng(seed)
    n, widths = rng.integers(least_rows, 120), {"x": rng.integers(1, 3), "y": 1, "z": rng.integers(5)}
    names = [[f"{role}{j}" for j in range(width)] for role, width in widths.items()]
    return pd.DataFrame({name: KINDS[rng.choice(kinds)](rng, n) for role in names for name in role}), names


def outcome(test, frame, names, **options):
    """The p-value, or None for a refusal that pycit itself worded."""
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", pycit.PycitWarning)
        try:
            result = test(*names, data=frame, rng=0, n_jobs=1, **options)
        except (ValueError, TypeError) as error:
            refusal = pytest.ExceptionInfo.from_exception(error).traceback[-1]
            if "pycit" not in refusal.path.parts or "raise " not in str(refusal.statement):
                raise
            return None
    assert 0 < result.pvalue <= 1
    assert np.isfinite([result.statistic, *result.diagnostics.values()]).all()
    return result.pvalue


def seeds(name, count):
    """Each test meets frames of its own."""
    return [(list(TESTS).index(name), number) for number in range(count)]


@pytest.mark.parametrize("name", TESTS)
def test_any_frame_gives_a_pvalue_or_a_clear_refusal(name):
    settings = cycle([{}, {"n_folds": 2}, {}, {"learner": "linear"}])
    answers = [outcome(TESTS[name], *question(seed), **next(settings)) for seed in seeds(name, 40)]
    assert sum(answer is not None for answer in answers) >= 10


@pytest.mark.parametrize("name", TESTS)
def test_units_column_order_and_container_do_not_matter(name):
    for seed in seeds(name, 12):
        frame, (x, y, z) = question(seed, TAME, 60)
        power, shift = np.random.default_rng(seed).uniform(-6, 6, 2)
        changed = {key: (c + shift) * 10**power if c.dtype.kind in "if" else c.tolist() for key, c in frame.items()}
        expected = outcome(TESTS[name], frame, (x, y, z))
        assert outcome(TESTS[name], changed, (x, y, z[::-1])) == (expected and pytest.approx(expected, rel=1e-3)), seed


def test_a_search_that_has_used_up_its_room():
    rng = np.random.default_rng(271)
    kinds = {"x0": "wild", "x1": "zeros", "y0": "outlier", "z0": "flag", "z1": "count", "z2": "tiny"}
    frame = pd.DataFrame({name: KINDS[kind](rng, 61) for name, kind in kinds.items()})
    assert outcome(pycit.rbpt2, frame, (["x0", "x1"], ["y0"], ["z0", "z1", "z2"])) > 0.05
