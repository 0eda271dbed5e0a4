"""The combinations of a category's residuals that the largest statistic is taken over."""

from dataclasses import replace

import numpy as np
from scipy.linalg import eigh

from pycit._base import Array
from pycit._data import Columns
from pycit._designs.jackknife import totals_by
from pycit._engine.means import largest_mean
from pycit._engine.outcome import Outcome
from pycit._engine.residuals import with_first_levels
from pycit._engine.scores import Scores

_CHI_SQUARE_A_LEVEL = 5.0  # that z must explain of a category's scores, out of fold
_RIDGE = 1e-9  # of the levels' total variance


def largest_over_levels(scores: Scores, n_resamples: int, seed: int) -> Outcome:
    """Over every level, so that no reference is special, and over each category's trend along its optimal scores."""
    x, y = scores.sample.x, scores.sample.y
    fitted = np.empty((0, 0)) if scores.fitted is None else scores.fitted
    x_trends, x_weights = _trends(x, fitted[:, : x.dense_width], x.dense_width)
    y_trends, y_weights = _trends(y, fitted[:, x.dense_width :], scores.right.shape[1])
    every = scores.mapped(lambda left: np.hstack([with_first_levels(left, x), left @ x_trends]))
    every = replace(every, right=np.hstack([with_first_levels(scores.right, y), scores.right @ y_trends]))
    weights = [
        np.append(np.ones(side.shape[1] - len(own)), own)
        for side, own in ((every.left, x_weights), (every.right, y_weights))
    ]
    # The added columns follow from the others, so they would count twice in a pooled Wald statistic.
    own = np.outer(np.arange(len(weights[0])) < x.dense_width, np.arange(len(weights[1])) < scores.right.shape[1])
    return largest_mean(every, "two-sided", n_resamples, seed, np.outer(*weights).ravel(), own.ravel())


def _trends(role: Columns, fitted: Array, width: int) -> tuple[Array, Array]:
    """The `width` residuals x the categories of three or more levels that z predicts; and their numbers of levels.

    A trend has as much of the test's level as all its category's levels together.
    """
    trends, counts = np.zeros((width, 0)), []
    for codes, size, end in zip(role.values.T, role.dense_widths, role.dense_widths.cumsum(), strict=True):
        own = fitted[:, end - size : end]
        if own.shape[1] > 1 and (values := optimal_scores(codes.astype(np.intp), own)) is not None:
            trends = np.column_stack([trends, np.pad(values, (end - size, width - end))])
            counts.append(size + 1)
    return trends, np.array(counts)


def optimal_scores(codes: Array, fitted: Array) -> Array | None:
    """Fisher's, for the levels after the first, whose probabilities are `fitted`: the values that z predicts best.

    They put ratings and other hidden orders in order. The other role has no part in them, so they cost no validity.
    """
    n, size = fitted.shape
    counts, sums = np.bincount(codes, minlength=size + 1)[1:], np.zeros((size + 1, size))
    sums[: codes.max() + 1] = totals_by(codes, fitted)
    total = np.diag(counts + _RIDGE * n) - np.outer(counts, counts) / n
    explained = sums[1:] - np.outer(counts, fitted.mean(axis=0))
    r_squared, vectors = eigh((explained + explained.T) / 2, total, subset_by_index=[size - 1] * 2)
    values = vectors[:, 0] * np.sqrt(n)
    is_predicted = r_squared[0] * np.sqrt(n) > np.sqrt(_CHI_SQUARE_A_LEVEL * (size + 1)) * (fitted @ values).std()
    return values if is_predicted else None
