"""Containers, missing values, refusals, and the operations on checked columns."""

import datetime
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from pycit._base import PycitWarning
from pycit._data import as_frame, as_sample, check_names
from pycit._data.repeats import repeated_units

pytestmark = pytest.mark.filterwarnings("error")

N = 60
RNG = np.random.default_rng(0)
X, Y, A = RNG.normal(size=(3, N))
REGION = np.array(["west", "north", "south"] * 20)
CODES = np.array([2, 0, 1] * 20)
FLAG = RNG.random(N) < 0.5
TABLE = {"y": Y, "x": X, "a": A, "region": REGION, "flag": FLAG}
FRAME = pd.DataFrame(TABLE)
BACKWARDS = ["west", "unused", "south", "north"]

CONTAINERS = {
    "arrays": TABLE,
    "lists": {name: column.tolist() for name, column in TABLE.items()},
    "pandas": FRAME,
    "objects": FRAME.astype(object),
    "nullable": FRAME.convert_dtypes(),
    "arrow": FRAME.convert_dtypes(dtype_backend="pyarrow"),
    "categorical": FRAME.assign(region=pd.Categorical(REGION, BACKWARDS)),
    "decimals": FRAME.assign(a=[Decimal(a) for a in A]),
    "records": FRAME.to_records(index=False),
    "polars": pl.DataFrame(TABLE),
    "enum": pl.DataFrame(TABLE).with_columns(pl.col("region").cast(pl.Enum(BACKWARDS))),
}


@pytest.mark.parametrize("convert", [lambda data: data, as_frame], ids=["direct", "as_frame"])
@pytest.mark.parametrize("kind", CONTAINERS)
def test_every_container_gives_the_same_sample(kind, convert):
    data = convert(CONTAINERS[kind])
    for sample in (as_sample("y ~ x | .", data=data), as_sample("x", "y", ["a", "region", "flag"], data)):
        assert_array_equal(sample.x.values[:, 0], X)
        assert_array_equal(sample.y.values[:, 0], Y)
        assert_array_equal(sample.z.values, np.column_stack([A, CODES, FLAG]))
        assert sample.z.levels == (None, ("north", "south", "west"), None)
        assert sample.z.names == ("a", "region", "flag")


def test_awkward_arrays_become_plain_ones_and_are_left_unchanged():
    z = np.asfortranarray(RNG.normal(size=(N, 6)).astype(np.float32))[:, ::2]
    x = X.copy()
    x.flags.writeable = False
    y = np.ma.masked_array(Y, mask=np.arange(N) == 4)
    with pytest.warns(PycitWarning, match="1 of 60 rows"):
        assert_array_equal(as_sample(x, y, z).z.values, np.delete(z, 4, axis=0))
    assert_array_equal(y.data, Y)
    sample = as_sample(x, Y.tolist(), z)
    assert (sample.x.names, sample.z.names, sample.z.named) == (("x",), ("z1", "z2", "z3"), False)
    for values in (sample.x.values, sample.z.values):
        assert values.dtype == np.float64 and values.flags.c_contiguous and values.flags.writeable
    assert as_sample(sample) is sample


def test_long_columns_are_interleaved_correctly():
    z = RNG.normal(size=(50_001, 5))
    assert_array_equal(as_sample(0, 1, [2, 3, 4], dict(enumerate(z.T))).z.values, z[:, 2:])


def test_arrays_and_polars_need_neither_pandas_nor_pyarrow():
    code = """
import sys, numpy as np, polars as pl
from pycit._data.repeats import repeated_units
from pycit._data import as_sample
x, y, z = np.random.default_rng(0).normal(size=(3, 30))
as_sample(x, y, z)
as_sample("y ~ x | C(g)", data=pl.DataFrame({"x": x, "y": y, "g": list("abc") * 10}))
sys.exit(str({"pandas", "pyarrow", "formulaic"} & set(sys.modules) or "") or 0)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("gap", [np.nan, None, pd.NA, "", " "])
@pytest.mark.parametrize("name", ["y", "x", "a", "region", "site"])
def test_a_row_with_a_gap_leaves_every_role(name, gap):
    data = {key: column.tolist() for key, column in (TABLE | {"site": np.arange(N) // 2}).items()}
    data[name][7] = gap
    with pytest.warns(PycitWarning, match=f"1 of 60 rows .* '{name}'") as caught:
        sample = as_sample("y ~ x | a + region", data=data, cluster="site")
    assert len(caught) == 1
    assert (len(sample), sample.n_dropped, sample.kept[7]) == (59, 1, False)
    found = np.column_stack([sample.x.values, sample.y.values, sample.z.values, sample.design.units])
    assert_array_equal(found, np.delete(np.column_stack([X, Y, A, CODES, np.arange(N) // 2]), 7, axis=0))
    with pytest.raises(ValueError, match=f"missing value in '{name}'"):
        as_sample("y ~ x | a + region", data=data, cluster="site", missing="raise")


def test_a_level_seen_only_in_dropped_rows_is_no_level():
    data = FRAME.assign(region=["east", *REGION[1:]], y=[np.nan, *Y[1:]])
    with pytest.warns(PycitWarning):
        assert as_sample("y ~ x | region", data=data).z.levels == (("north", "south", "west"),)


DAYS = pd.date_range("2020-01-01", periods=5).repeat(12)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (np.where(A > 1, -np.inf, A), "infinite"),
        ([f"id{j}" for j in range(N)], "looks like an id"),
        (pd.Categorical(range(N)), "looks like an id"),
        (DAYS, "dates"),
        (DAYS.to_numpy(), "dates"),
        (DAYS.strftime("%d.%m.%Y"), "dates"),
        ([datetime.date(2020, 1, 1 + j % 3) for j in range(N)], "dates"),
        (A.astype(str), "numbers stored as text"),
        (["<LOD", *A[1:]], "'<LOD', which is no number"),
        (A + 1j, "complex"),
        ([[1, 2]] * N, "one column"),
        (A[1:], "has 59"),
    ],
)
def test_a_bad_column_is_named(column, message):
    with pytest.raises((ValueError, TypeError), match=f"'bad'.*{message}"):
        as_sample("y ~ x | bad", data=TABLE | {"bad": column})


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((X, Y[1:]), {}, "x has 60 rows but y has 59"),
        ((FRAME.x, FRAME.y[::-1]), {}, "indexes of x and y differ"),
        (("y ~ x",), {"data": FRAME, "cluster": FRAME.region[::-1]}, "indexes of data and cluster"),
        ((X[:19], Y[:19]), {}, "at least 20 complete rows, but there are 19"),
        (([], []), {}, "at least 20"),
        ((np.full(N, 0.1), Y), {}, "'x' is constant"),
        ((X, ["same"] * N), {}, "'y' is constant"),
        (("x", "y", ["a", "x"], FRAME), {}, "'x' is in both x and z"),
        (("x", "x", None, FRAME), {}, "'x' is in both x and y"),
        ((X, Y, np.column_stack([A, 1e9 - 3 * Y])), {}, "'y' in y and 'z2' in z"),
        ((X, 2 * X), {}, "'y' in y and 'x' in x"),
        ((REGION, Y, np.array(list("acb") * 20)), {}, "'x' in x and 'z' in z"),
        (("x", "y", "Regoin", FRAME), {}, "z: there is no column 'Regoin'. Did you mean 'region'"),
        (("x", "y", "a", FRAME.rename(columns={"flag": "a"})), {}, "2 columns are named 'a'"),
        (("y ~ x", FRAME), {}, "data="),
        ((X,), {}, "y is missing"),
        (("y ~ x",), {"data": np.ones((N, 2))}, "data must be"),
        ((X, Y, np.ones((N, 2, 2))), {}, "z must have one or two dimensions"),
        ((X, Y), {"missing": "ignore"}, "missing must be"),
        ((X, Y), {"cluster": np.ones(N)}, "several clusters"),
    ],
)
def test_refusals(arguments, keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        as_sample(*arguments, **keywords)


def test_the_limit_on_levels():
    x, y = RNG.normal(size=(2, 4000))
    many = pd.Categorical(np.arange(4000) % 1001)
    assert len(as_sample(x, y, many).z.levels[0]) == 1001
    with pytest.raises(ValueError, match="1,001 levels, and outside z the limit is 1,000"):
        as_sample(many, y, x)


def test_labels_that_differ_in_case_stay_apart_with_a_warning():
    with pytest.warns(PycitWarning, match="'Aa' and 'aa'"):
        assert as_sample(X, Y, ["aa", "Aa", "b"] * 20).z.levels == (("Aa", "aa", "b"),)


@pytest.mark.parametrize("name", ["a b", "a.b", "é", "<b>", "a_b%&", "a,b", "=1+1", "1/0", "p|q~r", "C(x)"])
def test_a_name_is_never_evaluated(name):
    data = {"y": Y, "x": X, name: A}
    for question in (("x", "y", name), ("y ~ x | .",), (f"y ~ x | `{name}`",), ("y ~ x | . - 1",)):
        z = as_sample(*question, data=data).z
        assert z.names == (name,)
        assert_array_equal(z.values[:, 0], A)


def test_no_z_in_any_form():
    for z in (None, np.empty((N, 0)), [], FRAME[[]]):
        assert as_sample(X, Y, z).z.values.shape == (N, 0)
    assert as_sample(X, Y, np.ones(N)).z.informative == ()


def test_different_columns_with_one_name_are_told_apart():
    sample = as_sample(FRAME.x.rename("a"), Y, FRAME[["a"]])
    assert sample.x.beside(sample.z).frame(dummies=False).columns.is_unique


def test_a_cluster_is_a_name_or_labels_and_no_part_of_the_dot():
    by_name = as_sample("y ~ x | .", data=FRAME, cluster="region")
    assert by_name.z.names == ("a", "flag")
    assert_array_equal(by_name.design.units, CODES)
    assert_array_equal(as_sample("y ~ x", data=FRAME, cluster=REGION.tolist()).design.units, CODES)
    assert_array_equal(as_sample(X, Y, cluster=DAYS).design.units, np.arange(N) // 12)
    assert_array_equal(by_name.take(np.array([0, 2])).design.units, [2, 1])


def test_unlabeled_rows_are_coded_like_the_others():
    extra = pd.DataFrame({"region": ["west", "south", "mars"], "a": [1.0, 2, 3], "x": [4.0, 5, 6]})
    for unlabeled in (extra, (extra.x, extra[["region", "a"]]), (extra.x, extra[["a", "region"]].to_numpy())):
        with pytest.warns(PycitWarning, match="1 of 3 unlabeled rows .* 'region'"):
            sample = as_sample("y ~ x | np.exp(a) + region", data=FRAME, unlabeled=unlabeled)
        assert_array_equal(sample.unlabeled_x.values, [[4], [5]])
        assert_array_equal(sample.unlabeled_z.values, [[np.exp(1), 2], [np.exp(2), 1]])
        assert_array_equal(sample.z.values, np.column_stack([np.exp(A), CODES]))
    with pytest.raises(ValueError, match="unlabeled z must have 1 column"):
        as_sample(X, Y, A, unlabeled=(X, np.ones((N, 2))))
    with pytest.raises(ValueError, match="unlabeled: there is no column 'flag'"):
        as_sample("y ~ x | flag", data=FRAME, unlabeled=extra)


def test_operations_on_columns():
    sample = as_sample("y ~ flag | region + a + twice", data=FRAME.assign(twice=2 * A))
    z = sample.z
    assert z.dense_names == ("region[south]", "region[west]", "a", "twice")
    assert_array_equal(z.dense(), np.column_stack([REGION == "south", REGION == "west", A, 2 * A]))
    assert z.frame(dummies=False)["region"].tolist() == REGION.tolist()
    assert (z.informative, z.select([2, 0]).informative, z.select([2, 1]).informative) == (
        (0, 1),
        (0, 1),
        (0,),
    )
    assert sample.x.beside(z).informative == (0, 1, 2)
    assert_array_equal(z.take(FLAG).above(z.take(~FLAG)).values[:, 1], [*A[FLAG], *A[~FLAG]])
    assert sample.x.as_factor().levels == ((0, 1),)
    again = as_sample(sample.x, sample.y, z).z
    assert (again.names, again.levels) == (z.names, z.levels)
    assert_array_equal(again.values, z.values)


def test_check_names_lists_the_columns_when_none_is_near():
    with pytest.raises(ValueError, match=r"by: there is no column 'q'\. The columns are 'age', 'sex'"):
        check_names(["age", "q"], ["age", "sex"], "by")


def fires(x, z):
    sample = as_sample(x, RNG.normal(size=len(x)), z)
    return repeated_units(sample.x, sample.z) is not None


@pytest.mark.parametrize(("units", "size"), [(25, 40), (100, 2), (900, 30)])
def test_repeated_rows_are_found(units, size):
    rng = np.random.default_rng(units)
    x, z = (rng.normal(size=(units, width)).repeat(size, axis=0) for width in (1, 2))
    order = rng.permutation(units * size)
    assert fires(x, z) and fires(x[order] > 0.5, z[order, 0]) and fires(x.round(3), z.round(3))


@pytest.mark.parametrize("n", [100, 1000, 20_000])
def test_discrete_rounded_and_heaped_data_are_no_repeats(n):
    rng = np.random.default_rng(n)
    age, normal = rng.integers(18, 80, n), rng.normal(size=n)
    heaped = rng.choice([0, 5, 10, 12, 15, 20, 25, 30, 40, 50, 52, 60, 75, 100, 150, 200, 500], n)
    zeros = np.where(rng.random(n) < 0.7, 0, normal)
    for z in (age, np.log(age), np.c_[age, age**2], normal.round(1), normal.round(2), heaped, zeros):
        for x in (rng.random(n) < 0.5, np.arange(n) % 50 == 0, rng.poisson(3, n)):
            assert not fires(x, z)
        assert not fires(z, None)
    assert not fires(age > 65, age)
