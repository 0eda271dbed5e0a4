"""Confounded designs that are hard for a regression, some on real covariates.

Each takes (rng, n, effect) and returns x, y, z. At effect 0, x and y are independent given z.
"""

from functools import cache

import numpy as np
from scipy.special import expit


def shared(rng, effect, z, surface):
    """The worst case for a test: x and y follow the same surface, so both fits err alike."""
    noise = rng.standard_normal(len(z))
    return surface + noise, surface + effect * noise + rng.standard_normal(len(z)), z


@cache
def real_covariates(name):
    import statsmodels.datasets as statsmodels_data
    from sklearn import datasets

    if name == "diabetes":
        return datasets.load_diabetes().data
    if name == "cancer":
        return datasets.load_breast_cancer().data
    return getattr(statsmodels_data, name).load_pandas().data.to_numpy(float)


def real(rng, n, name):
    rows = real_covariates(name)
    z = rows[rng.choice(len(rows), n, replace=n > len(rows))]
    return z, ((z - rows.mean(0)) / rows.std(0)).T


def wave_product(rng, n, effect):
    z = rng.standard_normal((n, 4))
    return shared(rng, effect, z, 2 * np.sin(1.5 * z[:, 0]) * np.cos(z[:, 1]))


def twisted(rng, n, effect):
    z = rng.standard_normal((n, 5))
    return shared(rng, effect, z, 1.5 * np.sin(z[:, 0] * z[:, 1]) + z[:, 2])


def saddle(rng, n, effect):
    z = rng.standard_normal((n, 6))
    return shared(rng, effect, z, 2 * np.tanh(z[:, 0] * z[:, 1] + z[:, 2]))


def radial(rng, n, effect):
    z = rng.standard_normal((n, 5))
    return shared(rng, effect, z, 4 * np.exp(-0.5 * (z[:, :3] ** 2).sum(1)))


def friedman(rng, n, effect):
    z = rng.random((n, 8))
    a, b, c, d, e = z.T[:5]
    return shared(rng, effect, z, 0.5 * (10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e))


def kinks(rng, n, effect):
    z = rng.standard_normal((n, 5))
    return shared(rng, effect, z, np.abs(z[:, 0] - z[:, 1]) + z[:, 2:].max(1))


def three_way(rng, n, effect):
    z = rng.standard_normal((n, 5))
    return shared(rng, effect, z, z[:, :3].prod(1))


def index_wave(rng, n, effect):
    z = rng.standard_normal((n, 8))
    return shared(rng, effect, z, 2 * np.sin(z[:, :6].sum(1) / 1.6))


def many_curves(rng, n, effect):
    z = rng.standard_normal((n, 12))
    return shared(rng, effect, z, 0.6 * np.cos(1.5 * z + np.arange(12)).sum(1))


def checkers(rng, n, effect):
    z = rng.uniform(-1, 1, (n, 4))
    return shared(rng, effect, z, np.sign(z[:, 0] * z[:, 1]) + (z[:, 2] > 0.4))


def dense_correlated(rng, n, effect):
    z = rng.standard_normal((n, 60)) + rng.standard_normal((n, 1))
    return shared(rng, effect, z, z @ np.cos(np.arange(60.0)) / 4 + np.tanh(z[:, 0]))


def groups(rng, n, effect):
    group, z = rng.integers(6, size=n), rng.standard_normal((n, 2))
    surface = np.array([0, 2, -1, 1, -2, 0.5])[group] + np.where(group % 2, z[:, 0], -np.abs(z[:, 0]))
    return shared(rng, effect, np.column_stack([group, z]), surface)


def real_health(rng, n, effect):
    z, s = real(rng, n, "randhie")
    return shared(rng, effect, z, np.log1p(z[:, 0]) * (1 + z[:, 2]) + np.tanh(s[6]) * s[1] + np.sqrt(z[:, 3]))


def real_survey(rng, n, effect):
    z, s = real(rng, n, "fair")
    return shared(rng, effect, z, np.sin(s[1]) * s[0] + np.log1p(z[:, 8]) + (z[:, 3] > 0) * s[4])


def real_diabetes(rng, n, effect):
    z, s = real(rng, n, "diabetes")
    return shared(rng, effect, z, np.tanh(s[2] + s[8]) * (1.5 + s[1]) + np.exp(-(s[0] ** 2)))


def real_cancer(rng, n, effect):
    z, s = real(rng, n, "cancer")
    return shared(rng, effect, z, np.log(z[:, 13]) + np.tanh(s[1] * s[4]) + np.abs(s[7]))


def rare_x(rng, n, effect):
    z = rng.standard_normal((n, 3))
    surface = z[:, 0] + np.abs(z[:, 1])
    x = 1.0 * (rng.random(n) < expit(surface - 3.8))
    return x, surface + 4.5 * effect * x + rng.standard_normal(n), z


def both_binary(rng, n, effect):
    z = rng.standard_normal((n, 4))
    surface = 1.5 * np.sin(z[:, 0]) + z[:, 1] * z[:, 2]
    x = 1.0 * (rng.random(n) < expit(surface))
    return x, 1.0 * (rng.random(n) < expit(surface + 6 * effect * (x - 0.5))), z


def skewed_scale(rng, n, effect):
    z = rng.standard_normal((n, 3))
    scale, noise = np.exp(0.5 * z[:, 0]), rng.exponential(size=(2, n)) - 1
    return z[:, 1] + scale * noise[0], z[:, 1] ** 2 + scale * (effect * noise[0] + noise[1]), z


def zero_inflated(rng, n, effect):
    z = rng.standard_normal((n, 3))
    x = (rng.random(n) < expit(z[:, 0])) * rng.lognormal(0.4 * z[:, 1], 0.6)
    return x, z[:, 0] + np.exp(0.4 * z[:, 1]) + 1.3 * effect * x + rng.standard_normal(n), z


def rating_scale(rng, n, effect):
    z = rng.standard_normal((n, 3))
    scale = 0.4 + np.abs(z[:, 1])
    x = np.clip(np.round(4 + z[:, 0] + scale * rng.standard_normal(n)), 1, 7)
    return x, np.sin(z[:, 0]) + 1.3 * effect * x + scale * rng.standard_normal(n), z


def several_x(rng, n, effect):
    z = rng.standard_normal((n, 3))
    surface, noise = z[:, 0] ** 2 + z[:, 1], rng.standard_normal((2, n))
    x = np.column_stack([surface + noise[0], z[:, 1] + noise[0] + 0.5 * noise[1], surface + noise[1] > 1])
    return x, surface + 1.3 * effect * noise[0] + rng.standard_normal(n), z


def category_x(rng, n, effect):
    z = rng.standard_normal((n, 3))
    utility = np.column_stack([z[:, 0], np.abs(z[:, 1]), -z[:, 0], np.zeros(n)])
    level = (utility + rng.gumbel(size=(n, 4))).argmax(1)
    y = z[:, 0] + np.abs(z[:, 1]) + 3 * effect * (level == 1) + rng.standard_normal(n)
    return np.array(list("abcd"))[level], y, z


SURFACES = [wave_product, twisted, saddle, radial, friedman, kinks, three_way, index_wave, many_curves,
            checkers, dense_correlated, groups, real_health, real_survey, real_diabetes, real_cancer]  # fmt: skip
LAWS = [rare_x, both_binary, skewed_scale, zero_inflated, rating_scale, several_x, category_x]
