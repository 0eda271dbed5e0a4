"""Many tests in one call."""

from pycit.analysis.comparing import compare
from pycit.analysis.screening import screen
from pycit.analysis.simulate import simulate_power, simulate_size
from pycit.analysis.strata import by_group

__all__ = ["by_group", "compare", "screen", "simulate_power", "simulate_size"]
