"""A lag is that of the row's own unit, or is refused; and the rows that it cannot reach are not missing."""

import calendar

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from pycit._base import PycitWarning
from pycit._data import as_sample

pytestmark = pytest.mark.filterwarnings("error")


def table(**columns):
    frame = pd.DataFrame(columns)
    x, y, a = np.random.default_rng(0).normal(size=(3, len(frame)))
    return frame.assign(x=x, y=y, a=a.round(1))


UNIT, PERIOD = np.divmod(np.arange(200), 10)
PANEL = table(state=(UNIT * 7) % 20, year=1990 + PERIOD)
YEAR, MONTH = np.divmod(np.arange(5, 245), 12)
DAYS = pd.date_range("1973-05-01", "1973-09-30")
SERIES = table(year=1990 + YEAR, month=MONTH + 1, regime=np.digitize(YEAR, [4, 11]), warm=MONTH // 6)


@pytest.mark.parametrize(
    ("z", "data", "design"),
    [
        ("C(state) + C(year)", PANEL, {}),
        ("C(state) + C(year)", PANEL, {"time": "year"}),
        ("C(state) + C(year)", PANEL, {"time": False}),
        ("C(state) + C(year)", PANEL.sort_values("year", kind="stable"), {}),
        ("C(state) + C(year)", PANEL[::-1], {}),
        ("C(state) + C(year)", PANEL.sample(150, random_state=0).sort_index(), {}),
        ("C(state)", PANEL.drop(columns="year"), {}),
        ("C(year)", PANEL.drop(columns="state"), {}),
        ("a", pl.from_pandas(PANEL), {}),
        ("a", PANEL.set_index(["state", "year"]), {}),
        ("a", PANEL[:30].assign(lists=[[1]] * 30), {}),
        ("a", table(person=np.arange(200) // 2, wave=["pre", "post"] * 100), {}),
        ("a", table(person=np.arange(200) // 4, wave=np.arange(200) % 4 + 1), {}),
        ("a", PANEL.assign(region=UNIT // 2), {"cluster": "region"}),
        ("a", PANEL, {"cluster": ["state", "year"]}),
    ],
)
def test_a_panel_without_its_units_is_refused(z, data, design):
    with pytest.raises(ValueError, match="name the units with cluster="):
        as_sample(f"y ~ lag(x) | {z}", data=data, **design)


@pytest.mark.parametrize(
    ("z", "data", "design"),
    [
        ("C(month)", SERIES, {}),
        ("C(regime) + C(warm)", SERIES, {}),
        ("C(year) + C(month)", SERIES, {}),
        ("C(year) + month", SERIES.assign(month=np.array(calendar.month_name)[SERIES.month]), {}),
        ("C(month)", table(month=DAYS.month, day=DAYS.day), {}),
        ("C(state) + C(year)", PANEL.assign(date=pd.date_range("2020", periods=200)), {}),
        ("C(state) + C(year)", PANEL, {"time": np.arange(200)}),
    ],
)
def test_a_series_with_seasons_or_regimes_is_lagged(z, data, design):
    assert_array_equal(as_sample(f"y ~ lag(x) | {z}", data=data, **design).x.values[:, 0], data.x[:-1])


@pytest.mark.parametrize("design", [{"cluster": "state"}, {"cluster": "psu", "strata": "h"}])
@pytest.mark.parametrize("order", ["state", "year"])
def test_named_units_are_lagged_apart(design, order):
    data = PANEL.assign(h=UNIT // 2, psu=UNIT % 2).sort_values(order, kind="stable")
    sample = as_sample("y ~ lag(x)", data=data, **design)
    assert_array_equal(sample.x.values[:, 0], data.groupby("state").x.shift().dropna())


def test_unlabeled_units_are_lagged_apart():
    sample = as_sample("y ~ lag(x)", data=PANEL[:150], unlabeled=PANEL[150:], cluster="state", time="year")
    assert_array_equal(sample.unlabeled_x.values[:, 0], PANEL[150:].groupby("state").x.shift().dropna())


@pytest.mark.parametrize(
    ("term", "n_lost", "n_missing"),
    [
        ("lag(x, 3)", 60, 1),
        ("lag(diff(x) > 0)", 40, 2),
        ("I(x.groupby(state).shift(3))", 60, 1),
        ("I(x.rolling(3).mean())", 2, 3),
    ],
)
def test_only_missing_cells_count_as_missing(term, n_lost, n_missing):
    assert as_sample(f"y ~ {term}", data=PANEL, cluster="state", missing="raise").n_dropped == n_lost
    gappy = PANEL.assign(x=PANEL.x.mask(PANEL.index == 14))
    with pytest.warns(PycitWarning, match=rf"^{n_missing} of 200 rows have a missing value in .*were dropped\.$"):
        assert as_sample(f"y ~ {term}", data=gappy, cluster="state").n_dropped == n_lost + n_missing
