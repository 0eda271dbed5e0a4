"""Fitted laws against the laws that made the data."""

from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, softmax

import pycit
from pycit._data import as_sample
from pycit._learners import FitPlan
from pycit._learners.fit import numbers
from pycit.conditional import Bernoulli, Categorical, Gaussian
from pycit.conditional._custom import as_law
from pycit.conditional._joint import Dependence, Joint
from pycit.conditional._marginals import Continuous
from pycit.conditional._resampling import Permute

N = 6000
Z = np.random.default_rng(0).uniform(-2, 2, N)
POINTS = np.array([-1.0, 0.0, 1.2])
DRAWERS = {
    "skewed, spreading": lambda rng, z: np.sin(z) + (1 + 0.3 * z) * (rng.exponential(size=z.shape) - 1),
    "binary": lambda rng, z: 1.0 * (rng.random(z.shape) < expit(2 * z - 1)),
    "count": lambda rng, z: 1.0 * rng.poisson(np.exp(0.5 * z + 1)),
    "rating, spreading": lambda rng, z: np.clip(np.round(4 + (0.6 + 0.4 * z * z) * rng.normal(size=z.shape)), 1, 7),
    "levels": lambda rng, z: (np.stack([z, 0 * z, -z], -1) + rng.gumbel(size=(*z.shape, 3))).argmax(-1),
}


def learned(x, x_model="auto"):
    sample = as_sample(x, np.arange(N) % 7 + np.cos(np.arange(N)), Z)
    return as_law(x_model).learn(sample.z, sample.x, FitPlan(0)).at(numbers(POINTS))


@pytest.mark.parametrize("name", DRAWERS)
def test_auto_draws_follow_the_true_law(name):
    rng = np.random.default_rng(1)
    x = DRAWERS[name](rng, Z)
    law = learned(np.array(list("abc"))[x] if name == "levels" else x)
    (draws,), truth = law.draw(0, 20_000), DRAWERS[name](rng, np.repeat(POINTS[:, None], 20_000, axis=1))
    assert stats.ks_2samp(draws, truth, axis=1).statistic.max() < 0.08
    (points,), weights = law.nodes(0)
    np.testing.assert_allclose((points * weights).sum(axis=1), draws.mean(axis=1), atol=0.05)
    if name != "skewed, spreading":
        assert set(draws.ravel()) <= set(x)


def test_several_columns_keep_their_correlation():
    rng = np.random.default_rng(2)

    def draw(z):
        common, own = rng.normal(size=(2, *z.shape))
        return z + common, 1.0 * (common + 0.7 * own > 0)

    found, truth = learned(np.column_stack(draw(Z))).draw(0, 20_000), draw(np.zeros(20_000))
    assert np.corrcoef(found[0][1], found[1][1])[0, 1] == pytest.approx(np.corrcoef(*truth)[0, 1], abs=0.04)


def assert_permutations_follow(conditional, x, log_density):
    orders = list(permutations(range(len(x))))
    expected = softmax([log_density(x[list(order)]).sum() for order in orders])
    counts = Counter()
    for seed in range(30):
        ((_, draws),) = Permute(conditional, x, 40, seed, 1).tiles(0, 200)
        counts.update(map(tuple, draws[0].T))
    found = np.array([counts[tuple(x[list(order), 0])] for order in orders]) / 6000
    assert np.abs(found - expected).sum() / 2 < 0.04


def test_permutations_of_correlated_spreading_gaussians_follow_the_exact_law():
    rng = np.random.default_rng(0)
    mean, x, scale = rng.normal(size=(4, 2)) / 2, rng.normal(size=(4, 2)), rng.uniform(0.8, 1.6, (4, 2))
    correlation = np.array([[1, 0.6], [0.6, 1]])
    marginals = [Continuous(mean[:, j], scale[:, j]) for j in range(2)]
    joint = Joint(marginals, Dependence(correlation, np.linalg.cholesky(correlation)))
    assert_permutations_follow(
        joint, x, lambda v: stats.multivariate_normal(cov=correlation).logpdf((v - mean) / scale)
    )


class Laplace:
    shift = 0.0

    def fit(self, z, x):
        self.shift = np.mean(x - z[:, 0])

    def sample(self, z, rng):
        return rng.laplace(z[:, 0] + self.shift)

    def log_density(self, x, z):
        return -np.abs(x - z[:, 0] - self.shift)


def test_a_users_law_is_fitted_on_a_copy_and_permuted_exactly():
    z, x, law = np.array([0, 0.5, 1, 2]), np.array([[1.0], [3], [2], [2.5]]), Laplace()
    conditional = as_law(law).learn(numbers(z), numbers(x), FitPlan(0)).at(numbers(z))
    assert law.shift == 0
    assert_permutations_follow(conditional, x, lambda v: -np.abs(v[:, 0] - z - 1.25))


@pytest.mark.parametrize("name", ["rbpt", "gcm", "crt", "cpt", "coinp", "cpi"])
def test_a_users_law_serves_every_test(name):
    rng = np.random.default_rng(1)
    x = rng.laplace(Z[:200])
    options = {"n_resamples": 99, "n_steps": 5} if name in ("cpt", "coinp") else {}
    assert (
        getattr(pycit, name)(x, x + rng.normal(size=200), Z[:200], x_model=Laplace(), rng=0, **options).pvalue <= 0.01
    )


def test_a_known_law_sees_z_in_the_users_units():
    rng, seen = np.random.default_rng(0), []
    z = np.column_stack([np.ones(50), 1000 + rng.normal(size=50)])
    law = Gaussian(mean=lambda values: seen.append(values) or values[:, 1], scale=1)
    pycit.crt(
        z[:, 1] + rng.normal(size=50),
        rng.normal(size=50),
        z,
        x_model=law,
        learner="linear",
        test_size=np.arange(50) < 20,
    )
    np.testing.assert_array_equal(seen[0], z[:20])


@pytest.mark.parametrize(
    ("law", "x", "message"),
    [
        (Gaussian(scale=0), Z**2, "scale"),
        (Gaussian(mean=lambda z: z[:3]), Z**2, "mean"),
        (Gaussian(), np.where(Z > 0, "a", "b"), "Categorical"),
        (Bernoulli(prob=1.2), Z > 0, "prob"),
        (Bernoulli(), Z**2, "two-valued"),
        (Categorical(probs=[0.5, 0.2, 0.2]), np.digitize(Z, [-1, 1]), "sum to 1"),
    ],
)
def test_a_law_that_does_not_fit_x_is_refused(law, x, message):
    with pytest.raises(ValueError, match=message):
        learned(x, law)
