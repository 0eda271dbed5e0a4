import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import pycit
from pycit._data import as_sample
from pycit._designs import Clustered, Design
from pycit._learners import FitPlan, as_learner, shared_fits
from pycit._learners.fit import numbers
from pycit._learners.folds import assign_folds, hold_out
from pycit._learners.surface.features import as_dense
from pycit._learners.surface.inputs import Scaler
from pycit._learners.surface.ridge import Basis, Smoother
from pycit._learners.surface.terms import Intercept, Linear, RadialBasis

PLAN = FitPlan(0)
SURFACES = {
    "line": (lambda z: z @ [1, -1, 0.5, 0, 0], 0.02),
    "wave": (lambda z: 2 * np.sin(4 * z[:, 0]), 0.08),
    "product": (lambda z: z[:, 0] * z[:, 3], 0.05),
    "step": (lambda z: 3.0 * ((z[:, 0] > 0.3) & (z[:, 1] < 0)), 0.1),
    "index": (lambda z: 2 * np.sin(z.sum(axis=1) / 1.5), 0.08),
    "interaction": (lambda z: 2 * np.sin(z[:, 1]) * np.cos(z[:, 2]), 0.1),
}


@pytest.mark.parametrize("name", SURFACES)
def test_auto_recovers_a_surface_and_improves_with_rows(name):
    surface, tolerance = SURFACES[name]
    rng = np.random.default_rng(0)
    new, errors = rng.normal(size=(2000, 5)), []
    for n in (1000, 16_000):
        z = rng.normal(size=(n, 5))
        fit = as_learner("auto").fit(numbers(z), numbers(surface(z) + rng.normal(size=n)), PLAN)
        errors.append(np.mean((fit.predict(numbers(new))[:, 0] - surface(new)) ** 2))
    assert errors[0] < tolerance
    assert errors[1] < errors[0] / 3


def test_the_searched_subsample_brings_no_cycle_of_its_own():
    rng = np.random.default_rng(0)
    z = rng.uniform(size=9000)
    assert "periodic" not in as_learner("auto").fit(numbers(z), numbers(rng.random(9000) < z), PLAN).description


def test_auto_fits_a_large_factor():
    rng = np.random.default_rng(0)
    level, means = rng.integers(60, size=3000), rng.normal(size=60)
    sample = as_sample(*rng.normal(size=(2, 3000)), pd.Categorical(level))
    fit = as_learner("auto").fit(sample.z, numbers(means[level] + rng.normal(size=3000)), PLAN)
    assert np.mean((fit.predict(sample.z)[:, 0] - means[level]) ** 2) < 0.04


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("units", [None, np.arange(60) % 7])
def test_a_smoother_leaves_rows_and_units_out_as_refitting_would(units, weighted):
    rng = np.random.default_rng(0)
    z, target, weights = numbers(rng.normal(size=(60, 2))), rng.normal(size=(60, 1)), rng.uniform(0.5, 1.5, 60)
    scaler, weights = Scaler(z), weights if weighted else None
    terms = Intercept(), Linear(np.arange(2)), RadialBasis.over((0, 1), 0, scaler(z))
    basis = Basis(scaler, terms, np.r_[0, 0.1, 0.1, np.full(16, 2.0)])
    expected, groups = np.empty((60, 1)), np.arange(60) if units is None else units
    for group in set(groups):
        out = groups == group
        refit = Smoother(basis, z.take(~out), Design(weights=weights).take(~out)).fit(target[~out], "")
        expected[out] = refit.predict(z.take(out))
    design = Design(weights=weights) if units is None else Clustered(units, weights=weights)
    np.testing.assert_allclose(Smoother(basis, z, design).fit(target, "").left_out.prediction, expected, atol=1e-6)


def test_wide_groupings_are_fitted_as_a_ridge_on_their_dummies_is():
    rng = np.random.default_rng(0)
    site, sex, age = rng.integers(150, size=2500), rng.integers(2, size=2500), rng.normal(size=2500)
    y = rng.normal(size=(150, 2))[site, sex] + rng.normal(size=150)[site] * age + rng.normal(size=2500)
    sample = as_sample(rng.normal(size=2500), y, {"site": pd.Categorical(site), "sex": sex, "age": age})
    fit = as_learner("auto").fit(sample.z, sample.y, PLAN)
    basis = fit.surface.basis
    features, wide = basis.evaluate(sample.z)
    assert len(wide) >= 2 and "sex:site" in fit.description and "site:age" in fit.description
    dummies = np.vstack([features.combine(np.eye(features.size)), *map(as_dense, wide)])
    penalty = np.concatenate([basis.penalty, *(np.full(t.term.grouping.size, t.penalty) for t in basis.wide)])
    hat = dummies.T @ np.linalg.solve(dummies @ dummies.T + np.diag(penalty), dummies)
    assert np.std(fit.predict(sample.z)[:, 0] - hat @ y) < 0.05
    assert fit.left_out.leverage.sum() == pytest.approx(np.trace(hat), rel=0.15)


def test_least_squares_leaves_rows_out_as_scikit_learn_does():
    z, target = np.split(np.random.default_rng(0).normal(size=(30, 4)), [3], axis=1)
    found = as_learner("linear").left_out(numbers(z), numbers(target), PLAN).prediction
    np.testing.assert_allclose(found, cross_val_predict(LinearRegression(), z, target, cv=LeaveOneOut()))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_linear_is_unpenalised_logistic_for_classes(n_classes):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(300, n_classes))
    labels = (z + rng.gumbel(size=z.shape)).argmax(axis=1)
    model = LogisticRegression(C=np.inf, tol=1e-10, max_iter=1000).fit(z, labels)
    fit = as_learner("linear").fit(numbers(z), numbers(labels).as_factor(), PLAN)
    np.testing.assert_allclose(fit.predict(numbers(z)), model.predict_proba(z)[:, 1:], atol=1e-5)


def test_parts_share_the_classes_and_keep_clusters_whole():
    rare, cluster = (np.arange(600) < 12) * 1, np.arange(600) // 7
    assert np.bincount(assign_folds(600, 6, [rare], None, 0)[:12]).tolist() == [2] * 6
    held = hold_out(600, 0.25, [rare], None, 0)
    assert (held.sum(), held[:12].sum()) == (150, 3)
    folds = assign_folds(600, 6, [rare], cluster, 0)
    assert len(set(zip(cluster, folds, strict=True))) == len(set(cluster))


def test_identical_fits_are_shared_only_on_request():
    z, target = np.random.default_rng(0).normal(size=(2, 50))

    def fit(values):
        return as_learner("auto").fit(numbers(z.copy()), numbers(values.copy()), PLAN)

    with shared_fits():
        assert fit(target) is fit(target)
        assert fit(target) is not fit(-target)
    assert fit(target) is not fit(target)


def test_a_radial_basis_along_a_constant_axis_has_one_centre():
    z = numbers(np.zeros(30))
    assert RadialBasis.over((0,), 0, Scaler(z)(z))(Scaler(z)(z)).tolist() == [[1.0] * 30]


def curve_in_a_total(seed, n, width):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(n, width))
    total = z @ rng.normal(size=width)
    curve = np.exp(total / total.std() / 1.5)
    return *(curve / curve.std() + rng.normal(size=(2, n))), z


@pytest.mark.parametrize("seed", [12, 13])
def test_many_weak_slopes_are_fitted_although_a_curve_in_a_few_of_them_gains_more(seed):
    x, y, z = curve_in_a_total(seed, 500, 250)
    fit, _ = as_learner("auto").left_out_together(numbers(z), [numbers(x), numbers(y)], PLAN)
    assert fit.leverage.sum() > 200


def test_the_error_of_a_predictor_inside_a_link_does_not_bias_the_covariance():
    statistics = [pycit.gcm(*curve_in_a_total(seed, 2000, 150)).statistic for seed in range(16)]
    assert abs(np.mean(statistics)) < 0.5  # two standard errors


def test_a_faint_curve_in_each_of_many_columns_does_not_bias_the_covariance():
    def statistic(rng):
        z = rng.normal(size=(300, 8))
        surface = 0.6 * np.cos(1.5 * z + rng.uniform(0, 6, 8)).sum(axis=1)
        return pycit.gcm(*(surface + rng.normal(size=(2, 300))), z).statistic

    assert abs(np.mean([statistic(np.random.default_rng(seed)) for seed in range(40)])) < 0.45  # three standard errors
