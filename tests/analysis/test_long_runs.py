"""A failure in one row, or Ctrl-C, loses no other row."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import pycit
from pycit.adapters import ScreenSelector
from pycit.analysis.screens.given_covariates import Blocks

DATA = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 5)), columns=list("abcde"))
DATA["y"] = DATA.a + DATA.e


def failing_on(column, error):
    """A model of x that raises when x is this column."""

    class Failing(LinearRegression):
        def fit(self, X, y):
            if np.isin(np.ravel(y), DATA[column]).all():
                raise error
            return super().fit(X, y)

    return {"x_model": Failing(), "learner": "linear"}


def test_any_exception_is_its_rows_note():
    found = pycit.screen(DATA, "y", list("abcd"), rng=0, n_jobs=1, **failing_on("c", MemoryError("out of room")))
    assert found.refusals == {"c": "MemoryError: out of room"} and found.rejected == ("a",) and not found.partial


def test_ctrl_c_keeps_the_finished_rows_and_adjusts_for_all():
    with pytest.warns(pycit.PycitWarning, match="partial.*2 rows to go"):
        found = pycit.screen(
            DATA, "y", list("abcd"), adjust="bonferroni", n_jobs=1, **failing_on("c", KeyboardInterrupt)
        )
    frame = found.to_frame()
    assert found.partial and found.to_dict()["partial"] and "(partial)" in str(found.summary())
    assert list(found.results) == ["a", "b"] and "interrupted" in frame.note["d"]
    assert frame.pvalue_adjusted["a"] == pytest.approx(4 * frame.pvalue["a"], abs=0)


def test_ctrl_c_in_a_graph_keeps_the_finished_rows():
    with pytest.warns(pycit.PycitWarning, match="partial"):
        found = pycit.check_dag("a -> b -> c -> d", DATA, method="gcm", n_jobs=1, **failing_on("b", KeyboardInterrupt))
    assert found.partial and list(found.refusals) == ["b _||_ d | c"] and len(found.results) == 3


def test_ctrl_c_keeps_the_finished_strata():
    data = pd.concat([DATA.assign(site=1, c=DATA.d), DATA.assign(site=2)], ignore_index=True)
    with pytest.warns(pycit.PycitWarning, match="partial"):
        found = pycit.by_group("y ~ c | a", data=data, by="site", n_jobs=1, **failing_on("c", KeyboardInterrupt))
    assert found.partial and list(found.results) == [1]


def test_ctrl_c_among_blocks_keeps_the_finished_ones(monkeypatch):
    matrix, calls, test = np.random.default_rng(1).normal(size=(1000, 1200)), [], Blocks.test
    whole = pycit.screen(matrix[:, 1:], matrix[:, 0], others=False).to_frame()

    def interrupted(self, features):
        calls.append(len(features))
        if sum(calls) > 900:
            raise KeyboardInterrupt
        return test(self, features)

    monkeypatch.setattr(Blocks, "test", interrupted)
    with pytest.warns(pycit.PycitWarning, match="partial"):
        found = pycit.screen(matrix[:, 1:], matrix[:, 0], others=False, n_jobs=1)
    kept = found.to_frame().pvalue.dropna()
    assert found.partial and 500 < len(kept) <= 900 and kept.equals(whole.pvalue[: len(kept)])


def test_ctrl_c_goes_on_up_if_no_row_is_done_or_a_selection_would_be_incomplete():
    with pytest.raises(KeyboardInterrupt):
        pycit.screen(DATA, "y", list("abcd"), n_jobs=1, **failing_on("a", KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt), pytest.warns(pycit.PycitWarning):
        ScreenSelector(options=failing_on("c", KeyboardInterrupt), n_jobs=1).fit(DATA[list("abcd")], DATA.y)
