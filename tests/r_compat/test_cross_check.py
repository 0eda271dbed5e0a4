"""cross_check: its verdict on recorded numbers, and live wherever the R package is installed."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pycit.r_compat import CrossCheck, _cross_check, cross_check, gcm_test
from pycit.r_compat._cross_check import PACKAGE, compare
from pycit.r_compat._session import require

from tests.r_compat.test_gcm import CASES, draw, read


@pytest.fixture
def package():
    """Skips in CI too: the package is in neither Debian nor conda-forge."""
    try:
        require(PACKAGE)
    except ImportError as error:
        pytest.skip(str(error))


def recorded(name, error=(0, 0)):
    case = CASES[name]
    rx, ry = read(case["input"], "rx", "ry")
    ours = gcm_test(resid_x=rx, resid_y=ry, nsim=case["nsim"] or 499, rng=0)
    comparisons = compare("Recorded", np.add([case["statistic"], case["p_value"]], error), ours, 1e-10)
    return CrossCheck(comparisons=comparisons, result=ours, regr_method="gam", versions={"R": "4.3.3"})


@pytest.mark.parametrize("name", ["resid_alt", "resid_tiny_p", "multi_2x1", "multi_3x2"])
def test_rs_recorded_numbers_agree(name):
    check = pickle.loads(pickle.dumps(recorded(name)))
    assert check.agrees and json.loads(check.to_json())["agrees"] is True
    text = check.summary().as_text()
    assert "R and pycit agree" in text and "R 4.3.3" in text and f"{CASES[name]['statistic']:.8g}" in text


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("resid_alt", (1e-9, 0)),
        ("resid_alt", (0, 1e-9)),
        ("resid_alt", (np.nan, np.nan)),
        ("multi_2x1", (1e-9, 0)),
        ("multi_2x1", (0, 0.01)),
    ],
)
def test_a_wrong_number_is_reported(name, error):
    check = recorded(name, error)
    assert not check.agrees and "DISAGREE" in check.summary().as_text()
    assert [row["agrees"] for row in json.loads(check.to_json())["comparisons"]] == [e == 0 for e in error]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"regr_method": "forest"}, "regr_method must be"),
        ({"regr_method": "gam", "regr_pars": {"k": 3}}, "regr_pars"),
        ({"nsim": 0}, "nsim"),
    ],
)
def test_mistakes_are_named_before_r_starts(arguments, message):
    with pytest.raises(ValueError, match=message):
        cross_check(*draw(), **arguments)


@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize("method", ["gam", "kernel.ridge", "xgboost"])
def test_the_real_package_agrees(package, method, columns):
    if method == "xgboost" and tuple(map(int, require("xgboost").split("."))) >= (2, 1):
        pytest.skip("gcm.test fails with xgboost 2.1 and later")
    from rpy2.rinterface import evalr, globalenv

    x, y, z = draw(80)
    state = list(evalr("set.seed(7); .Random.seed", envir=globalenv))
    check = cross_check(np.column_stack([x, np.cos(x)])[:, :columns], y, z, regr_method=method, rng=0)
    assert check.agrees, check.summary()
    assert len(check.comparisons) == (4 if method == "xgboost" else 6)
    assert list(evalr(".Random.seed", envir=globalenv)) == state


@pytest.mark.parametrize(
    ("method", "parameters"),
    [("gam", {"numBasisFcts": 5}), ("kernel.ridge", {"sigma": 0.3, "lambdas.CV": [0.003, 0.3]})],
)
def test_parameters_reach_both_sides(package, method, parameters):
    check = cross_check(*draw(80), regr_method=method, regr_pars=parameters, learner="forest", rng=0)
    assert check.agrees, check.summary()
    assert check.comparisons[-2].r != pytest.approx(gcm_test(*draw(80), regr_method=method).statistic)


def test_formulas_factors_and_no_z(package):
    x, y, z = draw(80)
    frame = pd.DataFrame({"stop('x')": x + 3, "y": y + 3, "region": np.where(z > 0, "north", "south")})
    check = cross_check("y ~ `stop('x')` | region", data=frame, rng=0)
    assert check.agrees and check.regr_method == "kernel.ridge"
    assert cross_check("y ~ `stop('x')`", data=frame, rng=0).agrees
    with pytest.raises(ValueError, match="Try another regr_method"):
        cross_check("y ~ `stop('x')` | region", data=frame, regr_method="gam")


def test_the_real_package_catches_a_wrong_statistic(package, monkeypatch):
    def wrong(*arguments, **keywords):
        result = gcm_test(*arguments, **keywords)
        return replace(result, statistic=result.statistic * np.sqrt(79 / 80))

    monkeypatch.setattr(_cross_check, "gcm_test", wrong)
    assert not cross_check(*draw(80), regr_method="gam", rng=0).agrees
