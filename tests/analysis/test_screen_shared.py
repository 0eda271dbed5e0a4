"""A screen of many features, each given the others, from fits that they share."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pycit
from pycit._data import as_sample
from pycit.analysis.screens.given_others import SharedFits
from pycit.analysis.screens.hat_matrix import HatMatrix
from pycit.analysis.screens.ridge import Ridge
from pycit.analysis.screens.terms import standardised

SHARED = "auto (shared by the screen)"


def hat(features, penalty):
    """With an intercept, for columns x rows."""
    centred = features - features.mean(axis=1, keepdims=True)
    precision = centred @ centred.T + np.diag(np.broadcast_to(penalty, len(features)))
    return 1 / features.shape[1] + centred.T @ np.linalg.solve(precision, centred)


def table(n=300, width=30, seed=0):
    """Only `cause`, `kind` and c0 matter. `square` and `by_kind` follow them."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, width))).add_prefix("c")
    cause, kind, noise = rng.normal(size=n), rng.integers(4, size=n), rng.normal(size=(3, n))
    frame = frame.assign(cause=cause, square=cause**2 + noise[0] / 2, by_kind=np.cos(2 * kind) + noise[1] / 2)
    return frame.assign(kind=np.array(list("pqrs"))[kind], y=cause**2 + 2 * np.cos(2 * kind) + frame.c0 + noise[2])


@settings(derandomize=True, deadline=None, max_examples=12)
@given(st.integers(0, 1000), st.sampled_from([5, 25, 90]))
def test_taking_columns_out_of_the_ridge_is_refitting_without_them(seed, width):
    slopes = standardised(np.random.default_rng(seed).normal(size=(width, 40)))
    for ridge in Ridge.path(slopes):
        without = ridge.smoother.with_part(ridge.removal(np.array([0, 3])), -1)
        expected = hat(np.delete(slopes, [0, 3], axis=0), ridge.penalty)
        assert np.eye(40) - without.residuals(np.eye(40)) == pytest.approx(expected, abs=1e-6)
        assert without.leverage == pytest.approx(expected.diagonal(), abs=1e-6)


@pytest.mark.parametrize("n_gaps", [2, 15])
def test_adding_terms_and_leaving_rows_out_are_refitting(n_gaps):
    features, target = np.split(np.random.default_rng(0).normal(size=(8, 60)), [7])
    penalty, gaps = np.arange(7.0), np.arange(60) < n_gaps
    smoother = HatMatrix.of_mean(60).plus(features[:3], penalty[:3]).plus(features[3:], penalty[3:]).merged()
    assert smoother.residuals(target) == pytest.approx(target - target @ hat(features, penalty), abs=1e-7)
    expected, fewer = hat(features[:, ~gaps], penalty), smoother.without_rows(gaps)
    assert fewer.residuals(target * ~gaps)[:, ~gaps] == pytest.approx(
        target[:, ~gaps] @ (np.eye(60 - n_gaps) - expected), abs=1e-6
    )
    assert fewer.leverage[~gaps] == pytest.approx(expected.diagonal(), abs=1e-6)


@pytest.mark.parametrize("n", [100, 300], ids=["shrunk", "free"])
def test_a_feature_in_ys_model_leaves_with_every_term_that_involves_it(n):
    frame = table(n).drop(columns=["kind", "square"])
    shared = SharedFits(as_sample("y ~ cause | .", data=frame), [])
    model, own = shared._y_models[0], (shared._within[shared._places["cause"]],)
    features, penalty = (
        [np.delete(shared._slopes, own, axis=0)],
        [np.full(len(shared._slopes) - 1, model.ridge.penalty)],
    )
    for added, _, source in model.added:
        is_found = source in model.found
        gone = source.involving(own) if is_found else np.flatnonzero(np.isin(source, own))
        features.append(np.delete(added, gone, axis=0))
        penalty.append(np.delete(source.penalty if is_found else np.zeros(len(added)), gone))
    assert any(len(found.involving(own)) for found in model.found)
    without = shared._without(model, own, shared._slopes[list(own)])
    expected = without.targets - without.targets @ hat(np.vstack(features), np.concatenate(penalty) + 1e-7)
    assert without.residuals == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(("n", "width"), [(300, 30), (250, 260)], ids=["long", "wide"])
def test_rows_are_near_the_single_tests_and_confounded_features_pass(n, width):
    frame = table(n, width)
    features = ["square", "by_kind", "kind", {"pair": ["c1", "c2"]}, *(f"c{j}" for j in range(26) if j not in (1, 2))]
    found = pycit.screen(frame, "y", features, given=["cause", *frame.columns[26:width]], rng=0)
    assert {"c0"} <= set(found.rejected) <= {"kind", "c0"} and {
        found[name].settings["x given z"] for name in found
    } == {SHARED}
    for name in ("square", "by_kind", "c0", "c3"):
        alone = pycit.gcm(f"y ~ {name} | .", data=frame)
        assert set(found[name].z_names) == set(alone.z_names)
        assert found[name].estimate == pytest.approx(1.0 * (name == "c0"), abs=2.5 * alone.std_error)
        assert n < width or found[name].estimate == pytest.approx(alone.estimate, abs=1.5 * alone.std_error)
        assert found[name].std_error == pytest.approx(alone.std_error, rel=0.35)


def test_null_rows_hold_their_level():
    frames = (table(200, 40, seed).drop(columns=["c0", "square"]) for seed in range(5))
    rows = pd.concat(pycit.screen(frame, "y", given=["cause", "kind"], rng=0).to_frame() for frame in frames)
    assert (rows.pvalue < 0.05).mean() < 0.09 and 0.85 < rows.statistic.std() < 1.15


def test_no_row_depends_on_the_order_of_rows_or_columns_or_on_units():
    frame = table(150, 24)
    other = frame.sample(frac=1, random_state=0).iloc[:, ::-1].assign(c5=1e6 * frame.c5 + 3)
    first, second = (pycit.screen(data, "y", rng=0, time=False).to_frame().pvalue for data in (frame, other))
    assert list(second[first.index]) == pytest.approx(list(first), rel=1e-4)


def test_awkward_features_get_the_single_tests_answer():
    frame = table(200, 24)
    frame = frame.assign(
        twin=2 * frame.c0, total=frame.c3 + frame.c4, curve=np.sin(frame.c5), c6=frame.c6.mask(frame.index < 9)
    )
    with pytest.warns(pycit.PycitWarning) as caught:
        rows = pycit.screen(frame, "y", rng=0).to_frame()
    assert "9 of 200 rows" in str(caught[0].message) and set(rows.nobs) == {0, 191}
    assert "same column" in rows.note["twin"] and "same column" in rows.note["c0"]
    assert rows.pvalue["total"] == rows.pvalue["curve"] == 1 and "exact function" in rows.note["curve"]


@pytest.mark.parametrize(
    "options",
    [
        {"cluster": "id"},
        {"weights": "id"},
        {"time": np.arange(60)},
        {"learner": "linear"},
        {"method": "resit", "n_resamples": 99},
    ],
    ids=lambda options: next(iter(options)),
)
@pytest.mark.parametrize("others", [True, False])
def test_any_other_test_or_design_gives_exactly_the_single_test(options, others):
    frame = table(60, 25).filter(regex=r"c\d|^y").assign(id=1 + np.arange(60) // 3)
    found = pycit.screen(frame, "y", frame.columns[:25], others=others, adjust=None, rng=0, **options)["c7"]
    test = getattr(pycit, (options := dict(options)).pop("method", "gcm"))
    assert len(found.z_names) == 24 * others
    assert found.pvalue == test("c7", "y", found.z_names, data=frame, rng=found.seed, **options).pvalue


@pytest.mark.parametrize("others", [True, False])
def test_series_that_were_not_declared_are_noticed(others):
    from scipy.signal import lfilter

    values = np.random.default_rng(0).normal(size=(400, 27))
    values[:, :2] = lfilter([1], [1, -0.8], values[:, :2], axis=0)
    found = pycit.screen(values[:, 1:], values[:, 0], others=others, rng=0)
    assert "taken as time" in found["x1"].notes[0] and not found["x2"].notes
    assert not pycit.screen(values[:, 1:], values[:, 0], others=others, time=False, rng=0)["x1"].notes


def test_a_curve_in_many_weak_slopes_is_fitted_even_where_they_predict_poorly():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(400, 200))
    index, other = z.sum(axis=1) / 200**0.5, z @ rng.normal(size=200) / 200**0.5
    x = 0.9 * index + 0.5 * index**2 + rng.normal(size=400)
    shared = SharedFits(as_sample(x, 2 * other + rng.normal(size=400), z), [])
    model = shared._for_feature(shared._y_models[-1], (0,), shared._slopes[:1])
    assert np.mean(model.left_out[0] ** 2) > 0.95
    curve = standardised(index[None, shared._order] ** 2)[0]
    assert shared._with_links(model).residuals[0] @ curve < 0.9 * model.residuals[0] @ curve
