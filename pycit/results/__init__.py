"""Results, their summary tables and their plots."""

from pycit.results.analysis import Analysis
from pycit.results.effect import Effect
from pycit.results.result import Result

__all__ = ["Analysis", "Effect", "Result"]
