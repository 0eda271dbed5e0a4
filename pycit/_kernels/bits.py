"""Random bits from SplitMix64 (Steele, Lea and Flood 2014), and the variates made from them.

Word k of a stream is a hash of origin + k * GAMMA, so any number of lanes can draw side by side.
"""

import hashlib
import math
from typing import TypeVar

import numpy as np

from pycit._base import Array
from pycit._kernels.jit import inlined
from pycit._kernels.lanes import WIDTH, Vector, convert, load, sqrt, view, where

_Word = TypeVar("_Word", np.uint64, Vector)

_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_WORDS = WIDTH // 2  # a word feeds two lanes
_RAMP = (np.arange(_WORDS, dtype=np.uint64) * _GAMMA).view(np.int32)
_STRIDE = np.uint64(_WORDS * int(_GAMMA) % 2**64)

_MANTISSA = 2**23 - 1
_ONE, _ROOT_HALF = 0x3F800000, 0x3F3504F3  # as float32 bits

# Chebyshev interpolants, highest power first.
# 2 ** (x - 1) on [1, 2], to a relative 4e-6.
_EXP2 = (0.013670309, -0.00293624, 0.16839122, 0.31031796, 0.51056024)
# -2 log(1 + x) / x on [sqrt(1/2) - 1, sqrt(2) - 1], to a relative 3e-7.
_LOG = (0.19790701, -0.32252496, 0.34556412, -0.39826696, 0.49937814, -0.66669212, 1.0000075, -1.9999999)
# sin(x) / x and cos(x), in x ** 2 for |x| <= pi / 2, to 5e-8.
_SINE = (2.6051076e-06, -0.00019809017, 0.0083330502, -0.16666658, 1.0)
_COSINE = (2.3152417e-05, -0.001385363, 0.041663573, -0.49999905, 0.99999995)


def origin(seed: int, purpose: str) -> np.uint64:
    """Start a stream, unrelated to that of any other seed or purpose."""
    digest = hashlib.blake2b(f"{purpose} {seed}".encode(), digest_size=8).digest()
    return np.uint64(int.from_bytes(digest, "little"))


@inlined
def _mix(word: _Word) -> _Word:
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inlined
def open_lanes(start: np.uint64) -> Vector:
    """Give the counter from which `draw_lanes` reads the stream at `start`."""
    return view(load(_RAMP, 0), np.uint64) + start


@inlined
def draw_lanes(counter: Vector) -> tuple[Vector, Vector]:
    """Give 32 random bits a lane, and the next counter."""
    return view(_mix(counter), np.int32), counter + _STRIDE


@inlined
def _polynomial(x: Vector, coefficients: tuple[float, ...]) -> Vector:
    total = x * coefficients[0] + coefficients[1]
    for k in range(2, len(coefficients)):
        total = total * x + coefficients[k]
    return total


@inlined
def normal_pair(radial: Vector, angular: Vector) -> tuple[Vector, Vector]:
    """Turn two lots of random bits into two of standard normals, out to 6.6 (Box and Muller)."""
    uniform = convert(radial & 0x7FFFFFFF, np.float32) * 2.0**-31 + 2.0**-32
    # Split it as 2 ** exponent * (1 + excess), with the second factor near 1.
    shifted = view(uniform, np.int32) + (_ONE - _ROOT_HALF)
    exponent = convert((shifted >> 23) - 127, np.float32)
    excess = view((shifted & _MANTISSA) + _ROOT_HALF, np.float32) - 1.0
    radius = sqrt(excess * _polynomial(excess, _LOG) + exponent * (-2 * math.log(2)))
    # The angle covers half of the circle, and the bit left over from the radius picks the half.
    radius = view(view(radius, np.int32) ^ (radial & -(2**31)), np.float32)
    angle = convert(angular, np.float32) * (math.pi * 2.0**-32)
    square = angle * angle
    return radius * angle * _polynomial(square, _SINE), radius * _polynomial(square, _COSINE)


@inlined
def barker(log_odds: Vector, random: Vector) -> Vector:
    """Accept with probability odds / (1 + odds), to a relative 1e-5 plus 2 ** -31. NaN is refused."""
    # Minus the base-2 logarithm in fixed point, whose whole part then lines up with a float's exponent.
    against = convert(log_odds, np.float32) * (-(2.0**23) / math.log(2))
    against = where(against < 2.0**29, against, 2.0**29)
    fixed = convert(where(against > -(2.0**29), against, -(2.0**29)), np.int32)
    fraction = _polynomial(view((fixed & _MANTISSA) ^ _ONE, np.float32), _EXP2)
    inverse_odds = view(view(fraction, np.int32) + (fixed & ~_MANTISSA), np.float32)
    uniform = convert((random >> 1) | 1, np.float32)
    return uniform * inverse_odds + uniform < 2.0**31


@inlined
def shuffle(start: np.uint64, order: Array) -> np.uint64:
    """Fill `order` with a uniform permutation (Fisher and Yates), and give the stream's next start."""
    half = np.uint64(32)
    for i in range(len(order)):
        # The top of a 64 x 32 bit product: each of the i + 1 places has its chance to within 2 ** -64.
        word, places = _mix(start), np.uint64(np.uint32(i + 1))
        order[i] = ((word >> half) * places + ((word & np.uint64(0xFFFFFFFF)) * places >> half)) >> half
        start += _GAMMA
    for i in range(len(order)):
        place = np.uint32(order[i])
        order[i] = order[place]
        order[place] = i
    return start
