"""Using several cores: threads for kernels, joblib for coarse work, and one BLAS thread inside both."""

from pycit._parallel.blas import single_threaded_blas
from pycit._parallel.coarse import fan_out
from pycit._parallel.context import check_n_jobs
from pycit._parallel.cost import fit_cost, passes_of
from pycit._parallel.threads import in_threads

__all__ = ["check_n_jobs", "fan_out", "fit_cost", "in_threads", "passes_of", "single_threaded_blas"]
