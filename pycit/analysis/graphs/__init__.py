"""A causal graph, the independences that it implies, and their tests."""

from pycit.analysis.graphs.checking import check_dag

__all__ = ["check_dag"]
