"""Starting R, and calling a function with Python values.

Only rpy2's low-level interface is used. It needs no conversion rules, so any thread may call.
"""

import os
import signal
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import metadata, util
from pathlib import Path
from typing import Any

import numpy as np

from pycit._base import warn

_LOCK = threading.RLock()  # R runs one thing at a time

_GUARDED_CALL = """
function(source, arguments, seed) {
  state <- get0(".Random.seed", globalenv(), inherits = FALSE)
  kinds <- RNGkind()
  on.exit({
    suppressWarnings(do.call(RNGkind, as.list(kinds)))
    if (is.null(state)) rm(".Random.seed", envir = globalenv())
    else assign(".Random.seed", state, globalenv())
  })
  set.seed(seed, "Mersenne-Twister", "Inversion", "Rejection")
  warnings <- character()
  note <- function(w) {
    warnings <<- c(warnings, conditionMessage(w))
    invokeRestart("muffleWarning")
  }
  run <- function() do.call(eval(parse(text = source), new.env(parent = globalenv())), arguments)
  outcome <- tryCatch(
    list(value = withCallingHandlers(suppressPackageStartupMessages(run()), warning = note)),
    error = function(e) list(error = conditionMessage(e)),
    interrupt = function(i) list(interrupted = "yes")
  )
  c(outcome, list(warnings = unique(warnings)))
}
"""

_VERSION = """
function(package) {
  if (!nzchar(system.file(package = package))) return(NULL)
  getNamespaceVersion(package)
}
"""


class RError(ValueError):
    """R stopped with an error."""


@dataclass(frozen=True)
class Code:
    """R source that evaluates to a function. It never holds data or names."""

    source: str


def call(function: Code, *, seed: int = 0, **arguments: Any) -> Any:
    """Call an R function under `seed`, and leave R's random state as it was.

    Numbers come back as arrays, text as a list, a raw vector as bytes and a named list as a dict.
    """
    with _LOCK:
        r = _start()
        guarded, values = r.evalr(_GUARDED_CALL, envir=r.baseenv), _to_r(r, arguments)
        with _interruptible():
            outcome = _from_r(r, guarded(function.source, values, int(seed) % 2**31))
    if "interrupted" in outcome:
        raise KeyboardInterrupt
    if "error" in outcome:
        raise RError(f"R stopped: {outcome['error'][0].strip()}")
    for message in outcome["warnings"]:
        warn(f"R warned: {message.strip()}")
    return outcome["value"]


@contextmanager
def _interruptible() -> Iterator[None]:
    """Pass Ctrl-C on to R. Python's own handler would raise inside one of rpy2's callbacks, where it is lost."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    from rpy2.rinterface_lib.openrlib import rlib

    flag, pressed = "UserBreak" if os.name == "nt" else "R_interrupts_pending", threading.Event()

    def interrupt(*_: object) -> None:
        pressed.set()
        setattr(rlib, flag, 1)

    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if pressed.is_set():  # R may have finished before it looked
            setattr(rlib, flag, 0)
            raise KeyboardInterrupt from None


def require(package: str) -> str:
    """Load an R package and return its version."""
    advice = f'In R, run install.packages("{package}"), or point R_LIBS at the library that holds it.'
    try:
        version = call(Code(_VERSION), package=package)
    except RError as error:
        raise ImportError(f"The R package {package} does not load. {error}. {advice}") from None
    if version is None:
        raise ImportError(f"The R package {package} is not installed. {advice}")
    return version[0]


def r_version() -> str:
    """Return R's own version."""
    return call(Code("function() as.character(getRversion())"))[0]


@cache
def _start() -> Any:
    if util.find_spec("rpy2") is None:
        raise ImportError(
            "This needs R and the Python package rpy2, which is not installed. With R on the PATH, run "
            "`pip install rpy2` (for R older than 4.5, `pip install rpy2==3.5.17`)."
        )
    from rpy2 import situation

    home = situation.get_r_home()
    if not home or not Path(home, "bin").is_dir():
        raise ImportError(
            "R was not found. Install R and put it on the PATH, or set R_HOME to the folder that "
            "`R RHOME` prints. gcm_test needs no R."
        )
    library_path = os.environ.get("LD_LIBRARY_PATH")
    try:
        from rpy2 import rinterface

        with warnings.catch_warnings():
            # A worker inherits the variables that its parent's R set, and rpy2 warns of each.
            warnings.filterwarnings("ignore", "Environment variable .* redefined by R")
            rinterface.initr()
    except Exception as error:  # cffi's own error class, among others
        raise ImportError(
            f"rpy2 {metadata.version('rpy2')} cannot load the R in {home}; most likely it is too new for "
            "that R. For R older than 4.5, run `pip install rpy2==3.5.17`; otherwise reinstall rpy2 "
            f"against this R. The cause: {error}"
        ) from None
    finally:
        # rpy2 adds the system's folders, from which later Python workers could load the wrong libpython.
        os.environ.pop("LD_LIBRARY_PATH", None)
        os.environ.update({} if library_path is None else {"LD_LIBRARY_PATH": library_path})
    return rinterface


def _to_r(r: Any, value: Any) -> Any:
    if value is None:
        return r.NULL
    if isinstance(value, Code):
        return r.baseenv["parse"](text=value.source)
    if isinstance(value, bytes):
        return r.ByteSexpVector.from_memoryview(memoryview(value))
    if isinstance(value, Mapping):
        items = r.ListSexpVector([_to_r(r, item) for item in value.values()])
        return r.baseenv["names<-"](items, r.StrSexpVector([str(key) for key in value]))
    array = np.asarray(value)
    flat = array.ravel(order="F")
    if array.dtype.kind == "U":
        vector = r.StrSexpVector(flat.tolist())
    elif array.dtype.kind == "b":
        vector = r.BoolSexpVector(flat.tolist())
    elif array.dtype.kind in "iuf":
        vector = r.FloatSexpVector.from_memoryview(flat.astype(float).data)
    else:
        raise TypeError(f"R can be given numbers, text, booleans, and lists or dicts of them; got {value!r}.")
    return r.baseenv["dim<-"](vector, r.IntSexpVector(array.shape)) if array.ndim > 1 else vector


def _from_r(r: Any, value: Any) -> Any:
    if isinstance(value, r.ListSexpVector):
        return {name: _from_r(r, item) for name, item in zip(value.names, value, strict=True)}
    if isinstance(value, r.StrSexpVector):
        return list(value)
    if isinstance(value, r.ByteSexpVector):
        # rpy2 reads a raw vector a byte at a time, but lends an integer vector's memory whole.
        padded = r.baseenv["c"](value, r.baseenv["raw"](3))
        return r.baseenv["readBin"](padded, "integer", len(padded) // 4).memoryview().tobytes()[: len(value)]
    if isinstance(value, r.FloatSexpVector):
        return np.array(value.memoryview())
    return None
