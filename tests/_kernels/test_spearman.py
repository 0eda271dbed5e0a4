"""Spearman's statistic and its permutation null, against scipy and exact enumeration."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from pycit._kernels import spearman as module
from pycit._kernels.spearman import centred_ranks, spearman, spearman_null


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 4), st.floats(-9, 9)), min_size=3, max_size=40))
def test_spearman_equals_scipys_with_ties(rows):
    x, y = np.array(rows).T
    a, b = centred_ranks(x), centred_ranks(y)
    assert np.array_equal(a, stats.rankdata(x) - (len(x) + 1) / 2)
    expected = stats.spearmanr(x, y).statistic if np.ptp(x) and np.ptp(y) else 0
    assert spearman(a, b, False) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("studentize", [False, True])
def test_the_null_is_the_enumerated_one_with_the_error_of_independent_draws(studentize):
    a, b = centred_ranks(np.array([1, 2, 2, 4, 5, 6])), centred_ranks(np.array([3, 1, 5, 2, 5, 4]))
    products = a * np.array(list(itertools.permutations(b)))
    spread = np.linalg.norm(products, axis=1) if studentize else np.linalg.norm(a) * np.linalg.norm(b)
    exact = products.sum(axis=1) / spread
    assert spearman(a, b, studentize) == pytest.approx(exact[0])
    draws = np.array([spearman_null(seed, a, b, 200, studentize) for seed in range(2000)])
    assert set(draws.ravel().round(9)) == set(exact.round(9))
    for cut in np.quantile(exact, [0.05, 0.3, 0.5, 0.9]) + 1e-9:
        chance, shares = np.mean(exact < cut), np.mean(draws < cut, axis=1)
        error = np.sqrt(chance * (1 - chance) / 200)
        assert shares.mean() == pytest.approx(chance, abs=4 * error / np.sqrt(2000))
        assert shares.std() == pytest.approx(error, rel=0.08)


@pytest.mark.parametrize(("n_draws", "tile_rows"), [(4, 2048), (8, 2048), (9, 3)])
def test_pvalues_are_exactly_uniform(n_draws, tile_rows, monkeypatch):
    monkeypatch.setattr(module, "_TILE_ROWS", tile_rows)
    rng, ranks = np.random.default_rng(0), []
    for seed in range(5000):
        a, b = rng.permutation(5) - 2.0, rng.permutation(5) - 2.0
        statistics = np.r_[spearman(a, b, True), spearman_null(seed, a, b, n_draws, True)]
        statistics += 1e-9 * rng.random(n_draws + 1)
        ranks.append((statistics > statistics[0]).sum())
    assert stats.chisquare(np.bincount(ranks, minlength=n_draws + 1)).pvalue > 1e-3


@pytest.mark.parametrize("studentize", [False, True])
def test_tiles_keep_the_unrestricted_null_for_sorted_dependent_data(studentize):
    x = np.arange(20_001.0)
    a, b = centred_ranks(x // 7), centred_ranks(x + 500 * np.sin(x))
    draws = spearman_null(0, a, b, 9999, studentize) * (1 if studentize else np.sqrt(len(x) - 1))
    assert len(draws) == 9999 and stats.kstest(draws, "norm").pvalue > 1e-3


def test_a_constant_ties_every_draw():
    a, b = centred_ranks(np.ones(9)), centred_ranks(np.arange(9.0))
    assert spearman(a, b, True) == 0 and not spearman_null(0, a, b, 20, True).any()
