"""Uniform permutations, and a linear-time sort."""

import numpy as np

from pycit._base import Array
from pycit._kernels.bits import origin, shuffle
from pycit._kernels.jit import kernel, plain


def permutations(seed: int, n_rows: int, n_draws: int) -> Array:
    """Draw independent uniform permutations of the rows: int32, (n_draws, n_rows)."""
    out = np.empty((n_draws, n_rows), np.int32)
    _fill_permutations(origin(seed, "permutations"), out)
    return out


def bucket_sort(items: Array, keys: Array, n_buckets: int) -> Array:
    """Order each row of `items` by the whole part of its `keys`, which are clipped to the buckets.

    Items in one bucket keep their order. `keys[k, item]` belongs to the item of that value in row k.
    """
    out = np.empty(items.shape, np.int32)
    buckets, counts = np.empty(items.shape[1], np.uint32), np.empty(n_buckets, np.uint32)
    _bucket_sort(plain(items, np.int32), plain(keys, np.float32), buckets, counts, out)
    return out


@kernel
def _fill_permutations(start: np.uint64, out: Array) -> None:
    for draw in range(len(out)):
        start = shuffle(start, out[draw])


@kernel
def _bucket_sort(items: Array, keys: Array, buckets: Array, counts: Array, out: Array) -> None:
    last = np.float64(len(counts) - 1)
    for k in range(len(out)):
        for i in range(len(buckets)):
            key = np.float64(keys[k, i])
            key = key if key > 0 else np.float64(0)
            buckets[i] = np.int32(key if key < last else last)
        for bucket in range(len(counts)):
            counts[bucket] = 0
        for i in range(len(buckets)):
            counts[buckets[i]] += 1
        total = 0
        for bucket in range(len(counts)):
            count = counts[bucket]
            counts[bucket] = total
            total += count
        for i in range(len(buckets)):
            item = np.uint32(items[k, i])
            place = counts[buckets[item]]
            counts[buckets[item]] = place + 1
            out[k, place] = item
