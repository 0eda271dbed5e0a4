"""Formulas, against the same terms computed by hand or by formulaic."""

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pycit._base import PycitWarning
from pycit._data import as_sample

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
