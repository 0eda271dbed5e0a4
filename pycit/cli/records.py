"""Where the records of delimited text begin, and how many fields each has.

Asked for a few columns, pandas looks at no line's length: a stray separator shifts its cells, and a stray quote
swallows the lines after it, both in silence. This scan splits the text as pandas does, at several times its speed.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from pycit._base import Array
from pycit._kernels.jit import inlined, kernel

_BLOCK = 1 << 20
_LONGEST_RECORD = 1 << 25  # beyond this, a quote is taken never to close
_STRIDE = 64  # bytes that one or two vector instructions compare
_LF, _CR, _SPACE, _QUOTE = b'\n\r "'


class Records(NamedTuple):
    """Some consecutive records. Each array has one entry a record."""

    text: bytes
    ends: Array  # in `text`, after the line break
    n_fields: Array  # 0 for a record that the file ends in, with its quote still open
    last_filled: Array  # the number of the last field that is not blank; 0 if all are
    n_breaks: Array  # within quotes
    padded_quotes: bool = False  # in some record, spaces stand before an opening quote

    def source(self, j: int) -> str:
        """Return one record's text."""
        return self.text[self.ends[j - 1] if j else 0 : self.ends[j]].decode(errors="replace")


def scan(stream: BinaryIO, sep: str) -> Iterator[Records]:
    """Yield the records from the stream's position on, a block at a time."""
    rest, found = b"", np.empty((0, 4), np.int64)
    while True:
        block = stream.read(max(_BLOCK, len(rest)))
        # The file's last record may lack its line break.
        text = rest + (block or (b"\n" if rest else b""))
        if len(found) < len(text):
            found = np.empty((2 * len(text), 4), np.int64)  # only the pages that are written cost memory
        count, padded_quotes = _split(np.frombuffer(text, np.uint8), ord(sep), found)
        rest = text[found[count - 1, 0] :] if count else text
        if count:
            ends, n_fields, last_filled, n_breaks = found[:count].T.copy()
            yield Records(text, ends, n_fields, last_filled, n_breaks, padded_quotes)
        if not block or len(rest) > _LONGEST_RECORD:
            if rest:
                yield Records(rest, *np.array([[len(rest)], [0], [1], [1]]))
            return


@kernel
def _split(text: Array, sep: int, found: Array) -> tuple[int, bool]:
    """Fill in a row of `found` for each whole record. Return their number, and `Records.padded_quotes`."""
    count, start, fields, breaks, padded_quotes = 0, 0, 1, 0, False
    i, n = 0, len(text)
    while i < n:
        if sep != _SPACE:
            i, passed = _next_break_or_quote(text, i, sep)
            fields += passed
        byte = text[i]
        if byte == sep:
            fields += sep != _SPACE or (i > start and text[i - 1] != _SPACE)  # a run of spaces is one separator
        elif byte == _QUOTE and _opens_field(text, start, i, sep):
            padded_quotes |= i > start and text[i - 1] == _SPACE
            while i < n and text[i] == _QUOTE:  # a doubled quote closes and opens again
                i += 1
                while i < n and text[i] != _QUOTE:
                    breaks += text[i] == _LF or (text[i] == _CR and i + 1 < n and text[i + 1] != _LF)
                    i += 1
                i += 1
            continue
        elif byte == _LF or (byte == _CR and i + 1 < n):
            found[count, 2] = _last_filled(text, start, i, sep, fields)
            i += byte == _CR and text[i + 1] == _LF
            found[count, 0], found[count, 1], found[count, 3] = i + 1, fields, breaks
            count, start, fields, breaks = count + 1, i + 1, 1, 0
        i += 1
    return count, padded_quotes


@inlined
def _next_break_or_quote(text: Array, at: int, sep: int) -> tuple[int, int]:
    """Return its place, or that of the last byte, and the number of separators before it."""
    passed = 0
    while at + _STRIDE < len(text):
        # Sums of single bytes without a branch compile to vector instructions.
        seps, stops = np.uint8(0), np.uint8(0)
        for j in range(_STRIDE):
            byte = text[np.uint64(at + j)]  # unsigned, so that Numba does not test for a negative index
            seps = np.uint8(seps + (byte == np.uint8(sep)))
            stops = np.uint8(stops | (byte == _LF) | (byte == _CR) | (byte == _QUOTE))
        if stops:
            break
        at, passed = at + _STRIDE, passed + int(seps)
    while at + 1 < len(text) and text[at] != _LF and text[at] != _CR and text[at] != _QUOTE:
        at, passed = at + 1, passed + (text[at] == sep)
    return at, passed


@inlined
def _opens_field(text: Array, start: int, at: int, sep: int) -> bool:
    while at > start and text[at - 1] == _SPACE and sep != _SPACE:
        at -= 1
    return at == start or text[at - 1] == sep


@inlined
def _last_filled(text: Array, start: int, end: int, sep: int, fields: int) -> int:
    """Walk back from a record's end over separators, white space and empty quotes."""
    while end > start:
        byte = text[end - 1]
        if byte == _QUOTE and end > start + 1 and text[end - 2] == _QUOTE:
            end -= 1
        elif byte == sep:
            fields -= sep != _SPACE or (end > start + 1 and text[end - 2] != _SPACE)
        elif byte > _SPACE:
            return fields
        end -= 1
    return 0
