"""Many features of one table, each tested against one response."""

from pycit.analysis.screens.screening import screen

__all__ = ["screen"]
