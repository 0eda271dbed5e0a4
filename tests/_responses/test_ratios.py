"""Hazard, odds and rate ratios: against their definitions, and against the truth of simulated tables."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pytest import approx

import pycit
from pycit._engine.means import t_outcome
from pycit._responses import Hazard, ratios, regressions
from pycit.methods import TESTS
from pycit.results import Effect
from pycit.results.profile import Profile

OUTCOMES = {"Surv(time, event)": {}, "yes": {"scale": "odds_ratio"}, "count": {"scale": "ratio"}}
each_outcome = pytest.mark.parametrize("y", OUTCOMES)


def draw(n=600, effect=0.4, seed=0):
    r = np.random.default_rng(seed)
    z, arm = r.normal(size=n), r.choice(["a", "b", "c"], n)
    x = np.abs(z) + r.normal(size=n)
    linear = np.abs(z) - 1 + effect * x
    time, end = r.exponential(np.exp(-linear)), r.exponential(2 * np.exp(-0.5 * x))
    outcomes = {"yes": linear + r.logistic(size=n) > 0, "count": r.poisson(np.exp(linear))}
    design = {"g": r.integers(0, 30, n), "w": r.uniform(0.5, 2, n)}
    return pd.DataFrame(
        {"x": x, "z": z, "arm": arm, "time": np.minimum(time, end), "event": time <= end} | outcomes | design
    )


def fit(y, frame, x="x", **keywords):
    return pycit.gcm(f"{y} ~ {x} | z", data=frame, rng=0, **OUTCOMES[y], **keywords)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([2, 5, 1000]))
def test_the_hazards_scores_are_efrons_sum(seed, n_times):
    r = np.random.default_rng(seed)
    y = r.integers(1, n_times + 1, 30) * np.append(1, r.choice([1, -1], 29))
    y, (x, predictor), weights = y[Hazard.order(y)], r.normal(size=(2, 30)), r.uniform(0.5, 2, 30)
    total = 0.0
    for time in np.unique(y[y > 0]):
        tied = y == time
        for gone in np.arange(tied.sum()) / tied.sum():
            risks = weights * np.exp(predictor) * ((np.abs(y) >= time) - gone * tied)
            total += weights[tied] @ (x[tied] - risks @ x / risks.sum()) / tied.sum()
    terms = Hazard(y, weights).terms(predictor, x[:, None])
    assert (weights @ terms.scores[:, 0], weights @ terms.residuals) == approx((total, 0), abs=1e-10)


@each_outcome
@pytest.mark.parametrize("keywords", [{}, {"cluster": "g"}, {"weights": "w"}, {"n_folds": 3}])
def test_the_ratio_is_found_under_a_curved_confounder(y, keywords):
    result = pickle.loads(pickle.dumps(fit(y, draw(3000), **keywords)))
    assert abs(np.log(result.estimate) - 0.4) < 3 * result.std_error < 0.2
    assert_allclose(
        np.log(result.conf_int()) - np.log(result.estimate), np.array([-1, 1]) * 2 * result.std_error, rtol=0.15
    )
    assert "ratio" in result.summary().tables[1].as_text()


@each_outcome
def test_the_interval_excludes_one_exactly_when_the_test_rejects(y):
    for seed in range(4):
        result = fit(y, draw(200, 0.15, seed))
        if result.pvalue < 0.5:
            assert min(np.abs(np.log(result.conf_int(result.pvalue)))) == approx(0, abs=1e-6)


def test_a_stronger_test_leaves_a_limit_that_is_far_from_one():
    straight = Profile((-1.0, 4.0, 5.0, 6.0, 11.0), (6.0, 1.0, 0.0, -1.0, -6.0))
    ratio = Effect("ratio", np.exp(5), 1.0, is_ratio=True, profile=straight)
    assert np.log(ratios.tested(ratio, "two-sided", t_outcome(12.0, "two-sided", np.inf)).conf_int()) == approx(
        [5 - 1.96, 5 + 1.96], abs=1e-3
    )


def test_an_interval_stays_bounded_where_the_test_is_weaker_than_the_ratios_own():
    result = fit("count", draw(240, 0.2, 1), cluster="g")
    assert result.pvalue > 0.01 and 0.8 < result.conf_int(0.01)[0] < 1


@pytest.mark.parametrize("y", ["yes", "count"])
def test_the_scale_leaves_the_pvalue_alone(y):
    assert fit(y, draw()).pvalue == pycit.gcm(f"{y} ~ x | z", data=draw(), rng=0).pvalue


@each_outcome
def test_units_and_the_order_of_rows_change_nothing(y):
    frame = draw()
    other = frame.assign(x=frame.x * 1000 + 5, time=np.sqrt(frame.time)).sample(frac=1, random_state=0)
    assert np.log(fit(y, other).estimate) * 1000 == approx(np.log(fit(y, frame).estimate), rel=1e-4)


@each_outcome
def test_changing_the_reference_inverts_the_ratio(y):
    forth, back = (fit(y, draw(), f"C(arm, Treatment('{level}'))").effects() for level in "ab")
    assert forth.estimate["arm: b vs a"] * back.estimate["arm: a vs b"] == approx(1, abs=0.01)


@each_outcome
def test_no_events_in_one_arm_gives_a_one_sided_interval(y):
    r = np.random.default_rng(0)
    arm = np.arange(4000) % 2
    event = (r.random(4000) < 0.02) & (arm == 0)
    columns = {"x": arm, "z": r.normal(size=4000), "time": np.where(event, r.random(4000), 1)}
    result = fit(y, pd.DataFrame(columns | dict.fromkeys(["event", "yes", "count"], event)), time=False)
    # Wilson's limit for 0 of k events is 3.84 / k.
    assert result.estimate == 0 and result.conf_int() == approx((0, 3.84 / event.sum()), rel=0.3)
    assert "unbounded" in result.summary().as_text() and result.to_dict()["std_error"] is None


def test_one_heavy_row_far_out_in_x_leaves_the_ratio_finite():
    frame = draw(2000)
    frame.loc[0, ["x", "yes", "w"]] = -12, False, 20
    assert np.log(fit("yes", frame, weights="w").estimate) == approx(0.4, abs=0.1)


def test_the_level_holds_where_censoring_follows_x_and_hazards_cross():
    statistics = []
    for seed in range(30):
        r = np.random.default_rng(seed)
        z = r.normal(size=1500)
        x = z + r.normal(size=1500) > 0
        time, end = np.exp(np.exp(0.6 * z) * r.normal(size=1500)), r.exponential(np.where(x, 0.7, 6))
        y = np.rec.fromarrays([time <= end, np.minimum(time, end)], names=["status", "days"])
        statistics.append(pycit.gcm(x, y, z, rng=0).statistic)
    assert abs(np.mean(statistics)) < 0.5 and 0.6 < np.std(statistics) < 1.35


@each_outcome
def test_a_fit_on_some_of_many_rows_gives_nearly_the_same(y, monkeypatch):
    whole = fit(y, draw(12_000))
    monkeypatch.setattr(regressions, "ALWAYS_FITTED", 1000)
    part = fit(y, draw(12_000))
    assert 0 < abs(np.log(part.estimate / whole.estimate)) < whole.std_error / 2


def test_a_margin_is_a_factor():
    frame = draw(effect=0)
    low, high = fit("Surv(time, event)", frame).conf_int(0.1)
    assert fit("Surv(time, event)", frame, margin=max(high, 1 / low)).pvalue == approx(0.05, abs=1e-6)


@pytest.mark.parametrize("method", sorted(TESTS.keys() - {"gcm", "omnibus"}))
def test_other_tests_refuse_censored_times_and_imputations(method):
    with pytest.raises(ValueError, match=r"censored.*gcm or omnibus"):
        TESTS[method]("Surv(time, event) ~ x | z", data=draw(60))
    with pytest.raises(ValueError, match=r"imputations.*gcm or omnibus"):
        TESTS[method]("count ~ x | z", data=[draw(60)] * 2)


@pytest.mark.parametrize(
    ("formula", "keywords", "message"),
    [
        ("count ~ x", {"scale": "odds_ratio"}, "two values, and 'count'"),
        ("z ~ x", {"scale": "ratio"}, "not negative, and 'z'"),
        ("arm ~ x", {"scale": "ratio"}, "'arm' is not"),
        ("Surv(time, event) ~ x", {"scale": "odds_ratio"}, "leave out scale"),
        ("Surv(time, event) ~ x", {"margin": 0.2}, "must exceed 1"),
        ("Surv(time, event) ~ x", {"x_model": pycit.conditional.Gaussian(0, 1)}, "x_model must be a learner"),
    ],
)
def test_a_question_that_has_no_ratio_is_refused(formula, keywords, message):
    with pytest.raises(ValueError, match=message):
        pycit.gcm(formula, data=draw(100), **keywords)


@each_outcome
def test_a_group_is_the_test_on_its_rows(y):
    frame = draw()
    found = pycit.by_group(f"{y} ~ x | z", data=frame, by="arm", weights="w", **OUTCOMES[y])
    assert found["b"].estimate == approx(fit(y, frame[frame.arm == "b"], weights="w").estimate)


def test_a_group_with_no_events_is_not_read_as_all_events():
    frame = draw()
    frame["status"] = 1 + (frame.event & (frame.arm != "b"))
    assert "0 event(s)" in pycit.by_group("Surv(time, status) ~ x | z", data=frame, by="arm").refusals["b"]
