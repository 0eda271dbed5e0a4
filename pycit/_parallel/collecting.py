"""Gathering one thread's warnings, so that they can be given elsewhere."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

from pycit._base import PycitWarning
from pycit._parallel.context import after_fork, setting

_collector: ContextVar[list[str] | None] = ContextVar("collector", default=None)


class _ProcessState:
    """Who is collecting, and how to put the warning filters back."""

    def __init__(self) -> None:
        self.warning_filters = ExitStack()
        self.forget_other_threads()

    def forget_other_threads(self) -> None:
        self.lock = threading.RLock()
        self.collectors: set[int] = set()


_process = _ProcessState()
after_fork(_process.forget_other_threads)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Gather this thread's PycitWarnings in a list, and leave other threads' to be shown."""
    messages: list[str] = []
    with _process.lock:
        # catch_warnings acts on the whole process: the first thread in opens it, the last out closes it.
        if not _process.collectors:
            _process.warning_filters.enter_context(warnings.catch_warnings())
            warnings.simplefilter("always", PycitWarning)
            warnings.showwarning = _collecting(warnings.showwarning)
        _process.collectors.add(id(messages))
    try:
        with setting(_collector, messages):
            yield messages
    finally:
        with _process.lock:
            _process.collectors.discard(id(messages))
            if not _process.collectors:
                _process.warning_filters.close()


def _collecting(show: Callable[..., None]) -> Callable[..., None]:
    def collect_or_show(message: Warning | str, category: type[Warning], *where: Any) -> None:
        messages = _collector.get()
        if messages is not None and issubclass(category, PycitWarning):
            messages.append(str(message))
        else:
            show(message, category, *where)

    return collect_or_show
