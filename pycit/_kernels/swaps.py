"""The sampler of the conditional permutation test (Berrett, Wang, Barber and Samworth 2020).

Given its pairing, a step is reversible. Walking the steps backwards from the data to a hub, and then
forwards from the hub in every chain, therefore makes the data and the chains exchangeable, however few
the steps. Chains are independent given the hub, so blocks of them may run under different seeds.
"""

import numpy as np

from pycit._base import Array
from pycit._kernels.bits import open_lanes, origin
from pycit._kernels.jit import kernel, plain
from pycit._kernels.lanes import WIDTH, aligned, convert, load, store
from pycit._kernels.odds import Odds
from pycit._kernels.permutations import bucket_sort, permutations
from pycit._kernels.proposals import KernelLaw, n_planes, place, propose
from pycit._kernels.streams import normals

_NOISE = 1.5  # added to the keys before pairing, in conditional standard deviations
# The noise rarely bridges a wider gap between keys, so closing it to this saves buckets and changes little.
_WIDEST_GAP = 6 * _NOISE
_BATCH_ROWS = 64
_MOST_ROWS = 2**24  # the state holds row indexes as floats


def pairings(seed: int, key: Array, n_steps: int) -> Array:
    """Pair rows of similar `key`, afresh in each step: int32, (n_steps, n_rows).

    A step pairs its entries 0 and 1, 2 and 3, and so on. They are the rows in order of `key` (in
    conditional standard deviations) plus noise, to the width of a bucket, with ties in random order.
    """
    n_rows, order = len(key), np.argsort(key)
    ascending = key[order]
    position = np.zeros(n_rows)
    position[order[1:]] = np.minimum(ascending[1:] - ascending[:-1], _WIDEST_GAP).cumsum()
    margin, n_buckets = 3 * _NOISE, 2 * n_rows
    per_unit = n_buckets / (position[order[-1]] + 2 * margin)
    stream = int(origin(seed, "pairings"))
    noisy = normals(stream, n_steps, n_rows)
    noisy *= np.float32(_NOISE * per_unit)
    noisy += ((position + margin) * per_unit).astype(np.float32)
    pairs = bucket_sort(permutations(stream, n_rows, n_steps), noisy, n_buckets)
    # Every other step starts one row later, so that a row meets both its neighbours and none always sits out.
    shifted = pairs[stream % 2 :: 2]
    shifted[:] = np.concatenate([shifted[:, 1:], shifted[:, :1]], axis=1)
    return pairs


def hub(seed: int, odds: Odds, pairs: Array) -> Array:
    """Walk from the identity through the steps in reverse order: int32, (n_rows,)."""
    return _run(origin(seed, "hub"), odds, pairs[::-1], np.arange(pairs.shape[1]), 1)[:, 0]


def chains(seed: int, odds: Odds, pairs: Array, start: Array, n_chains: int) -> Array:
    """Walk independent chains from `start` through the steps: int32, (n_rows, n_chains).

    Entry [i, b] is the original row whose x sits in row i in chain b. Chains run WIDTH at a time, so a
    multiple of that wastes nothing.
    """
    return _run(origin(seed, "chains"), odds, pairs, start, n_chains)


def _run(stream: np.uint64, odds: Odds, pairs: Array, start: Array, n_chains: int) -> Array:
    law, carried = odds.prepare()
    n_rows = len(start)
    if not pairs.shape[1] == carried.shape[1] == len(law[0]) == n_rows <= _MOST_ROWS:
        raise ValueError(f"odds, pairs and start must cover the same rows, at most {_MOST_ROWS:,}")
    scratch_size = _BATCH_ROWS * WIDTH
    state = aligned(n_rows * n_planes(law) * WIDTH, carried.dtype)
    work = state, aligned(scratch_size, np.int32), aligned(scratch_size, np.float32)
    out = np.empty((n_rows, n_chains), np.int32)
    steps = plain(pairs, np.int32).view(np.uint32)  # unsigned indexes need no check for wrapping around
    _walk(stream, law, plain(carried, None), steps, plain(start, np.int32), work, out)
    return out


@kernel
def _walk(
    stream: np.uint64, law: KernelLaw, carried: Array, pairs: Array, start: Array, work: tuple[Array, ...], out: Array
) -> None:
    n_rows, n_chains = out.shape
    state, ints, floats = work
    row_size, n_paired = len(state) // n_rows, n_rows - n_rows % 2
    counter = open_lanes(stream)
    for first in range(0, n_chains, WIDTH):
        for row in range(n_rows):
            place(law, state, np.uint32(row), carried, start[row])
        for step in range(len(pairs)):
            for k in range(0, n_paired, _BATCH_ROWS):
                counter = propose(law, state, pairs[step, k : min(k + _BATCH_ROWS, n_paired)], ints, floats, counter)
        for row in range(n_rows):
            if first + WIDTH <= n_chains:
                store(out, row * n_chains + first, convert(load(state, row * row_size), np.int32))
            else:
                for lane in range(n_chains - first):
                    out[row, first + lane] = state[row * row_size + lane]
