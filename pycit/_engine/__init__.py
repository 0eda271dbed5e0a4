"""The loop behind every test: check, split, fit, score or resample, conclude."""

from pycit._engine.means import largest_mean, quadratic_mean, risk_gap, studentised_mean
from pycit._engine.outcome import ALTERNATIVES, Outcome
from pycit._engine.ranks import DEFAULT_RESAMPLES, check_resamples, rank_among
from pycit._engine.run import Test, run
from pycit._engine.scores import Scores

__all__ = [
    "ALTERNATIVES",
    "DEFAULT_RESAMPLES",
    "Outcome",
    "Scores",
    "Test",
    "check_resamples",
    "largest_mean",
    "quadratic_mean",
    "rank_among",
    "risk_gap",
    "run",
    "studentised_mean",
]
