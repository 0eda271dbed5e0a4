"""The published algorithms in plain NumPy and scikit-learn, for timing beside pycit's."""

import numpy as np
from scipy import stats
from sklearn.ensemble import RandomForestRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV


def rank_pvalue(observed, null):
    return (1 + np.sum(np.asarray(null) <= observed)) / (1 + len(null))


def hold_out_risk(x, y, z, test):
    """The risk of least squares, as a function of the test rows' x."""
    model = LinearRegression().fit(np.column_stack([x, z])[~test], y[~test])
    y_test, z_test = y[test], z[test]
    return lambda values: np.mean((y_test - model.predict(np.column_stack([values, z_test]))) ** 2)


def crt(x, y, z, test, mean, n_draws, rng):
    risk, centre = hold_out_risk(x, y, z, test), mean(z[test])
    return rank_pvalue(risk(x[test]), [risk(centre + rng.standard_normal(len(centre))) for _ in range(n_draws)])


def cpt(x, y, z, test, mean, n_draws, rng, n_steps=50):
    """Berrett, Wang, Barber and Samworth's sampler, for a Gaussian law of unit variance."""
    risk, centre = hold_out_risk(x, y, z, test), mean(z[test])
    half = len(centre) // 2

    def walk(values):
        values = values.copy()
        for _ in range(n_steps):
            order = rng.permutation(len(values))
            i, j = order[:half], order[half : 2 * half]
            log_odds = (values[j] - values[i]) * (centre[i] - centre[j])
            swap = rng.random(half) * (1 + np.exp(np.minimum(-log_odds, 500))) < 1
            i, j = i[swap], j[swap]
            values[i], values[j] = values[j], values[i]
        return values

    hub = walk(x[test])
    return rank_pvalue(risk(x[test]), [risk(walk(hub)) for _ in range(n_draws)])


def resit(rx, ry, n_draws, rng):
    a, b = (stats.zscore(stats.rankdata(residual)) for residual in (rx, ry))
    return stats.permutation_test(
        (a,),
        lambda ranks, axis: ranks @ b,
        permutation_type="pairings",
        n_resamples=n_draws,
        vectorized=True,
        rng=rng,
    ).pvalue


def coinp(x, y, z, test, n_draws, rng):
    null, shuffled = [], x.copy()
    for _ in range(n_draws):
        shuffled[test], shuffled[~test] = rng.permutation(x[test]), rng.permutation(x[~test])
        null.append(hold_out_risk(shuffled, y, z, test)(shuffled[test]))
    return rank_pvalue(hold_out_risk(x, y, z, test)(x[test]), null)


def rbpt2(x, y, z, test):
    both = np.column_stack([x, z])
    g = LinearRegression().fit(both[~test], y[~test]).predict(both)
    grid = {"alpha": np.logspace(0, -10, 10)}
    h = GridSearchCV(KernelRidge(kernel="poly", degree=2), grid, cv=2, scoring="neg_mean_squared_error")
    scores = (y[test] - h.fit(z[~test], g[~test]).predict(z[test])) ** 2 - (y - g)[test] ** 2
    return stats.norm.sf(np.sqrt(len(scores)) * scores.mean() / scores.std())


def forest_gcm(x, y, z):
    rx, ry = (target - RandomForestRegressor().fit(z, target).predict(z) for target in (x, y))
    return 2 * stats.norm.sf(np.sqrt(len(z)) * abs(np.mean(rx * ry)) / np.std(rx * ry))
