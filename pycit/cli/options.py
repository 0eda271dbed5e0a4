"""How the user says that a file is to be read."""

from typing import NamedTuple

from pycit.cli.selection import Selection


class ReadOptions(NamedTuple):
    """The columns wanted, and the flags for reading. None means that the file decides."""

    selection: Selection = Selection()
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    na_values: tuple[str, ...] | None = None
