"""Codes with value labels, as Stata, SPSS, SAS and R's haven keep them: a category, or numbers with a few names."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd

from pycit._base import warn
from pycit._data.blocks import Label, plain_label
from pycit.cli.columns import read_typed
from pycit.cli.options import ReadOptions
from pycit.cli.selection import Column

_AMOUNT = re.compile(r"\d|\b(?:or|and) (?:more|older|over|above|less|under)\b|\b(?:top|max)", re.IGNORECASE)


def read_labelled(codes: pd.Series, labels: Mapping[Label, str], column: Column, options: ReadOptions) -> pd.Series:
    """Return a category if every value has a name, and otherwise the codes.

    The levels are listed by code. They are not declared ordered: these files do not say whether codes are ranks.
    """
    if not labels:
        return read_typed(codes, column, options)
    declared = [code for code, label in labels.items() if label in (options.na_values or ())]
    codes = read_typed(codes.mask(codes.isin(declared)), column._replace(as_labels=True), options)
    if column.as_times:
        return codes
    seen = sorted(code for code in codes.dropna().unique().tolist() if code != "")
    names = {code: str(labels[code]).strip() for code in seen if str(labels.get(code, "")).strip()}
    # A scale may label its inner points with their own numbers.
    n_worded = sum(name != str(plain_label(code)) for code, name in names.items())
    if len(names) < len(seen) or (len(seen) > 2 and 2 * n_worded <= len(seen) and codes.dtype.kind != "O"):
        if codes.dtype.kind != "O" and not column.as_labels:
            _check_outlying_codes(seen, names, column.name, options)
        return codes
    shared = Counter(names.values())
    levels = [name if shared[name] == 1 else f"{name} ({plain_label(code)})" for code, name in names.items()]
    return pd.Series(pd.Categorical.from_codes(pd.Index(seen).get_indexer(codes), levels))


def _check_outlying_codes(seen: list[float], names: Mapping[float, str], column: str, options: ReadOptions) -> None:
    """Refuse a code far from the numbers whose label is no amount: 99 for "refused", but not for "90 or older"."""
    plain = np.array([code for code in seen if names.get(code, str(plain_label(code))) == str(plain_label(code))])
    if len(plain) < 2:
        return
    step = np.diff(plain).max()
    outlying = [code for code in names if not plain[0] - step <= code <= plain[-1] + step]
    if not (suspects := [code for code in outlying if not _AMOUNT.search(names[code])]):
        return
    listed = ", ".join(f"{plain_label(code)} ({names[code]!r})" for code in suspects)
    message = (
        f"{column!r} holds numbers, with {listed} among them. If that marks a missing value, pass "
        f"--na-values {' '.join(str(plain_label(code)) for code in suspects)}"
    )
    if options.na_values is None:
        raise ValueError(f"{message}; to keep it as a number, pass --na-values ''.")
    warn(f"{message}.")
