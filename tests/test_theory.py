"""The theorems against pycit's own tests, run many times with the models held at their limits."""

import doctest

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.base import BaseEstimator, RegressorMixin

import pycit
from pycit import datasets, theory
from pycit.conditional import Bernoulli, Gaussian

RUNS, N_TEST, ALPHA, POPULATION = 300, 200, 0.1, 500_000
SIZES = {"n_test": N_TEST, "alpha": ALPHA}
HELD_OUT = np.arange(N_TEST + 20) >= 20


class Limit(RegressorMixin, BaseEstimator):
    """A linear model that has converged: x's slope comes first, then z's."""

    def __init__(self, slopes):
        self.slopes = slopes

    def fit(self, features, target):
        return self

    def predict(self, features):
        return np.asarray(features) @ self.slopes


def simulated(test, draw, **options):
    results = [test(*draw(len(HELD_OUT), rng=seed), rng=seed, **options) for seed in range(RUNS)]
    return np.mean([result.pvalue <= ALPHA for result in results])


def simulated_stfr(draw, x_slope):
    models = {"learner": Limit([x_slope, 1]), "reduced_learner": Limit([1])}
    return simulated(pycit.stfr, draw, test_size=HELD_OUT, noise_scale=0, **models)


def stfr_scores(draw, x_slope):
    x, y, z = draw(POPULATION, rng=0)
    return (y - z[:, 0]) ** 2 - (y - z[:, 0] - x_slope * x) ** 2


def margin(rate):
    """Three standard errors, and 0.02 for the normal approximation."""
    return 3 * np.sqrt(rate * (1 - rate) / RUNS) + 0.02


def confounded(gamma, c=0.0):
    return lambda n, rng: datasets.quadratic_confounding(n, [1], [1], gamma=gamma, c=c, rng=rng)


def test_docstring_examples():
    failed, attempted = doctest.testmod(theory)
    assert attempted and not failed


@pytest.mark.parametrize("gamma", [0.05, 0.1, 0.2, 1])
def test_example_a1_stfr_rejects_a_true_null_as_often_as_predicted(gamma):
    # gamma = 1 is the example; weaker confounding keeps the rate away from 1. E z^4 = 3 and E x^2 = 4.
    draw = datasets.example_a1 if gamma == 1 else confounded(gamma)
    scores = stfr_scores(draw, 0.75 * gamma)
    assert scores.mean() == pytest.approx(2.25 * gamma**2, rel=0.1)
    predicted = theory.stfr_rejection_rate(2.25 * gamma**2, sd=scores.std(), **SIZES)
    rate = simulated_stfr(draw, 0.75 * gamma)
    assert rate == pytest.approx(predicted, abs=margin(predicted))
    bound = theory.stfr_size_bound(3 * gamma**2, sd=scores.std(), **SIZES)
    assert 2 * ALPHA < rate <= bound + margin(bound)


def test_example_a2_as_printed_has_power():
    slope, bayes_gap = np.exp(-0.5), (1 - np.exp(-2)) / 2
    scores = stfr_scores(datasets.example_a2, slope)
    assert scores.mean() == pytest.approx(np.exp(-1), abs=0.01)
    predicted = theory.stfr_rejection_rate(np.exp(-1), sd=scores.std(), **SIZES)
    rate = simulated_stfr(datasets.example_a2, slope)
    assert rate == pytest.approx(predicted, abs=margin(predicted))
    # The model without x is right, so the bound is attained.
    bound = theory.stfr_type2_bound(bayes_gap, bayes_gap - np.exp(-1), sd=scores.std(), **SIZES)
    assert bound == pytest.approx(1 - predicted)
    assert rate > 0.95


def test_example_a2_with_a_cosine_has_none():
    def draw(n, rng):
        return datasets.example_a2(n, link="cos", rng=rng)

    x, y, _ = draw(POPULATION, 0)
    assert np.mean(x * y) == pytest.approx(0, abs=0.01)
    rate = simulated(pycit.stfr, draw, learner="linear", test_size=0.3, noise_scale=1)
    assert rate == pytest.approx(theory.stfr_rejection_rate(0, sd=1, **SIZES), abs=margin(ALPHA))
    assert theory.stfr_type2_bound(0.2, 0.2, sd=1, **SIZES) == pytest.approx(1 - ALPHA)


@pytest.mark.parametrize("theta", [0, 1, 1.5])
def test_rbpt_holds_its_level_until_the_error_passes_jensens_gap(theta):
    # g = z + x / 10, so its average over the shifted law is theta / 10 above the mean of y.
    draw, slope = confounded(0.1), 0.1
    x, y, z = draw(POPULATION, 0)
    scores = (y - z[:, 0] - slope * (z[:, 0] ** 2 + theta)) ** 2 - (y - z[:, 0] - slope * x) ** 2
    predicted = theory.rbpt_rejection_rate((slope * theta) ** 2, slope**2, sd=scores.std(), **SIZES)
    law = Gaussian(mean=lambda z: z[:, 0] ** 2 + theta, scale=1)
    rate = simulated(pycit.rbpt, draw, learner=Limit([slope, 1]), x_model=law, test_size=HELD_OUT)
    assert rate == pytest.approx(predicted, abs=margin(predicted))
    assert np.sign(round(predicted - ALPHA, 9)) == np.sign(theta - 1)


@pytest.mark.parametrize(("gamma", "c"), [(0, 0), (0.1, 0), (-0.1, 0), (0, 0.05), (-0.15, 0.1)])
def test_gcm_rate(gamma, c):
    # The limiting regressions miss z^2 - 1, whose variance is 2. In the last case bias cancels the effect.
    def residuals(n, rng):
        x, y, z = confounded(gamma, c)(n - 20, rng)
        return x - 1, y - z[:, 0] - gamma - c

    sd = np.prod(residuals(POPULATION, 0), axis=0).std()
    predicted = theory.gcm_rejection_rate(c, 2 * (gamma + c), sd=sd, **SIZES)
    rate = simulated(pycit.gcm_from_residuals, residuals)
    assert rate == pytest.approx(predicted, abs=margin(predicted))


@pytest.mark.parametrize("share", [0, 0.002, 0.1])
def test_resit_stays_under_its_bound(share):
    # Both regressions are far off on a share of the rows, which is then the distance for one row.
    def residuals(n, rng):
        rng = np.random.default_rng(rng)
        return rng.standard_normal((2, N_TEST)) + 50 * (rng.random(N_TEST) < share)

    rate = simulated(pycit.resit_from_residuals, residuals, n_resamples=99)
    bound = theory.resit_size_bound(share, share, **SIZES)
    assert rate <= bound + margin(ALPHA)
    assert (rate > 0.5) == (bound > 0.5)


def test_rbpt_holds_its_level_at_the_tolerated_distance():
    # x is -1 or 1, y is uniform on (-1, 1), and g = x. In absolute loss g's risk is 1, its mean's 1/2.
    def draw(n, rng):
        rng = np.random.default_rng(rng)
        return rng.choice([-1.0, 1.0], n), rng.uniform(-1, 1, n), rng.standard_normal(n)

    tolerated = theory.rbpt_tv_tolerance(0.5, prediction_bound=1, lipschitz=1)
    assert tolerated == 0.25
    options = {"learner": Limit([1, 0]), "loss": "absolute", "test_size": HELD_OUT}
    assert simulated(pycit.rbpt, draw, x_model=Bernoulli(prob=0.5 + tolerated), **options) <= ALPHA


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.floats(-1, 1), st.floats(0.1, 10), st.integers(1, 10_000), st.floats(1e-6, 0.5))
def test_rates_are_tail_areas_of_a_shifted_normal(gap, sd, n_test, alpha):
    statistic, sizes = stats.norm(gap * np.sqrt(n_test) / sd), {"sd": sd, "n_test": n_test, "alpha": alpha}
    assert theory.stfr_rejection_rate(gap, **sizes) == pytest.approx(statistic.sf(stats.norm.isf(alpha)))
    critical = stats.norm.isf(alpha / 2)
    expected = statistic.sf(critical) + statistic.cdf(-critical)
    assert theory.gcm_rejection_rate(gap / 2, gap / 2, **sizes) == pytest.approx(expected)


def test_arguments_broadcast():
    assert theory.stfr_rejection_rate([[0], [1]], sd=1, n_test=[10, 20, 30]).shape == (2, 3)


@pytest.mark.parametrize(
    ("name", "value"),
    [("sd", 0), ("n_test", 0), ("alpha", 5), ("reduced_gap", -1), ("sd", np.inf), ("sd", "1")],
)
def test_bad_arguments_are_named(name, value):
    with pytest.raises((ValueError, TypeError), match=f"{name} must"):
        theory.stfr_size_bound(**{"reduced_gap": 0.1, "sd": 1, "n_test": 10, name: value})
