"""One table, saved in many ways, is read alike or refused with the cause."""

import gzip
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from pycit._base import PycitWarning
from pycit.cli import files, streams
from pycit.cli.options import ReadOptions
from pycit.cli.selection import Selection

pytestmark = pytest.mark.filterwarnings("error")

TABLE = pd.DataFrame(
    {
        "y": [1.5, -0.25, 1234.5, np.nan, 7.0],
        "x": [3, 1, 4, 1, 5],
        "größe, cm": [1.234, 2.345, 3.456, 4.567, 5.678],
        "dose": ["None", "a; b", "high, or more", "None", "low"],
    }
)


def read_table(file, **options):
    return files.read_table(file, ReadOptions(**options))


def assert_same(found, expected=TABLE):
    pd.testing.assert_frame_equal(found.astype(object), expected.astype(object), check_column_type=False)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "table.csv"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(str(path), **options)

    return read


@settings(derandomize=True, deadline=None, max_examples=120)
@given(
    sep=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    mark=st.sampled_from(["", "\ufeff"]),
    title=st.sampled_from([[], ["Survey"], ["Survey, 2020; wave 2", ""], ["Year{0}2020{0}{0}", "{0}{0}{0}"]]),
    note=st.sampled_from([[], ["", "Source: a survey"]]),
    blank=st.sampled_from([[], [""], ["{0}{0}{0}"], ["  "]]),
    index=st.booleans(),
    trailing=st.booleans(),
    quoting=st.sampled_from([0, 1]),
)
def test_any_way_of_saving(read, sep, decimal, end, mark, title, note, blank, index, trailing, quoting):
    lines = TABLE.to_csv(sep=sep, decimal=decimal, index=index, quoting=quoting).splitlines()
    lines = [line + sep * trailing for line in lines]
    lines = [*title, lines[0], *blank, *lines[1:3], *blank, *lines[3:], *note]
    assert_same(read(mark + end.join(lines).format(sep)))


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234.5", "2,000", "-3"], [1234.5, 2000, -3]),
        (["1.234,5", "2.000", "-3"], [1234.5, 2000, -3]),
        (["1 234,5", "2\u00a0000", "\u22123"], [1234.5, 2000, -3]),
        (["$1,234.50", "-$2.00", "($3.00)"], [1234.5, -2, -3]),
        (["12,5%", "50 %", "1e2%"], [0.125, 0.5, 1]),
        ([" 1.5 ", ".", "n.a."], [1.5, np.nan, np.nan]),
        (["1.5-", "#DIV/0!", "2"], [-1.5, np.nan, 2]),
        (["\uff11\uff12\uff0e\uff15", "1.5"], [12.5, 1.5]),
        (["TRUE", "false ", "NA"], [1, 0, np.nan]),
    ],
)
def test_numbers_as_people_type_them(read, cells, numbers):
    assert_allclose(read("k;v\n" + "".join(f"7;{cell}\n" for cell in cells)).v, numbers)


@pytest.mark.parametrize("cells", [["1.234", "987"], ["1,234", "987"], ["1.5", "2,5"], ["$1", "€2"]])
def test_unclear_numbers_are_not_guessed(read, cells):
    assert read("k;v\n" + "".join(f"7;{cell}\n" for cell in cells)).v.tolist() == cells


def test_the_decimal_mark_settles_them(read):
    assert read("k;v\n7;1.234\n7;987\n", decimal=",").v.tolist() == [1234, 987]
    assert read("k;v\n7;1.234\n7;987\n", decimal=".").v.tolist() == [1.234, 987]


def test_a_decimal_comma_far_down_the_file(read):
    assert read("k;v\n" + "7;1\n" * 500 + "7;2,5\n").v.sum() == 502.5


def test_white_space_makes_no_new_label(read):
    assert read("k,a\u00a0b\n1,far west\n2, far\u00a0west \n")["a b"].tolist() == ["far west"] * 2


def test_a_curled_apostrophe_makes_no_new_label(read):
    assert read("k,v\n1,d\u2019Azur\n2,d'Azur\n").v.tolist() == ["d\u2019Azur"] * 2


def test_r_write_table(read):
    assert read('"a" "b"\n"1" 0.5 "u v"\n"2" 1.5 "w"\n').to_dict("list") == {
        "a": [0.5, 1.5],
        "b": ["u v", "w"],
    }


def test_a_separator_within_quotes_is_none(read):
    assert read('"a" "b"\n' + '1 "u; v"\n' * 5).b.tolist() == ["u; v"] * 5


def test_names_that_read_as_numbers(read):
    assert list(read("a,inf,0.5\n1,2,3\n4,5,7\n", selection=Selection("a ~ inf"))) == ["a", "inf"]


def test_years_as_names(read):
    assert list(read("Sales\nid,2019,2020\n1,5,6\n2,7,8\n")) == ["id", "2019", "2020"]


def test_a_total_is_left_out_and_a_short_line_is_reported(read):
    with pytest.warns(PycitWarning, match="line 4 is a summary"):
        assert read("k,v\n1,2\n2,3\nTotal,5\n").to_dict("list") == {"k": [1, 2], "v": [2, 3]}
    assert len(read("k,v\nTotal,2\nPart,3\nTotal,5\n")) == 3
    with pytest.warns(PycitWarning, match="2 of 3 fields on line 3"):
        read("a,b,c\n1,2,3\n4,6\n7,8,9\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows of data"),
        ("a,b\n", "no rows of data"),
        ("a:b\n1:2\n", "--sep"),
        ("1.5,2\n2.5,3\n", "no row of column names"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "4 fields on line 2"),
        ("a,b\n" + "1,2\n" * 300 + "1,2,3\n", "line 302"),
        ('a,b\n1,2\n3,"4\n5,6\n', "stray quote"),
        (("東京,b\n" + "大阪、,2\n" * 300).encode("shift_jis"), "--encoding"),
        ("a,b\n1,2\n".encode("utf-32"), "--encoding"),
    ],
)
def test_refusals(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-8-sig"])
def test_the_encodings_of_spreadsheets_need_no_flag(read, encoding):
    assert_same(read(TABLE.to_csv(index=False).encode(encoding)))


def test_a_wrong_code_page_is_mentioned_when_a_name_is_not_found(read):
    with pytest.raises(ValueError, match="read as Windows-1252; --encoding"):
        read("доза,y\n1,2\n3,4\n".encode("cp1251"), selection=Selection("y ~ доза"))


def test_a_named_encoding(read):
    assert_same(read(TABLE.to_csv(index=False).encode("mac_roman"), encoding="mac_roman"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_a_file_longer_than_the_sample_that_shows_its_encoding(read, encoding, monkeypatch):
    text = "k,v\n" + "1,north\n" * 2000 + "2,süd\n3,sûd\n" * 2000
    for size in range(40_000, 40_016, 2):  # some end within a letter
        monkeypatch.setattr(streams, "_SAMPLE", size)
        assert read(text.encode(encoding)).v.iloc[-1] == "sûd"
    monkeypatch.setattr(streams, "_SAMPLE", 1000)
    assert read(text.encode(encoding)).v.nunique() == 3


def test_a_space_before_a_quote_far_down_the_file(read):
    assert read("k,v\n" + "1, a\n" * 300 + '2, "b, c"\n').v.unique().tolist() == ["a", "b, c"]


def test_gzip_parquet_and_stata(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(TABLE.to_csv().encode()))
    assert_same(read_table(str(tmp_path / "t.csv.gz")))
    TABLE.set_index("y").to_parquet(tmp_path / "t.parquet")
    assert_same(read_table(str(tmp_path / "t.parquet"))[list(TABLE)])
    plain = TABLE[["y", "x", "dose"]]
    plain.astype({"dose": "category"}).to_stata(tmp_path / "t.DTA", write_index=False)
    assert_same(read_table(str(tmp_path / "t.DTA")), plain)


def test_rds(tmp_path):
    import rdata

    plain = TABLE[["y", "x", "dose"]]
    rdata.write_rds(tmp_path / "t.rds", plain.astype({"x": "int32", "dose": "category"}))
    assert_same(read_table(str(tmp_path / "t.rds")), plain)
    rdata.write_rds(tmp_path / "v.rds", np.arange(3.0))
    with pytest.raises(ValueError, match="no data frame"):
        read_table(str(tmp_path / "v.rds"))


def test_excel(tmp_path):
    path = str(tmp_path / "t.xlsx")
    with pd.ExcelWriter(path) as book:
        pd.DataFrame([["Read me"]]).to_excel(book, sheet_name="Notes", header=False, index=False)
        TABLE.reindex([0, 1, 9, 2, 3, 4]).to_excel(book, sheet_name="Data", startrow=3, startcol=1, index=False)
        book.sheets["Data"]["A1"] = "Survey"
    assert_same(read_table(path))
    with pd.ExcelWriter(path, mode="a") as book:
        TABLE[:3].to_excel(book, sheet_name="Pilot")
    with pytest.raises(ValueError, match="--sheet among 'Data', 'Pilot'"):
        read_table(path)
    assert_same(read_table(path, sheet="pilot"), TABLE[:3])


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "dta", "rds", "sav", "por", "sas7bdat", "xpt"])
def test_a_damaged_file(tmp_path, suffix):
    (tmp_path / f"t.{suffix}").write_bytes(b"not what it claims to be")
    with pytest.raises(ValueError, match="cannot be read as"):
        read_table(str(tmp_path / f"t.{suffix}"))


@pytest.mark.parametrize(("suffix", "module"), [("rds", "rdata"), ("xlsx", "python_calamine")])
def test_a_missing_reader_names_the_extra(tmp_path, monkeypatch, suffix, module):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / f"t.{suffix}").touch()
    with pytest.raises(ImportError, match="'files' extra"):
        read_table(str(tmp_path / f"t.{suffix}"))
