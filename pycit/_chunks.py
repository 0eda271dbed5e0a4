"""Taking rows in pieces, or only some of them, so that a temporary array stays small."""


def row_tiles(n: int, size: int) -> list[slice]:
    """Slices that cover n rows, `size` at a time."""
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def spaced_rows(n: int, enough: int) -> slice:
    """Evenly spaced rows: all n, or at least `enough` and under twice as many."""
    return slice(None, None, max(1, n // enough))


def row_blocks(n: int, width: int) -> list[slice]:
    """Slices of n rows, each small enough that `width` numbers a row take about 16 MB."""
    return row_tiles(n, max(1, 2**21 // max(width, 1)))
