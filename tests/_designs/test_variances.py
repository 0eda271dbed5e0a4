"""Each design's standard error, against refitting, statsmodels and R's survey and clubSandwich."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pycit.r_compat._session import Code, call
from scipy import stats
from statsmodels.stats.sandwich_covariance import cov_cluster_2groups

import pycit
from tests.r_compat.test_session import need_r

LEAST_SQUARES = {"learner": "least_squares", "x_model": "least_squares", "in_sample": True}


def table(n=600):
    rng = np.random.RandomState(0)  # whose stream never changes, as the recorded values need
    unit, year = np.sort(rng.choice(30, n, p=rng.dirichlet(np.full(30, 8.0)))), rng.randint(12, size=n)
    z, a, b = rng.normal(size=(3, 30))[:, unit] + rng.normal(size=(3, 12))[:, year] + rng.normal(size=(3, n))
    columns = {"unit": unit, "year": year, "stratum": unit // 3, "w": rng.uniform(0.5, 4, n)}
    return pd.DataFrame({"y": z + 0.2 * a + b, "x": z + a, "z": z, **columns})


FRAME = table()
IN_R = Code("""function(y, x, z, unit, stratum, w) {
  d <- data.frame(y, x, z, unit, stratum, w)
  slope <- function(...) {
    fit <- survey::svyglm(y ~ x + z, survey::svydesign(..., weights = ~w, data = d))
    c(coef(fit)[2], sqrt(vcov(fit)[2, 2]))
  }
  fit <- lm(y ~ x + z, d)
  club <- function(type) c(coef(fit)[2], sqrt(clubSandwich::vcovCR(fit, d$unit, type)[2, 2]))
  as.double(c(slope(ids = ~unit, strata = ~stratum), slope(ids = ~unit), slope(ids = ~1, strata = ~stratum),
    slope(ids = ~1), club("CR2"), club("CR3")))
}""")
# From survey 4.1 and clubSandwich 0.5: an estimate and its standard error for each call above.
RECORDED = [
    (0.122386753744, 0.065442744678),
    (0.122386753744, 0.057120984697),
    (0.122386753744, 0.044011181571),
    (0.122386753744, 0.043898574512),
    (0.13135920939, 0.052363705145),
    (0.13135920939, 0.055408434979),
]
SURVEYS = [{"cluster": "unit", "strata": "stratum"}, {"cluster": "unit"}, {"strata": "stratum"}, {}]


def gcm(formula="y ~ x | z", **options):
    return pycit.gcm(formula, data=FRAME, **LEAST_SQUARES, **options)


@pytest.fixture(params=["recorded", "live"])
def from_r(request):
    if request.param == "recorded":
        return np.reshape(RECORDED, (-1, 2))
    need_r("survey", "clubSandwich")
    return np.reshape(call(IN_R, **{name: FRAME[name].to_numpy(float) for name in FRAME if name != "year"}), (-1, 2))


def test_surveys_agree_with_svyglm(from_r):
    for design, (estimate, error) in zip(SURVEYS, from_r, strict=False):
        published, default = gcm(weights="w", reference="normal", **design), gcm(weights="w", **design)
        assert default.estimate == pytest.approx(estimate, abs=1e-10)
        assert published.std_error * (1 if design else np.sqrt(600 / 599)) == pytest.approx(error, rel=1e-8)
        assert 0.99 * error < default.std_error < 1.12 * error


def test_clusters_lie_between_club_sandwichs_cr2_and_cr3(from_r):
    result, (estimate, cr2), (_, cr3) = gcm(cluster="unit"), *from_r[4:]
    assert result.estimate == pytest.approx(estimate, abs=1e-10)
    assert cr2 < result.std_error < cr3


@pytest.mark.parametrize("controls", ["z", "z + C(unit) + C(year)"])
def test_the_variance_is_the_jackknifes_over_its_bias(controls, monkeypatch):
    monkeypatch.setattr("pycit._designs.jackknife._bias_and_df", lambda shares, _: (np.ones(3), np.full(3, 29.0)))
    result = gcm(f"y ~ x | {controls}", cluster="unit", time=False)
    refits = np.array([smf.ols(f"y ~ x + {controls}", FRAME[FRAME.unit != g]).fit().params.x for g in range(30)])
    assert result.std_error == pytest.approx(np.linalg.norm(refits - result.estimate), rel=1e-6)


def test_two_way_clusters_agree_with_statsmodels():
    fit = smf.ols("y ~ x + z", FRAME).fit()
    covariance = cov_cluster_2groups(fit, FRAME.unit.to_numpy(), FRAME.year.to_numpy())[0]
    result = gcm(cluster=["unit", "year"], reference="normal")
    # statsmodels multiplies by (n - 1) / (n - k) as well.
    assert result.std_error**2 * 599 / 597 == pytest.approx(covariance[1, 1], rel=1e-9)
    assert result.effect.df == 11
    assert gcm(cluster=["year", "unit"]).pvalue == gcm(cluster=FRAME[["unit", "year"]]).pvalue
    assert gcm(cluster=["unit", "stratum"]).pvalue == gcm(cluster="stratum").pvalue


def test_time_takes_the_equal_weighted_cosines():
    rx, ry = np.random.default_rng(0).normal(size=(2, 500))
    scores, count = rx * (ry - rx @ ry / (rx @ rx) * rx), int(0.4 * 500 ** (2 / 3))
    projections = np.sqrt(2) * np.cos(np.pi * np.outer(np.arange(1, count + 1), np.arange(500) + 0.5) / 500) @ scores
    expected = 2 * stats.t.sf(abs(rx @ ry) / np.sqrt(np.mean(projections**2)), count)
    order, dates = (
        np.random.default_rng(1).permutation(500),
        pd.Timestamp("2001") + pd.to_timedelta(np.arange(500) ** 2, "h"),
    )
    for time in (order, dates[order], dates[order].strftime("%Y-%m-%d %H")):
        assert pycit.gcm_from_residuals(rx[order], ry[order], time=time, reference="normal").pvalue == pytest.approx(
            expected
        )


def test_whole_weights_give_the_estimate_of_repeated_rows():
    counts = np.arange(600) % 4
    repeated = pycit.gcm("y ~ x | z", data=FRAME.loc[FRAME.index.repeat(counts)], time=False, **LEAST_SQUARES)
    result = gcm(weights=counts * 1e-3)
    assert (result.nobs, result.estimate) == (450, pytest.approx(repeated.estimate))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "z"}, "not negative, but 'z' holds -"),
        ({"weights": FRAME.w.where(FRAME.index > 0, np.inf)}, "'w' holds inf"),
        ({"weights": np.zeros(600)}, "positive in some rows"),
        ({"weights": ["w", "z"]}, "weights must be one column"),
        ({"cluster": ["unit", "year", "stratum"]}, "one or two columns"),
        ({"strata": "stratum", "time": "year"}, "cannot be combined: strata, time"),
        ({"strata": "unit", "cluster": "unit"}, "one primary unit in each stratum"),
        ({"time": "stratum", "cluster": FRAME.unit % 3}, "3 groups"),
        ({"time": FRAME.year % 4}, "4 distinct values"),
        ({"time": ["3 May 2020", "9 Apr 2020"] * 300}, "holds the text"),
    ],
)
def test_a_bad_design_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        gcm(**options)
