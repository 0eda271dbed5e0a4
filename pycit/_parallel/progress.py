"""A progress bar for long work."""

import sys
from collections.abc import Iterator
from contextvars import ContextVar
from importlib.util import find_spec
from time import perf_counter

from pycit._base import T, setting
from pycit._parallel.context import in_outer_loop

_DELAY = 1.0  # seconds

_in_labelled_loop = ContextVar("in_labelled_loop", default=False)


def gather(results: Iterator[T], total: int, label: str | None, done: list[T]) -> None:
    """Append to `done`. The outermost labelled loop shows a bar, in a terminal or a notebook, once it has lasted."""
    if label is None or _in_labelled_loop.get() or not _is_interactive() or in_outer_loop():
        done.extend(results)
        return
    start = perf_counter()
    with setting(_in_labelled_loop, True):
        for result in results:
            done.append(result)
            if len(done) < total and perf_counter() - start > _DELAY:
                if find_spec("ipywidgets"):
                    from tqdm.auto import tqdm
                else:
                    from tqdm import tqdm  # tqdm.auto complains in a notebook without widgets
                done.extend(tqdm(results, desc=label, total=total, initial=len(done), leave=False))


def _is_interactive() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
