"""Categories with thousands of levels, against dummies and against the true effect."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array, hstack
from scipy.sparse.linalg import lsqr

import pycit

LEAST_SQUARES = {"learner": "least_squares", "x_model": "least_squares", "in_sample": True}


def people(seed, n=6000, slope=0.0, shared_trends=0.0):
    rng = np.random.default_rng(seed)
    person, firm = rng.integers(1200, size=n), rng.integers(300, size=n)
    age = rng.normal(size=1200)[person] + rng.normal(size=n)
    surface = rng.normal(size=1200)[person] + rng.normal(size=300)[firm] + np.abs(age)
    surface += shared_trends * rng.normal(size=1200)[person] * (age - pd.Series(age).groupby(person).transform("mean"))
    x = surface + rng.normal(size=n)
    columns = {"person": person, "firm": firm, "age": age, "w": rng.uniform(0.2, 3, n)}
    return pd.DataFrame({"x": x, "y": surface + slope * x + rng.normal(size=n), **columns})


FORMULA = "y ~ x | age + C(person) + C(firm)"


@pytest.mark.parametrize("weights", [None, "w"])
def test_the_estimate_is_that_of_least_squares_on_dummies(weights):
    frame = people(0)
    rows, root = np.arange(len(frame)), np.sqrt(frame.w if weights else np.ones(len(frame)))
    dummies = [csr_array((root, (rows, frame[name]))) for name in ("person", "firm")]
    design = hstack([csr_array(frame[["x", "age"]].mul(root, axis=0)), *dummies])
    expected = lsqr(design, frame.y * root, atol=1e-14, btol=1e-14)[0][0]
    result = pycit.gcm(FORMULA, data=frame, weights=weights, **LEAST_SQUARES)
    assert result.estimate == pytest.approx(expected, abs=1e-8)
    assert result.settings["x given z"] == "least squares, with fixed effects absorbed"


@pytest.mark.parametrize(
    "options", [{}, {"cluster": "person"}, {"weights": "w"}, {"learner": "spline", "x_model": "spline"}]
)
def test_a_curve_beside_the_effects_is_removed(options):
    result = pycit.gcm(FORMULA, data=people(1, slope=0.5), rng=0, **options)
    assert result.estimate == pytest.approx(0.5, abs=0.06)
    assert pycit.gcm(FORMULA, data=people(1, slope=0.5), **LEAST_SQUARES).estimate > 0.65


def test_folds_that_would_leave_levels_unseen_are_refused():
    with pytest.raises(ValueError, match="'person' has about 5 rows a level"):
        pycit.gcm(FORMULA, data=people(1), n_folds=3)


def test_trends_that_x_and_y_share_within_levels_are_removed():
    result = pycit.gcm(FORMULA, data=people(2, n=12_000, shared_trends=0.7))
    assert abs(result.estimate) < 0.04 and "person:age" in result.settings["x given z"]


@pytest.mark.parametrize("name", ["rbpt", "pcm", "cpt", "kgcm", "resit"])
def test_other_tests_take_them(name):
    null, effect = (getattr(pycit, name)(FORMULA, data=people(3, slope=slope), rng=0).pvalue for slope in (0, 0.4))
    assert null > 0.01 > effect


def test_an_x_that_is_constant_within_levels_has_nothing_left_to_test():
    frame = people(4).assign(x=lambda frame: np.sin(frame.person))
    with pytest.warns(pycit.PycitWarning, match="exact function of z"):
        assert pycit.gcm(FORMULA, data=frame).pvalue == 1
