"""How the level is shared among the parts. The shares rest on each side alone, never on how the two vary together."""

from typing import NamedTuple

import numpy as np

from pycit._base import Array
from pycit._engine.omnibus.functions import finest_degree
from pycit._engine.omnibus.sides import Side

# Slopes, other pairs of functions, and pairs times a function of z.
_SLOPES, _CURVED, _MODIFIED = 0.60, 0.25, 0.15
_TOGETHER = 0.4  # of the slopes' share, where there are three or more
# The ranks' part of a slope's share: so many times one less their correlation with the residuals, within bounds.
_RANKS_GAIN, _RANKS_BOUNDS = 3.0, (0.08, 0.7)
_HALVING_DF = 15  # the finer parts have half their weight at so few degrees of freedom
_MAX_MODIFIED = 20_000


class Weights(NamedTuple):
    """They sum to 1. `pairs` are x's functions by y's; `modified` are the pairs at `places`, by the modifiers."""

    pairs: Array
    places: tuple[Array, ...]
    modified: Array
    together: float

    def flat(self) -> Array:
        return np.concatenate([self.pairs.ravel(), self.modified.ravel(), [self.together]])


def weights_of(x: Side, y: Side, modifiers: Array, df: float) -> Weights:
    """Beyond the slopes, a pair of degrees i and j has a weight in proportion to 1 / (i j)^2."""

    def table(field: str) -> Array:
        of_x, of_y = ([getattr(function, field) for function in side.functions] for side in (x, y))
        return np.outer(of_x, of_y)

    shares, degrees = table("share") * np.outer(x.squares > 0, y.squares > 0), table("degree")
    plain, ranked, slopes = np.ix_(x.plain, y.plain), np.ix_(x.firsts, y.firsts), np.zeros(shares.shape)
    to_ranks = np.clip(_RANKS_GAIN * (1 - np.outer(rank_correlations(x), rank_correlations(y))), *_RANKS_BOUNDS)
    slopes[plain] = shares[plain] * (1 - to_ranks)
    slopes[ranked] += shares[plain] * to_ranks
    bounded = shares * table("bounded") / degrees**2
    curved, modified = bounded * (degrees > 1), bounded * np.outer(_is_coarse(x), _is_coarse(y))
    if np.count_nonzero(modified) * len(modifiers) > _MAX_MODIFIED:
        modified *= degrees == 1
    if np.count_nonzero(modified) * len(modifiers) > _MAX_MODIFIED:
        modified *= 0
    places = np.nonzero(modified)
    modified = np.outer(modified[places], modifiers)

    # Few units, rare values and few functions all leave more of the level to the slopes.
    df = min(df, len(x.values) / (_sparsity(x) * _sparsity(y)))
    finer = df / (df + _HALVING_DF)
    wanted = np.array([_SLOPES, finer * _CURVED * min(1.0, curved.sum()), finer * _MODIFIED * bool(modified.size)])
    slopes, curved, modified = (
        weights * (share / (weights.sum() or 1.0))
        for weights, share in zip((slopes, curved, modified), wanted / wanted.sum(), strict=True)
    )
    together = _TOGETHER * (np.count_nonzero(shares[plain]) > 2)
    return Weights((1 - together) * slopes + curved, places, modified, together * float(slopes.sum()))


def rank_correlations(side: Side) -> Array:
    """Of each plain residual with the normal scores of its ranks; 1 for an indicator."""
    sums = np.einsum("nk,nk->k", side.values[:, side.plain], side.values[:, side.firsts])
    return sums / np.sqrt(side.squares[side.plain] * side.squares[side.firsts] + 1e-300)


def _sparsity(side: Side) -> float:
    """About one over the share of the rows that carry the least sparse function: its kurtosis, over the normal one."""
    return max(1.0, min(filter(None, side.kurtoses(side.firsts)), default=0.0) / 3)


def _is_coarse(side: Side) -> list[bool]:
    return [function.degree <= max(1, finest_degree(len(side.values)) // 3) for function in side.functions]
