"""Every library's columns are read alike, and no id or label passes through a float."""

import unicodedata
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import pycit
from pycit import PycitWarning
from pycit._data import as_frame, as_sample
from pycit._data.containers import read_column

N = 60
X, Y, A = np.random.default_rng(0).normal(size=(3, N))
IDS = [123456789012345678 + j // 3 for j in range(N)]

pytestmark = pytest.mark.filterwarnings("error")


def chunked(cells):
    """Two chunks, each with a dictionary of its own."""
    kind = pa.array(cells).type
    return pa.chunked_array([pa.array(part, kind).dictionary_encode() for part in (cells[:7], cells[7:])])


CATEGORICALS = {
    "arrow array": lambda cells: pa.array(cells).dictionary_encode(),
    "arrow chunks": chunked,
    "null among the labels": lambda cells: pa.array(cells).dictionary_encode(null_encoding="encode"),
    "arrow in pandas": lambda cells: pd.Series(pd.arrays.ArrowExtensionArray(chunked(cells))),
    "pandas": pd.Categorical,
}


@pytest.mark.parametrize("labels", [["b", "c", "a"], [20, 30, 10]], ids=["text", "integers"])
@pytest.mark.parametrize("kind", CATEGORICALS)
def test_a_null_in_a_category_is_missing_and_integer_labels_stay_labels(kind, labels):
    column = CATEGORICALS[kind]([*labels, None] * 15)
    table = {"x": X, "y": Y, "g": column}
    for data in (table, as_frame(table), pa.table(table)):
        with pytest.warns(PycitWarning, match="15 of 60 rows .* 'g'"):
            z = as_sample("y ~ x | g", data=data).z
        assert z.levels == (tuple(sorted(labels)),)
        assert_array_equal(z.values[:, 0], [1, 2, 0] * 15)
    with pytest.warns(PycitWarning, match="15 of 60 rows"):
        assert as_sample(X, Y, column).z.levels == z.levels


CELLS = st.sampled_from(
    [
        st.floats(-1e9, 1e9),
        st.integers(-(2**63), 2**63 - 1),
        st.integers(2**60, 2**60 + 5),
        st.booleans(),
        st.text("ab é1", max_size=2),
        st.dates(),
    ]
).flatmap(lambda cell: st.lists(cell | st.none(), min_size=1, max_size=8))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(CELLS)
def test_every_library_gives_the_same_labels(cells):
    expected = [None if isinstance(cell, str) and not cell.strip() else cell for cell in cells]
    arrow = pa.chunked_array([cells])
    columns = [cells, pd.Series(cells, dtype=object), pd.Series(pd.arrays.ArrowExtensionArray(arrow))]
    for column in [*columns, arrow, pl.Series(cells), as_frame({"v": arrow}).v]:
        assert read_column(column, "v").as_category().decoded().tolist() == expected


BIG_IDS = {
    "nullable": lambda ids: pd.array(ids, "Int64"),
    "objects": lambda ids: pd.Series(ids, dtype=object),
    "list with None": list,
    "list with NaN": lambda ids: [np.nan if j is None else j for j in ids],
    "masked": lambda ids: np.ma.masked_equal([j or 0 for j in ids], 0),
    "decimals": lambda ids: [j and Decimal(j) for j in ids],
    "polars": pl.Series,
    "polars 128": lambda ids: pl.Series(ids, dtype=pl.Int128),
    "arrow": pa.array,
}


@pytest.mark.parametrize("kind", BIG_IDS)
def test_ids_of_18_digits_stay_apart(kind):
    ids, codes = BIG_IDS[kind]([None, *IDS[1:]]), np.arange(1, N) // 3
    table = {"x": X, "y": Y, "id": ids}
    with warnings.catch_warnings(action="ignore", category=PycitWarning):
        assert_array_equal(as_sample(X, Y, cluster=ids).design.units, codes)
        for data in (table, as_frame(table)):
            assert_array_equal(as_sample("y ~ x", data=data, cluster="id").design.units, codes)
            for term in ("C(id)", "C(id + 0)"):
                assert as_sample(f"y ~ x | {term}", data=data).z.levels == (tuple(IDS[::3]),)
        z = as_sample("y ~ x | C(id)", data=table, unlabeled=table).unlabeled_z
        assert_array_equal(z.values[:, 0], codes)


def test_ids_stay_apart_in_a_frame_of_one_column_and_in_the_analyses():
    frame = pd.DataFrame({"x": X, "y": Y, "a": A, "id": pd.array(IDS, "Int64")})
    assert_array_equal(as_sample(X, Y, cluster=frame[["id"]].astype("int64")).design.units, np.arange(N) // 3)
    small = frame.assign(id=np.arange(N) // 3)
    big, plain = (pycit.screen(data, "y", cluster="id", rng=0).results["x"].pvalue for data in (frame, small))
    assert big == plain
    halves = frame.assign(id=pd.array([IDS[0]] * 30 + [IDS[3]] * 30, "Int64"))
    assert pycit.by_group("y ~ x", data=halves, by="id", rng=0).names == (IDS[0], IDS[3])


@pytest.mark.parametrize("ids", [np.array(IDS, float), (2**25 + np.arange(N)).astype(np.float32)])
def test_ids_that_came_as_rounded_floats_get_a_warning(ids):
    with pytest.warns(PycitWarning, match="different ids round to one value"):
        as_sample(X, Y, cluster=ids)


def test_two_spellings_of_a_letter_are_one_label():
    labels = ["Zürich", unicodedata.normalize("NFD", "Zürich"), "Bern"] * 20
    for column in (labels, pd.Categorical(labels), pl.Series(labels)):
        z = as_sample(X, Y, column).z
        assert_array_equal(z.values[:, 0], [1, 1, 0] * 20)
        assert z.frame(dummies=False, own_codes=True).z.nunique() == 2


def test_a_polars_categorical_has_no_order_of_its_own_but_an_enum_has():
    for dtype, order in ((pl.Categorical, ("a", "m", "z")), (pl.Enum(["z", "m", "a"]), ("z", "m", "a"))):
        assert read_column(pl.Series(["m", "z", "a"], dtype=dtype), "g").categories.labels == order


def test_a_categorical_keeps_its_own_codes_for_a_model_that_was_trained_on_them():
    own = pd.Categorical(["low", "high"] * 30, ["none", "low", "high"], ordered=True)
    sample = as_sample("y ~ x | a + g", data={"x": X, "y": Y, "a": A, "g": own})
    both = sample.x.beside(sample.z).take(slice(10)).select([2, 0])
    pd.testing.assert_series_equal(both.frame(dummies=False, own_codes=True).g, pd.Series(own[:10], name="g"))
    assert list(both.frame(dummies=False).g.cat.categories) == ["high", "low"]


@pytest.mark.parametrize("scale", [1e-320, 1e-100, 1e100, 1e307])
@pytest.mark.parametrize("name", ["x", "y", "a"])
def test_numbers_too_small_or_large_to_compute_with(name, scale):
    table = {"x": X, "y": Y, "a": A}
    with pytest.raises(ValueError, match=f"'{name}' holds numbers of size .* other units"):
        pycit.gcm("y ~ x | a", data=table | {name: table[name] * scale})


@pytest.mark.parametrize("scale", [1e-59, 1e59])
def test_the_extremes_that_are_allowed_change_nothing(scale):
    for test in (pycit.gcm, pycit.rbpt):
        assert test(X * scale, Y * scale, A * scale, rng=0).pvalue == pytest.approx(test(X, Y, A, rng=0).pvalue)


def test_a_lazy_frame_and_a_column_of_lists_are_refused():
    with pytest.raises(TypeError, match="collect"):
        as_sample("y ~ x", data=pl.LazyFrame({"x": X, "y": Y}))
    table = pa.table({"x": X, "y": Y, "lists": [[1, 2]] * N})
    assert len(as_sample("y ~ x", data=as_frame(table))) == N
    with pytest.raises(TypeError, match="'lists' must hold one number or label a row"):
        as_sample("y ~ x | lists", data=table)
