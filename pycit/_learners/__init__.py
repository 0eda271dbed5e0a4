"""Regressions: "auto", the closed-form smoothers, and the one wrapper over scikit-learn."""

from pycit._learners.auto import Auto
from pycit._learners.base import Learner
from pycit._learners.fit import Fit, FitPlan, OutOfFold
from pycit._learners.linear import Linear, LinearFit
from pycit._learners.named import LEARNERS, LearnerLike, as_learner
from pycit._learners.store import NuisanceStore, shared_fits

__all__ = [
    "LEARNERS",
    "Auto",
    "Fit",
    "FitPlan",
    "Learner",
    "LearnerLike",
    "Linear",
    "LinearFit",
    "NuisanceStore",
    "OutOfFold",
    "as_learner",
    "shared_fits",
]
