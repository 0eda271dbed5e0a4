import csv
import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multitest_methods_names

import pycit
from pycit.analysis.adjustment import adjusted, check_adjust, strictest_threshold
from pycit.methods import TESTS

LINEAR = {"learner": "linear", "x_model": "linear"}


def make_data(n=240):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd"))
    data["b"] += 0.5 * data.a
    data["site"] = rng.choice(["P", "Q", "R"], n)
    data["y"] = data.a + 1.5 * (data.site == "Q") + rng.normal(size=n)
    return data


@pytest.fixture
def data():
    return make_data()


def numbers(result):
    return result.statistic, result.pvalue, result.nobs


def test_screen_equals_least_squares_by_hand(data):
    found = pycit.screen(data, "y", ["a", "b", "c"], given="d", in_sample=True, rng=0, **LINEAR)
    pvalues = []
    for name in "abc":
        z = np.c_[np.ones(len(data)), data[[other for other in "abcd" if other != name]]]
        pair = data[[name, "y"]].to_numpy()
        products = (pair - z @ np.linalg.lstsq(z, pair)[0]).prod(axis=1)
        pvalues.append(2 * stats.norm.sf(abs(products.mean()) / products.std() * len(data) ** 0.5))
    frame = found.to_frame()
    assert list(frame.pvalue) == pytest.approx(pvalues, rel=1e-8, abs=0)
    assert list(frame.pvalue_adjusted) == pytest.approx(stats.false_discovery_control(pvalues), rel=1e-8, abs=0)
    assert found.rejected == ("a",) == tuple(frame.index[frame.rejected])


def test_a_category_or_a_group_is_one_row(data):
    found = pycit.screen(data, "y", ["a", "site", {"rest": ["c", "b"]}, ["d", "c"]], rng=0)
    assert found.names == ("a", "site", "rest", "c + d") and found.rejected == ("a", "site")
    row = found["rest"]
    assert (row.x_names, row.z_names) == (("b", "c"), ("a", "d", "site"))
    assert numbers(row) == numbers(pycit.gcm("y ~ b + c | a + d + site", data=data, rng=row.seed))


@settings(derandomize=True, deadline=None, max_examples=6)
@given(st.permutations(["a", "b", "c", "site"]), st.permutations([*"abcdy", "site"]))
def test_no_row_depends_on_the_order_of_features_or_columns(features, columns):
    data = make_data()
    one = pycit.screen(data, "y", ["a", "b", "c", "site"], rng=3).to_frame()
    other = pycit.screen(data[columns], "y", features, rng=3).to_frame()
    pd.testing.assert_frame_equal(one, other.loc[one.index], check_exact=True)


def test_workers_containers_and_the_reported_seed_change_nothing(data):
    polars = pytest.importorskip("polars")
    first = pycit.screen(data, "y", n_jobs=1)
    for table, n_jobs in ((data, 2), (polars.from_pandas(data), 1), (data.to_dict("list"), 1)):
        assert pycit.screen(table, "y", rng=first.seed, n_jobs=n_jobs).to_dict() == first.to_dict()
    arrays = pycit.screen(data[list("abcd")].to_numpy(), data.y.to_numpy(), rng=0)
    assert arrays.names == ("x1", "x2", "x3", "x4") and arrays.rejected == ("x1",)


def test_unusable_features_say_why_and_leave_the_rest_unchanged(data):
    spoilt = data.assign(
        flat=0.1,
        id=[f"case {i}" for i in range(len(data))],
        day=pd.date_range("2020", periods=len(data)),
        empty=np.nan,
        leak=2 * data.y,
    )
    with pytest.warns(pycit.PycitWarning, match="No test conditions on") as caught:
        found = pycit.screen(spoilt, "y", rng=0)
    assert len(caught) == 1
    frame, clean = found.to_frame(), pycit.screen(data, "y", rng=0).to_frame()
    pd.testing.assert_frame_equal(frame.loc[clean.index], clean)
    reasons = {
        "flat": "constant",
        "id": "an id",
        "day": "dates",
        "empty": "missing",
        "leak": "same",
    }
    for name, reason in reasons.items():
        assert reason in frame.note[name] and np.isnan(frame.pvalue[name])
    with pytest.raises(KeyError, match="constant"):
        found["flat"]


@pytest.mark.parametrize(
    "analyse",
    [
        lambda data, **options: pycit.screen(data, "y", **options),
        lambda data, **options: pycit.by_group("y ~ a | b", data=data, by="site", **options),
        lambda data, **options: pycit.compare("y ~ a | b + site", data=data, methods=["gcm", "crt"], **options),
    ],
    ids=["screen", "by_group", "compare"],
)
class TestEveryAnalysis:
    def test_missing_cells_give_one_warning_and_the_complete_rows_result(self, analyse, data):
        data.loc[:9, "a"] = data.loc[5:14, "b"] = np.nan
        data.loc[20, "site"] = None
        with pytest.warns(pycit.PycitWarning, match="16 of 240 rows") as caught:
            found = analyse(data, rng=0)
        assert len(caught) == 1 and caught[0].filename == __file__
        pd.testing.assert_frame_equal(found.to_frame(), analyse(data.dropna(), rng=0).to_frame())
        with pytest.raises(ValueError, match="16 of 240 rows"):
            analyse(data, missing="raise")

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"lerner": "linear"}, "Did you mean 'learner'"),
            ({"n_steps": 5}, "belongs to coinp, cpt"),
            ({"learner": "froest"}, "learner"),
            ({"x_model": 3}, "x_model"),
            ({"n_folds": 1}, "n_folds"),
            ({"alternative": "up"}, "alternative"),
            ({"n_resamples": 0}, "n_resamples"),
            ({"missing": "skip"}, "missing"),
            ({"alpha": 5}, "alpha"),
            ({"n_jobs": 0}, "n_jobs"),
            ({"rng": "seed"}, "rng"),
            ({"cluster": "sight"}, "Did you mean 'site'"),
        ],
    )
    def test_a_bad_keyword_is_an_error(self, analyse, data, options, message):
        with pytest.raises((ValueError, TypeError), match=message):
            analyse(data, **options)

    def test_an_equivalence_test_is_not_reported_as_one_of_independence(self, analyse, data):
        found = analyse(data, margin=0.5, rng=0)
        assert found[found.names[0]].null_text in found.null_hypothesis

    def test_every_output_holds_the_rows(self, analyse, data):
        found = pickle.loads(pickle.dumps(analyse(data, rng=12345)))
        frame, rows = found.to_frame(), json.loads(found.to_json())["rows"]
        assert [row["name"] for row in rows] == list(frame.index) == list(found)
        assert [row["pvalue"] for row in rows] == list(frame.pvalue) == [found[name].pvalue for name in found]
        table = list(csv.reader(io.StringIO(found.summary().tables[1].as_csv())))
        assert [float(row[2]) for row in table[1:]] == pytest.approx(list(frame.pvalue), rel=0.01, abs=0)
        assert "12345" in found._repr_html_() and "y is independent of" in str(found.summary())
        with pytest.raises(TypeError):
            found.results["new"] = None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"features": ["a", "sight"]}, "features: there is no column 'sight'"),
        ({"features": ["a", "y"]}, "both features and y"),
        ({"features": ["a", "b"], "given": ["b"]}, "both features and given"),
        ({"features": ["a", {"a": ["b", "c"]}]}, "listed twice"),
        ({"features": {"none": []}}, "has no columns"),
        ({"features": []}, "no features"),
        ({"given": "y"}, "both given and y"),
        ({"adjust": "hold"}, "adjust must be"),
        ({"method": "gmc"}, "not a test"),
    ],
)
def test_a_bad_screen_is_refused(data, arguments, message):
    with pytest.raises(ValueError, match=message):
        pycit.screen(data, "y", **arguments)


def test_resamples_rise_only_where_the_threshold_needs_them(data):
    options = {"features": list("abcd"), "method": "crt", "adjust": "holm", "alpha": 0.002, "rng": 0} | LINEAR
    found = pycit.screen(data, "y", **options)
    assert found.rejected == ("a",)
    assert [len(found[name].null_distribution) for name in "ac"] == [19_999, 999]
    with pytest.warns(pycit.PycitWarning, match="n_resamples=99 cannot"):
        assert len(pycit.screen(data, "y", n_resamples=99, **options)["a"].null_distribution) == 99


@pytest.mark.parametrize("adjust", sorted(set(multitest_methods_names) - {"lfdr"}))
@pytest.mark.parametrize("n_tests", [1, 2, 30])
def test_the_strictest_threshold_is_rejected_among_null_rows(adjust, n_tests):
    smallest = 0.999999 * strictest_threshold(n_tests, check_adjust(adjust), 0.05)
    assert adjusted([smallest] + [1.0] * (n_tests - 1), adjust, 0.05)[0] <= 0.05


def test_each_stratum_equals_its_own_test_with_holms_adjustment(data):
    formula = "y ~ a | scale(b) + c"
    found = pycit.by_group(formula, data=data, by="site", rng=0)
    for site, stratum in data.groupby("site"):
        assert numbers(found[site]) == numbers(pycit.gcm(formula, data=stratum, rng=found[site].seed))
    frame = found.to_frame().sort_values("pvalue")
    holm = np.maximum.accumulate(frame.pvalue * [3, 2, 1]).clip(upper=1)
    assert list(frame.pvalue_adjusted) == pytest.approx(list(holm), abs=0)
    fewer = pycit.by_group(formula, data=data[data.site != "P"], by="site", rng=0)
    assert numbers(fewer["R"]) == numbers(found["R"])


def test_strata_take_their_own_part_of_every_input(data):
    data = data.assign(pair=np.arange(len(data)) // 2).set_axis(range(500, 500 - len(data), -1))
    held_out = (data.pair % 2 == 0).to_numpy()
    options = {"test_size": held_out, "rng": 0}
    expected = pycit.by_group(
        "y ~ a | .", data=data[["y", "a", "b", "site", "pair"]], by="site", cluster="pair", **options
    )
    assert expected["Q"].z_names == ("b",) and expected["Q"].n_test == held_out[data.site == "Q"].sum()
    for inputs, keywords in (
        (("a", "y", ["b"]), {"data": data, "by": data.site, "cluster": data.pair}),
        ((data.a, data.y, [data.b]), {"by": list(data.site), "cluster": data.pair.to_numpy()}),
        ((list(data.a), data.y.to_numpy(), data[["b"]]), {"by": data.site, "cluster": list(data.pair)}),
    ):
        found = pycit.by_group(*inputs, **keywords, **options)
        assert list(found.to_frame().pvalue) == list(expected.to_frame().pvalue)
    with pytest.raises(ValueError, match="indexes"):
        pycit.by_group(data.a, data.y, by=data.site.reset_index(drop=True))
    with pytest.raises(ValueError, match="rows"):
        pycit.by_group("y ~ a", data=data, by=np.arange(239) % 2)
    with pytest.raises(ValueError, match="largest stratum of by has 1"):
        pycit.by_group("y ~ a", data=data, by="c")


def test_unlabeled_rows_go_to_their_own_stratum(data):
    extra = make_data(600).drop(columns="y")
    found = pycit.by_group("y ~ a | b", data=data, by="site", method="rbpt2", unlabeled=extra, rng=0)["P"]
    alone = pycit.rbpt2("y ~ a | b", data=data[data.site == "P"], unlabeled=extra[extra.site == "P"], rng=found.seed)
    assert numbers(found) == numbers(alone)


def test_unusable_strata_say_why(data):
    data["half"] = (data.index >= 10).astype(int)
    data.loc[data.site == "P", "a"] = 1.0
    found = pycit.by_group("y ~ a | b", data=data, by=["site", "half"], rng=0)
    frame = found.to_frame()
    assert frame.index.names == ["site", "half"] and set(found.results) == {("Q", 1), ("R", 1)}
    assert "constant" in frame.note["P", 1] and "at least 20" in frame.note["Q", 0]
    assert frame.pvalue_adjusted.min() == pytest.approx(2 * frame.pvalue.min(), abs=0)
    assert "P, 1 [" in str(found.summary())


def test_compare_equals_each_test_alone(data):
    found = pycit.compare("y ~ b | a + site", data=data, rng=5)
    assert found.names == tuple(TESTS) and not found.refusals and "pvalue_adjusted" not in found.to_frame()
    for name, test in TESTS.items():
        assert found[name].to_dict() == test("y ~ b | a + site", data=data, rng=5).to_dict()


def test_compare_passes_a_keyword_to_the_tests_that_take_it(data):
    found = pycit.compare(data.b, data.y, data.a, methods=["gcm", "cpt"], n_steps=3, alternative="less", rng=0)
    assert numbers(found["gcm"]) == numbers(pycit.gcm(data.b, data.y, data.a, alternative="less", rng=0))
    assert numbers(found["cpt"]) == numbers(pycit.cpt(data.b, data.y, data.a, n_steps=3, rng=0))


def test_compare_never_ignores_clusters(data):
    found = pycit.compare("y ~ b | a", data=data, methods=["gcm", "cpt"], cluster=data.index // 4, rng=0)
    assert list(found.results) == ["gcm"] and "independent rows" in found.refusals["cpt"]


def test_plots_show_each_rows_numbers(data):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    found = pycit.screen(data.rename(columns={"b": r"$\b$"}), "y", rng=0)
    frame = found.to_frame()
    effects, pvalues = figure.subplots(2)
    assert found.plot(ax=effects) is effects and found.plot("pvalues", ax=pvalues) is pvalues
    intervals = np.array(effects.collections[0].get_segments())[:, :, 0]
    assert np.array_equal(intervals, frame[["ci_low", "ci_high"]].dropna())
    assert effects.get_yticklabels()[-1].get_text() == "site (rejected; no estimate)"
    assert list(pvalues.lines[0].get_xdata()) == list(-np.log10(frame.pvalue_adjusted[frame.rejected]))
    figure.savefig(io.BytesIO())


def test_the_standardized_plot_does_not_depend_on_units(data):
    first, second = pytest.importorskip("matplotlib.figure").Figure().subplots(2)
    pycit.screen(data, "y", rng=0).plot("standardized", ax=first)
    pycit.screen(data.assign(a=1000 * data.a), "y", rng=0).plot("standardized", ax=second)
    assert np.allclose(first.collections[0].get_segments(), second.collections[0].get_segments())


def test_different_estimands_are_named_and_not_plotted_on_one_scale(data):
    found = pycit.compare("y ~ a | b", data=data, methods=["gcm", "rbpt"], rng=0)
    assert all(f"Estimand for {name}:" in str(found.summary()) for name in found)
    assert "p-value" in found.plot(ax=pytest.importorskip("matplotlib.figure").Figure().subplots()).get_xlabel()


def test_a_slope_and_a_gap_in_loss_have_columns_of_their_own(data):
    found = pycit.compare("y ~ a | b", data=data, methods=["gcm", "rbpt"], rng=0)
    frame = found.to_frame()
    assert frame.estimate.dropna().to_dict() == {"gcm": found["gcm"].estimate}
    assert frame.risk_gap.dropna().to_dict() == {"rbpt": found["rbpt"].estimate} and "Risk gap" in str(found.summary())
    assert "risk_gap" not in pycit.compare("y ~ a | b", data=data, methods=["rbpt", "stfr"], rng=0).to_frame()


def test_a_categorys_contrasts_are_shown(data):
    found = pycit.screen(data, "y", ["a", "site"], rng=0)
    effects = found.effects()
    assert list(effects.index) == [("a", "a"), ("site", "site: Q vs P"), ("site", "site: R vs P")]
    assert list(effects.estimate) == pytest.approx([1, 1.5, 0], abs=0.35) and "site: Q vs P" in str(found.summary())
    halves = pycit.by_group("y ~ site | a", data=data.assign(u=data.b > 0, v=1), by=["u", "v"], rng=0).effects()
    assert halves.index.names == ["u", "v", "effect"] and len(halves) == 4


def test_ratios_are_drawn_on_a_log_axis(data):
    found = pycit.screen(data.assign(y=data.y > 0.5), "y", list("abc"), scale="odds_ratio", rng=0)
    ax = found.plot(ax=pytest.importorskip("matplotlib.figure").Figure().subplots())
    assert (
        ax.get_xscale() == "log"
        and ax.get_xlabel().startswith("Odds ratio")
        and list(ax.lines[-1].get_xdata()) == [1, 1]
    )
    with pytest.raises(ValueError, match="ratios"):
        found.plot("standardized", ax=ax)


def _small_panel():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 2)), columns=["x", "y"])
    return frame.assign(unit=np.arange(120) // 4, year=np.arange(120) % 4, half=np.arange(120) // 60)


def test_the_rows_that_a_lag_cannot_reach_are_not_reported_as_missing():
    frame = _small_panel()
    frame.loc[2, "x"] = np.nan
    with pytest.warns(pycit.PycitWarning, match="^1 of 120 rows have a missing value in 'x'"):
        pycit.by_group("y ~ x | lag(y)", data=frame, by="half", cluster="unit", time="year", rng=0)


def test_a_design_keyword_of_none_asks_for_nothing():
    found = pycit.compare("y ~ x", data=_small_panel(), methods="cpt", cluster=None, rng=0)
    assert found["cpt"].pvalue == pycit.cpt("y ~ x", data=_small_panel(), rng=0).pvalue


@pytest.mark.parametrize("asked", [{"y": "y ~ x"}, {"features": ["log(x)"]}, {"given": "C(year)"}, {"data": "y ~ x"}])
def test_a_screen_says_that_it_takes_no_formula(asked):
    with pytest.raises((ValueError, TypeError), match="screen takes names, not a formula"):
        pycit.screen(**{"data": _small_panel(), "y": "y"} | asked)
