"""The tests, one a file. Importing one here makes it public, and puts it in the one table of tests."""

from collections.abc import Callable

from pycit.methods._coinp import coinp as coinp
from pycit.methods._cpi import cpi as cpi
from pycit.methods._cpt import cpt as cpt
from pycit.methods._crt import crt as crt
from pycit.methods._gcm import gcm as gcm
from pycit.methods._gcm import gcm_from_residuals as gcm_from_residuals
from pycit.methods._kgcm import kgcm as kgcm
from pycit.methods._omnibus import omnibus as omnibus
from pycit.methods._pcm import pcm as pcm
from pycit.methods._rbpt import rbpt as rbpt
from pycit.methods._rbpt2 import rbpt2 as rbpt2
from pycit.methods._resit import resit as resit
from pycit.methods._resit import resit_from_residuals as resit_from_residuals
from pycit.methods._spec import TestSpec, spec_of
from pycit.methods._stfr import stfr as stfr
from pycit.methods._wgcm import wgcm as wgcm
from pycit.results import Result

FUNCTIONS = {name: item for name, item in vars().items() if isinstance(getattr(item, "spec", None), TestSpec)}
TESTS: dict[str, Callable[..., Result]] = {
    name: function for name, function in FUNCTIONS.items() if not name.endswith("_from_residuals")
}
SPECS = {name: spec_of(test) for name, test in TESTS.items()}
globals()["__all__"] = list(FUNCTIONS)
