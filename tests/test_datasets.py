import doctest

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from pycit import datasets

N = 20_000
A, B = np.array([1.0, -2.0, 0.5]), np.array([0.3, 1.0, -1.0])


def assert_follows(values, law):
    assert stats.kstest(values, law.cdf).pvalue > 1e-3


def assert_unrelated(*columns):
    correlations = stats.spearmanr(np.column_stack(columns)).statistic
    assert np.abs(np.triu(correlations, 1)).max() < 4 / np.sqrt(N)


def test_docstring_examples():
    failed, attempted = doctest.testmod(datasets)
    assert attempted and not failed


@pytest.mark.parametrize("skew", [0, 3, -1])
def test_quadratic_confounding_has_the_papers_law(skew):
    x, y, z = datasets.quadratic_confounding(N, A, B, c=0.4, gamma=0.2, skew=skew, rng=0)
    x_noise, y_noise = x - (z @ B) ** 2, y - 0.4 * x - z @ A - 0.2 * (z @ B) ** 2
    assert_follows(z.ravel(), stats.norm())
    assert_follows(x_noise, stats.norm())
    assert_follows(y_noise, stats.skewnorm(skew))
    assert_unrelated(x_noise, y_noise, z)


def test_linear_confounding_has_the_papers_law():
    x, y, z = datasets.linear_confounding(N, A, B, rng=0)
    assert_follows(x - z @ A, stats.norm())
    assert_follows(y - z @ B, stats.norm())
    assert_unrelated(x - z @ A, y - z @ B, z)


def test_examples_have_the_papers_laws():
    x, y, z = datasets.example_a1(N, rng=0)
    assert_follows(x - z[:, 0] ** 2, stats.norm())
    assert_follows(y - z[:, 0] - z[:, 0] ** 2, stats.norm())
    for link in (np.sin, np.cos):
        x, y, z = datasets.example_a2(N, link=link.__name__, rng=0)
        assert_follows(y - z[:, 0] - link(x), stats.norm())
        assert_unrelated(x, z, y - z[:, 0] - link(x))


def test_coinp_independent_settings():
    x, y, z = datasets.coinp_setting(N, 2, beta=0.6, rng=0)
    assert_unrelated(x, z)
    assert_follows(np.append(z, x), stats.skewnorm(2, scale=0.1))
    terms = [abs(z[:, 0]) ** 1.3, np.cos(z[:, 1]), np.log(abs(z[:, 0] * z[:, 2])), np.log(abs(x))]
    weights = stats.norm.rvs(size=5, scale=0.4, random_state=0)
    weights[3] = 0.6
    mean = weights @ np.array([*terms, np.sqrt(abs(z[:, 3]))])
    assert_follows(y - 2 * mean, stats.skewnorm(4, loc=-0.3, scale=1.1))
    partly_seen = datasets.coinp_setting(N, 1, beta=0.6, rng=0)
    np.testing.assert_array_equal(np.column_stack(partly_seen), np.column_stack([x, y, z[:, 2]]))


@pytest.mark.parametrize(
    ("setting", "correlation", "noise"), [(3, 0.9, stats.norm(0, 0.5)), (4, 12 / 13, stats.beta(2, 2))]
)
def test_coinp_dependent_settings(setting, correlation, noise):
    x, y, z = datasets.coinp_setting(N, setting, beta=0.6, rng=0)
    assert np.corrcoef(x, z[:, 0])[0, 1] == pytest.approx(correlation, abs=0.005)
    assert_follows(y - 3 * z[:, 0] - 0.6 * x, noise)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(1, 30), st.floats(-5, 5), st.floats(-5, 5), st.integers(0, 2**32))
def test_a_seed_fixes_z_and_the_noise_whatever_the_coefficients(n, c, gamma, seed):
    null = datasets.quadratic_confounding(n, A, B, rng=seed)
    x, y, z = datasets.quadratic_confounding(n, A, B, c=c, gamma=gamma, rng=np.random.default_rng(seed))
    np.testing.assert_array_equal(z, null.z)
    np.testing.assert_allclose(y - null.y, c * x + gamma * (z @ B) ** 2, atol=1e-9)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: datasets.example_a1(0), "n must"),
        (lambda: datasets.example_a1(2.5), "n must"),
        (lambda: datasets.example_a2(5, link="tan"), "link must"),
        (lambda: datasets.coinp_setting(5, 0), "setting must"),
        (lambda: datasets.coinp_setting(5, 1, beta=np.nan), "beta must"),
        (lambda: datasets.quadratic_confounding(5, A, B[:2]), "a and b must"),
        (lambda: datasets.quadratic_confounding(5, A, B, gamma="big"), "gamma must"),
        (lambda: datasets.linear_confounding(5, A, [[1, 2, 3]]), "beta_y must"),
    ],
)
def test_bad_arguments_are_named(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()
