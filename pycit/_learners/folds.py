"""Dealing rows into parts, so that each part has its share of every class and whole clusters."""

import numpy as np

from pycit._base import Array
from pycit._data import Columns

# Even, so that two cores finish together.
DEFAULT_FOLDS = 6


def class_codes(columns: Columns, column: int) -> Array | None:
    """A column's classes as codes, if it is a factor or has two values."""
    values = columns.values[:, column]
    if columns.levels[column] is not None:
        return values.astype(np.intp)
    if len(set(values[:8].tolist())) > 2:
        return None
    high = values == values.max()
    return high.astype(np.intp) if (high | (values == values.min())).all() else None


def strata_of(*roles: Columns) -> list[Array]:
    """The class codes of the first few columns of one role: that which most needs its classes in every part.

    Never of both x and y, which would copy the training rows' chance association into the test rows.
    """
    found = [[class_codes(role, j) for j in range(min(len(role.names), 4))] for role in roles]
    candidates = [[codes for codes in role if codes is not None] for role in found]
    return min(candidates, key=lambda role: min((len(c) - np.bincount(c).max() for c in role), default=np.inf))


def within_one_unit(codes: Array, units: Array) -> Array:
    """For each group, whether its rows all belong to one unit."""
    unit_of = np.zeros(codes.max() + 1, np.intp)
    unit_of[codes] = units
    return np.bincount(codes, unit_of[codes] != units) == 0


def _deal(n: int, strata: list[Array], cluster: Array | None, seed: int) -> tuple[Array, int]:
    """Each row's place in a random order of the units, stratum by stratum; and the number of units."""
    if cluster is not None:
        _, first_rows, cluster = np.unique(cluster, return_index=True, return_inverse=True)
        n, strata = len(first_rows), [codes[first_rows] for codes in strata]
    order = np.random.default_rng(seed).permutation(n)
    for codes in reversed(strata):
        # Classes go in order of appearance, so that their labels do not matter.
        dealt = codes[order]
        first_seen = np.zeros(dealt.max() + 1, np.intp)
        first_seen[dealt[::-1]] = np.arange(n - 1, -1, -1)
        order = order[
            np.argsort(first_seen.argsort().argsort().astype(np.min_scalar_type(len(first_seen)))[dealt], kind="stable")
        ]
    place = np.empty(n, np.intp)
    place[order] = np.arange(n)
    return (place if cluster is None else place[cluster]), n


def assign_folds(n: int, n_folds: int, strata: list[Array], cluster: Array | None, seed: int) -> Array:
    """Each row's fold; fewer than `n_folds` are used where there are fewer clusters."""
    return _deal(n, strata, cluster, seed)[0] % n_folds


def hold_out(n: int, share: float, strata: list[Array], cluster: Array | None, seed: int) -> Array:
    """Mark a share of the rows, or of the clusters."""
    place, n_units = _deal(n, strata, cluster, seed)
    count = round(share * n_units)
    return (place + 1) * count // n_units > place * count // n_units
