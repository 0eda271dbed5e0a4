"""Writing a result, in such a way that a failure leaves an existing file as it was."""

from __future__ import annotations

import io
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from pycit.results.report import Report

FORMATS = ("text", "json", "csv", "latex", "html")
_BY_SUFFIX = {
    **dict.fromkeys(("", ".txt", ".log", ".out"), "text"),
    **dict.fromkeys((".html", ".htm"), "html"),
    ".json": "json",
    ".csv": "csv",
    ".tex": "latex",
}


class Destination:
    """Standard output or a file, with its format. It is checked before the work begins."""

    def __init__(self, output: str | None, format: str | None, inputs: Iterable[str]) -> None:
        self._path = None if output in (None, "-") else Path(str(output))
        self._format = format or _BY_SUFFIX.get(self._path.suffix.lower() if self._path else "")
        if self._path is None:
            return
        if self._format is None:
            raise ValueError(f"The extension of {output} names no format; add --format {'|'.join(FORMATS)}.")
        if self._path.is_dir() or not self._path.parent.is_dir():
            raise ValueError(f"--output must name a file in a folder that exists, not {output}.")
        if not os.access(self._path if self._path.exists() else self._path.parent, os.W_OK):
            raise ValueError(f"--output {output} cannot be written: permission denied.")
        if self._path.is_file() and any(map(self._path.samefile, filter(os.path.exists, inputs))):
            raise ValueError(f"--output {output} would overwrite the data.")

    def write(self, report: Report, preface: str) -> None:
        """Write the report, with `preface` above it if the format is text."""
        text = report.to_json() if self._format == "json" else getattr(report.summary(), f"as_{self._format}")()
        if self._format == "html":  # a fragment declares no encoding
            text = text.encode("ascii", "xmlcharrefreplace").decode()
        text = (preface if self._format == "text" else "") + text.rstrip("\n") + "\n"
        if self._path is None:
            if isinstance(sys.stdout, io.TextIOWrapper):
                sys.stdout.reconfigure(errors="backslashreplace")
            print(text, end="", flush=True)
        elif self._path.exists() and not self._path.is_file():  # a device or a pipe must not be replaced
            self._path.write_text(text, encoding="utf-8")
        else:
            _replace(self._path.resolve(), text)


def _replace(path: Path, text: str) -> None:
    # In a folder of its own, the draft gets a new file's usual permissions and is removed on any failure.
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".pycit-") as folder:
        draft = Path(folder, path.name)
        draft.write_text(text, encoding="utf-8")
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
