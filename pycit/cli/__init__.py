"""The ``pycit`` command."""

import os
import sys
import warnings
from collections.abc import Sequence

from pycit import _startup

_BAD_INPUT, _BROKEN_PIPE = 2, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    try:
        _startup.finish()
        return _run(argv)
    except KeyboardInterrupt:
        print("pycit: interrupted", file=sys.stderr)
        return _startup.INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again at exit
        return _BROKEN_PIPE


def _run(argv: Sequence[str] | None) -> int:
    # Imported here, where Ctrl-C is already handled.
    from pycit.cli.arguments import build_parser
    from pycit.cli.commands import run_command
    from pycit.cli.output import Destination

    try:
        arguments = build_parser().parse_args(argv)
        given = vars(arguments)
        inputs = [*given.get("files", ()), *(given[name] for name in ("graph", "unlabeled") if name in given)]
        destination = Destination(arguments.output, arguments.format, inputs)
        with warnings.catch_warnings(record=True) as caught:  # held back, so that a failure is one line
            report = run_command(arguments)
        destination.write(report, given.get("preface", ""))
        for message in dict.fromkeys(str(warning.message) for warning in caught):
            _say("warning", message)
        if getattr(report, "partial", False):  # the rows that had finished are written
            raise KeyboardInterrupt
    except BrokenPipeError:
        raise
    except OSError as error:
        _say("error", f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except MemoryError:
        _say("error", "Out of memory. Use fewer rows, columns or --n-jobs.")
    except (ValueError, TypeError, ImportError) as error:
        _say("error", str(error))
    else:
        return 0
    return _BAD_INPUT


def _say(kind: str, message: str) -> None:
    """Print one line, with the library's keywords spelled as flags."""
    from pycit.cli.flags import with_flags

    print(f"pycit: {kind}: {' '.join(with_flags(message).split())}", file=sys.stderr)
