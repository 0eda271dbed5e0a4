"""True nulls on categories, rare events, states and calendars, with enough draws for a wrong level to show."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pycit
from pycit._learners import shared_fits
from pycit.methods import TESTS


def sharing(rng, z, surface):
    return *(surface + rng.normal(size=(2, len(surface)))), z


def state_by_sex(rng):
    state, sex = rng.integers(40, size=800), rng.integers(2, size=800)
    return sharing(rng, {"state": pd.Categorical(state), "sex": sex}, 0.7 * rng.normal(size=(40, 2))[state, sex])


def site_slopes(rng):
    site, age = rng.integers(25, size=800), rng.normal(size=800)
    return sharing(rng, {"site": pd.Categorical(site), "age": age}, 0.6 * rng.normal(size=25)[site] * age)


def cells(rng):
    codes = rng.integers(3, size=(4, 800))
    return sharing(rng, dict(zip("abcd", map(pd.Categorical, codes), strict=True)), rng.normal(size=(3,) * 4)[*codes])


def weekdays(rng):
    return sharing(rng, np.arange(800), np.arange(800) % 7 >= 5)


def thin_levels(rng):
    """Shrinking these means as much as predicts best would leave a fifth of them in both residuals."""
    level = np.arange(800) % 200
    return sharing(rng, pd.Categorical(level), 0.6 * rng.normal(size=200)[level])


@pytest.mark.parametrize("design", [state_by_sex, site_slopes, cells, weekdays, thin_levels])
def test_the_default_learner_leaves_no_bias(design):
    scores = [pycit.gcm(*design(np.random.default_rng(seed))).statistic for seed in range(40)]
    assert abs(np.mean(scores)) < 0.5 and np.std(scores) < 1.3


def test_no_default_has_twice_its_level():
    """A test of size 0.4 at level 0.2 would pass one time in twenty-five."""
    rejected = dict.fromkeys(TESTS, 0)
    for seed in range(80):
        rng = np.random.default_rng(seed)
        z = rng.normal(size=100)
        question = sharing(rng, z, z**2)
        with shared_fits():
            for name, test in TESTS.items():
                fewer = {"n_resamples": 49} if "n_resamples" in test.spec.options else {}
                rejected[name] += test(*question, rng=seed, **fewer).pvalue <= 0.2
    assert max(rejected.values()) <= 24, rejected


@pytest.mark.parametrize("name", ["rbpt", "cpt", "pcm"])
def test_splits_do_not_copy_a_tables_chance_association(name):
    draws = (np.random.default_rng(seed).choice(list("abcde"), (2, 200)) for seed in range(15))
    assert sum(TESTS[name](x, y, rng=0).pvalue <= 0.05 for x, y in draws) <= 3


@pytest.mark.parametrize("both", [1, 3, 6, 9])
def test_two_rare_events_get_about_fishers_mid_pvalue(both):
    x, y = np.arange(3000) < 40, (np.arange(3000) >= 40 - both) & (np.arange(3000) < 80 - both)
    law = stats.hypergeom(3000, 40, 40)
    exact = law.sf(both) + law.pmf(both) / 2
    found = pycit.gcm(x, y, alternative="greater", time=False).pvalue
    assert abs(stats.norm.isf(found) - stats.norm.isf(exact)) < 0.15 + 0.1 * abs(stats.norm.isf(exact))


def test_the_published_form_fails_where_no_row_has_both():
    x, y = np.arange(1000) < 20, np.arange(1000) >= 980
    default, published = (pycit.gcm(x, y, time=False, reference=reference) for reference in ("auto", "normal"))
    assert published.pvalue < 0.01 < 0.3 < default.pvalue
    assert default.conf_int()[0] < 0 < default.conf_int()[1]


def test_a_value_that_the_fitted_law_rules_out_is_no_evidence():
    pvalues = []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        z = rng.normal(size=150)
        x, y = np.maximum(0.7 * z + rng.normal(size=(2, 150)) - 1.5, 0) ** 2
        pvalues.append(pycit.cpt(x, y, z, n_resamples=499, n_steps=20, rng=seed).pvalue)
    assert np.count_nonzero(np.array(pvalues) <= 0.002) <= 1


def test_several_columns_reach_far_into_the_tail():
    rng = np.random.default_rng(0)
    rx, noise = rng.normal(size=(5000, 4)), rng.normal(size=5000)
    result = pycit.gcm_from_residuals(rx, 0.1 * rx[:, 0] + noise, rng=0)
    assert result.pvalue == pytest.approx(8 * stats.norm.sf(result.statistic), rel=0.01) and result.pvalue < 1e-8


def test_a_level_with_one_row_is_no_reason_to_refuse():
    rng = np.random.default_rng(0)
    x = np.append(rng.choice(list("ab"), 199), "lone")
    for test in TESTS.values():
        assert test(x, (x == "a") * 3 + rng.normal(size=200), rng.normal(size=200), rng=0).pvalue < 0.05


def test_exact_curves_leave_nothing_to_test():
    z = np.random.default_rng(0).normal(size=300)
    with pytest.warns(pycit.PycitWarning, match="exact function of z"):
        assert pycit.gcm(np.exp(z), z**3, z).pvalue == 1


def test_a_small_study_keeps_its_power():
    pvalues = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        z, own, noise = rng.normal(size=(25, 8)), rng.normal(size=25), rng.normal(size=25)
        pvalues.append(pycit.gcm(z[:, :2].sum(1) + own, z[:, :2].sum(1) + 1.6 * own + noise, z).pvalue)
    assert np.mean(np.array(pvalues) <= 0.05) > 0.6 and max(pvalues) < 1


@pytest.mark.parametrize("name", ["gcm", "rbpt", "cpt"])
def test_the_order_of_independent_rows_does_not_matter(name):
    rng = np.random.default_rng(0)
    z, order = rng.lognormal(size=(5000, 3)).round(1), rng.permutation(5000)
    x, y, _ = sharing(rng, z, np.sin(z[:, 0]) * (z[:, 1] > 1))
    first, second = (TESTS[name](x[rows] > 1, y[rows], z[rows], rng=0).statistic for rows in (slice(None), order))
    assert first == pytest.approx(second, rel=1e-9)
