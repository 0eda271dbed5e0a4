"""Adjusting p-values for the number of tests."""

import math
from collections.abc import Sequence

import numpy as np

from pycit._base import Array

_MORE_ALIASES = {"bh": "fdr_bh", "by": "fdr_by"}


def check_adjust(adjust: str | None) -> str | None:
    """Return statsmodels' own name for the adjustment, or None for no adjustment."""
    if adjust is None or adjust == "none":
        return None
    from statsmodels.stats.multitest import multitest_alias

    aliases = multitest_alias | _MORE_ALIASES
    if not isinstance(adjust, str) or adjust.lower() not in aliases:
        by_length = sorted(aliases, key=len)
        names = {aliases[alias]: alias for alias in by_length}.values()
        raise ValueError(f"adjust must be None or one of {', '.join(sorted(names))}; got {adjust!r}.")
    return aliases[adjust.lower()]


def adjusted(pvalues: Sequence[float] | Array, adjust: str, alpha: float) -> list[float]:
    """Return the adjusted p-values."""
    from statsmodels.stats.multitest import multipletests

    with np.errstate(divide="ignore", invalid="ignore"):  # some methods divide by 1 - p
        return multipletests(pvalues, alpha, adjust)[1].tolist()


def strictest_threshold(n_tests: int, adjust: str | None, alpha: float) -> float:
    """Return a p-value that is rejected whatever the others are."""
    if adjust is None:
        return alpha
    if adjust == "fdr_by":
        alpha /= math.fsum(1 / rank for rank in range(1, n_tests + 1))
    elif adjust in ("fdr_tsbky", "fdr_gbs"):
        alpha /= 1 + alpha
    return alpha / n_tests
