"""What each test states about itself is true, and is checked without data."""

import pickle
from inspect import signature

import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.tree import DecisionTreeRegressor

import pycit
from pycit._data import as_sample
from pycit.analysis.keywords import DATA_KEYWORDS, check_keywords
from pycit.methods import SPECS, TESTS

Z, A, B = np.random.default_rng(0).normal(size=(3, 400))
FROZEN = FrozenEstimator(DecisionTreeRegressor().fit(np.column_stack([A, Z]), B))
CHECKED = [
    (method, name)
    for method, spec in SPECS.items()
    for name in spec.options
    if name not in ("rng", "unlabeled", *spec.designs)  # a seed is drawn once, and the others are data
]


@pytest.mark.parametrize(("method", "name"), CHECKED)
def test_a_bad_value_is_refused_without_data(method, name):
    for check in (SPECS[method].check, lambda options: TESTS[method](None, **options)):
        with pytest.raises((ValueError, TypeError), match=name):
            check({name: "nonsense"})


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("gcm", {"statistic": "quadratic", "alternative": "less"}, "has no sign"),
        ("gcm", {"margin": 1, "alternative": "less"}, "excludes a one-sided"),
        ("kgcm", {"in_sample": True, "n_repeats": 2}, "needs random splits"),
        ("rbpt", {"test_size": 0.5, "n_folds": 2}, "exclude each other"),
        ("cpt", {"statistic": "distilled", "loss": "log"}, "uses no loss"),
        ("crt", {"statistic": "distilled", "loss": "log"}, "uses no loss"),
        ("rbpt2", {"h_learner": FROZEN}, "must refit"),
        *((method, {"learner": FROZEN}, "must refit") for method in ("coinp", "pcm", "stfr")),
    ],
)
def test_an_analysis_refuses_a_bad_combination_before_its_data(method, options, message):
    with pytest.raises(ValueError, match=message):
        pycit.by_group(None, by=None, method=method, **options)


def test_a_value_is_judged_beside_the_others_and_one_willing_test_is_enough():
    check_keywords({"learner": FROZEN, "refit": False}, ["coinp"])
    check_keywords({"learner": FROZEN, "reduced_learner": "linear"}, ["stfr"])
    check_keywords({"statistic": "distilled"}, ["gcm", "cpt"])
    with pytest.raises(ValueError, match="statistic must be"):
        check_keywords({"statistic": "distilled"}, ["gcm", "pcm"])


@pytest.mark.parametrize("method", TESTS)
def test_only_a_symmetric_test_is_unmoved_by_swapping_x_and_y(method):
    x, y = Z + A, Z + A / 2 + B
    forth, back = (TESTS[method](*pair, Z, rng=0).statistic for pair in ((x, y), (y, x)))
    assert (forth == pytest.approx(back)) == SPECS[method].symmetric


def test_the_designs_and_reading_keywords_are_those_of_a_sample():
    parameters = signature(as_sample).parameters
    assert {name: parameters[name].default for name in DATA_KEYWORDS} == DATA_KEYWORDS
    assert "cluster" in SPECS["gcm"].designs and SPECS["cpt"].designs == {"time"}


def test_a_test_pickles_and_names_an_unknown_keyword():
    assert pickle.loads(pickle.dumps(pycit.gcm)) is pycit.gcm
    with pytest.raises(TypeError, match=r"gcm\(\) got an unexpected keyword argument 'folds'"):
        pycit.gcm(A, B, Z, folds=2)
