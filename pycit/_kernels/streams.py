"""Independent draws from normal and categorical laws."""

import numpy as np

from pycit._base import Array
from pycit._kernels.bits import draw_lanes, normal_pair, open_lanes, origin
from pycit._kernels.jit import kernel, plain
from pycit._kernels.lanes import WIDTH, aligned, store

_FEW_LEVELS = 32


def normals(seed: int, n_rows: int, n_draws: int) -> Array:
    """Draw standard normals: float32, (n_rows, n_draws)."""
    size = n_rows * n_draws
    out = aligned(size + -size % (2 * WIDTH), np.float32)
    _fill_normals(origin(seed, "normals"), out)
    return out[:size].reshape(n_rows, n_draws)


def categories(cdf: Array, uniforms: Array) -> Array:
    """Invert each row's cumulative probabilities (n_rows, K) at its uniforms: int32, (n_rows, n_draws).

    Both may be on any other increasing scale, such as that of normal scores.
    """
    if len(cdf) != len(uniforms):
        raise ValueError(f"cdf has {len(cdf)} rows, but uniforms has {len(uniforms)}")
    out = np.zeros(uniforms.shape, np.int32)
    _invert(plain(cdf, np.float64), plain(uniforms, np.float32), out)
    return out


@kernel
def _fill_normals(start: np.uint64, out: Array) -> None:
    counter = open_lanes(start)
    for offset in range(0, len(out), 2 * WIDTH):
        radial, counter = draw_lanes(counter)
        angular, counter = draw_lanes(counter)
        first, second = normal_pair(radial, angular)
        store(out, offset, first)
        store(out, offset + WIDTH, second)


@kernel
def _invert(cdf: Array, uniforms: Array, out: Array) -> None:
    n_levels = cdf.shape[1]
    for i in range(out.shape[0]):
        if n_levels <= _FEW_LEVELS:
            for level in range(n_levels - 1):
                edge = cdf[i, level]
                for b in range(out.shape[1]):
                    out[i, b] += edge <= uniforms[i, b]
            continue
        left = n_levels
        while left > 1:  # all the draws bisect in step, without branches
            half = left // 2
            for b in range(out.shape[1]):
                edge = cdf[i, np.uint32(out[i, b] + half - 1)]
                out[i, b] += half * (edge <= uniforms[i, b])
            left -= half
