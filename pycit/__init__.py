"""Is x independent of y given z? Fast tests whose p-values hold their level by default."""

from pycit import _startup, adapters, conditional, datasets, methods, theory  # noqa: F401
from pycit._base import PycitWarning
from pycit.analysis import by_group, check_dag, compare, screen, sensitivity, simulate_power, simulate_size
from pycit.methods import *  # noqa: F403
from pycit.results import Analysis, Result

__version__ = "0.1.0"
__all__ = [
    "Analysis",
    "PycitWarning",
    "Result",
    "adapters",
    "by_group",
    "check_dag",
    "compare",
    "conditional",
    "datasets",
    "screen",
    "sensitivity",
    "simulate_power",
    "simulate_size",
    "theory",
]
__all__ += list(methods.FUNCTIONS)
