import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, stats
from scipy.optimize import approx_fprime

import pycit
from pycit._data import as_sample
from pycit.analysis import null_surface
from pycit.analysis.null_copula import _tetrachoric_terms
from pycit.analysis.null_residuals import ResidualNull
from pycit.analysis.null_strata import StrataNull
from pycit.results.simulation import _judge_size, rejection_rate

LINEAR = {"learner": "linear", "x_model": "linear"}
RUN = {"rng": 0, "n_jobs": 1}
Z, A, B = np.random.default_rng(0).normal(size=(3, 240))
X, Y = Z**2 + A, Z**2 + B


@pytest.mark.parametrize("effect", [0, 1])
@pytest.mark.parametrize("design", ["quadratic", "interaction"])
def test_a_bad_analysis_is_told_from_a_good_one(design, effect):
    a, b, *z = np.random.default_rng(1).normal(size=(7, 500))
    surface, z = (z[0] ** 2, z[:1]) if design == "quadratic" else (z[0] * z[1], z)
    question = surface + a, surface + z[-1] + effect * a + b, np.transpose(z)
    bad = pycit.simulate_size(*question, n_sim=30, **LINEAR, **RUN)
    assert bad.rate > 0.5 and bad.verdict.startswith("Rejects too often")
    assert pycit.simulate_size(*question, n_sim=150, **RUN).rate < 0.12


def test_the_null_keeps_the_surface_and_the_spread_but_not_the_effect():
    scale = np.where(Z > 0, 2, 0.5)
    null, rng = ResidualNull(as_sample(X, Z**2 + scale * B + 0.5 * A, Z)), np.random.default_rng(0)
    noise = np.array([null.draw(rng).y.values[:, 0] for _ in range(200)]) - Z**2
    assert np.sqrt(np.mean(noise.mean(axis=0) ** 2)) < 0.4 * np.std(Z**2)
    assert abs(np.mean(noise * A)) < 0.05
    assert noise[:, Z > 0.5].std() > 2 * noise[:, Z < -0.5].std()


@pytest.mark.parametrize(
    "y", [Y > 1, np.where(Y > 1, 7.0, 3.0), np.array(list("abc"))[np.digitize(Y, [0, 2])], Y.clip(0).round()]
)
def test_discrete_responses_keep_their_values_and_their_tie_to_z(y):
    sample = as_sample(X, y, Z)
    null, rng = ResidualNull(sample), np.random.default_rng(0)
    drawn, real = np.array([null.draw(rng).y.values[:, 0] for _ in range(50)]), sample.y.values[:, 0]
    assert set(drawn.ravel()) <= set(real)
    for rows in (abs(Z) < 1, abs(Z) >= 1):
        assert drawn[:, rows].mean() == pytest.approx(real[rows].mean(), abs=0.25 * real.std())


@pytest.mark.parametrize("null", ["residuals", "strata"])
@pytest.mark.parametrize("binary", [False, True])
def test_clusters_stay_whole(null, binary):
    cluster = np.tile(np.arange(60), 4)
    x, y = A[cluster] + 0.3 * A[::-1], 2 * B[cluster] + 0.5 * B[::-1]
    sample = as_sample(x, y > 0 if binary else y, Z[cluster], cluster=cluster)
    responses, rng = {"residuals": ResidualNull, "strata": StrataNull}[null](sample), np.random.default_rng(0)
    drawn = np.concatenate([responses.draw(rng).y.values.reshape(4, 60) for _ in range(20)], axis=1)
    assert np.corrcoef(drawn)[0, 1] > 0.6
    assert pycit.simulate_size(sample, null=null, n_sim=100, **LINEAR, **RUN).rate < 0.15


def _dependent_rows(kind, rng, n=480):
    """A design's keywords, and normal noise of which neighbouring rows have a correlation of 0.6."""
    if kind == "series":
        return {"time": np.arange(n)}, signal.lfilter([0.8], [1, -0.6], rng.normal(size=n))
    group = np.arange(n) // 8
    noise = 0.6**0.5 * rng.normal(size=n // 8)[group] + 0.4**0.5 * rng.normal(size=n)
    return {"cluster" if kind == "clusters" else "time": group}, noise


@pytest.mark.parametrize("kind", ["clusters", "series", "periods"])
def test_classes_are_as_dependent_as_the_real_ones(kind):
    rng = np.random.default_rng(0)
    (design, noise), (x, z) = _dependent_rows(kind, rng), rng.normal(size=(2, 480))
    null = ResidualNull(as_sample(x, 1.0 * (z + noise > 0), z, **design))
    drawn = np.array([null.draw(rng).y.values[:, 0] for _ in range(100)]) - stats.norm.cdf(z)
    real = (z + noise > 0) - stats.norm.cdf(z)
    assert np.mean(drawn[:, 1:] * drawn[:, :-1]) == pytest.approx(np.mean(real[1:] * real[:-1]), rel=0.2)


def test_the_tetrachoric_series_gives_the_bivariate_normal_covariance():
    first, second = _tetrachoric_terms(np.array([0.1, 0.7]))
    both = stats.multivariate_normal(cov=[[1, 0.6], [0.6, 1]]).cdf(stats.norm.ppf([0.1, 0.7]))
    assert first * second @ 0.6 ** np.arange(1, len(first) + 1) == pytest.approx(both - 0.07, abs=1e-5)


@pytest.mark.parametrize("kind", ["clusters", "series", "weights"])
def test_the_spread_follows_z_and_the_weights_in_any_design(kind):
    rng = np.random.default_rng(0)
    x, z, u, noise = rng.normal(size=(4, 480))
    design, noise, u = ({"weights": np.exp(u)}, noise, u) if kind == "weights" else (*_dependent_rows(kind, rng), z)
    null = ResidualNull(as_sample(x, np.exp(u / 2) * noise, z, **design))
    spread = np.std([null.draw(rng).y.values[:, 0] for _ in range(50)], axis=0)
    assert np.polyfit(u, np.log(spread), 1)[0] == pytest.approx(0.5, abs=0.12)


def test_weights_that_follow_x_do_not_make_the_responses_depend_on_it():
    x, rng = A > 0, np.random.default_rng(0)
    null = ResidualNull(as_sample(x, Z + np.where(x, 3, 1) * B, Z, weights=1.0 + x))
    spread = np.std([null.draw(rng).y.values[:, 0] for _ in range(50)], axis=0)
    assert spread[x].mean() == pytest.approx(spread[~x].mean(), rel=0.15)


def test_strata_shuffle_y_on_the_papers_grid():
    drawn = StrataNull(as_sample(X, Y, Z)).draw(np.random.default_rng(0))
    grid = np.linspace(Z.min(), Z.max(), 22)[1:-1]
    z, y = drawn.z.values[:, 0], drawn.y.values[:, 0]
    assert (z == grid[abs(Z[:, None] - grid).argmin(axis=1)]).all()
    assert all(sorted(y[z == value]) == sorted(Y[z == value]) for value in grid) and np.mean(y == Y) < 0.2
    with pytest.raises(ValueError, match="null='residuals'"):
        pycit.simulate_size(X, Y, np.random.default_rng(1).normal(size=(240, 12)), null="strata")


def test_power_follows_the_normal_approximation():
    found = pycit.simulate_power(X, Y + A, Z, effects=[0.3, 0.15], n_sim=250, **RUN)
    shift = found.effects * np.sqrt(240) * A.std() / (A + B).std()
    assert found.effects.tolist() == [0, 0.15, 0.3]
    assert found.power == pytest.approx(stats.norm.sf(1.96 - shift) + stats.norm.sf(1.96 + shift), abs=0.12)
    assert found.verdict.endswith("is 0.3.")
    assert "not real" in pycit.simulate_power(X, Y, Z, effects=1, n_sim=20, **LINEAR, **RUN).verdict


def test_power_against_a_shape_and_in_log_odds():
    curved = {"effects": [0.6], "shape": lambda x, z: x**2, "n_sim": 30, **RUN}
    assert pycit.simulate_power(A, Y, Z, method="rbpt", **curved).power[1] > 0.9
    assert pycit.simulate_power(A, Y, Z, **curved).power[1] < 0.5
    binary = pycit.simulate_power(A, Y > 1, Z, effects=[1.5], n_sim=30, **RUN)
    assert binary.power[1] > 0.9 and "log odds" in binary.unit


@pytest.mark.parametrize("method", pycit.methods.TESTS)
def test_every_test_runs_without_z(method):
    assert (pycit.simulate_size(A[:60], B[:60], method=method, n_sim=2, **RUN).pvalues > 0).all()


def test_reports_and_seeds():
    import joblib

    frame = pd.DataFrame({"<b>": X, "y": Y, "z": Z})
    size = pycit.simulate_size("<b>", "y", "z", data=frame, n_sim=10, n_jobs=1)
    with joblib.parallel_config(backend="threading"):
        again = pycit.simulate_size("<b>", "y", "z", data=frame, n_sim=10, rng=size.seed, n_jobs=2)
    assert again.to_dict() == size.to_dict() and size.to_frame()["rejected"].mean() == size.rate
    power = pycit.simulate_power("<b>", "y", "z", data=frame, effects=[1], n_sim=10, rng=size.seed, n_jobs=1)
    assert (power.pvalues[0] == size.pvalues).all() and power.to_frame().loc[1, "power"] == 1
    figure = pytest.importorskip("matplotlib.figure").Figure()
    for result in (size, power):
        assert json.loads(pickle.loads(pickle.dumps(result)).to_json())["verdict"] == result.verdict
        assert "&lt;b&gt;" in result.summary().as_html()
        assert "imulated" in result.plot(ax=figure.add_subplot()).get_title()


@given(st.integers(0, 50), st.integers(1, 50))
@settings(derandomize=True, deadline=None, max_examples=25)
def test_the_interval_is_clopper_and_pearsons(count, others):
    exact = stats.binomtest(count, count + others)
    found = rejection_rate(np.repeat([0.01, 0.5, np.nan], [count, others, 3]), 0.05)
    assert found == pytest.approx((exact.statistic, *exact.proportion_ci()))


@pytest.mark.parametrize(
    ("count", "n", "words"),
    [(20, 400, "Holds"), (4, 400, "Conservative"), (70, 1000, "Rejects slightly"), (1, 20, "Inconclusive")],
)
def test_verdicts(count, n, words):
    assert _judge_size(np.repeat([0.01, 0.5], [count, n - count]), 0.05).startswith(words)


def test_the_fit_has_the_right_gradient_and_ignores_its_chunks(monkeypatch):
    z, cluster = np.column_stack([Z, A])[:60], np.arange(60) % 17
    data, logs = (z, z @ z.T, 1.0 * (cluster[:, None] == cluster), Y[:60, None]), np.linspace(-1, 0.5, 5)
    numeric = approx_fprime(logs, lambda at: null_surface._negative_log_likelihood(at, *data)[0], 1e-6)
    assert null_surface._negative_log_likelihood(logs, *data)[1] == pytest.approx(numeric, abs=1e-3)
    whole = null_surface.smooth(z, Y[:60, None], cluster).fitted
    monkeypatch.setattr(null_surface, "_CHUNK_ROWS", 7)
    assert null_surface.smooth(z, Y[:60, None], cluster).fitted == pytest.approx(whole, abs=1e-6)


@pytest.mark.parametrize("bad", [{"n_sim": 0}, {"null": "x"}, {"alpha": 2}, {"margin": 1}, {"lerner": "x"}])
def test_bad_keywords_are_named(bad):
    with pytest.raises((ValueError, TypeError), match=next(iter(bad))):
        pycit.simulate_size(X, Y, Z, **bad)


@pytest.mark.parametrize("bad", [{"effects": []}, {"effects": "1"}, {"effects": [np.nan]}, {"shape": lambda x, z: 1}])
def test_bad_effects_are_named(bad):
    with pytest.raises((ValueError, TypeError), match=next(iter(bad))):
        pycit.simulate_power(X, Y, Z, **{"effects": [1]} | bad)


def test_censored_times_are_not_drawn_as_numbers():
    with pytest.raises(ValueError, match="censored times, which a simulation cannot draw"):
        pycit.simulate_size("Surv(days, died) ~ x", data={"days": np.exp(B), "died": Z > 0, "x": A}, n_sim=5)


def test_imputations_are_refused_by_name():
    with pytest.raises(ValueError, match="list of imputations, and a simulation takes one"):
        pycit.simulate_size("y ~ x", data=[{"x": X, "y": Y}] * 2)
