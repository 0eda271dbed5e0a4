import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pycit
from pycit._engine.levels import optimal_scores
from pycit._engine.maximum import largest_normal

LABELS = np.array(["fair", "good", "awful", "superb", "poor", "fine"])


def ratings(seed, effect, n=600):
    """x is a rating whose labels hide its order, and y is mostly zero."""
    z, a, b = np.random.default_rng(seed).normal(size=(3, n))
    order = np.digitize(z + a, [-2, -1, 0, 1, 2])
    return order, np.maximum(z + effect * a + b - 1.5, 0), z


@pytest.mark.parametrize("statistics", [[0.3, -1.0, 0.8], [2.9, 0.1, -1.0], [1.0, 0.5, -2.4]])
def test_a_weighted_maximum_has_the_p_value_of_plain_simulation(statistics):
    correlation, weights = np.array([[1, -0.3, 0.6], [-0.3, 1, 0.4], [0.6, 0.4, 1]]), np.array([1.0, 1.0, 4.0])
    draws = np.random.default_rng(0).multivariate_normal(np.zeros(3), correlation, 400_000)
    observed, null = ((stats.norm.sf(np.abs(values)) / weights).min(axis=-1) for values in (statistics, draws))
    found = largest_normal(np.array(statistics), correlation, weights, "largest", "two-sided", 20_000, 0)
    assert found.pvalue == pytest.approx(np.mean(null <= observed), rel=0.04)


def test_optimal_scores_are_the_first_canonical_variate():
    order, _, z = ratings(0, 0)
    indicators = np.eye(6)[order][:, 1:]
    fitted = z[:, None] * np.polyfit(z, indicators, 1)[0]
    means = np.bincount(order, z) / np.bincount(order)
    assert abs(np.corrcoef(optimal_scores(order, fitted), means[1:])[0, 1]) == pytest.approx(1)
    assert optimal_scores(order, np.random.default_rng(0).permutation(fitted)) is None


def test_the_reference_level_changes_nothing():
    order, y, z = ratings(1, 0.3)
    results = [pycit.gcm(pd.Categorical(LABELS[order], np.roll(LABELS, k)), y, z, rng=0) for k in (0, 2)]
    assert results[0].statistic == pytest.approx(results[1].statistic, rel=1e-3)


def test_a_hidden_order_gives_most_of_the_power_of_a_known_one():
    samples = [ratings(seed, 0.3) for seed in range(30)]
    hidden = np.median([pycit.gcm(LABELS[order], y, z, rng=0).pvalue for order, y, z in samples])
    assert hidden < 10 * np.median([pycit.gcm(order, y, z).pvalue for order, y, z in samples])
