"""gcm_test against recorded runs of R's gcm.test. None of this needs R."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pycit.r_compat import gcm_test
from pycit.r_compat._gcm_test import standardised
from pycit.r_compat._regressions import _sample_as_r

import pycit
from pycit._designs.summands import products

RECORDED = Path(__file__).parent / "data" / "r_gcm"
CASES = {case["name"]: case for case in json.loads((RECORDED / "expected.json").read_text())["cases"]}


def read(file, *roles):
    table = pd.read_csv(RECORDED / file)
    return [table.filter(regex=rf"^{role}\d").to_numpy() for role in roles]


def draw(n=100, seed=0):
    z, x, y = np.random.default_rng(seed).normal(size=(3, n))
    return x + z**2, y + z**2, z


@pytest.mark.parametrize("name", CASES)
def test_recorded_residuals_give_rs_numbers(name):
    case = CASES[name]
    # Without Z, R takes x and y as they are for the residuals.
    rx, ry = read(case.get("residuals", case["input"]), "r?x", "r?y")
    result = gcm_test(resid_x=rx, resid_y=ry, nsim=case["nsim"] or 499, rng=0)
    assert result.statistic == pytest.approx(case["statistic"], abs=1e-10)
    published = pycit.gcm_from_residuals(rx, ry, reference="normal")
    assert published.statistic == pytest.approx(case["statistic"], abs=1e-10)
    assert result.reject is case["reject"]
    if case["nsim"] is None:
        assert result.pvalue == pytest.approx(case["p_value"], rel=1e-10, abs=0)
    else:
        error = np.sqrt(2 * case["p_value"] * (1 - case["p_value"]) / case["nsim"])
        assert result.pvalue == pytest.approx(case["p_value"], abs=3 * error)


def test_rs_own_multipliers_give_its_p_value_exactly():
    case = CASES["multi_2x2_multipliers"]
    rx, ry = read(case["input"], "rx", "ry")
    null = np.abs(read(case["multipliers"], "g")[0].T @ standardised(products(rx, ry))).max(axis=1)
    exceed = np.sum(null >= gcm_test(resid_x=rx, resid_y=ry).statistic)
    assert (1 + exceed) / 100 == pytest.approx(case["p_value"], abs=1e-10)


@pytest.mark.parametrize("name", [n for n, c in CASES.items() if c["regr_method"] in ("gam", "kernel.ridge")])
def test_recorded_data_give_rs_numbers(name):
    case = CASES[name]
    tolerance = {"gam": 1e-5, "kernel.ridge": 1e-8}[case["regr_method"]]
    x, y, z = read(case["input"], "x", "y", "z")
    result = gcm_test(x, y, z, regr_method=case["regr_method"], regr_pars=case["regr_pars"])
    assert result.statistic == pytest.approx(case["statistic"], abs=tolerance)
    assert result.pvalue == pytest.approx(case["p_value"], rel=10 * tolerance, abs=0)
    assert result.reject is case["reject"]
    assert_allclose(result.residuals, read(case["residuals"], "rx", "ry"), atol=tolerance)


def test_knots_are_thinned_with_rs_generator():
    # In R: set.seed(1); head(sample(2500, 2000))
    assert {1017, 679, 2177, 930, 1533, 471} <= set(_sample_as_r(2500) + 1)


def test_without_z_the_data_are_centred():
    x, y = read("z_null_uncentred.csv", "x", "y")
    products = (x - x.mean()) * (y - y.mean())
    expected = np.sqrt(len(x)) * products.mean() / products.std()
    assert gcm_test(x + 3, y + 3).statistic == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("method", ["gam", "kernel.ridge"])
@settings(max_examples=8, derandomize=True, deadline=None)
@given(seed=st.integers(0, 999))
def test_each_way_of_asking_gives_one_answer(method, seed):
    x, y, z = draw(60, seed)
    result = gcm_test(x, y, z, regr_method=method)
    rx, ry = result.residuals
    others = [
        gcm_test(y, x, z, regr_method=method),
        gcm_test(None, y, z, resid_x=rx, regr_method=method),
        gcm_test(x, None, z, resid_y=ry, regr_method=method),
        gcm_test(resid_x=rx, resid_y=ry),
    ]
    assert_allclose([other.statistic for other in others], result.statistic, atol=1e-8)


def test_several_columns_take_the_largest_pair():
    x, y, z = draw()
    xs = np.column_stack([x, np.sin(y)])
    result = gcm_test(xs, y, z, regr_method="gam", nsim=99)
    pairs = [abs(gcm_test(column, y, z, regr_method="gam").statistic) for column in xs.T]
    assert result.statistic == pytest.approx(max(pairs))
    again = gcm_test(xs, y, z, regr_method="gam", nsim=99, rng=result.seed)
    assert len(result.null_distribution) == 99
    assert np.array_equal(again.null_distribution, result.null_distribution)


def test_gam_takes_a_binary_z():
    x, y, z = draw()
    group = z > 0
    rx, ry = (v - np.where(group, v[group].mean(), v[~group].mean()) for v in (x, y))
    expected = gcm_test(resid_x=rx, resid_y=ry).statistic
    assert gcm_test(x, y, group, regr_method="gam").statistic == pytest.approx(expected)


@pytest.mark.parametrize("y_columns", [1, 2])
def test_an_exact_function_of_z_gives_one(y_columns):
    rng = np.random.default_rng(0)
    y, z = rng.normal(size=(100, y_columns)), rng.normal(size=(100, 2))
    with pytest.warns(pycit.PycitWarning):
        assert gcm_test(z.sum(axis=1), y, z, regr_method="gam").pvalue == 1


def test_the_result_keeps_names_and_dropped_rows():
    frame = pd.DataFrame(dict(zip(["dose", "pain", "age"], draw(), strict=True)))
    frame.loc[0, "age"] = np.nan
    with pytest.warns(pycit.PycitWarning, match="age"):
        result = gcm_test(frame.dose, frame.pain, frame.age, regr_method="gam", alpha=0.999)
    result = pickle.loads(pickle.dumps(result))
    assert (result.nobs, result.n_dropped, result.to_dict()["reject"]) == (99, 1, True)
    assert "pain is independent of dose given age" in result.summary().as_text()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"regr_method": None}, "regr_method must be"),
        ({"regr_method": "xgboost"}, "resid_x"),
        ({"regr_pars": {"sigma": 1}}, "takes numBasisFcts; got 'sigma'"),
        ({"regr_pars": [1]}, "regr_pars must be a dict"),
        ({"regr_method": "kernel.ridge", "regr_pars": {"lambda": -1}}, "one positive number"),
        ({"regr_method": "kernel.ridge", "regr_pars": {"lambdas.CV": []}}, "positive numbers"),
        ({"Z": np.random.default_rng(1).normal(size=(100, 60))}, "120 basis functions"),
        ({"resid_x": ["a", "b"] * 50}, "must be numbers"),
        ({"nsim": 0}, "nsim"),
        ({"nsim": 10**8}, "10,000,000"),
        ({"alpha": 5}, "alpha"),
        ({"Y": None}, "resid_y"),
        ({"Y": np.arange(50)}, "50"),
        ({"X": "y ~ x | z"}, "pycit.gcm"),
    ],
)
def test_mistakes_are_named(changes, message):
    arguments = dict(zip("XYZ", draw(), strict=True)) | {"regr_method": "gam"} | changes
    with pytest.raises((ValueError, TypeError), match=message):
        gcm_test(**arguments)
