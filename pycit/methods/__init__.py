"""The tests, one a file. Importing one here makes it public, and puts it in the one table of tests."""

from collections.abc import Callable

from pycit.methods._coinp import coinp
from pycit.methods._cpi import cpi
from pycit.methods._cpt import cpt
from pycit.methods._crt import crt
from pycit.methods._gcm import gcm, gcm_from_residuals
from pycit.methods._kgcm import kgcm
from pycit.methods._pcm import pcm
from pycit.methods._rbpt import rbpt
from pycit.methods._rbpt2 import rbpt2
from pycit.methods._resit import resit, resit_from_residuals
from pycit.methods._stfr import stfr
from pycit.methods._wgcm import wgcm
from pycit.results import Result

FUNCTIONS = {name: item for name, item in vars().items() if getattr(item, "__module__", "").startswith(__name__)}
TESTS: dict[str, Callable[..., Result]] = {
    name: function for name, function in FUNCTIONS.items() if not name.endswith("_from_residuals")
}
globals()["__all__"] = list(FUNCTIONS)
