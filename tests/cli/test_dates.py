"""The column that orders the rows is read as dates, in any one format."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from pycit.cli.files import read_table
from pycit.cli.options import ReadOptions
from pycit.cli.selection import Selection

DAYS = pd.date_range("2019-12-20", periods=40, freq="3D")
HOURS = pd.date_range("2019-12-20", periods=40, freq="7h")
MONTHS = pd.date_range("2019-01-01", periods=40, freq="MS")
QUARTERS = pd.date_range("2019-01-01", periods=40, freq="QS")


@pytest.fixture(params=["csv", "xlsx", "parquet"])
def read(request, tmp_path):
    def read(cells):
        table, file = pd.DataFrame({"t": cells, "y": np.sin(np.arange(len(cells)))}), tmp_path / f"d.{request.param}"
        getattr(table, f"to_{request.param.replace('xlsx', 'excel')}")(file, index=False)
        names = frozenset("ty")
        return read_table(str(file), ReadOptions(Selection(names=names, times=frozenset("t")))).t.to_numpy()

    return read


FORMATS = [
    *((DAYS, form) for form in ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y", "%d%b%Y")),
    *((HOURS, form) for form in ("%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p")),
    *((MONTHS, form) for form in ("%Y-%m", "%b-%y", "%m/%Y", "%d/%m/%Y")),
]


def test_dates_in_any_one_format(read):
    for dates, form in FORMATS:
        assert_array_equal(read([*dates.strftime(form), None]), [*dates.to_numpy(), np.datetime64("NaT")], form)
    assert_array_equal(read(QUARTERS.to_period().astype(str)), QUARTERS)
    assert (np.diff(read(MONTHS.strftime("%m/%d/%Y"))) > np.timedelta64(0)).all()  # either reading is in order
    assert read(["2020-W05", "2020-W06", "2020-W07"]).tolist() == ["2020-W05", "2020-W06", "2020-W07"]
    assert_array_equal(read(DAYS).astype(DAYS.dtype), DAYS)
    assert_array_equal(read(np.arange(1990, 2030)), np.arange(1990, 2030))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "02/01/2024", "03/01/2024"], r"'01/02/2024' on \w+ [12] may be 2024-02-01 or 2024-01-02"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], r"has '01/15/2024' on \w+ [34]"),
        (["2024-01-30", "soon", "2024-01-31"], r"has 'soon' on \w+ [23]"),
    ],
)
def test_unclear_dates_are_named(read, cells, message):
    with pytest.raises(ValueError, match=message):
        read(cells)
