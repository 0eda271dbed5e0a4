import dataclasses
import json
import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from pycit.results import Effect, Result


def make_result(**changes):
    fields = {
        "method": "gcm",
        "title": "Generalised covariance measure (GCM)",
        "statistic": 2.5,
        "statistic_name": "studentised mean",
        "pvalue": 0.0124,
        "reference": "standard normal",
        "alternative": "two-sided",
        "x_names": ("minority",),
        "y_names": ("premium",),
        "z_names": ("risk", "region"),
        "nobs": 1200,
        "n_dropped": 7,
        "n_train": 960,
        "n_test": 240,
        "seed": 4242,
        "null_distribution": None,
        "reference_law": ("t", math.inf),
        "settings": {"Split": "5 folds", "Learner": "auto (spline)"},
        "diagnostics": {"r2_y": 0.5, "largest_weight": np.float32(3)},
    }
    return Result(**fields | changes)


def ratio_effect(rx, ry):
    a, b = rx * ry, rx * rx
    moments = np.cov(a, b, ddof=0) / len(a) / b.mean() ** 2
    return Effect("slope", a.mean() / b.mean(), 1.0, ratio_moments=tuple(moments.flat[[0, 1, 3]]))


def gcm_pvalue(rx, ry):
    products = rx * ry
    return 2 * stats.norm.sf(abs(products.mean()) / products.std() * len(rx) ** 0.5)


@pytest.mark.parametrize("copy", [lambda result: result, lambda result: pickle.loads(pickle.dumps(result))])
def test_a_result_cannot_be_changed(copy):
    draws, diagnostics = np.arange(5.0), {"r2_y": 0.5}
    result = copy(make_result(null_distribution=draws, residuals=(draws, draws), diagnostics=diagnostics))
    draws[0] = diagnostics["r2_y"] = 9
    assert result.null_distribution[0] == 0 and result.diagnostics == {"r2_y": 0.5}
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.pvalue = 0.5
    for array in (result.null_distribution, *result.residuals):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1
    for mapping in (result.settings, result.diagnostics):
        with pytest.raises(TypeError):
            mapping["new"] = 1


@pytest.mark.parametrize(("df", "law"), [(math.inf, stats.norm()), (7, stats.t(7))])
def test_wald_interval_equals_scipys(df, law):
    interval = make_result(effect=Effect("slope", 3.0, 0.5, df)).conf_int(0.1)
    assert interval == pytest.approx(3 + 0.5 * np.array(law.interval(0.9)))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 1000), st.floats(-50, 50), st.sampled_from([0.01, 0.05, 0.3]))
def test_fieller_interval_ends_where_the_test_starts_to_reject(seed, slope, alpha):
    rx, noise = np.random.default_rng(seed).normal(size=(2, 80))
    ry = slope * rx + noise * (1 + abs(rx))
    effect = ratio_effect(rx, ry)
    low, high = effect.conf_int(alpha)
    assert low < effect.estimate < high
    assert [gcm_pvalue(rx, ry - end * rx) for end in (low, high)] == pytest.approx([alpha, alpha], rel=1e-6)


def test_fieller_interval_is_unbounded_when_one_row_carries_x():
    rx, ry = np.random.default_rng(0).normal(size=(2, 50))
    rx[0] = 1e3
    assert min(gcm_pvalue(rx, ry - slope * rx) for slope in (-1e9, 1e9)) > 0.05
    result = make_result(effect=ratio_effect(rx, ry))
    assert result.conf_int() == (-math.inf, math.inf)
    assert json.loads(result.to_json())["conf_int"] == [None, None]
    assert "unbounded" in result.summary().as_text()


def test_a_test_without_an_estimand_says_so():
    result = make_result(method="cpt")
    assert not hasattr(result, "estimate") and not hasattr(result, "std_error")
    with pytest.raises(ValueError, match="cpt result has no estimand"):
        result.conf_int()
    assert list(result.to_frame()) == ["statistic", "pvalue", "nobs"]


@pytest.mark.parametrize("alpha", [0, 1, 95, math.nan, "0.05", None])
def test_a_bad_alpha_is_named(alpha):
    with pytest.raises((ValueError, TypeError), match="alpha"):
        make_result(effect=Effect("slope", 1, 1)).conf_int(alpha)


def test_to_dict_survives_strict_json():
    result = make_result(
        statistic=np.inf, nobs=np.int64(30), diagnostics={"r2_x": np.nan}, null_distribution=np.zeros(99)
    )
    record = result.to_dict()
    assert json.loads(json.dumps(record, allow_nan=False)) == record == json.loads(result.to_json())
    assert (record["statistic"], record["nobs"], record["diagnostics"]) == (None, 30, {"r2_x": None})
    assert record["monte_carlo_error"] == pytest.approx(stats.binom(99, 0.0124).std() / 99)


def test_frame_and_repr_hold_the_main_numbers():
    result = make_result(effect=Effect("slope", 2.0, 0.5))
    assert repr(result) == "Result(method='gcm', statistic=2.500, pvalue=0.0124, nobs=1200)"
    expected = [2.5, 0.0124, 2, 0.5, 1.020018, 2.979982, 1200]
    assert list(result.to_frame().loc["gcm"]) == pytest.approx(expected)


def test_results_import_nothing_heavy():
    heavy = "{'pandas', 'statsmodels', 'scipy.stats', 'matplotlib', 'joblib'}"
    script = f"import sys, pycit.results, pycit.analysis; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
