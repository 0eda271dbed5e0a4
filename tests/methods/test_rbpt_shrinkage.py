"""The default predictor of rbpt and rbpt2 is shrunk where x's part is weak, and only there."""

import numpy as np
import pytest

import pycit


def sample(seed, n, slope):
    z, own, noise = np.random.default_rng(seed).normal(size=(3, n))
    return z + own, z + slope * own + noise, z


@pytest.mark.parametrize("test", [pycit.rbpt, pycit.rbpt2])
def test_a_weak_slope_is_found_more_often_than_by_the_same_line_unshrunk(test):
    def power(**options):
        return np.mean([test(*sample(seed, 500, 0.15), rng=seed, **options).pvalue <= 0.05 for seed in range(40)])

    assert power() >= max(0.6, power(learner="linear") + 0.15)


@pytest.mark.parametrize("test", [pycit.rbpt, pycit.rbpt2])
def test_a_clear_risk_gap_keeps_its_size(test):
    assert test(*sample(0, 5000, 0.5), rng=0).estimate == pytest.approx(0.25, abs=0.04)
