"""How the rows were sampled: one file a design."""

from pycit._designs.base import Design, Variance
from pycit._designs.clusters import Clustered
from pycit._designs.panel import Panel
from pycit._designs.series import Serial
from pycit._designs.summands import Summands
from pycit._designs.survey import Stratified
from pycit._designs.two_way import TwoWay

# By the keywords that the user gives, one for each column.
DESIGNS: dict[tuple[str, ...], type[Design]] = {
    (): Design,
    ("cluster",): Clustered,
    ("cluster", "cluster"): TwoWay,
    ("time",): Serial,
    ("cluster", "time"): Panel,
    ("strata",): Stratified,
    ("strata", "cluster"): Stratified,
}

__all__ = ["DESIGNS", "Clustered", "Design", "Serial", "Summands", "Variance"]
