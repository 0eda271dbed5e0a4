"""From what the user names to a plain file that can be read more than once: unpacked, and if it is text, UTF-8."""

from __future__ import annotations

import codecs
import shutil
import sys
from pathlib import Path
from typing import BinaryIO
from zipfile import ZipFile

from charset_normalizer import from_bytes
from pandas.io.common import get_handle, infer_compression

_SAMPLE = 1 << 22  # the bytes that show a table's encoding
_GZIP = b"\x1f\x8b"
# What spreadsheets write. Among more code pages, a table's few letters are too little to choose by.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252"]


def unpacked(file: str, scratch: Path) -> Path:
    """Return the file itself, or a copy in `scratch` whose extension is that of the data."""
    path, compression = Path(file), infer_compression(file, "infer")
    if file == "-" or not path.is_file():  # a pipe can be read only once, and has no extension
        with sys.stdin.buffer if file == "-" else open(file, "rb") as source:
            path = _copy(source, scratch / f"piped{''.join(path.suffixes)}")
        with path.open("rb") as piped:
            compression = "gzip" if piped.read(len(_GZIP)) == _GZIP else compression
    if compression is None:
        return path
    try:
        name = path.stem
        if compression == "zip":
            with ZipFile(path) as archive:
                name = archive.namelist()[0]
        with get_handle(path, "rb", compression=compression, is_text=False) as handles:
            return _copy(handles.handle, scratch / f"unpacked{Path(name).suffix}")
    except Exception as error:  # each format has errors of its own
        raise ValueError(f"{file} cannot be unpacked as {compression}: {error}") from error


def first_lines(path: Path) -> bytes:
    """Return a short file whole, and a long one up to a line break, on a whole unit of UTF-16."""
    with path.open("rb") as stream:
        sample = stream.read(_SAMPLE)
    return sample if len(sample) < _SAMPLE else sample[: (sample.rfind(b"\n") + 1) // 2 * 2]


def encoding_of(text: bytes) -> str:
    """Return the encoding in which these bytes are text."""
    # The scores take a table's digits and signs for noise: by them, UTF-8's ₹120 would be Windows-1252.
    fits = [match.encoding for match in from_bytes(text, cp_isolation=_ENCODINGS, threshold=1.0)]
    return fits[0] if fits and "utf_8" not in fits else "utf_8"


def as_utf8(path: Path, encoding: str, scratch: Path) -> Path:
    """Return the file itself, or a copy in `scratch`, as UTF-8."""
    if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
        return path
    copy = scratch / "utf-8.txt"
    with path.open(encoding=encoding, newline="") as source, copy.open("w", encoding="utf-8", newline="") as target:
        shutil.copyfileobj(source, target)
    return copy


def _copy(source: BinaryIO, path: Path) -> Path:
    with path.open("wb") as target:
        shutil.copyfileobj(source, target)
    return path
