"""The closed-form smoothers, against plain NumPy, scikit-learn and their invariances."""

import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, pdist

from pycit._learners.gcv import GCV
from pycit._learners.kernel_ridge import fit_gaussian_ridge, fit_kernel_ridge, fit_quadratic_ridge
from pycit._learners.thin_plate import Cubics, fit_additive

named_learners = pytest.mark.parametrize("fit", [fit_additive, fit_gaussian_ridge])
seeded = settings(max_examples=15, derandomize=True, deadline=None)


def truth(z):
    return np.column_stack([np.sin(2 * z[:, 0]) + z[:, -1], z[:, -1] ** 2])


def draw(n, d, seed=0):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(n, d))
    return z, truth(z) + 0.5 * rng.normal(size=(n, 2))


@named_learners
@pytest.mark.parametrize("n", [600, 3000])
def test_recovers_a_smooth_function_at_new_rows(fit, n):
    new = np.random.default_rng(1).uniform(-1.5, 1.5, size=(500, 2))
    model = pickle.loads(pickle.dumps(fit(*draw(n, 2))))
    assert np.mean((model.predict(new) - truth(new)) ** 2) < 12 / n


@named_learners
@seeded
@given(seed=st.integers(0, 99), scale=st.sampled_from([1e-12, 1e9]), shift=st.sampled_from([0, 1e9]))
def test_units_do_not_matter(fit, seed, scale, shift):
    z, targets = draw(120, 3, seed)
    moved = z * [scale, 1, 1] + [0, shift, 0]
    fitted = fit(moved, targets * [scale, 1] + [0, shift]).predict(moved)
    assert_allclose((fitted - [0, shift]) / [scale, 1], fit(z, targets).predict(z), atol=1e-4)


@named_learners
def test_constant_columns_change_nothing(fit):
    z, targets = draw(100, 2)
    padded = np.column_stack([np.full(100, 0.1), z])
    assert_allclose(fit(padded, targets).predict(padded), fit(z, targets).predict(z), atol=1e-8)


@named_learners
@pytest.mark.parametrize("width", [0, 2])
def test_without_information_the_mean_is_predicted(fit, width):
    z, targets = np.ones((50, width)), draw(50, 1)[1]
    assert_allclose(fit(z, targets).predict(z[:3]), np.tile(targets.mean(axis=0), (3, 1)))


@named_learners
def test_a_constant_target_is_reproduced(fit):
    z = draw(60, 2)[0]
    assert_allclose(fit(z, np.full((60, 1), 3.0)).predict(z), 3.0)


@named_learners
@pytest.mark.parametrize("levels", [2, 3, 4, 6])
def test_few_values_give_the_group_means(fit, levels):
    rng = np.random.default_rng(levels)
    group = rng.integers(levels, size=900)
    targets = (3.0 * (group % 2) + 0.1 * rng.normal(size=900))[:, None]
    means = [targets[group == level].mean() for level in range(levels)]
    fitted = fit(group[:, None].astype(float), targets).predict(np.arange(levels, dtype=float)[:, None])
    assert_allclose(fitted[:, 0], means, atol=0.01)


@named_learners
def test_collinear_columns_and_heavy_tails(fit):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(400, 2))
    signal = truth(z)
    z = np.column_stack([z, z[:, 0], z.sum(axis=1), rng.standard_cauchy(400)])
    fitted = fit(z, signal + 0.3 * rng.normal(size=(400, 2))).predict(z)
    assert np.mean((fitted - signal) ** 2) < 0.05


def test_the_spline_leaves_nothing_of_a_linear_target():
    z = draw(80, 3)[0]
    target = z @ [[1.0], [-2.0], [0.5]] + 4
    assert_allclose(fit_additive(z, target).predict(z), target, atol=1e-12)


def test_the_spline_is_linear_beyond_the_data():
    fitted = fit_additive(*draw(200, 1)).predict(np.array([[10.0], [20.0], [30.0]]))
    assert_allclose(np.diff(fitted, 2, axis=0), 0, atol=1e-6)


@pytest.mark.parametrize("fit", [fit_additive, fit_gaussian_ridge, fit_quadratic_ridge])
def test_memory_stays_far_below_rows_squared(fit):
    z, targets = draw(30_000, 2)
    tracemalloc.start()
    fit(z, targets).predict(z)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


def test_sizes_past_the_limits_are_refused():
    with pytest.raises(ValueError, match="lasso"):
        fit_additive(*draw(20, 30))
    with pytest.raises(ValueError, match="at most 10,000 rows"):
        fit_kernel_ridge(*draw(10_001, 1))
    with pytest.raises(ValueError, match="at most 10,000 rows"):
        fit_quadratic_ridge(*draw(10_001, 150))


@seeded
@given(seed=st.integers(0, 999), n_knots=st.integers(1, 30))
def test_running_totals_equal_the_sum_of_cubes(seed, n_knots):
    rng = np.random.default_rng(seed)
    knots, weights = np.sort(rng.normal(size=n_knots)), rng.normal(size=(n_knots, 3))
    t = np.concatenate([knots, 2 * rng.normal(size=20)])
    assert_allclose(Cubics(knots, weights)(t), np.abs(t[:, None] - knots) ** 3 / 12 @ weights, atol=1e-10)


@seeded
@given(seed=st.integers(0, 999))
def test_gcv_ends_at_a_minimum_of_the_hat_matrix_score(seed):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(60, 9))
    y = design @ np.repeat([1.0, 0.5], [4, 5]) + rng.normal(size=60)

    def score(penalties):
        hat = design @ np.linalg.solve(design.T @ design + np.diag(penalties), design.T)
        return np.sum((y - hat @ y) ** 2) / (60 - np.trace(hat)) ** 2

    gcv = GCV(design.T @ design, design.T @ y, y @ y, [np.ones(4), np.ones(5)], 60, 0, False)
    coefficients = gcv.minimise(np.zeros(2))
    penalties = design.T @ (y - design @ coefficients) / coefficients
    for nudge in [(1.05, 1), (0.95, 1), (1, 1.05), (1, 0.95)]:
        assert score(penalties) < score(penalties * np.repeat(nudge, [4, 5]))


@seeded
@given(seed=st.integers(0, 999), n=st.integers(20, 70))
def test_r_form_equals_refitting_each_fold(seed, n):
    z, targets = draw(n, 2, seed)
    kernel, grid = np.exp(-0.7 * cdist(z, z, "sqeuclidean")), 10.0 ** np.arange(-6, 5)

    def predict(train, test, penalty):
        system = kernel[np.ix_(train, train)] + len(train) * penalty * np.eye(len(train))
        return kernel[np.ix_(test, train)] @ np.linalg.solve(system, targets[train])

    rows, folds = np.arange(n), [f * n // 10 + np.arange(n // 10) for f in range(10)]
    errors = [
        sum(np.sum((targets[f] - predict(np.setdiff1d(rows, f), f, p)) ** 2, axis=0) for f in folds) for p in grid
    ]
    fitted = fit_kernel_ridge(z, targets, sigma=0.7).predict(z)
    for column, best in enumerate(np.argmin(errors, axis=0)):
        assert_allclose(fitted[:, column], predict(rows, rows, grid[best])[:, column], atol=1e-9)


def test_gaussian_ridge_equals_leaving_each_row_out():
    z, targets = draw(40, 3)
    standard = (z - z.mean(axis=0)) / z.std(axis=0)
    kernel = np.exp(-cdist(standard, standard, "sqeuclidean") / np.median(pdist(standard, "sqeuclidean")))

    def predict(train, penalty):
        ones = np.ones((len(train), 1))
        system = np.block([[kernel[np.ix_(train, train)] + 40 * penalty * np.eye(len(train)), ones], [ones.T, 0]])
        solution = np.linalg.solve(system, np.vstack([targets[train], [0, 0]]))
        return kernel[:, train] @ solution[:-1] + solution[-1]

    rows, grid = np.arange(40), np.logspace(2, -8, 31)
    errors = [sum((targets[i] - predict(np.delete(rows, i), p)[i]) ** 2 for i in rows) for p in grid]
    fitted = fit_gaussian_ridge(z, targets).predict(z)
    for column, best in enumerate(np.argmin(errors, axis=0)):
        assert_allclose(fitted[:, column], predict(rows, grid[best])[:, column], atol=1e-7)


@pytest.mark.parametrize("n", [41, 101, 201])  # 66 features: more than the rows, than a fold, than neither
def test_quadratic_ridge_equals_the_papers_grid_search(n):
    from sklearn.kernel_ridge import KernelRidge
    from sklearn.model_selection import GridSearchCV

    z, targets = draw(n, 10)
    new = draw(30, 10, seed=1)[0]
    fitted = fit_quadratic_ridge(z, targets).predict(new)
    grid = {"alpha": np.logspace(0, -10, 10)}
    search = GridSearchCV(KernelRidge(kernel="poly", degree=2), grid, cv=2, scoring="neg_mean_squared_error")
    for column, target in enumerate(targets.T):
        assert_allclose(fitted[:, column], search.fit(z, target).predict(new), atol=1e-7)


@pytest.mark.parametrize("n", [12, 300])
@pytest.mark.parametrize("scale", [1.0, 1e9])
def test_quadratic_ridge_survives_a_singular_design(n, scale):
    rng = np.random.default_rng(0)
    z = np.column_stack([rng.integers(2, size=(n, 2)), rng.integers(3, size=n)]) * scale
    target = (z[:, :1] / scale + z[:, 2:] / scale) ** 2
    assert np.mean((fit_quadratic_ridge(z, target).predict(z) - target) ** 2) < 0.05 * target.var()
