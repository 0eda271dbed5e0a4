"""Check pycit against R, repeat R's ``gcm.test`` without R, and use R's models as learners.

Importing this package never starts R.
"""

from typing import TYPE_CHECKING

# Imports within this folder are relative, since type checkers do not know that it installs as pycit.r_compat.
from ._agreement import Comparison, CrossCheck
from ._cross_check import cross_check
from ._gcm_test import GCMTestResult, gcm_test

if TYPE_CHECKING:
    from ._learner import RLearner

__all__ = ["Comparison", "CrossCheck", "GCMTestResult", "RLearner", "cross_check", "gcm_test"]


def __getattr__(name: str) -> object:
    # RLearner needs scikit-learn, which takes a second to import.
    if name == "RLearner":
        from ._learner import RLearner

        return RLearner
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
