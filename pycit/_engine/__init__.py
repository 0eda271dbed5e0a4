"""The loop behind every test: check, split, fit, score or resample, conclude."""

from pycit._engine.means import largest_mean, quadratic_mean, risk_gap, studentised_mean
from pycit._engine.models import Models
from pycit._engine.plan import CROSS_FIT, HALVES, HOLD_OUT, LEAVE_OUT, Plan, as_seed
from pycit._engine.ranks import DEFAULT_RESAMPLES, check_resamples, rank_among
from pycit._engine.run import Test, run
from pycit._engine.split import Split
from pycit._engine.verdict import ALTERNATIVES, RowValues, Verdict

__all__ = [
    "ALTERNATIVES",
    "CROSS_FIT",
    "DEFAULT_RESAMPLES",
    "HALVES",
    "HOLD_OUT",
    "LEAVE_OUT",
    "Models",
    "Plan",
    "RowValues",
    "Split",
    "Test",
    "Verdict",
    "as_seed",
    "check_resamples",
    "largest_mean",
    "quadratic_mean",
    "rank_among",
    "risk_gap",
    "run",
    "studentised_mean",
]
