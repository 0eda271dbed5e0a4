"""What one row of an analysis is expected to cost."""

from pycit._base import Options
from pycit._data import Sample
from pycit._parallel import fit_cost, passes_of
from pycit.methods import SPECS

_FITS_IN_A_TEST = 4  # its folds, or its few regressions


def row_cost(method: str, options: Options, n_rows: int, n_columns: int) -> float:
    """The `cost` for `fan_out` of one test on x, y and z of this size. Its slowest model decides."""
    models = [options.get(name, default) for name, default in SPECS[method].with_role("model").items()]
    return _FITS_IN_A_TEST * fit_cost(n_rows, n_columns, max(passes_of(m) for m in models if m is not None))


def size_of(sample: Sample) -> tuple[int, int]:
    return len(sample), len(sample.x.names) + len(sample.y.names) + len(sample.z.names)
