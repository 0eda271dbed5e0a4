"""Contrasts, pooled imputations and sensitivity, against least squares and the published formulas."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats

import pycit

LEAST_SQUARES = {"learner": "least_squares", "x_model": "least_squares", "in_sample": True, "reference": "normal"}


def draw(seed=0, n=300):
    r = np.random.default_rng(seed)
    a, b, own, noise = r.normal(size=(4, n))
    dose, x = np.digitize(a / 2 + r.normal(size=n), [-0.5, 0.5]), a / 3 + own
    frame = pd.DataFrame({"a": a, "b": b, "x": x, "y": 0.3 * x + 0.4 * dose + a / 3 + noise, "w": r.uniform(1, 3, n)})
    return frame.assign(dose=pd.Categorical.from_codes(dose, ["none", "low", "high"]), g=np.arange(n) % 2)


FRAME = draw()


def imputed(frame=FRAME, m=4, noise=1.0):
    r = np.random.default_rng(1)
    return [frame.assign(a=frame.a + noise * (frame.index % 3 == 0) * r.normal(size=len(frame))) for _ in range(m)]


@pytest.mark.parametrize("weights", [None, "w"])
def test_the_effects_are_those_of_one_regression_on_all_of_x(weights):
    ours = pycit.gcm("y ~ dose + x | a + b", data=FRAME, weights=weights, **LEAST_SQUARES).effects()
    theirs = smf.wls("y ~ dose + x + a + b", FRAME, weights=FRAME.w if weights else 1.0).fit(cov_type="HC0")
    assert ours.index.tolist() == ["dose: low vs none", "dose: high vs none", "x"]
    assert ours.columns.tolist() == ["estimate", "std_error", "ci_low", "ci_high", "pvalue"]
    assert_allclose(ours[["estimate", "std_error"]].T, [theirs.params[1:4], theirs.bse[1:4]])


def test_each_interval_inverts_its_own_test():
    result = pycit.gcm("y ~ dose | a", data=FRAME)
    for name, pvalue in result.effects().pvalue.items():
        assert result.effects(pvalue).ci_low[name] == approx(0, abs=1e-6)
    with pytest.raises(ValueError, match=r"see effects\(\)"):
        result.conf_int()


def test_the_summary_plot_and_json_have_every_row():
    figures = pytest.importorskip("matplotlib.figure")
    for keywords, y, scale in ({}, "y", "linear"), ({"scale": "odds_ratio"}, "I(y > 0)", "log"):
        result = pycit.gcm(f"{y} ~ dose | a", data=FRAME, **keywords)
        names, ax = result.effects().index.tolist(), result.plot(ax=figures.Figure().subplots())
        assert [label.get_text() for label in ax.get_yticklabels()] == names and ax.get_xscale() == scale
        assert [row["effect"] for row in json.loads(result.to_json())["effects"]] == names
        assert all(name in result.summary().as_text() for name in names)
        ax.figure.draw_without_rendering()


def test_a_column_that_the_others_determine_has_no_effect():
    rows = pycit.gcm("y ~ x + b + I(x + b) + w | a", data=FRAME).effects()
    assert rows.estimate.isna().tolist() == [True, True, True, False]


def test_a_categoricals_own_order_sets_the_sign_of_x_and_of_y():
    def status(values):
        return pd.Categorical.from_codes(1 * (values > 0), ["smoker", "quit"])

    result = pycit.gcm("y ~ x | a", data=FRAME.assign(x=status(FRAME.x), y=status(FRAME.y)))
    assert result.estimate == approx(pycit.gcm(1 * (FRAME.x > 0), 1 * (FRAME.y > 0), FRAME.a).estimate)
    assert result.effect.name == "x: quit vs smoker" and "Risk difference" in result.summary().as_text()


def test_an_ordered_category_is_its_places_unless_marked_nominal():
    frame = FRAME.assign(dose=FRAME.dose.cat.as_ordered(), place=FRAME.dose.cat.codes)
    for ordered in "y ~ dose | a", "dose ~ y | a":
        ours, theirs = (
            pycit.gcm(f, data=frame, alternative="greater") for f in (ordered, ordered.replace("dose", "place"))
        )
        assert (ours.estimate, ours.pvalue) == approx((theirs.estimate, theirs.pvalue))
    nominal = pycit.gcm("y ~ C(dose) | a", data=frame).effects()
    pd.testing.assert_frame_equal(nominal, pycit.gcm("y ~ dose | a", data=FRAME).effects())


@pytest.mark.parametrize(("y", "scale"), [("y", "difference"), ("I(y > 0)", "odds_ratio")])
def test_pooling_follows_rubin_and_barnard(y, scale):
    ours = pycit.gcm(f"{y} ~ x | a", data=imputed(), scale=scale)
    each = [pycit.gcm(f"{y} ~ x | a", data=frame, scale=scale).effect for frame in imputed()]
    estimates = [effect.coefficient for effect in each]
    between = 1.25 * np.var(estimates, ddof=1)
    total = between + np.mean([effect.std_error**2 for effect in each])
    df = 1 / ((between / total) ** 2 / 3 + 300 / (298 * 297 * (1 - between / total)))
    assert (ours.effect.coefficient, ours.std_error**2, ours.effect.df) == approx((np.mean(estimates), total, df))
    assert ours.pvalue == approx(2 * stats.t.sf(np.mean(estimates) / total**0.5, df))


def test_several_columns_are_pooled_by_d1():
    ours = pycit.gcm("y ~ dose | a", data=imputed())
    scores, correlations = zip(*(pycit.gcm("y ~ dose | a", data=frame).joint for frame in imputed()), strict=True)
    inverse, mean = np.linalg.inv(np.mean(correlations, axis=0)), np.mean(scores, axis=0)
    increase = 1.25 * np.trace(np.cov(np.transpose(scores)) @ inverse) / 2
    statistic, df = mean @ inverse @ mean / 2 / (1 + increase), 4 + 2 * (1 + (1 - 2 / 6) / increase) ** 2
    assert (ours.statistic, ours.pvalue) == approx((statistic, stats.f.sf(statistic, 2, df)))
    alike = pycit.gcm("y ~ dose | a", data=[FRAME] * 2, statistic="quadratic")
    assert alike.pvalue == approx(pycit.gcm("y ~ dose | a", data=FRAME, statistic="quadratic").pvalue)


def test_pooling_keeps_the_level_of_rare_events():
    r = np.random.default_rng(0)
    x = np.arange(1000) < 30
    frame = pd.DataFrame({"x": x, "y": ~x & (r.random(1000) < 0.03), "a": r.normal(size=1000)})
    alone, pooled = (pycit.gcm("y ~ x | a", data=data, time=False) for data in (frame, imputed(frame, noise=0.1)))
    assert abs(alone.estimate) > 3 * alone.std_error  # so Wald's test would reject
    assert pooled.pvalue == approx(alone.pvalue, abs=0.05) and pooled.pvalue > 0.2


def test_an_analysis_pools_each_row_and_adjusts_afterwards():
    found = pycit.by_group("y ~ x | a", data=imputed(), by="g", adjust="bonferroni")
    alone = pycit.gcm("y ~ x | a", data=[frame[frame.g == 1] for frame in imputed()])
    assert (found[1].estimate, found.pvalues_adjusted[1]) == approx((alone.estimate, 2 * alone.pvalue))
    compared = pycit.compare("y ~ x | a", data=imputed(), methods=["gcm", "resit"])
    assert list(compared.results) == ["gcm"] and "gcm or omnibus" in compared.refusals["resit"]


def test_the_robustness_value_and_benchmarks_are_cinelli_and_hazletts():
    ours = pycit.sensitivity("y ~ x | a + b", data=FRAME, benchmark="a", multiples=2, **LEAST_SQUARES)
    outcome, treatment = smf.ols("y ~ x + a + b", FRAME).fit(), smf.ols("x ~ a + b", FRAME).fit()
    f2 = outcome.tvalues.x**2 / outcome.df_resid
    assert (
        ours.robustness_value
        == ours.result.diagnostics["robustness_value"]
        == approx((np.sqrt(f2**2 + 4 * f2) - f2) / 2)
    )
    r2_x, r2_y = (fit.tvalues.a**2 / (fit.tvalues.a**2 + fit.df_resid) for fit in (treatment, outcome))
    share_x, r2_z = 2 * r2_x / (1 - r2_x), 2 * r2_x**2 / (1 - 2 * r2_x) / (1 - r2_x)
    share_y = (2**0.5 + r2_z**0.5) ** 2 / (1 - r2_z) * r2_y / (1 - r2_y)
    bias = outcome.bse.x * np.sqrt(share_y * share_x / (1 - share_x) * outcome.df_resid)
    assert ours.to_frame().loc["2 x a"][:3].tolist() == approx([share_x, share_y, outcome.params.x - bias])


@pytest.mark.parametrize("weights", [None, "w"])
def test_the_bound_is_the_bias_from_a_confounder_that_is_then_observed(weights):
    fits = [
        smf.wls(f, FRAME, weights=FRAME.w if weights else 1.0).fit()
        for f in ("x ~ b", "x ~ a + b", "y ~ x + b", "y ~ x + a + b")
    ]
    found = pycit.sensitivity("y ~ x | b", data=FRAME, weights=weights, **LEAST_SQUARES)
    assert found.bounds(1 - fits[1].ssr / fits[0].ssr, 1 - fits[3].ssr / fits[2].ssr).low == approx(fits[3].params.x)


def test_sensitivity_reports_a_chosen_contrast_of_imputations():
    figures = pytest.importorskip("matplotlib.figure")
    found = pycit.sensitivity(
        "y ~ dose | a + b", data=imputed(), effect="dose: high vs none", benchmark=["a", ["a", "b"]], multiples=[1, 50]
    )
    found = pickle.loads(pickle.dumps(found))
    frame = found.to_frame()
    assert (frame.low["robustness value"], frame.ci_low["robustness value of the interval"]) == approx((0, 0))
    assert frame.loc["50 x a"].isna().all() and "1 x a + b" in found.summary().as_text()
    assert json.loads(found.to_json())["robustness_value"] == found.robustness_value
    assert [tuple(frame.loc["1 x a", ["share_x", "share_y"]])] == next(
        list(zip(*line.get_data(), strict=True))
        for line in found.plot(ax=figures.Figure().subplots()).lines
        if line.get_label() == "1 x a"
    )


@pytest.mark.parametrize(
    ("formula", "keywords", "message"),
    [
        ("y ~ x | a", {"benchmark": "b"}, "benchmark.*'b'"),
        ("y ~ dose | a", {}, "'dose: low vs none'"),
        ("dose ~ x | a", {}, "needs an effect"),
        ("Surv(w, g) ~ x", {}, "censored"),
        ("g ~ x", {"scale": "ratio"}, "neither scale="),
    ],
)
def test_sensitivity_refuses_what_it_cannot_bound(formula, keywords, message):
    with pytest.raises(ValueError, match=message):
        pycit.sensitivity(formula, data=FRAME, **keywords)
