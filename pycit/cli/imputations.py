"""Multiple imputations that one file holds below each other, as mice, Stata, SPSS and SAS write them."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pandas import DataFrame


def unstack(table: DataFrame, column: str) -> list[DataFrame]:
    """Return one table for each number in `column`, except 0, which marks the incomplete original."""
    if table[column].hasnans:
        raise ValueError(f"--imputation: {column!r} is missing in some rows.")
    tables = {number: rows.drop(columns=column) for number, rows in table.groupby(column, observed=True)}
    if len(sizes := {len(rows): number for number, rows in tables.items()}) > 1:
        (size, number), (other_size, other) = list(sizes.items())[:2]
        raise ValueError(
            f"--imputation: each imputation must hold all the rows, but {column!r} is {number} in {size:,} rows and "
            f"{other} in {other_size:,}. In Stata, use mi convert flong."
        )
    completed = [rows.reset_index(drop=True) for number, rows in tables.items() if number != 0]
    if len(completed) < 2:
        raise ValueError(f"--imputation: {column!r} must number at least two imputations.")
    return completed
