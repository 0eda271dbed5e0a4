"""Seeded properties of every test, on generated frames."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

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


@st.composite
def questions(draw, kinds=tuple(KINDS), least_rows=20):
    rng, n = np.random.default_rng(draw(st.integers(0, 999))), draw(st.integers(least_rows, 120))
    widths = {"x": (1, 2), "y": (1, 1), "z": (0, 4)}
    roles = {role: draw(st.lists(st.sampled_from(kinds), min_size=a, max_size=b)) for role, (a, b) in widths.items()}
    columns = {f"{role}{j}": KINDS[kind](rng, n) for role in roles for j, kind in enumerate(roles[role])}
    return pd.DataFrame(columns), [[name for name in columns if name[0] == role] for role in roles]


def outcome(test, frame, names, **options):
    """The p-value, or None for a refusal that pycit itself worded."""
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", pycit.PycitWarning)
        try:
            result = test(*names, data=frame, rng=0, **options)
        except (ValueError, TypeError) as error:
            refusal = pytest.ExceptionInfo.from_exception(error).traceback[-1]
            if "pycit" not in refusal.path.parts or "raise " not in str(refusal.statement):
                raise
            return None
    assert 0 < result.pvalue <= 1
    assert np.isfinite([result.statistic, *result.diagnostics.values()]).all()
    return result.pvalue


@pytest.mark.parametrize("name", TESTS)
@settings(max_examples=40, derandomize=True, deadline=None, phases=[Phase.generate])
@given(questions(), st.sampled_from(["auto", "auto", "linear"]), st.sampled_from([{}, {}, {"n_folds": 2}]))
def test_any_frame_gives_a_pvalue_or_a_clear_refusal(name, question, learner, split):
    outcome(TESTS[name], *question, learner=learner, **split)


@pytest.mark.parametrize("name", TESTS)
@settings(max_examples=12, derandomize=True, deadline=None, phases=[Phase.generate])
@given(questions(TAME, 60), st.floats(1e-6, 1e6), st.floats(-100, 100))
def test_units_column_order_and_container_do_not_matter(name, question, factor, shift):
    frame, (x, y, z) = question
    changed = {key: (c + shift) * factor if c.dtype.kind in "if" else c.tolist() for key, c in frame.items()}
    expected = outcome(TESTS[name], frame, (x, y, z))
    assert outcome(TESTS[name], changed, (x, y, z[::-1])) == (expected and pytest.approx(expected, rel=1e-3))


def test_a_search_that_has_used_up_its_room():
    rng = np.random.default_rng(271)
    kinds = {"x0": "wild", "x1": "zeros", "y0": "outlier", "z0": "flag", "z1": "count", "z2": "tiny"}
    frame = pd.DataFrame({name: KINDS[kind](rng, 61) for name, kind in kinds.items()})
    assert outcome(pycit.rbpt2, frame, (["x0", "x1"], ["y0"], ["z0", "z1", "z2"])) > 0.05
