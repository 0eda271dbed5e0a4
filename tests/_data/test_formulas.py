"""Formulas, against the same terms computed by hand or by formulaic."""

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pycit
from pycit._base import PycitWarning
from pycit._data import as_frame, as_sample

RNG = np.random.default_rng(1)
DATA = pd.DataFrame(RNG.random((80, 4)), columns=["y", "x", "a", "b c"]).assign(
    g=RNG.choice(["u", "v", "w"], 80), k=RNG.integers(10, 14, 80).astype(np.int8)
)


@pytest.mark.parametrize(
    ("formula", "x", "y", "z"),
    [
        ("y ~ x", ["x"], ["y"], []),
        ("y ~ x | 1", ["x"], ["y"], []),
        ("y + a ~ x + k | .", ["x", "k"], ["y", "a"], ["b c", "g"]),
        ("y ~ . | g + a", ["x", "b c", "k"], ["y"], ["g", "a"]),
        ("np.log(y) ~ scale(x) | . - `b c`", ["scale(x)"], ["np.log(y)"], ["a", "g", "k"]),
        ("y ~ x | a + a", ["x"], ["y"], ["a"]),
        ("I(y - a) ~ x | a", ["x"], ["I(y - a)"], ["a"]),
    ],
)
def test_roles(formula, x, y, z):
    sample = as_sample(formula, data=DATA)
    assert [list(role.names) for role in (sample.x, sample.y, sample.z)] == [x, y, z]


@pytest.mark.parametrize(
    "terms",
    [
        "a * g",
        "a:g",
        "g * C(k)",
        "bs(a, df=5) + np.log(`b c`)",
        "poly(a, 3):g",
        "C(a > 0.5) + Q('b c')",
        "cr(a, df=4)",
    ],
)
def test_terms_span_what_formulaic_spans(terms):
    ours = np.column_stack([np.ones(80), as_sample(f"y ~ x | {terms}", data=DATA).z.dense()])
    theirs = formulaic.model_matrix(terms, DATA).to_numpy(float)
    rank = np.linalg.matrix_rank
    assert rank(ours) == rank(theirs) == rank(np.column_stack([ours, theirs]))


@pytest.mark.parametrize("terms", ["C(k)", "C(k) - 1", "k + C(k)", "C(k, contr.sum)", "C(k + 0)"])
def test_a_factor_is_one_column_of_codes(terms):
    z = as_sample(f"y ~ x | {terms}", data=DATA).z
    assert z.levels == ((10, 11, 12, 13),)
    assert_array_equal(z.values[:, 0], DATA.k - 10)


def test_small_integers_do_not_overflow():
    assert_array_equal(as_sample("y ~ x | I(k * k)", data=DATA).z.values[:, 0], DATA.k.astype(int) ** 2)


def test_c_lets_text_that_looks_like_numbers_be_a_category():
    data = DATA.assign(code=[f"{j % 20:03}" for j in range(80)])
    assert len(as_sample("y ~ x | C(code)", data=data).z.levels[0]) == 20


def test_terms_are_computed_from_the_complete_rows():
    data = DATA.assign(a=DATA.a.mask(DATA.index == 3), y=DATA.y.mask(DATA.index == 5))
    with pytest.warns(PycitWarning, match="2 of 80"):
        z = as_sample("y ~ x | scale(a)", data=data).z
    a = data.dropna().a
    assert_allclose(z.values[:, 0], (a - a.mean()) / a.std())


def test_a_column_may_share_a_name_with_a_transform():
    z = as_sample("y ~ x | np.log(scale)", data=DATA.rename(columns={"a": "scale"})).z
    assert_array_equal(z.values[:, 0], np.log(DATA.a))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y + x", "must have the form"),
        ("~ x | a", "must have the form"),
        ("y ~ x | a | g", "must have the form"),
        ("y ~ x | b c", "backticks"),
        ("y ~ x | np.log(a", "must have the form"),
        ("y ~ 1 | a", "x has no columns"),
        ("y ~ . | .", "either for x or for z"),
        ("y ~ x | a * x", "'x' is in both x and z"),
        ("y ~ k | C(k)", "'k' is in both x and z"),
        ("y ~ x | bs(aa, df=4)", "no column 'aa'. Did you mean 'a'"),
        ("y ~ x | . - gg", "no column 'gg'"),
        ("y ~ x | I(a + factor)", "no column 'factor'"),
        ("y ~ x | np.log(k - 10)", "undefined or infinite"),
        ("y ~ x | np.log(g)", "cannot be computed"),
        ("y ~ x | I(a[:5])", "one value a row"),
    ],
)
def test_refusals(formula, message):
    with pytest.raises(ValueError, match=message):
        as_sample(formula, data=DATA)


GAPPY = DATA.assign(
    a=DATA.a.mask(DATA.index % 9 == 3), y=DATA.y.mask(DATA.index % 11 == 5), f=pd.Categorical(DATA.k.mask(DATA.x < 0.1))
)


@pytest.mark.filterwarnings("ignore::pycit.PycitWarning")
@pytest.mark.parametrize(
    ("term", "column"),
    [
        ("lag(x)", GAPPY.x.shift()),
        ("lag(y, 2)", GAPPY.y.shift(2)),
        ("a.diff()", GAPPY.a.diff()),
        ("np.log(a).diff()", np.log(GAPPY.a).diff()),
        ("lag(`b c`)", GAPPY["b c"].shift()),
        ("a.groupby(g).shift()", GAPPY.a.groupby(GAPPY.g).shift()),
        ("a.rolling(3).mean().shift()", GAPPY.a.rolling(3).mean().shift()),
        ("a.fillna(0)", GAPPY.a.fillna(0)),
        ("a.fillna(a.median())", GAPPY.a.fillna(GAPPY.a.median())),
        ("a.isna()", GAPPY.a.isna()),
        ("np.where(a.isna(), 0, a)", GAPPY.a.fillna(0)),
        ("np.log(a.ffill())", np.log(GAPPY.a.ffill())),
        ("I(a - lag(a))", GAPPY.a.diff()),
        ("I(a > 0.5)", (GAPPY.a > 0.5).where(GAPPY.a.notna())),
        ("I(lag(a) > 0.5)", (GAPPY.a > 0.5).where(GAPPY.a.notna()).shift()),
        ("lag(a > 0.5)", (GAPPY.a > 0.5).where(GAPPY.a.notna()).shift()),
        ("(a > 0.5).groupby(g).shift()", (GAPPY.a > 0.5).where(GAPPY.a.notna()).groupby(GAPPY.g).shift()),
        ("lag(center(a))", (GAPPY.a - GAPPY.a.mean()).shift()),
        ("lag(g)", GAPPY.g.shift()),
        ("lag(f)", GAPPY.f.shift()),
        ("lag(C(k))", DATA.k.astype("category").shift()),
        ("f.fillna(0)", GAPPY.f.astype(float).fillna(0).astype("category")),
    ],
)
def test_a_term_is_the_column_that_one_would_add_to_the_table(term, column):
    term = f"I({term})" if ")." in term else term
    found = as_sample(f"y ~ x | {term}", data=GAPPY)
    expected = as_sample("y ~ x | added", data=GAPPY.assign(added=column))
    assert_array_equal(found.kept, GAPPY.y.notna() & column.notna())
    assert_allclose(found.z.values, expected.z.values)
    assert found.z.levels == expected.z.levels


def test_a_spline_of_a_lag():
    z = as_sample("y ~ x | bs(lag(a), df=4)", data=DATA).z
    assert_allclose(z.values, formulaic.model_matrix("bs(a, df=4) - 1", DATA[:-1]))


def test_unlabeled_rows_are_lagged_among_themselves():
    sample = as_sample("y ~ x | lag(a)", data=DATA[:50], unlabeled=DATA[50:])
    assert_array_equal(sample.unlabeled_z.values[:, 0], DATA.a[50:-1])


@pytest.mark.parametrize("container", [lambda frame: frame, pa.table, lambda frame: as_frame(pa.table(frame)), "enum"])
def test_an_ordered_category_is_compared_in_its_own_order(container):
    order = ["primary", "secondary", "college", "doctorate"]
    frame = DATA.assign(edu=pd.Categorical.from_codes(np.arange(80) % 3, order, ordered=True))
    enum = pl.DataFrame(frame[["x", "y"]]).with_columns(edu=pl.Series(list(frame.edu), dtype=pl.Enum(order)))
    data = enum if container == "enum" else container(frame)
    z = as_sample("y ~ x | I(edu >= 'secondary') + edu.map({'primary': 6, 'secondary': 9, 'college': 16})", data=data).z
    assert_array_equal(z.values, np.array([[0, 6], [1, 9], [1, 16]])[np.arange(80) % 3])
    assert z.levels == (None, None)


@pytest.mark.parametrize("response", ["a - b", "a / b", "100 * a", "a**2", "a^2", "-a"])
def test_arithmetic_in_the_response_needs_its_wrapper(response):
    data = dict(zip("abx", np.random.default_rng(0).normal(size=(3, 50)), strict=True))
    with pytest.raises(ValueError, match=r"put it in I\("):
        pycit.gcm(f"{response} ~ x", data=data)
    assert pycit.gcm("I(a - b) ~ x", data=data).pvalue == pycit.gcm(data["x"], data["a"] - data["b"]).pvalue
