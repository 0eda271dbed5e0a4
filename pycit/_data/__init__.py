"""A formula, a table or arrays, turned into one checked Sample."""

from pycit._data.build import as_sample
from pycit._data.columns import Columns
from pycit._data.sample import Sample
from pycit._data.tables import as_frame, check_names

__all__ = ["Columns", "Sample", "as_frame", "as_sample", "check_names"]
