"""Constant columns and copies are found in any units, and nothing else is."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from pycit._data import as_sample

UNITS = [(1, 0), (1e9, 0), (1e-12, 0), (1, 1e9), (-1, 1e9), (-0.3, 7), (1e50, 0)]


def informative(z):
    n = len(next(iter(z.values()))) if isinstance(z, dict) else len(z)
    return as_sample(*np.random.default_rng(99).normal(size=(2, n)), z).z.informative


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    n=st.integers(20, 400),
    seed=st.integers(0, 10**6),
    picks=st.lists(st.tuples(st.integers(0, 6), st.sampled_from(UNITS)), min_size=1, max_size=12),
)
def test_only_the_first_of_each_source_informs(n, seed, picks):
    rng = np.random.default_rng(seed + 100)
    rows = np.arange(n)
    sources = [np.full(n, 0.1), *rng.normal(size=(2, n)), rng.permutation(n) % 2, rows == 3, rows == 4, rows]
    z = np.column_stack([sources[j] * float(scale) + shift for j, (scale, shift) in picks])
    order = [j for j, _ in picks]
    assert informative(z) == tuple(k for k, j in enumerate(order) if j and order.index(j) == k)


def test_rounding_is_no_variation():
    a = np.random.default_rng(0).normal(size=50)
    saved = [float(f"{value:.15g}") for value in a]
    assert informative(np.column_stack([np.tile([0.3, 0.1 + 0.2], 25), a, saved])) == (1,)


def test_near_copies_are_kept():
    a, b = np.random.default_rng(0).normal(size=(2, 5000))
    one_row, outlier = np.arange(5000) == 1234, 1e9 * (np.arange(5000) == 0)
    z = np.column_stack([a, a + 1e-9 * b, a + one_row, a + outlier, b + outlier])
    assert informative(z) == (0, 1, 2, 3, 4)


def test_categories_are_copies_up_to_their_labels():
    codes, other = np.random.default_rng(0).integers(0, 3, (2, 90))
    z = {
        "g": np.array(list("abc"))[codes],
        "relabelled": np.array(list("qrp"))[codes],
        "other": np.array(list("abc"))[other],
        "flag": other == 0,
        "worded": np.where(other == 0, "no", "yes"),
        "single": ["a"] * 90,
    }
    assert informative(z) == (0, 2, 3)


def test_a_thousand_sparse_columns():
    z = np.eye(1200)[:, :1000]
    z[:, 700] = 1e9 - z[:, 20]
    assert informative(z) == tuple(j for j in range(1000) if j != 700)
