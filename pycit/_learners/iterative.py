"""Solving a positive semi-definite system that is too large to factor."""

from collections.abc import Callable

import numpy as np

from pycit._base import Array


def conjugate_gradients(
    times: Callable[[Array], Array], targets: Array, inverse_diagonal: Array, enough: Array, max_steps: int
) -> Array:
    """For each row of `targets`, until its preconditioned residual's sum of squares is below `enough`."""
    left, solution, direction = targets.copy(), np.zeros(targets.shape), targets * inverse_diagonal
    squares = np.einsum("kl,kl->k", left, direction)
    for _ in range(max_steps):
        if not (active := squares > enough).any():
            break
        image = times(direction)
        curvature = np.einsum("kl,kl->k", direction, image)
        step = (active * squares / np.where(curvature > 0, curvature, np.inf))[:, None]
        solution += step * direction
        left -= step * image
        scaled = left * inverse_diagonal
        before, squares = squares, np.einsum("kl,kl->k", left, scaled) * (step[:, 0] > 0)
        direction = scaled + (squares / np.where(before > 0, before, np.inf))[:, None] * direction
    return solution
