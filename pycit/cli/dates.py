"""Dates written as text, in the column that orders the rows."""

from __future__ import annotations

import datetime
import re
from collections.abc import Callable, Sequence

import pandas as pd

from pycit._base import Array
from pycit._data.blocks import Label

_CLOCK = re.compile(r"[ T,]+\d\d?:\d\d.*")
_BETWEEN_FIELDS = re.compile(r"[-/., ]+")
_QUARTER = re.compile(r"(?i)(?P<year>\d{4})\W?q(?P<quarter>[1-4])|q(?P<first>[1-4])\W?(?P<last>\d{4})")
_ORDERS = ("%d %m %Y", "%m %d %Y", "%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y", "%m %Y", "%b %Y", "%B %Y")
_FORMATS = ("%Y %m %d", "%Y %m", "%Y %b", "%d%b%Y", *_ORDERS, *(order.replace("%Y", "%y") for order in _ORDERS))


def as_dates(cells: Sequence[Label], name: str, place: Callable[[int], str]) -> Array | None:
    """Return distinct cells as dates, or None if none is a date. `place` says where a cell is.

    One format must fit them all. Only their order matters, so several may fit if they agree on that.
    """
    text = pd.Series([None if cell is None else _as_text(cell) for cell in cells], dtype=object).dropna()
    dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    if dates.hasnans:
        readings = [dates, *_in_each_format(text)]
        if not any(reading.count() for reading in readings):
            return None
        dates = _choose(readings, text, name, place)
    return dates.dt.tz_localize(None).reindex(range(len(cells))).to_numpy()


def _as_text(cell: Label) -> str:
    if isinstance(cell, datetime.date):
        return cell.isoformat()
    if match := _QUARTER.fullmatch(str(cell)):
        return f"{match['year'] or match['last']}-{3 * int(match['quarter'] or match['first']) - 2:02}"
    return str(cell)


def _in_each_format(text: pd.Series) -> list[pd.Series]:
    days = text.str.replace(_CLOCK, "", regex=True).str.replace(_BETWEEN_FIELDS, " ", regex=True).str.strip()
    clocks = text.str.extract(f"({_CLOCK.pattern})", expand=False).fillna(" 0:00").str.lstrip(" T,")
    midnight = pd.Timestamp(0, tz="UTC")
    hours = pd.to_datetime("1970-01-01 " + clocks, format="mixed", errors="coerce", utc=True) - midnight
    return [pd.to_datetime(days, format=form, errors="coerce", utc=True) + hours for form in _FORMATS]


def _choose(readings: list[pd.Series], text: pd.Series, name: str, place: Callable[[int], str]) -> pd.Series:
    fitting = [dates for dates in readings if not dates.hasnans]
    if not fitting:
        at = int(max(readings, key=pd.Series.count).isna().idxmax())
        raise ValueError(
            f"{name!r} must hold numbers, or dates in one format such as 2024-01-31, "
            f"but has {text[at]!r} on {place(at)}."
        )
    for other in fitting[1:]:
        if not other.rank().equals(fitting[0].rank()):
            at = int((other != fitting[0]).idxmax())
            raise ValueError(
                f"In {name!r}, {text[at]!r} on {place(at)} may be {fitting[0][at]:%Y-%m-%d} or {other[at]:%Y-%m-%d}, "
                "which changes the order of the rows. Write the dates year first."
            )
    return fitting[0]
