"""True nulls on dependent rows that did not tune the defaults.

python benchmarks/dependent_nulls.py unseen gcm [--reps 200]
"""

import field_panel
import numpy as np
import pandas as pd
from field_panel import autoregression, labels, noises, normal


def grouped(r, sizes, c):
    """Two latent variables that share nothing but c, each half cluster and half row."""
    g = np.repeat(np.arange(len(sizes)), sizes)
    (a, b), (u, v) = noises(r, len(g), c), noises(r, len(sizes), c)
    return g, 0.7 * (a + u[g]), 0.7 * (b + v[g])


def rare_clusters(r, c):
    g, (u, v) = np.arange(1200) // 10, noises(r, 120, 0.8 * c)
    return (u > 1.4)[g], (v > 1.4)[g] & (r.random(1200) < 0.8), normal(r, 1200), {"cluster": g}


def rare_rows_in_clusters(r, c):
    g, a, b = grouped(r, [25] * 60, 0.6 * c)
    return a > 1.9, b > 1.9, normal(r, 1500), {"cluster": g}


def arms_by_cluster(r, c):
    g, _, b = grouped(r, r.integers(5, 60, 24), 0)
    arm, z = r.permutation(24)[g] % 3, normal(r, len(g))
    return labels(arm), z**2 + b + 1.3 * c * (arm == 1), z, {"cluster": g}


def curve_in_few_clusters(r, c):
    g, a, b = grouped(r, [100] * 8, 0.9 * c)
    z = normal(r, 800, 3)
    f = np.sin(2 * z[:, 0]) + 0.5 * z[:, 1] * z[:, 2]
    return f + a, f + b, z, {"cluster": g}


def curve_in_a_cluster_covariate(r, c):
    g, a, b = grouped(r, [12] * 60, 0.5 * c)
    z = np.column_stack([normal(r, 60)[g], normal(r, 720)])
    f = 0.7 * z[:, 0] ** 2 + np.abs(z[:, 1])
    return f + a, f + b, z, {"cluster": g}


def slopes_by_cluster(r, c):
    g, a, b = grouped(r, [30] * 30, 0.3 * c)
    age = normal(r, 900)
    f = 0.6 * normal(r, 30)[g] * age
    return f + a, f + b, pd.DataFrame({"site": labels(g), "age": age}), {"cluster": g}


def matched_pairs(r, c):
    g, a, b = grouped(r, [2] * 150, 0.4 * c)
    f = normal(r, 150)[g]
    return f + a > 0, f + b, pd.DataFrame({"pair": labels(g), "age": normal(r, 300)}), {"cluster": g}


def wild_weights(r, c):
    z, (a, b) = normal(r, 1000), noises(r, 1000, 0.3 * c)
    return z**2 + a > 1, z**2 + b, z, {"weights": np.exp(1.2 * normal(r, 1000) + 0.5 * z)}


def two_units_a_stratum(r, c):
    g, a, b = grouped(r, r.integers(10, 60, 30), 0.6 * c)
    z, f = normal(r, len(g)), normal(r, 15)[g // 2]
    keywords = {"cluster": g % 2, "strata": g // 2, "weights": np.exp(f / 2)}
    return z + a, np.abs(z) + b > 1, z, keywords


def seasons_and_trend(r, c):
    t, (a, b) = np.arange(360.0), autoregression(r, 0.5, 2, 360)
    f = np.sin(2 * np.pi * t / 12) + 2 * np.sin(t / 70)
    return f + a, f + b + 0.35 * c * a, t, {"time": t}


def spells(r, c):
    a, b, z = autoregression(r, 0.9, 3, 800)
    return z + a > 0.5, z + b + 0.6 * c * a > 0, z, {}


def common_shocks(r, c):
    unit, year = np.divmod(np.arange(1200), 40)
    shocks, loadings = autoregression(r, 0.5, 2, 40)[:, year], 1 + normal(r, 2, 30)[:, unit] / 2
    a, b = shocks * loadings + autoregression(r, 0.5, 2, 30, 40).reshape(2, -1)
    return a, b + 0.6 * c * a, pd.DataFrame({"unit": labels(unit)}), {"cluster": unit, "time": year}


DESIGNS = [
    *(rare_clusters, rare_rows_in_clusters, arms_by_cluster, curve_in_few_clusters, curve_in_a_cluster_covariate),
    *(slopes_by_cluster, matched_pairs, wild_weights, two_units_a_stratum, seasons_and_trend, spells, common_shocks),
]

if __name__ == "__main__":
    field_panel.main({"unseen": (DESIGNS, 0, 0)})
