"""CPT's sampler, against the exactly enumerated law."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from pycit._kernels.odds import Exponential, LocationScale, Lookup
from pycit._kernels.swaps import chains, hub, pairings

X, MEAN = np.array([-1.3, 0.9, 0.1, 1.6, -0.4]), np.array([-0.8, -0.2, 0.0, 0.5, 1.1])
SCALE = np.array([0.8, 1.0, 1.5, 0.9, 1.2])
FAR = np.array([-5e3, -5e3, 5e3, 5e3, 5e3])


# Each case is the odds, and log q(x_j | z_i) at [i, j] worked out without them.
def gaussian(x, mean):
    return Exponential(x[:, None], mean[:, None]), stats.norm.logpdf(x, mean[:, None])


def heteroscedastic(x, mean):
    odds = Exponential(np.c_[x, x**2], np.c_[mean / SCALE**2, -0.5 / SCALE**2])
    return odds, stats.norm.logpdf(x, mean[:, None], SCALE[:, None])


def many_terms():
    t, eta = np.random.default_rng(0).normal(scale=0.6, size=(2, 5, 7))
    return Exponential(t, eta), eta @ t.T


def levels(impossible):
    codes, log_prob = np.array([0, 2, 1, 3, 2]), np.log(np.random.default_rng(1).dirichlet([3] * 4, 5))
    log_prob[[0, 1, 3], [2, 0, 2]] -= impossible
    return Lookup(codes, log_prob), log_prob[:, codes]


def skewed(x, mean):
    def log_density(r):  # the kinks are on the grid, and the data run past both of its ends
        return np.minimum(np.minimum(2 * r, -0.3 * r), 0.45 - 1.2 * r)

    odds = LocationScale(x, mean, SCALE, log_density(np.linspace(-1, 1, 9)), -1.0, 0.25)
    return odds, log_density((x - mean[:, None]) / SCALE[:, None])


CASES = {
    "gaussian": gaussian(X, MEAN),
    "gaussian, sharp": gaussian(3 * X, 3 * MEAN),
    "gaussian, wide": gaussian(X + FAR, MEAN + FAR),
    "gaussian, off centre": gaussian(X + 1e6, MEAN + 1e6),
    "heteroscedastic": heteroscedastic(X, MEAN),
    "heteroscedastic, wide": heteroscedastic(X + FAR, MEAN + FAR),
    "many terms": many_terms(),
    "levels": levels(0),
    "levels, some impossible": levels(np.inf),
    "skewed": skewed(X, MEAN),
    "skewed, wide": skewed(X + 1e3 * FAR, MEAN + 1e3 * FAR),
}
ORDERS = np.array(list(itertools.permutations(range(5))))


def assert_law(draws, law):
    digits = 5 ** np.arange(5)
    counts, expected = np.bincount(digits @ draws, minlength=5**5)[ORDERS @ digits], law * draws.shape[1]
    assert counts.sum() == draws.shape[1]
    rare = expected < 5
    assert stats.poisson.sf(counts[rare].sum() - 1, expected[rare].sum()) > 1e-4
    assert stats.chisquare(counts[~rare], law[~rare] / law[~rare].sum() * counts[~rare].sum()).pvalue > 1e-4


@pytest.mark.parametrize("case", CASES)
def test_chains_reach_the_enumerated_law(case):
    odds, log_q = CASES[case]
    draws = chains(1, odds, pairings(2, np.zeros(5), 200), np.arange(5), 200_003)
    assert_law(draws, special.softmax(log_q[np.arange(5), ORDERS].sum(axis=1)))


@pytest.mark.parametrize("case", ["gaussian", "levels", "skewed"])
def test_one_step_swaps_the_given_pairs_independently_with_barkers_odds(case):
    odds, log_q = CASES[case]
    start, law = np.array([2, 0, 4, 1, 3]), np.zeros(len(ORDERS))
    outcomes = np.array([start, start[[3, 1, 2, 0, 4]], start[[0, 4, 2, 3, 1]], start[[3, 4, 2, 0, 1]]])
    places = [ORDERS.tolist().index(outcome) for outcome in outcomes.tolist()]
    law[places] = special.softmax(log_q[np.arange(5), outcomes].sum(axis=1))
    assert_law(chains(3, odds, np.array([[3, 0, 1, 4, 2]]), start, 400_000), law)


@pytest.mark.parametrize("kind", ["exponential", "lookup", "curve"])
@pytest.mark.parametrize("width", [1, 60, 1e4])
def test_every_pair_of_a_long_step_has_its_own_odds(kind, width):
    rng, grid = np.random.default_rng(0), np.linspace(-20, 20, 4001)
    mean = np.repeat(rng.uniform(-width, width, 151), 2)[:301] + rng.normal(scale=0.6, size=301)
    x = mean + rng.normal(size=301)
    odds, log_q = gaussian(x, mean)
    if kind == "lookup":
        odds = Lookup(np.arange(301), log_q)
    if kind == "curve":
        odds = LocationScale(x, mean, np.ones(301), stats.norm.logpdf(grid), -20.0, 0.01)
    i, j = np.arange(300).reshape(-1, 2).T
    chance = special.expit(log_q[i, j] + log_q[j, i] - log_q[i, i] - log_q[j, j])
    draws = chains(0, odds, np.arange(301)[None], np.arange(301), 20_000)
    scores = ((draws[i] == j[:, None]).mean(axis=1) - chance) / np.sqrt(chance * (1 - chance) / 20_000)
    assert stats.chi2.sf(scores @ scores, len(scores)) > 1e-3 and (draws[300] == 300).all()


def test_the_hub_takes_the_steps_in_reverse():
    flat, pairs = Exponential(np.zeros((3, 1)), np.zeros((3, 1))), np.array([[0, 1, 2], [1, 2, 0]])
    reached = {tuple(hub(seed, flat, pairs)) for seed in range(60)}
    assert reached == {(0, 1, 2), (0, 2, 1), (1, 0, 2), (2, 0, 1)}


@pytest.mark.parametrize("n_steps", [1, 2, 3])
def test_pvalues_are_uniform_with_few_steps(n_steps):
    rng, ranks = np.random.default_rng(n_steps), []
    for seed in range(2500):
        mean = rng.normal(size=21)
        x, y = mean + rng.normal(size=(2, 21))
        odds, pairs = Exponential(x[:, None], mean[:, None]), pairings(seed, mean, n_steps)
        draws = chains(seed, odds, pairs, hub(seed, odds, pairs), 9)
        statistics = y @ x[np.c_[np.arange(21), draws]] + 1e-9 * rng.random(10)
        ranks.append((statistics > statistics[0]).sum())
    assert stats.chisquare(np.bincount(ranks, minlength=10)).pvalue > 1e-3


def test_a_constant_key_gives_uniform_pairings():
    assert_law(pairings(0, np.full(5, 7.0), 60_000).T, np.full(120, 1 / 120))


def test_pairings_are_as_close_as_an_exact_sort_despite_an_outlier():
    rng = np.random.default_rng(0)
    key = np.r_[1e9, rng.normal(scale=20, size=499)]
    exact = np.argsort(key + 1.5 * rng.normal(size=(200, 500)))
    ours, theirs = (np.median(np.abs(key[p[:, ::2]] - key[p[:, 1::2]])) for p in (pairings(0, key, 200), exact))
    assert ours == pytest.approx(theirs, rel=0.03)


@pytest.mark.parametrize("n_rows", [3, 4, 7])
def test_distant_rows_meet_both_their_neighbours(n_rows):
    pairs = pairings(0, 1e3 * np.arange(n_rows), 2)[:, : n_rows // 2 * 2].reshape(-1, 2)
    assert {(i, i + 1) for i in range(n_rows - 1)} <= set(map(tuple, pairs))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 2**63 - 1), st.integers(1, 40), st.integers(0, 4), st.integers(1, 50))
def test_any_shape_gives_repeatable_permutations(seed, n_rows, n_steps, n_chains):
    x, mean = np.random.default_rng(seed).normal(size=(2, n_rows))
    x.flags.writeable = False
    odds, pairs = gaussian(x, mean)[0], pairings(seed, mean, n_steps)
    draws = chains(seed, odds, pairs, hub(seed, odds, pairs), n_chains)
    assert (draws.shape, draws.dtype) == ((n_rows, n_chains), np.int32)
    assert (np.sort(draws.T) == np.arange(n_rows)).all() and (np.sort(pairs) == np.arange(n_rows)).all()
    assert np.array_equal(draws, chains(seed, odds, pairs, hub(seed, odds, pairs), n_chains))


def test_mismatched_input_is_refused():
    with pytest.raises(ValueError, match="same rows"):
        hub(0, CASES["gaussian"][0], pairings(0, np.zeros(6), 1))
    with pytest.raises(ValueError, match="codes"):
        hub(0, Lookup(np.array([0, 2]), np.zeros((2, 2))), pairings(0, np.zeros(2), 1))
    with pytest.raises(ValueError, match="t and eta"):
        hub(0, Exponential(np.zeros((2, 2)), np.zeros((2, 1))), pairings(0, np.zeros(2), 1))
    with pytest.raises(ValueError, match="log_density"):
        hub(0, LocationScale(X, MEAN, SCALE, np.array([0, -np.inf]), 0, 1), pairings(0, MEAN, 1))
