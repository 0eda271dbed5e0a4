"""With linear learners, the numbers are R's and DoubleML's: as recorded, and live where those are installed."""

import json

import numpy as np
import pytest
from pytest import approx

import pycit
from tests._responses.data.record import COX_CASES, FILE, SHARES, from_doubleml, from_r, imputations, matched, table

AS_R = {"learner": "least_squares", "x_model": "least_squares", "in_sample": True, "reference": "normal"}


@pytest.fixture(scope="module", params=["recorded", "live"])
def r(request):
    if request.param == "recorded":
        return json.loads(FILE.read_text())["r"]
    from tests.r_compat.test_session import need_r

    need_r("survival", "mitools")
    return from_r()


@pytest.mark.parametrize("case", COX_CASES)
def test_the_score_and_the_hazard_ratio_are_coxphs(r, case):
    theirs, keywords = {key: value[0] for key, value in r[case].items()}, {"data": table(case), "weights": "w"}
    ours = pycit.gcm("Surv(time, event) ~ x | a + b", **keywords, **AS_R)
    assert ours.statistic == approx(theirs["z"], abs=1e-6)
    assert (np.log(ours.estimate), ours.std_error) == approx((theirs["coefficient"], theirs["std_error"]), abs=1e-5)
    assert ours.statistic == approx(theirs["model_z"], rel=0.15 if case == "ties" else 0.05)
    left_out = pycit.gcm("Surv(time, event) ~ x | a + b", **keywords, learner="linear", x_model="linear")
    assert left_out.statistic == approx(theirs["z"], rel=0.02)


@pytest.mark.parametrize(("y", "scale"), [("yes", "odds_ratio"), ("count", "ratio")])
def test_a_ratio_is_glms(r, y, scale):
    assert np.log(pycit.gcm(f"{y} ~ x | a + b", data=table(), scale=scale, **AS_R).estimate) == approx(
        r[y][0], abs=1e-6
    )


def test_odds_ratios_in_matched_sets_are_clogits(r):
    coefficients = r["clogit"]
    keywords = {"data": matched(), "scale": "odds_ratio"}
    ours = pycit.gcm("yes ~ x + C(arm) | a + b + C(set)", **keywords, **AS_R).effects()
    assert np.log(ours.estimate.to_numpy()) == approx(coefficients, abs=1e-6)
    by_default = pycit.gcm("yes ~ x + C(arm) | a + b + C(set)", **keywords).effects()
    assert np.log(by_default.estimate.to_numpy()) == approx(coefficients, abs=0.1)  # half a standard error


def test_the_pooling_is_mitools(r):
    ours, (estimate, error, df) = pycit.gcm("y ~ x | a + b", data=imputations(), **AS_R), r["pooled"]
    assert (ours.estimate, ours.std_error) == approx((estimate, error), rel=1e-10)
    assert ours.effect.df == approx(df, rel=0.02)


@pytest.mark.parametrize("source", ["recorded", "live"])
def test_the_bound_is_doublemls(source):
    if source == "live":
        pytest.importorskip("doubleml")
    theirs = from_doubleml() if source == "live" else json.loads(FILE.read_text())["doubleml"]
    ours = pycit.sensitivity("y ~ x | a + b", data=table(), **AS_R)
    assert ours.bounds(*SHARES)[:2] == approx(theirs["bounds"], rel=1e-10)
    assert ours.robustness_value == approx(theirs["rv"], abs=1e-4)  # which DoubleML finds by a search
