"""Cutting rows into pieces, so that a temporary array stays small."""


def row_tiles(n: int, size: int) -> list[slice]:
    """Slices that cover n rows, `size` at a time."""
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def row_blocks(n: int, width: int) -> list[slice]:
    """Slices of n rows, each small enough that `width` numbers a row take about 16 MB."""
    return row_tiles(n, max(1, 2**21 // max(width, 1)))
