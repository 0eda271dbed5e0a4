"""`omnibus` on censored times, and on pooled imputations."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import pycit

SURVIVAL = "Surv(time, event) ~ x | a + b"


def draw(shape, seed=0, n=1500):
    """`shape` gives the times from x, b and unit exponentials."""
    r = np.random.default_rng(seed)
    a, b, own = r.normal(size=(3, n))
    time, end = shape(own, b, r.exponential(np.exp(-np.abs(a)))), r.exponential(2 * np.exp(0.4 * own))
    frame = pd.DataFrame({"a": a, "b": b, "x": a / 3 + own, "time": np.minimum(time, end), "event": time <= end})
    return frame.assign(g=r.integers(0, 40, n), w=r.uniform(0.5, 2, n))


SHAPES = {
    "the hazard rises with x": lambda x, b, t: t * np.exp(-0.5 * x),
    "the hazard ratio of x falls with time": lambda x, b, t: (t / 0.4) ** np.exp(0.25 * x),
    "the hazard is higher at both ends of x": lambda x, b, t: t * np.exp(-0.25 * x**2),
    "the hazard ratio of x rises with b": lambda x, b, t: t * np.exp(-0.25 * x * b),
}


@pytest.mark.parametrize("keywords", [{}, {"cluster": "g", "weights": "w"}, {"n_folds": 2}])
@pytest.mark.parametrize("words", SHAPES)
def test_each_shape_is_found_and_named(words, keywords):
    result = pycit.omnibus(SURVIVAL, data=draw(SHAPES[words]), rng=0, **keywords)
    assert result.pvalue < 0.01 and result.components().index[0] == words


def test_a_constant_ratio_is_not_said_to_change_with_time():
    found = pycit.omnibus(SURVIVAL, data=draw(lambda x, b, t: t * np.exp(-x), n=4000))
    assert found.components().index.tolist() == ["the hazard rises with x"]


@pytest.mark.parametrize("words", SHAPES)
def test_a_finding_is_plotted_and_saved(words):
    figures = pytest.importorskip("matplotlib.figure")
    result = pickle.loads(pickle.dumps(pycit.omnibus(SURVIVAL, data=draw(SHAPES[words]))))
    assert words in result.plot(ax=figures.Figure().subplots()).get_title().replace("\n", " ")
    assert json.loads(result.to_json())["components"][0]["finding"] == words


def test_a_level_is_named_whichever_is_the_reference():
    frame = draw(lambda x, b, t: t * np.exp(-0.6 * (b > 0.7)))
    frame["arm"] = np.where(frame.b > 0.7, "k", np.where(frame.w > 1.2, "l", "m"))
    results = [pycit.omnibus(f"Surv(time, event) ~ C(arm, Treatment('{level}')) | a", data=frame) for level in "km"]
    assert all("the hazard is higher where arm is k" in result.components().index[0] for result in results)


def test_the_level_holds_where_censoring_follows_x():
    pvalues = [pycit.omnibus(SURVIVAL, data=draw(lambda x, b, t: t, seed, 300)).pvalue for seed in range(40)]
    assert np.mean(np.array(pvalues) <= 0.1) <= 0.2


@pytest.mark.parametrize("formula", [SURVIVAL, "time ~ x | a + b"])
def test_copies_of_one_frame_pool_to_its_own_result(formula):
    frame = draw(SHAPES["the hazard ratio of x rises with b"], n=400)
    alone, pooled = (pycit.omnibus(formula, data=data) for data in (frame, [frame] * 3))
    assert pooled.pvalue == approx(alone.pvalue, rel=1e-6)
    assert pooled.components().index[0] == alone.components().index[0] and "Rubin" in pooled.summary().as_text()


def test_imputations_that_disagree_are_no_evidence():
    r = np.random.default_rng(0)
    x, z, noise = r.normal(size=(3, 300))
    frames = [{"x": x, "z": z, "y": z + noise + slope * x} for slope in (0.4, -0.4, 0.3)]
    assert max(pycit.omnibus("y ~ x | z", data=frame).pvalue for frame in frames) < 0.01
    assert pycit.omnibus("y ~ x | z", data=frames).pvalue > 0.5
