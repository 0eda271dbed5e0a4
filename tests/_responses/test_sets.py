"""Ratios within many small sets, whose effects are conditioned away."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import pycit
from pycit._responses import Odds
from tests._responses.test_ratios import OUTCOMES, draw, each_outcome


def in_sets(n_sets, size, effect=0.5, seed=0):
    r, sets = np.random.default_rng(seed), np.repeat(np.arange(n_sets), size)
    own, (z, other) = r.normal(size=n_sets)[sets], r.normal(size=(2, len(sets)))
    x = np.abs(z) + own + r.normal(size=len(sets))
    linear = 0.5 * own + np.abs(z) - 1 + effect * x
    time, end = r.exponential(np.exp(-linear)), r.exponential(2, len(sets))
    outcomes = {"yes": linear + r.logistic(size=len(sets)) > 0, "count": r.poisson(np.exp(linear))}
    columns = {"set": sets, "x": x, "z": z, "other": other, "time": np.minimum(time, end), "event": time <= end}
    return pd.DataFrame(columns | outcomes)


def fit(y, frame, **keywords):
    return pycit.gcm(f"{y} ~ x | z + other + C(set)", data=frame, rng=0, **OUTCOMES[y], **keywords)


@pytest.mark.parametrize(("size", "cases"), [(2, 1), (5, 1), (5, 2), (6, 5), (9, 4)])
@pytest.mark.parametrize("slope", [0.7, 15.0])
def test_the_score_and_information_are_those_of_all_arrangements(size, cases, slope):
    x = np.random.default_rng(size).normal(size=size)
    outcomes = np.array([np.isin(range(size), chosen) for chosen in combinations(range(size), cases)], float)
    sums = outcomes @ x
    chances = np.exp(slope * (sums - sums.max()))
    chances /= chances.sum()
    terms = Odds(outcomes[-1], None, np.zeros(size, int)).terms(slope * x + 100, x[:, None])
    assert terms.scores.sum() == approx(sums[-1] - chances @ sums, abs=1e-9)
    assert terms.information[0, 0] == approx(chances @ (sums - chances @ sums) ** 2, abs=1e-9)


@pytest.mark.parametrize("cases", [3, 700, 2500])
def test_a_large_set_follows_fishers_noncentral_law(cases):
    from scipy.stats import nchypergeom_fisher

    x, y = 1.0 * (np.arange(5000) < 1500), np.random.default_rng(0).permutation(5000) < cases
    mean, variance = nchypergeom_fisher(5000, 1500, cases, 2.0).stats()
    terms = Odds(1.0 * y, None, np.zeros(5000, int)).terms(np.log(2) * x, x[:, None])
    assert (x @ y - terms.scores.sum(), terms.information[0, 0]) == approx((mean, variance), rel=1e-6)


@each_outcome
def test_the_ratio_is_found_in_sets_of_four(y):
    result = fit(y, in_sets(2500, 4))
    assert abs(np.log(result.estimate) - 0.5) < 2.5 * result.std_error < 0.09


@each_outcome
def test_a_flexible_fit_does_not_separate_a_few_pairs(y):
    results = [fit(y, in_sets(150, 2, seed=seed)) for seed in range(6)]
    assert np.log([result.estimate for result in results]).mean() == approx(0.5, abs=0.2)


@pytest.mark.parametrize("keywords", [{}, {"cluster": "set"}])
def test_the_interval_agrees_with_a_test_on_other_degrees_of_freedom(keywords):
    result = fit("yes", in_sets(40, 5, 0.25), **keywords)
    assert result.conf_int(result.pvalue)[0] == approx(1, abs=1e-6)


def test_weights_undo_sampling_on_the_outcome():
    frame = in_sets(1100, 10)
    chance = np.where(frame.yes & (frame.x < frame.groupby("set").x.transform("median")), 0.5, 1.0)
    kept = frame.assign(w=1 / chance)[np.random.default_rng(1).random(len(frame)) < chance]
    whole = np.log(fit("yes", frame).estimate)
    assert np.log(fit("yes", kept, weights="w").estimate) == approx(whole, abs=0.05)
    assert np.log(fit("yes", kept).estimate) > whole + 0.15


def test_a_sets_own_weight_counts_as_copies_of_it():
    frame = in_sets(100, 5).eval("w = 1 + set % 2")
    copies = pd.concat([frame, frame[frame.w == 2].eval("set = set + 100")])
    weighted = pycit.gcm("yes ~ x | C(set)", data=frame, scale="odds_ratio", weights="w")
    assert weighted.estimate == approx(
        pycit.gcm("yes ~ x | C(set)", data=copies, scale="odds_ratio").estimate, rel=1e-3
    )


def test_events_with_no_one_else_at_risk_leave_no_test():
    frame = in_sets(40, 5).assign(time=np.arange(200), event=np.arange(200) % 5 == 4)
    with pytest.warns(UserWarning, match="p = 1"):
        assert fit("Surv(time, event)", frame).pvalue == 1


@pytest.mark.parametrize("n_sets", [300, 1100])
def test_matched_sets_are_conditioned_on(n_sets):
    from statsmodels.duration.hazard_regression import PHReg

    frame = draw(2 * n_sets).assign(pair=np.arange(2 * n_sets) // 2, one=1.0)
    discordant = frame[frame.groupby("pair").yes.transform("sum") == 1]
    for y, rows, time, event in ("Surv(time, event)", frame, "time", "event"), ("yes", discordant, "one", "yes"):
        theirs = PHReg(rows[time], rows[["x"]], 1 * rows[event], strata=rows.pair).fit()
        ours = pycit.gcm(f"{y} ~ x | C(pair)", data=frame, **OUTCOMES[y])
        assert np.log(ours.estimate) == approx(theirs.params[0], abs=1e-3)
        assert ours.std_error == approx(theirs.bse[0], rel=0.15)
