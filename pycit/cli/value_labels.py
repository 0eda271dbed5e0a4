"""Codes with value labels, as Stata, SPSS, SAS and R's haven keep them: a category, or numbers with a few names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd

from pycit._base import warn
from pycit._data.blocks import Label, plain_label
from pycit.cli.columns import read_typed
from pycit.cli.options import ReadOptions
from pycit.cli.selection import Column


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
            _warn_of_missing_codes(seen, names, column.name)
        return codes
    shared = Counter(names.values())
    levels = [name if shared[name] == 1 else f"{name} ({plain_label(code)})" for code, name in names.items()]
    return pd.Series(pd.Categorical.from_codes(pd.Index(seen).get_indexer(codes), levels))


def _warn_of_missing_codes(seen: list[float], names: Mapping[float, str], column: str) -> None:
    """Warn of a labelled value, such as 99 for "refused", that stands apart from the numbers."""
    plain = np.array([code for code in seen if names.get(code, str(plain_label(code))) == str(plain_label(code))])
    if len(plain) < 2:
        return
    step = np.diff(plain).max()
    if apart := [code for code in names if code > plain[-1] + step or code < plain[0] - step]:
        listed = ", ".join(f"{plain_label(code)} ({names[code]!r})" for code in apart)
        warn(
            f"{column!r} is read as numbers, with {listed} among them. If that marks a missing value, pass "
            f"--na-values {' '.join(str(plain_label(code)) for code in apart)}."
        )
