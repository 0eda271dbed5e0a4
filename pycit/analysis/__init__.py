"""Many tests in one call."""

from pycit.analysis.comparing import compare
from pycit.analysis.graphs import check_dag
from pycit.analysis.screens import screen
from pycit.analysis.sensitivity import sensitivity
from pycit.analysis.simulate import simulate_power, simulate_size
from pycit.analysis.strata import by_group

__all__ = ["by_group", "check_dag", "compare", "screen", "sensitivity", "simulate_power", "simulate_size"]
