"""How the rows were sampled: one file a design."""

from pycit._designs.base import Design, Variance
from pycit._designs.clusters import Clustered

__all__ = ["Clustered", "Design", "Variance"]
