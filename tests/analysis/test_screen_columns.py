"""A screen never goes on without a confounder, or without most of its rows."""

import numpy as np
import pandas as pd
import pytest

import pycit

CONFOUNDER, X_NOISE, Y_NOISE = np.random.default_rng(0).normal(size=(3, 300))
DATA = pd.DataFrame({"crp": CONFOUNDER, "x": CONFOUNDER + X_NOISE, "y": CONFOUNDER + Y_NOISE})
ROW = np.arange(300)


@pytest.mark.parametrize(("cell", "message"), [("<0.1", "'<0.1'"), (np.inf, "infinite"), (1e300, "other units")])
def test_one_stray_cell_in_a_numeric_column_is_an_error(cell, message):
    with pytest.raises(ValueError, match=f"'crp'.*{message}"):
        pycit.screen(DATA.assign(crp=DATA.crp.astype(object).mask(ROW == 7, cell)), "y")


def test_a_column_that_is_mostly_empty_is_an_error():
    data = DATA.assign(comment=np.where(ROW % 10, None, np.where(ROW % 20, "late", "moved")))
    with pytest.raises(ValueError, match="'comment' is missing in most rows"):
        pycit.screen(data, "y")
    assert pycit.screen(data, "y", ["crp", "x"], rng=0).rejected == ("crp",)


def test_rows_that_lack_y_or_every_feature_are_only_dropped():
    for data in (
        DATA.assign(y=DATA.y.mask(ROW > 99)),
        DATA.assign(x=DATA.x.mask(ROW > 99), crp=DATA.crp.mask(ROW > 99)),
    ):
        with pytest.warns(pycit.PycitWarning, match="200 of 300 rows"):
            assert pycit.screen(data, "y", rng=0)["x"].nobs == 100
