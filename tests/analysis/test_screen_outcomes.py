"""Censored, ordered and imputed data in a screen that is wide enough to share its fits."""

import numpy as np
import pandas as pd
import pytest

import pycit

RNG = np.random.default_rng(0)
N = 160
FRAME = pd.DataFrame(RNG.normal(size=(N, 26))).add_prefix("c")
Y = FRAME.c0 + RNG.normal(size=N)
BOTH = pytest.mark.parametrize("others", [True, False])


@BOTH
def test_censored_times_get_the_single_test(others):
    data = FRAME.iloc[:, : 4 if others else None].assign(days=np.exp(-Y), died=RNG.random(N) < 0.8)
    found = pycit.screen(data, "Surv(days, died)", others=others, rng=0)
    assert found.rejected == ("c0",) and "days" not in found and found["c0"].effect.is_ratio
    assert found["c1"].pvalue == pycit.gcm("c1", "Surv(days, died)", found["c1"].z_names, data=data).pvalue
    array = np.rec.fromarrays([data.died, data.days], names=["event", "time"])
    assert pycit.screen(data[["c0", "c1"]], array, others=False, rng=0).rejected == ("c0",)


@BOTH
def test_a_categoricals_own_order_gives_the_direction(others):
    grade = pd.cut(-FRAME.c0, [-9, -0.5, 0.5, 9], labels=["low", "mid", "high"])
    sick = pd.Categorical(np.where(Y > 0, "a", "b"), ["b", "a"])
    found = pycit.screen(FRAME.drop(columns="c0").assign(grade=grade, c1=FRAME.c1 + Y), sick, others=others, rng=0)
    assert found["c1"].estimate > 0 > found["grade"].estimate and "shared" in found["c1"].settings["x given z"]
    assert found["c1"].effect.estimand.startswith("risk difference") and ": a vs " in found["c1"].settings["coding"]


@BOTH
def test_imputations_are_pooled(others):
    frames = [FRAME.assign(y=Y.mask(Y.index < 30, RNG.normal(size=N))) for _ in range(2)]
    pooled = pycit.screen(frames, "y", others=others, rng=0)
    each = [pycit.screen(frame, "y", others=others, rng=0)["c0"].estimate for frame in frames]
    assert pooled["c0"].estimate == pytest.approx(np.mean(each)) and "c0" in pooled.rejected


def test_a_graph_is_checked_on_imputations():
    frames = [FRAME.assign(y=Y.mask(Y.index < 30, RNG.normal(size=N))) for _ in range(2)]
    assert pycit.check_dag("c0 -> c1 -> y", frames, method="gcm", rng=0).missing_edges == (("c0", "y"),)
