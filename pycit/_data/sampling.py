"""The columns that say how the rows were sampled, and the design that they make."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pycit._base import Array, warn
from pycit._data.blocks import Block
from pycit._data.containers import UserData, is_a, read_column
from pycit._data.roles import Reader
from pycit._data.unlabeled import single_columns
from pycit._designs import DESIGNS, Design
from pycit._designs.series import MIN_TIMES

# Each keyword's columns. `time` has an empty list where the rows were declared independent.
Sampling = dict[str, list[Block]]

_KEYWORDS = {"strata": 1, "cluster": 2, "time": 1, "weights": 1}  # the most columns, in the order of `DESIGNS`
_YEAR_FIRST = re.compile(r"\d{4}(\D.*)?")


def sampling_names(reader: Reader, given: Mapping[str, UserData]) -> list[UserData]:
    """Return the columns of the table that the keywords name."""
    return [name for key, value in given.items() if value is not False for name in reader.names_in(value, key) or ()]


def read_sampling(reader: Reader, given: Mapping[str, UserData], *indexed: UserData) -> Sampling:
    """Read the keywords that were given. Without `time`, a date index of the table or of `indexed` serves."""
    sampling: Sampling = {}
    for keyword, most in _KEYWORDS.items():
        value = given.get(keyword)
        if keyword == "time" and value is False:
            sampling[keyword] = []
        elif value is not None:
            blocks = sampling[keyword] = list(single_columns(reader.read(value, keyword)[0]))
            if not 1 <= len(blocks) <= most:
                count = "one or two columns" if most > 1 else "one column"
                raise ValueError(f"{keyword} must be {count}, as names or as one value a row; got {len(blocks)}.")
    if "time" not in sampling and (*_kinds(sampling), "time") in DESIGNS:
        sampling |= _date_index(reader.data, *indexed)
    if _kinds(sampling) not in DESIGNS:
        raise ValueError(f"These cannot be combined: {', '.join(_kinds(sampling))}. Leave one out.")
    if sampling.get("time"):
        sampling["time"] = [_in_order(sampling["time"][0])]
    if "weights" in sampling:
        _check_weights(sampling["weights"][0])
    return sampling


def _kinds(sampling: Sampling) -> tuple[str, ...]:
    return tuple(keyword for keyword, blocks in sampling.items() for _ in blocks if keyword != "weights")


def _date_index(*containers: UserData) -> Sampling:
    for container in containers:
        index = getattr(container, "index", None)
        if is_a(index, "pandas", "DatetimeIndex") or is_a(index, "pandas", "PeriodIndex"):
            block = read_column(index, "the index")
            return {"time": [block]} if len(block.labels or ()) >= MIN_TIMES else {}
    return {}


def _in_order(times: Block) -> Block:
    """Return numbers that rise with time."""
    if times.labels is None:
        return times
    places = np.arange(len(times.labels))
    if times.categories is not None and times.categories.ordered:
        places = times.categories.places_of(times.labels)
    elif text := [label for label in times.labels if isinstance(label, str)]:
        for label in text:
            # Text of one length that starts with the year sorts as its dates do.
            if not _YEAR_FIRST.fullmatch(label) or len(label) != len(text[0]) or any(map(str.islower, label[4:])):
                raise ValueError(
                    f"time must be numbers or dates, but {times.names[0]!r} holds the text {label!r}. "
                    "Convert it, for example with pandas.to_datetime."
                )
    return Block(np.append(places, np.nan)[times.values], times.names)


def _check_weights(weights: Block) -> None:
    name = weights.names[0]
    if weights.labels is not None:
        raise ValueError(f"weights must be numbers, but {name!r} holds labels such as {weights.labels[0]!r}.")
    if (bad := (weights.values < 0) | np.isinf(weights.values)).any():
        raise ValueError(f"weights must be finite and not negative, but {name!r} holds {weights.values[bad][0]:g}.")
    if not (weights.values > 0).any():
        raise ValueError(f"weights must be positive in some rows, but {name!r} is not.")


def sampled_rows(sampling: Sampling) -> Array | bool:
    """Return a mask that is False where a row has a weight of zero."""
    return sampling["weights"][0].values[:, 0] != 0 if "weights" in sampling else True


def design_of(sampling: Sampling, kept: Array) -> Design:
    """Return the design of the rows that are `kept`."""
    if not sampling:
        return Design()
    columns = {keyword: [block.take(kept) for block in blocks] for keyword, blocks in sampling.items()}
    weights = None
    if "weights" in columns:
        weights = columns.pop("weights")[0].values[:, 0].astype(float)
        weights /= weights.max()
        weights = weights / weights.mean() if weights.min() < 1 else None
    codes = [codes_of(block, keyword) for keyword, blocks in columns.items() for block in blocks]
    return replace(DESIGNS[_kinds(sampling)].of(*codes), weights=weights, declared=bool(columns))


def codes_of(labels: Block, keyword: str) -> Array:
    """Return 0, 1, ... in the order of the values, and -1 where one is missing."""
    codes = (labels.ids or labels).values[:, 0]
    if labels.labels is not None or labels.ids is not None:
        return codes
    if keyword != "time" and codes.dtype.kind == "f" and np.spacing(np.nanmax(np.abs(codes))) > 1:
        warn(
            f"{keyword} holds floats as large as {np.nanmax(np.abs(codes)):.0e}, where different ids round to one "
            "value. Read the ids as text or as nullable integers."
        )
    return np.where(labels.gaps()[:, 0], -1, np.unique(codes, return_inverse=True)[1])
