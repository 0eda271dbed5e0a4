"""A column that is mostly numbers is never a category by accident."""

import pickle

import numpy as np
import pandas as pd
import pytest

from pycit import PycitWarning
from pycit._data import as_sample
from pycit._data.numerals import NumbersAsText

X, Y = np.random.default_rng(0).normal(size=(2, 140))
SCALE = list("1234567")

pytestmark = pytest.mark.filterwarnings("error")


def read(cells, term="v"):
    return as_sample(f"y ~ x | {term}", data={"x": X, "y": Y, "v": np.resize(np.array(cells, object), 140)}).z


@pytest.mark.parametrize(
    ("cells", "cell"),
    [
        *(([*SCALE, mark], mark) for mark in ("missing", "\\N", ".a", "<1", "7+", "3 mg")),
        ([*SCALE, "2A"], "2A"),
        ([*(f"0{j}" for j in SCALE), "none"], "none"),
        ([0, 1, "unknown"], "unknown"),
        ([*"12" * 10, "refused", "absent", "no idea"], "refused"),
        ([f"{j} mg" for j in SCALE] + ["1 g"], "1 g"),
        ([f"CHF {j}20" for j in SCALE] + ["free"], "free"),
        ([f"₹{j}20" for j in SCALE] + ["?"], "?"),
        ([f"{j} mg" for j in range(20)], None),
        ([f"{j},5" for j in range(20)], None),
    ],
)
def test_the_first_cell_that_is_no_number_is_named(cells, cell):
    with pytest.raises(NumbersAsText, match=r"'v' holds numbers stored as text.*C\(v\)") as caught:
        read(cells)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.column, error.cell) == ("v", cell)
    assert cell is None or repr(cell) in str(error)
    assert len(read(cells, "C(v)").levels[0]) == len(set(cells))


@pytest.mark.parametrize(
    "cells",
    [
        ["placebo", "10 mg", "20 mg", "40 mg"],
        ["1st", "2nd", "3rd", "4th", "5th", "6th"],
        ["<18", "18-24", "25-34", "35-64", "65+"],
        [f"site {j}" for j in range(12)],
        [f"Q{j}" for j in range(12)],
        ["0", "0", "0", "A", "B"],
        ["0", "1"],
        [*(f"{j:02}" for j in range(1, 20)), "2A"],
    ],
)
def test_labels_with_digits_are_a_category(cells):
    assert set(read(cells).levels[0]) == set(cells)


def test_a_few_numbers_as_text_are_a_category_with_a_warning():
    with pytest.warns(PycitWarning, match="'v' holds numbers stored as text.*read as a category"):
        assert read(SCALE).levels == (tuple(SCALE),)
    assert as_sample(X, Y, pd.Categorical(SCALE * 20)).z.levels == (tuple(SCALE),)
