"""Simulated size and power. Each bound is several standard errors from the value that it guards."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import pycit
from pycit.conditional import Gaussian
from pycit.methods import TESTS


def pvalues(test, design, reps, **options):
    return np.array([test(*design(np.random.default_rng(seed)), rng=seed, **options).pvalue for seed in range(reps)])


def curved(rng, n=200):
    z = rng.normal(size=(n, 2))
    surface = z[:, 0] ** 2 + np.sin(2 * z[:, 1])
    return surface + rng.normal(size=n), surface + rng.normal(size=n), z


def sorted_and_rare(rng):
    z = np.sort(rng.normal(size=400))
    x = np.zeros(400)
    x[rng.choice(400, 8, replace=False, p=np.exp(z) / np.exp(z).sum())] = 1
    y = z + rng.normal(size=400)
    order = np.argsort(y)
    return x[order], y[order], z[order]


@pytest.mark.parametrize("name", TESTS)
def test_defaults_hold_their_level_on_a_sorted_table_with_a_rare_x(name):
    assert np.mean(pvalues(TESTS[name], sorted_and_rare, 20) <= 0.1) <= 0.3


def test_least_squares_fails_on_that_design():
    assert np.mean(pvalues(pycit.gcm, curved, 20, learner="linear", x_model="linear") <= 0.1) > 0.9


@pytest.mark.parametrize("name", TESTS)
@pytest.mark.parametrize("kind", ["count", "levels", "group", "classes"])
def test_defaults_find_an_effect_in_every_kind_of_column(name, kind):
    rng = np.random.default_rng(0)
    z, noise = rng.normal(size=(2, 500))
    cause = z + rng.normal(size=500)
    x = {
        "count": rng.poisson(np.exp(cause / 2 + 1)),
        "levels": np.array(list("abc"))[np.digitize(cause, [-0.5, 0.5])],
        "group": np.column_stack([rng.random(500) < expit(z), cause]),
    }.get(kind, cause)
    y = z + 1.5 * cause + noise
    if kind == "classes":
        y = np.array(list("abc"))[np.digitize(y, [-1, 1])]
    assert TESTS[name](x, y, z, rng=0).pvalue < 0.01


@pytest.mark.parametrize("name", ["rbpt", "rbpt2", "stfr", "crt", "cpt", "coinp", "cpi", "pcm", "wgcm", "kgcm"])
def test_dependence_without_covariance_is_found(name):
    x, z, noise = np.random.default_rng(0).normal(size=(3, 500))
    assert TESTS[name](x, x * z + noise, z, rng=0).pvalue < 0.01
    if name not in ("wgcm", "kgcm"):
        assert TESTS[name](x, np.cos(2 * x) + z + noise / 2, z, rng=0).pvalue < 0.01


@pytest.mark.parametrize(
    ("test", "options"),
    [
        (pycit.crt, {}),
        (pycit.crt, {"statistic": "distilled"}),
        (pycit.cpt, {"n_steps": 2}),
        (pycit.coinp, {"n_steps": 2}),
    ],
)
def test_a_true_law_gives_uniform_pvalues_with_a_wrong_learner(test, options):
    law = Gaussian(mean=lambda z: z[:, 0] ** 2 + np.sin(2 * z[:, 1]), scale=1)
    values = pvalues(test, lambda rng: curved(rng, 80), 400, learner="linear", x_model=law, n_resamples=99, **options)
    assert stats.kstest(values - 0.005, "uniform").pvalue > 0.001


def test_the_law_follows_a_changing_spread():
    def design(rng):
        z = rng.normal(size=300)
        return *(np.exp(0.7 * z) * rng.normal(size=(2, 300))), z

    constant = pvalues(pycit.crt, design, 150, x_model=Gaussian(scale="constant"), statistic="distilled")
    assert np.mean(constant <= 0.05) > 0.15
    assert np.mean(pvalues(pycit.crt, design, 150, statistic="distilled") <= 0.05) < 0.12


def test_resit_survives_skewed_residuals_of_changing_spread():
    def design(rng):
        z = rng.normal(size=1500)
        return *(np.exp(z) * (rng.lognormal(size=(2, 1500)) - np.exp(0.5))), z

    assert np.mean(pvalues(pycit.resit, design, 40) <= 0.05) < 0.2


def test_gcm_interval_covers():
    covered = 0
    for seed in range(200):
        x, y, z = curved(np.random.default_rng(seed))
        low, high = pycit.gcm(x, y + 2 * x, z).conf_int()
        covered += low < 2 < high
    assert 180 <= covered <= 198


def clustered(rng):
    cluster = np.repeat(np.arange(60), 8)
    z, x_noise, y_noise = rng.normal(size=(3, 60))[:, cluster]
    return z + x_noise, np.sin(z) + y_noise + rng.normal(size=480) / 2, z


@pytest.mark.parametrize("name", ["gcm", "rbpt", "cpi", "pcm", "wgcm"])
def test_clusters_restore_the_level(name):
    assert np.mean(pvalues(TESTS[name], clustered, 50, cluster=np.repeat(np.arange(60), 8)) <= 0.05) < 0.17


def test_repeats_and_folds_are_combined_validly():
    x, y, z = curved(np.random.default_rng(0))
    assert pycit.crt(x, y + x, z, n_repeats=3, rng=0).pvalue == 0.002
    assert pycit.crt(x, y + x, z, n_folds=3, rng=0).pvalue == 0.003
    single, repeated = (
        np.std([pycit.pcm(x, y + x / 2, z, n_repeats=k, rng=s).statistic for s in range(8)]) for k in (1, 9)
    )
    assert repeated < 0.7 * single


@pytest.mark.parametrize("sampler", ["conditional", "knockoff", "marginal"])
def test_cpi_samplers_on_gaussian_features(sampler):
    def design(rng, effect):
        z, own, noise = rng.normal(size=(3, 300))
        x = own if sampler == "marginal" else z + own
        return x, z + effect * x + noise, z

    options = {"learner": "linear", "sampler": sampler}
    assert np.mean(pvalues(pycit.cpi, lambda rng: design(rng, 0), 100, **options) <= 0.05) < 0.13
    assert np.mean(pvalues(pycit.cpi, lambda rng: design(rng, 1), 10, **options) <= 0.05) == 1


def test_the_sensitivity_figure_is_the_error_that_undoes_the_result():
    rx, noise = np.random.default_rng(0).normal(size=(2, 2000))
    ry = 0.2 * rx + noise
    result = pycit.gcm_from_residuals(rx, ry)
    bias = result.diagnostics["error_to_explain"] ** 2 * np.sqrt(np.mean(rx**2) * np.mean(ry**2))
    assert np.sqrt(2000) * np.mean(rx * ry - bias) / np.std(rx * ry) == pytest.approx(stats.norm.isf(0.025))


def test_diagnostics_match_their_population_values():
    rng = np.random.default_rng(0)
    z, own, noise = rng.normal(size=(3, 20_000))
    found = pycit.rbpt(z + own, z + 0.5 * own + noise, z, rng=0).diagnostics
    expected = {"r2_x": 0.5, "r2_y": 1 / 2.25, "r2_full": 1.25 / 2.25, "jensen_gap": 0.25}
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=0.02)
    treated = rng.random(20_000) < expit(3 * z)
    found = pycit.cpt(treated, noise, z, n_resamples=9, rng=0).diagnostics
    assert found["overlap"] == pytest.approx(np.mean(np.abs(expit(3 * z) - 0.5) < 0.45), abs=0.04)
    assert 0 < found["moved_share"] < 0.5


def panel(rng, n_units, n_rows):
    unit = np.repeat(np.arange(n_units), n_rows)
    x, y = rng.normal(size=n_units)[unit] + rng.normal(size=(2, len(unit)))
    return x, y, pd.DataFrame({"unit": pd.Categorical(unit), "w": rng.normal(size=len(unit))})


@pytest.mark.parametrize("name", ["gcm", "rbpt", "cpi", "pcm", "wgcm"])
@pytest.mark.parametrize("form", [pd.DataFrame, pd.get_dummies, lambda z: z.astype(float)])
def test_fixed_effects_are_adjusted_for_when_they_are_also_the_clusters(name, form):
    def design(rng):
        x, y, z = panel(rng, 30, 8)
        drift = rng.normal(size=(2, 30, 8)).cumsum(axis=2).reshape(2, -1) / 2
        return x + drift[0], y + drift[1], form(z)

    assert np.mean(pvalues(TESTS[name], design, 20, cluster=np.repeat(np.arange(30), 8)) <= 0.05) <= 0.25


@pytest.mark.parametrize("name", ["gcm", "wgcm", "cpt"])
def test_matched_pairs_hold_the_level_or_refuse(name):
    assert np.mean(pvalues(TESTS[name], lambda rng: panel(rng, 80, 2), 30) <= 0.05) <= 0.2
    with pytest.raises(ValueError, match="'unit' has about 2 rows a level"):
        TESTS[name](*panel(np.random.default_rng(0), 80, 2), n_folds=3)


def test_the_interval_agrees_with_a_repeated_test():
    x, y, z = curved(np.random.default_rng(0))
    result = pycit.gcm(x, y + 0.2 * x, z, n_repeats=4, rng=0)
    assert min(np.abs(result.conf_int(result.pvalue))) == pytest.approx(0, abs=1e-9)
