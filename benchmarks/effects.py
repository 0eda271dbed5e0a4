"""How often gcm's 95% intervals cover the truth, on confounded and non-linear designs.

python benchmarks/effects.py [--reps 1000] [--first 0] [DESIGN...]
"""

import argparse
import warnings
import zlib

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import expit, ndtr

import pycit

ARMS = {"control": 0.0, "low": 0.3, "high": 0.7}


def table(r, n, kind):
    """z, a surface f of it, and an x that follows f. Its `effect` is on the link's scale."""
    a, b, c, d = r.normal(size=(4, n))
    f = np.sin(2 * a) + 0.5 * (np.minimum(b**2, 4) - 1) + 0.5 * a * c
    frame = pd.DataFrame({"a": a, "b": b, "c": c, "d": d, "f": 0.7 * f})
    if kind == "arms":
        codes = np.digitize(0.6 * f + r.logistic(size=n), [-0.7, 0.7])
        x = pd.Categorical.from_codes(codes, list(ARMS))
        return frame.assign(x=x, effect=np.array(list(ARMS.values()))[codes]), [0.3, 0.7]
    chance = expit(0.8 * f - 3 * (kind == "rare"))
    x, size = (0.6 * f + r.normal(size=n), 0.4) if kind == "number" else (1.0 * (r.random(n) < chance), 0.7)
    return frame.assign(x=x, effect=size * x), [size]


def grouped(r, frame, size):
    """Clusters that share part of the outcome's noise, as normal quantiles, which leaves each row's law as it is."""
    frame["g"] = g = np.arange(len(frame)) // size
    return ndtr(0.5 * r.normal(size=g.max() + 1)[g] + 0.75**0.5 * r.normal(size=len(g)))


def survival(kind, n, rate=1.0, crossing=0.0, grid=None, cluster=None, weighted=False):
    def design(r):
        frame, truth = table(r, n, kind)
        unit = -np.log(grouped(r, frame, cluster)) if cluster else r.exponential(size=n)
        time = (unit / (rate * np.exp(frame.f + frame.effect))) ** np.exp(-0.3 + crossing * np.tanh(frame.a))
        end = np.minimum(r.exponential(2 * np.exp(0.3 * frame.c - frame.effect)), 3)
        if grid:
            time, end = np.ceil(time / grid), np.ceil(end / grid)
        frame, keywords = frame.assign(time=np.minimum(time, end), event=time <= end), {}
        if weighted:
            chance = np.where(frame.event & (frame.effect > 0), 0.9, 0.4)
            frame, keywords = frame.assign(w=1 / chance)[r.random(n) < chance], {"weights": "w"}
        return "Surv(time, event)", frame, np.exp(truth), keywords | ({"cluster": "g"} if cluster else {})

    return design


def binary(kind, n, intercept=-0.5, cluster=None, scale="odds_ratio", weighted=False):
    def design(r):
        frame, truth = table(r, n, kind)
        linear = intercept + frame.effect
        chance = expit(linear + frame.f) if scale == "odds_ratio" else np.exp(linear + np.tanh(frame.f))
        frame["y"] = (grouped(r, frame, cluster) if cluster else r.random(n)) < chance
        keywords = {"scale": scale} | ({"cluster": "g"} if cluster else {})
        if weighted:
            chance = np.where(frame.y & (frame.effect > 0), 0.9, 0.4)
            frame, keywords["weights"] = frame.assign(w=1 / chance)[r.random(n) < chance], "w"
        return "y", frame, np.exp(truth), keywords

    return design


def matched(n_sets, size):
    """Sets with effects of their own on x and on the log odds, and any number of cases."""

    def design(r):
        frame, truth = table(r, n_sets * size, "number")
        own = np.repeat(r.normal(size=n_sets), size)
        linear = frame.f + frame.effect + (1 + 0.7 * truth[0]) * own
        y = r.random(len(frame)) < expit(linear)
        frame = frame.assign(x=frame.x + 0.7 * own, y=y, set=pd.Categorical(frame.index // size))
        return "y", frame, np.exp(truth), {"scale": "odds_ratio"}

    return design


def counts(kind, n, shape=None):
    def design(r):
        frame, truth = table(r, n, kind)
        mean = np.exp(frame.f + frame.effect) * (r.gamma(shape, 1 / shape, n) if shape else 1)
        return "y", frame.assign(y=r.poisson(mean)), np.exp(truth), {"scale": "ratio"}

    return design


def numbers(kind, n):
    def design(r):
        frame, truth = table(r, n, kind)
        return "y", frame.assign(y=frame.f + frame.effect + np.exp(0.3 * frame.a) * r.normal(size=n)), truth, {}

    return design


def imputed(kind, n, odds=False, m=10):
    """d is a confounder, and is missing more often where y is high. It is drawn from its Bayesian regression."""

    def design(r):
        frame, truth = table(r, n, kind)
        frame["d"] += frame.effect
        linear = frame.f + frame.effect + 0.5 * frame.d
        frame["y"] = 1.0 * (r.random(n) < expit(linear)) if odds else linear + r.normal(size=n)
        gaps = r.random(n) < expit(-1 + 0.7 * (frame.y - frame.y.mean()) / frame.y.std())
        known = np.column_stack(
            [np.ones(n), frame.f, pd.get_dummies(frame.x, drop_first=True) if kind == "arms" else frame.x, frame.y]
        )
        inverse = np.linalg.inv(known[~gaps].T @ known[~gaps])
        slopes = inverse @ known[~gaps].T @ frame.d[~gaps]
        squares, frames = ((frame.d - known @ slopes)[~gaps] ** 2).sum(), []
        for _ in range(m):
            sd = np.sqrt(squares / r.chisquare((~gaps).sum() - len(slopes)))
            drawn = known @ r.multivariate_normal(slopes, sd**2 * inverse) + sd * r.normal(size=n)
            frames.append(frame.assign(d=np.where(gaps, drawn, frame.d)))
        return "y", frames, np.exp(truth) if odds else truth, {"scale": "odds_ratio"} if odds else {}

    return design


DESIGNS = {
    "hazard": survival("binary", 800),
    "hazard_number": survival("number", 800),
    "hazard_arms": survival("arms", 800),
    "hazard_small": survival("binary", 200),
    "hazard_crossing": survival("binary", 2000, crossing=0.7),
    "hazard_ties": survival("binary", 800, grid=0.2),
    "hazard_rare": survival("rare", 1500, rate=0.08),
    "hazard_clusters": survival("binary", 800, cluster=20),
    "hazard_weights": survival("binary", 1500, weighted=True),
    "odds": binary("binary", 1000),
    "odds_number": binary("number", 1000),
    "odds_arms": binary("arms", 1000),
    "odds_small": binary("binary", 200),
    "odds_rare": binary("rare", 1500, intercept=-3),
    "odds_clusters": binary("binary", 1000, cluster=20),
    "odds_weights": binary("binary", 2000, weighted=True),
    "odds_sets": matched(200, 5),
    "risk": binary("binary", 1000, intercept=-1.8, scale="ratio"),
    "rate": counts("binary", 600),
    "rate_number": counts("number", 600),
    "rate_overdispersed": counts("binary", 600, shape=1),
    "contrasts": numbers("arms", 400),
    "contrasts_small": numbers("arms", 90),
    "imputed": imputed("number", 400),
    "imputed_arms": imputed("arms", 400),
    "imputed_odds": imputed("binary", 600, odds=True, m=5),
}


def once(name, seed):
    """For each effect: whether it is covered, its error and its standard error, both of the logarithm for a ratio."""
    y, data, truth, keywords = DESIGNS[name](np.random.default_rng([seed, zlib.crc32(name.encode())]))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        z = "a + b + c + d" + " + set" * (isinstance(data, pd.DataFrame) and "set" in data)
        result = pycit.gcm(f"{y} ~ x | {z}", data=data, rng=seed, n_jobs=1, **keywords)
        rows = result.effects()
        ratio = (result.effect or result.contrasts[0]).is_ratio
        error = np.log(rows.estimate / truth) if ratio else rows.estimate - truth
    return np.column_stack([(rows.ci_low <= truth) & (truth <= rows.ci_high), error, rows.std_error])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", default=list(DESIGNS))
    parser.add_argument("--reps", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0)
    args = parser.parse_args()
    print(f"{'design':20} covered  bias / sd  std. error / sd")
    for name in args.designs:
        seeds = range(args.first, args.first + args.reps)
        rows = np.vstack(Parallel(n_jobs=-1)(delayed(once)(name, seed) for seed in seeds)).astype(float)
        error, std_error = rows[np.isfinite(rows).all(axis=1), 1:].T
        shares = error.mean() / error.std(), np.sqrt(np.mean(std_error**2)) / error.std()
        print(f"{name:20} {rows[:, 0].mean():7.3f}  {shares[0]:9.2f}  {shares[1]:15.2f}", flush=True)


if __name__ == "__main__":
    main()
