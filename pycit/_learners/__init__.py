"""Regressions: "auto", the closed-form smoothers, and the one wrapper over scikit-learn."""

from pycit._learners.auto import Auto
from pycit._learners.base import Fit, Folding, Learner, LeftOut
from pycit._learners.linear import Linear, LinearFit
from pycit._learners.named import LEARNERS, LearnerLike, as_learner
from pycit._learners.sharing import FitCache, shared_fits

__all__ = [
    "LEARNERS",
    "Auto",
    "Fit",
    "FitCache",
    "Folding",
    "Learner",
    "LearnerLike",
    "LeftOut",
    "Linear",
    "LinearFit",
    "as_learner",
    "shared_fits",
]
