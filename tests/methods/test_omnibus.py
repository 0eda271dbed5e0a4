"""omnibus: what it finds, what it must not find, and its result."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pycit
from pycit._engine.omnibus.conclusion import without_findings


def table(seed, n=1000):
    rng = np.random.default_rng(seed)
    z = pd.DataFrame({"age": rng.normal(size=n), "sex": rng.choice(["f", "m"], n), "other": rng.normal(size=n)})
    return z, np.sin(z["age"].to_numpy()), *rng.normal(size=(2, n))


SHAPES = {
    "y rises with x": lambda a, b, z: a + b,
    "y falls with x": lambda a, b, z: b - 0.3 * a,
    "y is higher at both ends of x": lambda a, b, z: a**2 + b,
    "y rises and falls with x": lambda a, b, z: np.cos(3 * a) + b,
    "y's spread rises with x": lambda a, b, z: np.exp(0.4 * a) * b,
    "y's spread is higher at both ends of x": lambda a, b, z: (0.3 + np.abs(a)) * b,
    "y's skew rises with x": lambda a, b, z: b + 0.35 * np.tanh(2 * a) * (b**2 - 1),
    "the slope of y on x rises with age": lambda a, b, z: 0.5 * a * z["age"].to_numpy() + b,
    "the slope of y on x is lower where sex is m": lambda a, b, z: np.where(z["sex"] == "m", -0.5, 0.5) * a + b,
}


@pytest.mark.parametrize("words", SHAPES)
def test_a_shape_is_found_and_named(words):
    z, surface, a, b = table(1)
    result = pycit.omnibus(surface + a, surface + SHAPES[words](a, b, z), z)
    assert result.pvalue < 1e-6 and result.components().index[0] == words


def test_a_strong_slope_has_no_echoes_and_hides_no_spread():
    z, surface, a, b = table(2, 5000)
    assert list(pycit.omnibus(surface + a, a + b, z).components().index) == ["y rises with x"]
    found = pycit.omnibus(surface + a, a + np.exp(0.15 * a) * b, z).components()
    assert list(found.index) == ["y rises with x", "y's spread rises with x"]


def test_levels_and_columns_that_matter_only_together():
    z, surface, a, b = table(3)
    arm = np.random.default_rng(0).choice(["p", "q", "r"], len(z))
    found = pycit.omnibus(arm, surface + b * (1 + (arm == "r")), z).components()
    assert found.index[0] == "y's spread is higher where x is r"
    x = np.column_stack([a > 0, np.roll(a, 1) > 0])
    assert pycit.omnibus(x, surface + (x[:, 0] ^ x[:, 1]) + b, z).pvalue < 1e-20
    site = np.arange(len(z)) % 25
    result = pycit.omnibus(pd.Categorical(site), surface + 0.35 * (-1) ** site + b, z, time=False)
    assert result.pvalue < 1e-6 and "associated overall" in result.components().index[0]


def test_more_rows_bring_finer_functions():
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(size=(2, 30_000))
    y = 0.15 * np.cos(9 * np.pi * x) + noise
    assert pycit.omnibus(x, y).pvalue < 1e-20


def test_the_plain_slope_is_gcms_and_the_adjustment_is_sidaks():
    z, surface, a, b = table(4)
    x, y = surface + a > 0, surface + 0.5 * a + b > 0
    result = pycit.omnibus(x, y, z)
    first = result.components().iloc[0]
    assert first["pvalue"] == pytest.approx(pycit.gcm(x, y, z).pvalue, rel=1e-9)
    assert result.pvalue == first["pvalue_adjusted"]
    assert result.pvalue == pytest.approx(stats.beta.cdf(first["pvalue"], 1, 1 / first["weight"]), rel=1e-9)


DESIGNS = {
    "rows": lambda rng, n: {},
    "clusters": lambda rng, n: {"cluster": rng.integers(15, size=n)},
    "two-way": lambda rng, n: {"cluster": pd.DataFrame(rng.integers(15, size=(n, 2)), columns=["firm", "year"])},
    "time": lambda rng, n: {"time": rng.permutation(n)},
    "panel": lambda rng, n: {"cluster": np.arange(n) // 15, "time": np.arange(n) % 15},
    "survey": lambda rng, n: {"weights": rng.uniform(1, 4, n), "strata": np.arange(n) % 3},
}
KINDS = [
    lambda v: v,
    lambda v: v > 0.3,
    lambda v: np.maximum(v, 0),
    lambda v: np.array(list("cab"))[np.digitize(v, [-0.5, 0.5])],
    lambda v: np.column_stack([v, np.roll(v, 7) > 0]),
]


@pytest.mark.parametrize("design", DESIGNS)
def test_neither_the_seed_nor_the_roles_matter(design):
    for seed in range(len(KINDS)):
        z, surface, a, b = table(seed, 300)
        x, y = KINDS[seed](surface + a), KINDS[(seed + len(design)) % len(KINDS)](surface + 0.2 * a * a + b)
        keywords = DESIGNS[design](np.random.default_rng(seed), 300)
        forth, back = pycit.omnibus(x, y, z, rng=1, **keywords), pycit.omnibus(y, x, z, rng=2, **keywords)
        assert forth.pvalue == pytest.approx(back.pvalue, rel=1e-6), seed


NULLS = {
    "spread": lambda rng, z: z[:, 0] + np.exp(0.7 * z[:, 1]) * rng.normal(size=len(z)),
    "rounding": lambda rng, z: np.round(3 * z[:, 0] + 0.5 * rng.normal(size=len(z))),
    "zeros": lambda rng, z: np.maximum(z[:, 0] - 1 + rng.normal(size=len(z)), 0),
    "spells": lambda rng, z: np.exp(rng.normal(size=len(z) // 20)).repeat(20) * rng.normal(size=len(z)),
}


@pytest.mark.parametrize("law", NULLS.values(), ids=NULLS)
def test_a_law_that_both_follow_along_z_is_no_dependence(law):
    def pvalue(rng):
        z = rng.normal(size=(400, 2))
        return pycit.omnibus(law(rng, z), law(rng, z), z).pvalue

    assert np.mean([pvalue(np.random.default_rng(seed)) <= 0.1 for seed in range(50)]) <= 0.22


def test_a_part_is_refitted_before_it_is_believed():
    def pvalue(rng):
        z = rng.normal(size=(5000, 2))
        x, y = rng.choice([-1, 1], (2, 5000)) * (1 + np.abs(z[:, 0])) + 0.2 * rng.normal(size=(2, 5000))
        return pycit.omnibus(x, y, z).pvalue

    assert min(pvalue(np.random.default_rng(seed)) for seed in range(8)) > 0.002


def test_weights_undo_a_sampling_that_follows_both():
    rng = np.random.default_rng(0)
    z, x, y = rng.normal(size=(3, 6000))
    chance = np.where((np.abs(x) > 1) & (np.abs(y) > 1), 0.9, 0.25)
    kept = rng.random(6000) < chance
    assert pycit.omnibus(x[kept], y[kept], z[kept]).pvalue < 1e-6
    assert pycit.omnibus(x[kept], y[kept], z[kept], weights=1 / chance[kept]).pvalue > 0.01


@pytest.mark.parametrize("options", [{"learner": "linear"}, {"n_folds": 3}, {"test_size": 0.5}, {"n_repeats": 3}])
def test_other_fits_and_splits_see_a_spread_too(options):
    z, _, a, b = table(5)
    result = pycit.omnibus(a, np.exp(0.5 * a) * b, z, rng=0, **options)
    found = result.components()
    assert found.index[0] == "y's spread rises with x" and found["pvalue_adjusted"].iloc[0] == result.pvalue < 1e-6


def test_the_result_is_whole_in_every_form():
    z, _, a, b = table(6, 400)
    data = z.assign(**{"<b>$x": a, "y": np.exp(0.5 * a) * b})
    result = pickle.loads(pickle.dumps(pycit.omnibus("<b>$x", "y", ["age", "sex"], data=data)))
    words = "y's spread rises with <b>$x"
    assert isinstance(result, pycit.Result) and words in str(result.summary())
    assert "<b>" not in result.summary().as_html()
    assert json.loads(result.to_json())["components"][0] == {"finding": words, **result.components().iloc[0]}
    with pytest.raises(ValueError, match="read-only"):
        result.binned_means[0][0] = 0
    with without_findings():
        bare = pycit.omnibus("<b>$x", "y", ["age", "sex"], data=data)
    assert bare.pvalue == result.pvalue and bare.components().empty


def test_nothing_to_test_gives_no_findings():
    z, _, a, _ = table(7, 100)
    with pytest.warns(pycit.PycitWarning, match="exact function"):
        result = pycit.omnibus(z["age"] + z["other"], a, z)
    assert result.pvalue == 1 and result.components().empty and result.to_dict()["components"] == []
    with pytest.raises(ValueError, match="no part to plot"):
        result.plot()


def test_the_plot_shows_the_strongest_part():
    figure = pytest.importorskip("matplotlib.figure")
    z, _, a, b = table(8)
    result = pycit.omnibus(a, np.where(z["sex"] == "m", -a, a) + b, z)
    ax = result.plot(ax=figure.Figure().subplots())
    slopes = {bars.get_label().strip(): np.polyfit(*bars.lines[0].get_data(), 1)[0] for bars in ax.containers}
    assert slopes == pytest.approx({"sex is not m": 1, "sex is m": -1}, abs=0.2)
    assert ax.get_title().startswith("the slope of y on x is lower where sex is m")
    assert result.plot("residuals", ax=figure.Figure().subplots()).get_xlabel() == "Residual of x"
