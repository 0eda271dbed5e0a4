"""Using several cores: threads for kernels, joblib for coarse work, and one BLAS thread inside both."""

from pycit._parallel.blas import single_threaded_blas
from pycit._parallel.coarse import fan_out
from pycit._parallel.collecting import collected_warnings
from pycit._parallel.context import check_n_jobs
from pycit._parallel.threads import in_threads

__all__ = ["check_n_jobs", "collected_warnings", "fan_out", "in_threads", "single_threaded_blas"]
