"""Random streams and permutations, against published values and scipy's laws."""

import itertools

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from pycit._kernels.bits import barker, draw_lanes, normal_pair, open_lanes
from pycit._kernels.lanes import WIDTH, load, store, where
from pycit._kernels.permutations import bucket_sort, permutations
from pycit._kernels.streams import categories, normals

quick = settings(derandomize=True, deadline=None, max_examples=40)


def test_the_stream_is_splitmix64():
    @numba.njit
    def fill(out):
        counter = open_lanes(np.uint64(1234567))
        for offset in range(0, len(out), WIDTH):
            random, counter = draw_lanes(counter)
            store(out, offset, random)

    def published(state):
        while True:
            z = state = (state + 0x9E3779B97F4A7C15) % 2**64
            z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
            z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
            yield z ^ z >> 31

    out = np.empty(4 * WIDTH, np.int32)
    fill(out)
    words = out.view(np.uint64)[1:].tolist()
    assert words[:2] == [6457827717110365317, 3203168211198807973]
    assert words == list(itertools.islice(published(1234567), len(words)))


def test_box_muller_error_bound_out_to_the_last_bit():
    @numba.njit
    def transform(radial, angular, out):
        for k in range(0, len(radial), WIDTH):
            first, second = normal_pair(load(radial, k), load(angular, k))
            store(out[0], k, first)
            store(out[1], k, second)

    rng = np.random.default_rng(0)
    radial = np.r_[0, 2**31 - 1, np.geomspace(1, 0.999 * 2**31, 2**16 - 2)].astype(np.int32)
    angular = rng.integers(-(2**31), 2**31, len(radial)).astype(np.int32)
    out = np.empty((2, len(radial)), np.float32)
    transform(radial, angular, out)
    radius, angle = np.sqrt(-2 * np.log((radial + 0.5) / 2**31)), angular * np.pi / 2**32
    assert np.abs(out - radius * [np.sin(angle), np.cos(angle)])[:, 2:].max() < 5e-6
    assert np.hypot(*out[:, :2]) == pytest.approx([6.6604, 0], abs=1e-4)


def test_barker_error_bound():
    @numba.njit
    def decide(log_odds, random, out):
        for k in range(0, len(out), WIDTH):
            store(out, k, where(barker(load(log_odds, k), load(random, k)), load(out, k), 0))

    log_odds = np.r_[np.linspace(-25, 25, 4090), -1e300, 1e300, -np.inf, np.inf, 0, np.nan]
    n_accepted = np.zeros(len(log_odds), np.int64)
    for bit in range(31, -1, -1):  # bisect for the number of 32-bit words that accept
        accepted = np.ones(len(log_odds))
        decide(log_odds, (n_accepted + 2**bit - 1).astype(np.int32), accepted)
        n_accepted += 2**bit * (accepted > 0)
    expected = np.nan_to_num(special.expit(log_odds))
    np.testing.assert_allclose(n_accepted / 2**32, expected, rtol=1e-5, atol=2**-31)


def test_normals_follow_the_normal_law_into_the_tails():
    edges = np.r_[-np.inf, np.linspace(-4.5, 4.5, 91), np.inf]
    counts = sum(np.histogram(normals(seed, 1000, 2001), edges)[0] for seed in range(8))
    assert stats.chisquare(counts, np.diff(stats.norm.cdf(edges)) * counts.sum()).pvalue > 1e-3


@pytest.mark.parametrize("power", [1, 2])
def test_normals_are_uncorrelated_across_lanes_rows_and_seeds(power):
    by_lane = normals(1, 20_000, 96)
    by_row = normals(2, 96, 20_000).T
    by_seed = np.hstack([normals(seed, 20_000, 1) for seed in [*range(95), 2**63 - 1]])
    for draws in by_lane, by_row, by_seed:
        scores = np.corrcoef(draws.T**power)[np.triu_indices(96, 1)] * np.sqrt(len(draws))
        assert np.abs(scores).max() < 4.8
        assert stats.kstest(scores, "norm").pvalue > 1e-3


@quick
@given(st.integers(0, 2**63 - 1), st.integers(0, 70), st.integers(0, 40))
def test_any_shape_is_filled_and_repeatable(seed, n_rows, n_draws):
    draws, orders = normals(seed, n_rows, n_draws), permutations(seed, n_rows, n_draws)
    assert (draws.shape, draws.dtype) == ((n_rows, n_draws), np.float32)
    assert (orders.shape, orders.dtype) == ((n_draws, n_rows), np.int32)
    assert (np.abs(draws) < 6.7).all() and (np.sort(orders) == np.arange(n_rows)).all()
    assert np.array_equal(draws, normals(seed, n_rows, n_draws))
    assert np.array_equal(orders, permutations(seed, n_rows, n_draws))


@pytest.mark.parametrize("n_levels", [1, 2, 3, 32, 33, 64, 1000])
def test_categories_invert_the_cdf(n_levels):
    rng = np.random.default_rng(n_levels)
    cdf, uniforms = rng.dirichlet(np.ones(n_levels), 7).cumsum(axis=1), rng.random((7, 301), np.float32)
    expected = [np.searchsorted(row, u, side="right") for row, u in zip(cdf, uniforms, strict=True)]
    assert np.array_equal(categories(cdf, uniforms), expected)


@pytest.mark.parametrize("n_empty", [1, 40])
def test_categories_never_draw_an_impossible_level(n_empty):
    cdf = np.r_[np.zeros(n_empty), 0.5, 0.5, 1.0, np.ones(n_empty)][None]
    assert (categories(cdf, np.array([[0, 0.5, 1 - 2.0**-24]])) - n_empty).tolist() == [[0, 2, 2]]


def test_permutations_are_uniform_and_independent():
    def labels(orders):
        return np.unique(orders @ 5 ** np.arange(orders.shape[1]), return_inverse=True)[1]

    assert stats.chisquare(np.bincount(labels(permutations(0, 5, 240_000)), minlength=120)).pvalue > 1e-3
    one, next_seed = labels(permutations(1, 4, 120_000)), labels(permutations(2, 4, 120_000))
    for pair in 24 * one[::2] + one[1::2], 24 * one + next_seed:
        assert stats.chisquare(np.bincount(pair, minlength=576)).pvalue > 1e-3


@quick
@given(st.lists(st.floats(width=32, allow_nan=False), min_size=1, max_size=40), st.integers(1, 50))
def test_bucket_sort_is_a_stable_sort_of_the_clipped_keys(keys, n_buckets):
    keys, items = np.array(keys), np.random.default_rng(0).permutation(len(keys))
    expected = items[np.argsort(np.clip(keys, 0, n_buckets - 1).astype(int)[items], kind="stable")]
    assert np.array_equal(bucket_sort(items[None], keys[None], n_buckets)[0], expected)
