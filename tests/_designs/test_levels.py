"""Simulated size and power on dependent rows, declared or not."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import pycit
from pycit.methods import TESTS


def autoregression(rng, rho, *shape):
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=(*shape[:-1], shape[-1] + 100)))[..., 100:]


def clusters(sizes, treated):
    def design(rng):
        unit = np.repeat(np.arange(len(sizes)), sizes)
        return (rng.permutation(len(sizes)) < treated)[unit], rng.normal(size=len(sizes))[unit], {"cluster": unit}

    return design


def crossed(rng):
    firm, year = np.divmod(np.arange(300), 15)
    x, y = rng.normal(size=(2, 20))[:, firm] + rng.normal(size=(2, 15))[:, year]
    return x, y, {"cluster": np.column_stack([firm, year])}


def shared_shocks(rng):
    unit, year = np.divmod(np.arange(600), 30)
    x, y = rng.normal(size=(2, 30))[:, year] + autoregression(rng, 0.5, 2, 20, 30).reshape(2, -1)
    return x, y, {"cluster": unit, "time": year}


def series(rng):
    return *2 * autoregression(rng, 0.85, 2, 300), {"time": np.arange(300)}


def survey(rng):
    x, y = rng.normal(size=(2, 1200))
    chance = np.where(x * y > 0, 0.5, 0.15)
    kept = rng.random(1200) < chance
    return 3 * x[kept], 3 * y[kept], {"weights": 1 / chance[kept]}


def size(design, reps, test=pycit.gcm_from_residuals, declared=True, **options):
    pvalues = []
    for seed in range(reps):
        rng = np.random.default_rng(seed)
        x, y, keywords = design(rng)
        x, y = x + (x.dtype != bool) * rng.normal(size=len(x)) / 2, y + rng.normal(size=len(y)) / 2
        question = (x - x.mean(), y - y.mean()) if test is pycit.gcm_from_residuals else (x, y, rng.normal(size=len(x)))
        pvalues.append(test(*question, rng=seed, **(keywords if declared else {}), **options).pvalue)
    return np.mean(np.array(pvalues) <= 0.05)


DESIGNS = [clusters([150] + [8] * 19, 10), clusters([10] * 30, 3), crossed, shared_shocks, series, survey]


@pytest.mark.parametrize("design", DESIGNS)
def test_the_variance_holds_the_level_where_that_of_independent_rows_fails(design):
    assert size(design, 200) <= 0.09
    assert size(design, 20, declared=False) >= 0.2


@pytest.mark.parametrize("design", DESIGNS)
def test_so_does_the_default_learner(design):
    assert size(design, 40, pycit.gcm) <= 0.15


@pytest.mark.parametrize("name", TESTS)
def test_a_series_needs_no_keyword(name):
    assert size(series, 12, TESTS[name], declared=False) <= 0.25
    x, y, z = autoregression(np.random.default_rng(0), 0.8, 3, 400)
    assert "taken as time" in TESTS[name](x, y, z, rng=0).summary().as_text()
    assert not any("taken as" in note for note in TESTS[name](x, y, z, rng=0, time=False).notes)


@pytest.mark.parametrize("noise", [0, 1])
def test_a_switch_from_before_to_after_is_no_sorted_table(noise):
    def design(rng):
        return np.arange(400) > 200, autoregression(rng, 0.9, 400) + noise * rng.normal(size=400), {}

    assert size(design, 30, pycit.gcm) <= 0.15 < 0.25 < size(design, 20, pycit.gcm, time=False)


@pytest.mark.parametrize("keys", [["x"], ["y"], ["arm", "y"], ["site", "arm", "y"], ["site", "x"]])
@pytest.mark.parametrize("x", ["x", "arm"])
def test_sorting_a_table_changes_nothing(keys, x):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": rng.normal(size=600), "z": rng.normal(size=600), "site": rng.choice(list("abcdef"), 600)}
    )
    frame = frame.assign(arm=frame.x > 0, y=frame.x + frame.x**2 / 4 + frame.z + rng.normal(size=600))
    if x == "arm" and "x" in keys:
        frame["y"] = frame.arm + frame.z + rng.normal(size=600)  # or the order would reveal a variable left out
    results = [pycit.gcm(f"y ~ {x} | z + site", data=table) for table in (frame, frame.sort_values(keys))]
    assert results[1].statistic == pytest.approx(results[0].statistic, rel=1e-9)


def test_repeated_units_are_taken_as_clusters():
    rng = np.random.default_rng(0)
    unit = rng.permutation(np.arange(600) % 100)
    x, y, z = rng.normal(size=(3, 100))[:, unit]
    found, declared = (pycit.gcm(x, y + np.sin(np.arange(600)), z, **keywords) for keywords in ({}, {"cluster": unit}))
    assert found.pvalue == pytest.approx(declared.pvalue) and "taken as clusters" in found.notes[0]


def test_random_walks_are_refused_and_their_differences_tested():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 2)).cumsum(axis=0), columns=["x", "y"])
    with pytest.warns(pycit.PycitWarning, match="too persistent"):
        assert pycit.gcm("y ~ x", data=frame).pvalue > 0.05
    frame.index = pd.date_range("2020", periods=500)
    with pytest.raises(ValueError, match=r"too persistent.*diff\(y\)"):
        pycit.gcm("y ~ x", data=frame)
    assert pycit.gcm("diff(y) ~ diff(x)", data=frame).settings["times"].startswith("499 in order")


@pytest.mark.parametrize(("n", "drift"), [(30, 0), (100, 2)])
def test_short_or_steadily_rising_walks_are_taken_as_series(n, drift):
    walks = (np.random.default_rng(0).normal(size=(40, 2, n)) + drift).cumsum(axis=2)
    with pytest.warns(pycit.PycitWarning, match="too persistent"):
        assert np.mean([pycit.gcm(x, y).pvalue <= 0.05 for x, y in walks]) <= 0.1


def test_a_table_sorted_along_a_curve_is_no_series():
    for x, z, noise in np.random.default_rng(0).normal(size=(5, 3, 400)):
        x = np.sort(x)
        assert pycit.gcm(x, x + x**2 + noise / 2, z).pvalue < 1e-4


def test_lags_stay_within_units_and_skip_no_period():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"unit": np.arange(240) // 12, "year": np.arange(240) % 12, "x": rng.normal(size=240)})
    frame = frame.assign(y=rng.normal(size=240)).sample(200, random_state=0)
    earlier = frame.assign(year=frame.year + 2)
    joined = frame.merge(earlier, how="left", on=["unit", "year"], suffixes=("", "_before")).eval(
        "change = y - y_before"
    )
    with pytest.warns(pycit.PycitWarning, match="missing value"):
        ours = pycit.gcm("diff(y, 2) ~ lag(x, 2)", data=frame, cluster="unit", time="year")
        expected = pycit.gcm("change ~ x_before", data=joined, cluster="unit", time="year")
    assert (ours.nobs, ours.pvalue) == (expected.nobs, pytest.approx(expected.pvalue))
    with pytest.raises(ValueError, match="several rows of one unit have the same time"):
        pycit.gcm("y ~ lag(x)", data=frame, time="year")


def test_weights_reach_any_estimator_that_takes_them():
    rng = np.random.default_rng(0)
    z, kind = rng.normal(size=900), rng.random(900) < 0.5
    # The rows of no weight have the opposite curve, so an unweighted fit leaves it in both residuals.
    x, y = np.where(kind, 2, -2) * np.sign(z) + rng.normal(size=(2, 900))
    tree, weights = make_pipeline(StandardScaler(), DecisionTreeRegressor(max_depth=1)), np.where(kind, 1, 1e-6)
    for learner in (tree, "boosting", "auto"):
        assert (
            abs(pycit.gcm(x, y, np.sign(z), learner=learner, x_model=learner, weights=weights, rng=0).estimate) < 0.15
        )
    with pytest.raises(ValueError, match=r"KNeighborsRegressor.* takes no sample_weight"):
        pycit.gcm(x, y, z, learner=KNeighborsRegressor(), weights=weights)


def test_simulated_responses_keep_a_series_dependence():
    x, y, z = autoregression(np.random.default_rng(0), 0.9, 3, 400)
    naive, default = (pycit.simulate_size(x, y, z, n_sim=40, rng=0, **options) for options in ({"time": False}, {}))
    assert naive.rate > 0.25 and default.rate < 0.15


def test_a_design_passes_through_by_group():
    x, y, keywords = shared_shocks(np.random.default_rng(0))
    frame = pd.DataFrame({"x": x, "y": y, "unit": keywords["cluster"], "year": keywords["time"], "w": 2 + np.sin(x)})
    design = {"cluster": "unit", "time": "year", "weights": "w"}
    found = pycit.by_group("y ~ x", data=frame, by=frame.unit < 10, **design)
    assert found[True].pvalue == pytest.approx(pycit.gcm("y ~ x", data=frame[frame.unit < 10], **design).pvalue)


def short_panel(seed, rho, units=40, periods=8):
    """x and y are independent series with unit effects; x spreads out over time."""
    rng = np.random.default_rng(seed)
    x, y = series = rng.normal(size=(2, units, periods))
    for t in range(1, periods):
        series[..., t] += rho * series[..., t - 1]
    series += rng.normal(size=(2, units, 1))
    unit, time = np.divmod(np.arange(units * periods), periods)
    return pd.DataFrame({"x": x.ravel() * (1 + time), "y": y.ravel(), "unit": unit, "time": time})


def test_a_panels_interval_ends_where_its_test_would_reject():
    for seed in range(5):
        result = pycit.gcm("y ~ x | C(unit)", data=short_panel(seed, 0.9), cluster="unit", time="time")
        assert min(map(abs, result.conf_int(result.pvalue))) < 1e-6


@pytest.mark.parametrize(
    ("z", "order", "shape"),
    [
        ("C(unit)", ["unit", "time"], (40, 8)),
        ("C(unit)", ["time", "unit"], (300, 3)),
        ("C(unit) + C(time)", ["y"], (48, 5)),
        ("C(unit)", ["lot"], (300, 6)),
    ],
)
def test_fixed_effects_of_an_undeclared_panel_are_taken_as_clusters(z, order, shape):
    def clustered(seed, rho):
        frame = short_panel(seed, rho, *shape).assign(lot=lambda rows: np.random.default_rng(0).random(len(rows)))
        result = pycit.gcm(f"y ~ x | {z}", data=frame.eval("x = x / (1 + time)").sort_values(order))
        return "taken as clusters" in " ".join(result.notes)

    assert all(clustered(seed, 0.95) for seed in range(5))
    assert sum(clustered(seed, 0.0) for seed in range(10)) <= 3


def test_a_refusal_says_where_undeclared_clusters_came_from():
    with pytest.raises(ValueError, match=r"its own split.*'unit', which were taken as clusters"):
        pycit.wgcm("y ~ x | C(unit)", data=short_panel(0, 0.95, periods=12), n_folds=8, rng=0)


def test_a_panel_of_one_period_is_its_clusters():
    x, y, z = np.random.default_rng(0).normal(size=(3, 200))
    unit = np.arange(200) // 4
    assert pycit.gcm(x, y, z, cluster=unit, time=np.ones(200)).pvalue == pycit.gcm(x, y, z, cluster=unit).pvalue


def test_a_lag_stays_within_the_stratum_of_by_group():
    unit, year = np.divmod(np.arange(120), 40)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 2)), columns=["x", "y"]).assign(
        unit=unit, year=year
    )
    found = pycit.by_group("y ~ lag(x) | year", data=frame, by="unit", rng=0)
    assert found[1].pvalue == pycit.gcm("y ~ lag(x) | year", data=frame[unit == 1]).pvalue
