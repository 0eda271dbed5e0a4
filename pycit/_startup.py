"""Ctrl-C while the ``pycit`` command is still importing the package, before its `main` can catch it.

The package imports this module first. It does nothing in any other program.
"""

import os
import signal
import sys
from pathlib import Path

INTERRUPTED = 130


def _exit(*_: object) -> None:
    # Not by an exception, which an extension module that is loading would turn into an ImportError.
    print("pycit: interrupted", file=sys.stderr, flush=True)
    os._exit(INTERRUPTED)


def finish() -> None:
    """Let Ctrl-C raise KeyboardInterrupt again."""
    if signal.getsignal(signal.SIGINT) is _exit:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _is_command() -> bool:
    # Not `argv[0]`: that is "-m" during ``python -m pycit``, and a worker process is given its parent's.
    program = sys.orig_argv[-len(sys.argv) :][:1]
    return Path(*program).name in ("pycit", "pycit.exe")


if _is_command() and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    signal.signal(signal.SIGINT, _exit)
