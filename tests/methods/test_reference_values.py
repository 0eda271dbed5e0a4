"""The tests' numbers against other people's: the RBPT authors' script, R's comets, and plain NumPy."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

import pycit
from pycit.conditional import Bernoulli, Gaussian

DATA = pd.read_csv(Path(__file__).parent / "data" / "one_dataset.csv")
AUTHORS = json.loads((Path(__file__).parent / "data" / "one_dataset.json").read_text())
LAW = Gaussian(mean=lambda z: (z @ AUTHORS["b"]) ** 2 + AUTHORS["theta"], scale=1)
X, Y, Z, HELD = DATA.x.to_numpy(), DATA.y.to_numpy(), DATA[["z1", "z2", "z3"]].to_numpy(), DATA.test.to_numpy()


def as_authors(test, learner="linear", **options):
    return test("y ~ x | z1 + z2 + z3", data=DATA, learner=learner, test_size=DATA.test, rng=0, **options)


def residual(target, z):
    return target - LinearRegression().fit(z, target).predict(z)


@pytest.mark.parametrize("learner", ["linear", make_pipeline(LinearRegression())])
@pytest.mark.parametrize(
    ("key", "test", "options"),
    [
        ("stfr_squared", pycit.stfr, {}),
        ("stfr_absolute", pycit.stfr, {"loss": "absolute"}),
        ("gcm", pycit.gcm, {"x_model": "linear"}),
        ("rbpt_squared", pycit.rbpt, {"x_model": LAW}),
        ("rbpt_absolute", pycit.rbpt, {"x_model": LAW, "loss": "absolute"}),
        ("rbpt_absolute", pycit.rbpt, {"x_model": LAW, "loss": lambda y, prediction: abs(y - prediction)}),
    ],
)
def test_closed_form_pvalues_match_the_authors(key, test, options, learner):
    assert as_authors(test, learner, **options).pvalue == pytest.approx(AUTHORS[key], abs=1e-10)


@pytest.mark.parametrize(
    ("key", "test", "options"),
    [
        ("resit_greater_20000", pycit.resit, {"x_model": "linear", "studentize": False, "alternative": "greater"}),
        ("crt_absolute_20000", pycit.crt, {"x_model": LAW, "loss": "absolute"}),
        ("cpt_absolute_5000", pycit.cpt, {"x_model": LAW, "loss": "absolute"}),
    ],
)
def test_resampled_pvalues_match_the_authors(key, test, options):
    expected, their_draws = AUTHORS[key], int(key.rsplit("_", 1)[1])
    error = np.sqrt(expected * (1 - expected) * (1 / their_draws + 1 / 40_000))
    assert as_authors(test, n_resamples=40_000, **options).pvalue == pytest.approx(expected, abs=3 * error)


@pytest.mark.parametrize(
    ("x", "statistic", "expected"),
    [
        ("bp", "quadratic", 21.8016283),
        ("s1 + s2 + s3 + s4 + s5 + s6", "quadratic", 83.64431768),
        ("s1 + s2 + s3 + s4 + s5 + s6", "max", 8.16472167),
    ],
)
def test_gcm_matches_comets_on_diabetes(x, statistic, expected):
    data = load_diabetes(as_frame=True).frame
    options = {"learner": "linear", "x_model": "linear", "in_sample": True, "statistic": statistic}
    assert pycit.gcm(f"target ~ {x} | .", data=data, **options).statistic == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(alpha=30)])
@pytest.mark.parametrize("permutation", ["marginal", "conditional"])
@pytest.mark.parametrize("kind", ["one", "two", "factor"])
def test_coinp_closed_form_equals_refits_on_the_same_permutations(model, permutation, kind, monkeypatch):
    monkeypatch.setattr("pycit.methods._coinp._REFITS_A_TASK", 128)
    x = {"one": X, "two": np.column_stack([X, np.sin(X * Y)]), "factor": pd.qcut(X, 3, list("abc"))}[kind]
    options = {"permutation": permutation, "loss": "absolute", "n_resamples": 12, "rng": 1}
    closed = pycit.coinp(x, Y, Z, learner=model, **options)
    refitted = pycit.coinp(x, Y, Z, learner=make_pipeline(model), **options)
    assert "closed form" in closed.settings["y given x and z"]
    assert "closed form" not in refitted.settings["y given x and z"]
    assert closed.statistic == pytest.approx(refitted.statistic, rel=1e-9)
    np.testing.assert_allclose(closed.null_distribution, refitted.null_distribution, rtol=1e-9)


@pytest.mark.parametrize("test", [pycit.crt, pycit.cpt])
def test_the_line_kernel_equals_batched_predictions(test):
    quick, general = (as_authors(test, m, x_model=LAW) for m in ("linear", make_pipeline(LinearRegression())))
    np.testing.assert_allclose(quick.null_distribution, general.null_distribution, rtol=1e-10)


def test_rbpt_sums_over_a_binary_x_with_the_log_loss():
    x, y = (np.median(X) < X) * 1.0, (np.median(Y) < Y) * 1
    both, chance = np.column_stack([x, Z]), stats.norm.cdf(Z[HELD, 0])
    model = LogisticRegression(C=np.inf, tol=1e-12, solver="newton-cholesky").fit(both[~HELD], y[~HELD])
    g = [model.predict_proba(np.column_stack([np.full(HELD.sum(), v), Z[HELD]])) for v in (0, 1)]
    h, rows = g[0] * (1 - chance[:, None]) + g[1] * chance[:, None], np.arange(HELD.sum())
    scores = np.log(model.predict_proba(both[HELD])[rows, y[HELD]] / h[rows, y[HELD]])
    law = Bernoulli(prob=lambda z: stats.norm.cdf(z[:, 0]))
    result = pycit.rbpt(x, y, Z, learner="linear", x_model=law, loss="log", test_size=HELD)
    assert result.statistic == pytest.approx(np.sqrt(len(scores)) * scores.mean() / scores.std(), abs=1e-6)
    assert result.estimate == pytest.approx(scores.mean(), abs=1e-8)


def test_rbpt2_regresses_g_over_training_and_unlabeled_rows():
    extra_z = np.random.default_rng(0).normal(size=(50, 3))
    extra = np.column_stack([extra_z[:, 0] ** 2, extra_z])
    both = np.column_stack([X, Z])
    g = LinearRegression().fit(both[~HELD], Y[~HELD])
    known = np.vstack([both[~HELD], extra])
    h = LinearRegression().fit(known[:, 1:], g.predict(known))
    scores = (Y[HELD] - h.predict(Z[HELD])) ** 2 - (Y[HELD] - g.predict(both[HELD])) ** 2
    options = {"learner": "linear", "h_learner": "linear", "test_size": HELD, "unlabeled": (extra[:, 0], extra_z)}
    assert pycit.rbpt2(X, Y, Z, **options).estimate == pytest.approx(scores.mean(), rel=1e-9)


def test_clustered_gcm_sums_scores_by_cluster():
    cluster, scores = np.arange(len(X)) % 17, residual(X, Z) * residual(Y, Z)
    shares = residual(X, Z) ** 2 / (residual(X, Z) ** 2).sum()
    statistic = scores.sum() / np.linalg.norm(np.bincount(cluster, scores - shares * scores.sum())) * np.sqrt(16 / 17)
    result = pycit.gcm(X, Y, Z, learner="linear", x_model="linear", in_sample=True, cluster=cluster, reference="normal")
    assert result.pvalue == pytest.approx(2 * stats.t.sf(abs(statistic), 16), rel=1e-9)


def test_the_interval_and_the_equivalence_test_invert_gcm():
    rx, ry = residual(X, Z), residual(Y, Z)
    result = pycit.gcm_from_residuals(rx, ry)
    assert result.estimate == pytest.approx(np.linalg.lstsq(np.column_stack([X, Z, np.ones(len(X))]), Y)[0][0])
    for end in result.conf_int(0.1):
        assert pycit.gcm_from_residuals(rx, ry - end * rx).pvalue == pytest.approx(0.1)
    margin = np.abs(result.conf_int(0.1)).max()
    assert pycit.gcm_from_residuals(rx, ry, margin=margin).pvalue == pytest.approx(0.05)


def test_kgcm_and_the_distilled_statistic_follow_their_formulas():
    x, y, z = X[:200], Y[:200], Z[:200]
    scores, distances = residual(x, z) * residual(y, z), pdist(stats.zscore(z), "sqeuclidean")
    kernel = np.exp(-squareform(distances) / (2 * np.median(distances)))
    options = {"learner": "linear", "x_model": "linear", "in_sample": True}
    assert pycit.kgcm(x, y, z, **options).statistic == pytest.approx(scores @ kernel @ scores / 200, rel=1e-4)
    law, train = Gaussian(mean=0.5, scale=1), LinearRegression().fit(Z[~HELD], Y[~HELD])
    distilled = pycit.crt(X, Y, Z, learner="linear", x_model=law, statistic="distilled", test_size=HELD)
    ry = Y[HELD] - train.predict(Z[HELD])
    assert distilled.statistic == pytest.approx(abs((X[HELD] - 0.5) @ ry))
    assert np.sqrt(np.mean(distilled.null_distribution**2)) == pytest.approx(np.linalg.norm(ry), rel=0.08)


def test_resit_reports_spearmans_correlation():
    rx, ry = np.round(residual(X, Z)), np.round(residual(Y, Z))
    result = pycit.resit_from_residuals(rx, ry, studentize=False)
    assert result.statistic == pytest.approx(stats.spearmanr(rx, ry).statistic)


def test_the_largest_of_independent_columns_follows_sidak():
    rx, ry = np.split(np.random.default_rng(3).normal(size=(3000, 5)), [4], axis=1)
    result = pycit.gcm_from_residuals(rx, ry, n_resamples=20_000, rng=0)
    assert result.pvalue == pytest.approx(1 - (1 - 2 * stats.norm.sf(result.statistic)) ** 4, abs=0.015)
