"""Right-censored times, held as one column: each time's rank, negative where it was censored.

The tests on a hazard use nothing of the times but their order.
"""

from __future__ import annotations

import datetime
import re

import numpy as np

from pycit._base import Array
from pycit._data.blocks import NUMERIC_KINDS, Block
from pycit._data.containers import UserData, read_column

_VALUES_SHOWN = 4
_CALL = re.compile(r"\s*Surv\s*\(")
_FORMULA = re.compile(r"\)\s*~")
_EVENT_FIELD = re.compile("event|status", re.IGNORECASE)


def is_surv_call(text: object) -> bool:
    """Say whether this is text such as ``Surv(days, died)``."""
    return isinstance(text, str) and bool(_CALL.match(text)) and not _FORMULA.search(text)


def surv(time: UserData, event: UserData = None, *more: UserData) -> Block:
    """`Surv` in a formula, on named Series. Without `event`, no time is censored."""
    if more:
        raise ValueError("Surv takes a time and an event; late entry and intervals are not supported")
    times = read_column(time, str(getattr(time, "name", "time")))
    if event is None:
        return censored_block(times, Block(np.ones((len(times.values), 1)), ("event",)))
    return censored_block(times, read_column(event, str(getattr(event, "name", "event"))))


def read_survival_array(values: UserData) -> Block | None:
    """Return scikit-survival's structured array as a block, and None for anything else."""
    names = values.dtype.names if isinstance(values, np.ndarray) else None
    if names is None or len(names) != 2:
        return None
    events = [name for name in names if values.dtype[name].kind == "b"] or list(filter(_EVENT_FIELD.fullmatch, names))
    times = [name for name in names if name not in events and values.dtype[name].kind in NUMERIC_KINDS + "m"]
    if len(events) != 1 or not times:
        return None
    try:
        return censored_block(*(read_column(values[name], name) for name in (*times, *events)))
    except ValueError as error:
        raise ValueError(f"y is read as censored times, but {error}.") from None


def censored_block(time: Block, event: Block) -> Block:
    """Join the two columns, with a gap where either has one."""
    times, happened = _times(time), _events(event)
    ranks = np.unique(times, return_inverse=True)[1] + 1.0
    values = np.where(np.isnan(times), np.nan, ranks) * (2 * happened - 1)
    return Block(values[:, None], (f"Surv({time.names[0]}, {event.names[0]})",), censored=True)


def _times(block: Block) -> Array:
    name, labels = block.names[0], block.labels
    if labels is None:
        times = block.values[:, 0].astype(float)
    elif all(isinstance(label, datetime.timedelta | np.timedelta64) for label in labels):
        days = [np.timedelta64(label) / np.timedelta64(1, "D") for label in labels]
        times = np.append(days, np.nan)[block.values[:, 0]]
    else:
        raise ValueError(f"the time {name!r} must hold numbers or durations, not {labels[0]!r}")
    if (bad := (times < 0) | np.isinf(times)).any():
        raise ValueError(f"the time {name!r} holds {times[bad][0]:g}; times must be finite and not negative")
    return times


def _events(block: Block) -> Array:
    """Return 1 for an event, 0 for a censored time and NaN for a gap, from R's codings."""
    name = block.names[0]
    if block.labels is not None:
        block = read_column(block.decoded(), name)  # a categorical may hold the codes
    values = block.values[:, 0].astype(float)
    seen = np.unique(values[~np.isnan(values)]).tolist() if block.labels is None else list(block.labels)
    if block.labels is None and set(seen) <= {0, 1}:
        return values
    if block.labels is None and set(seen) <= {1, 2}:
        return values - 1
    shown = ", ".join(f"{value:g}" if isinstance(value, float) else repr(value) for value in seen[:_VALUES_SHOWN])
    raise ValueError(
        f"the event {name!r} holds {shown}{', ...' * (len(seen) > _VALUES_SHOWN)}. It must be 0 and 1, False and True, "
        "or 1 and 2, where the second marks an event; or say which value does, as in Surv(days, status == 'dead')"
    )
