"""Reading censored times, reference levels, ordered categories and lists of imputations."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import pycit
from pycit._data import as_sample
from pycit._data.blocks import Block

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"days": RNG.integers(0, 9, 60), "died": RNG.random(60) < 0.6, "x": RNG.normal(size=60)})
FRAME["arm"] = RNG.choice(["a", "b", "c"], 60)
SIGNED = (FRAME.days.rank(method="dense") * np.where(FRAME.died, 1, -1)).to_numpy()


@pytest.mark.parametrize(
    "columns",
    [
        {},
        {"died": FRAME.died * 1},
        {"died": FRAME.died + 1.0},
        {"died": pd.Categorical(FRAME.died + 1)},
        {"died": FRAME.died.astype("boolean")},
        {"days": pd.to_timedelta(FRAME.days, "D")},
    ],
)
def test_each_coding_gives_the_same_times(columns):
    for sample in (
        as_sample("Surv(days, died) ~ x | .", data=FRAME.assign(**columns)),
        as_sample("x", "Surv(days, event=died)", "arm", FRAME.assign(**columns)),
    ):
        assert sample.y.censored and sample.z.names == ("arm",)
        assert_array_equal(sample.y.values[:, 0], SIGNED)


@pytest.mark.parametrize("fields", [("died", "days"), ("days", "died")])
def test_scikit_survivals_array_is_censored_times(fields):
    y = as_sample(FRAME.x, FRAME[list(fields)].to_records(index=False)).y
    assert y.censored and y.names == ("Surv(days, died)",)
    assert_array_equal(y.values[:, 0], SIGNED)


def test_a_missing_status_drops_its_row_and_is_not_taken_for_censoring():
    frame = FRAME.assign(status=np.where(FRAME.died, "dead", "alive"))
    frame.loc[3, "status"] = None
    with pytest.warns(pycit.PycitWarning, match="1 of 60 rows"):
        y = as_sample("Surv(days, status == 'dead') ~ x", data=frame).y
    assert_array_equal(y.values[:, 0], np.delete(SIGNED, 3))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("Surv(x, died) ~ arm", "the time 'x' holds -"),
        ("Surv(arm, died) ~ x", "the time 'arm' must hold numbers"),
        ("Surv(days, arm) ~ x", "the event 'arm' holds 'a', 'b', 'c'"),
        ("Surv(days, days) ~ x", "the event 'days' holds 0, 1, 2, 3, ..."),
        ("Surv(days, days, died) ~ x", "late entry"),
        ("Surv(days, x > 99) ~ arm", r"0 event\(s\)"),
        ("x ~ Surv(days, died)", "can only be y"),
        ("Surv(days, died) + x ~ arm", "can only be y"),
        ("x ~ C(arm, Treatment('d'))", "'d' is no level of 'arm'"),
        ("x ~ C(arm, levels=['a', 'b'])", "levels lacks 'c'"),
    ],
)
def test_what_cannot_be_read_is_named(formula, message):
    with pytest.raises(ValueError, match=message):
        as_sample(formula, data=FRAME)


@pytest.mark.parametrize(
    ("term", "own", "levels"),
    [
        ("arm", None, "abc"),
        ("arm", "cdab", "cab"),
        ("C(arm, Treatment('b'))", None, "bac"),
        ("C(arm, Treatment(reference='b'))", "cab", "bca"),
        ("C(arm, contr.treatment('c'))", None, "cab"),
        ("C(arm, levels=['b', 'c', 'a'])", None, "bca"),
    ],
)
def test_the_levels_follow_the_users_order(term, own, levels):
    frame = FRAME if own is None else FRAME.assign(arm=pd.Categorical(FRAME.arm, list(own)))
    x = as_sample(f"x ~ {term}", data=frame).in_own_order().x
    assert x.names == ("arm",) and x.levels == (tuple(levels),)
    assert_array_equal(np.array(x.levels[0])[x.values[:, 0].astype(int)], FRAME.arm)


@pytest.mark.parametrize("values", [[3, 1, 3, 2], [3.0, -1.0, 3.0], [10**15, 1, 5], [0.5, 2.0, np.nan], [True, False]])
def test_numbers_as_a_category_keep_their_values(values):
    block = Block(np.array(values)[:, None], ("a",)).as_category()
    assert list(block.labels) == sorted({value for value in values if value == value})
    assert block.decoded().tolist() == [value if value == value else None for value in values]


@pytest.mark.parametrize(
    ("other", "message"),
    [(FRAME[1:], "rows: they have 60 and 59"), (FRAME[::-1], "indexes"), (FRAME.drop(columns="arm"), "columns: 'arm'")],
)
def test_imputations_must_have_the_same_rows_and_columns(other, message):
    with pytest.raises(ValueError, match=f"frames 1 and 3 differ.*{message}"):
        pycit.gcm("days ~ x", data=[FRAME, FRAME, other])


@pytest.mark.parametrize(("lost", "advised"), [(12, False), (13, True)])
def test_a_large_loss_of_rows_names_the_columns_and_the_remedy(lost, advised):
    frame = FRAME.assign(x=FRAME.x.where(FRAME.index > 1), arm=FRAME.arm.where(FRAME.index >= lost))
    with pytest.warns(pycit.PycitWarning, match=rf"'arm', 'x' \({lost}, 2 rows\)") as caught:
        as_sample("days ~ x | arm", data=frame)
    assert ("multiple imputations" in str(caught[0].message)) == advised
