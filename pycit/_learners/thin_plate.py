"""Additive thin-plate regression splines (Wood 2003), smoothed by GCV."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

from pycit._base import Array
from pycit._chunks import row_blocks
from pycit._learners.gcv import GCV
from pycit._learners.scaling import Scaling

MAX_BASIS = 20  # functions a column
MAX_CURVED = 400  # penalised functions over all columns
MAX_KNOTS = 100
_COLLINEAR = 1e-7


@dataclass(frozen=True)
class Cubics:
    """The functions t -> sum_j weights[j] |t - knots[j]|^3 / 12, one for each column of weights."""

    knots: Array
    weights: Array

    def __call__(self, t: Array) -> Array:
        # Between two knots the sum is one cubic, so running totals replace a rows x knots table.
        knots = self.knots[:, None]
        terms = np.stack([np.ones_like(knots), -3 * knots, 3 * knots**2, -(knots**3)]) * self.weights
        totals = np.zeros((4, len(knots) + 1, self.weights.shape[1]))
        np.cumsum(terms, axis=1, out=totals[:, 1:])
        pieces = (2 * totals - totals[:, -1:]) / 12
        piece = np.searchsorted(self.knots, t)
        values = pieces[0, piece]
        for coefficients in pieces[1:]:
            values *= t[:, None]
            values += coefficients[piece]
        return values


@dataclass(frozen=True)
class AdditiveFit:
    """A linear part, and a curve in each column that has more than two values."""

    scaling: Scaling
    intercept: Array
    slopes: Array
    curves: dict[int, Cubics]

    def predict(self, z: Array) -> Array:
        z = self.scaling(z)
        fitted = self.intercept + z @ self.slopes
        for column, curve in self.curves.items():
            fitted += curve(z[:, column])
        return fitted


def _spread_knots(column: Array) -> Array:
    distinct = np.unique(column)
    ranks = np.linspace(0, len(distinct) - 1, min(len(distinct), MAX_KNOTS))
    return distinct[ranks.round().astype(int)]


def fit_additive(
    z: Array,
    targets: Array,
    *,
    basis_size: int | None = None,
    choose_knots: Callable[[Array], Array] = _spread_knots,
    as_mgcv: bool = False,
) -> AdditiveFit:
    """Fit each column of `targets` (n, q) by a sum of smooth functions of the columns of `z` (n, d).

    `basis_size` is mgcv's k, and `choose_knots` maps a column to its sorted, distinct knots.
    `as_mgcv` searches for the smoothing parameters as mgcv does, so as to stop in the same local
    minimum of GCV; that search is slower and depends slightly on the targets' units.
    """
    scaling = Scaling.of(z)
    z = scaling(z)
    n, d = z.shape
    if n < d + 3:
        raise ValueError(f"A spline in {d} columns needs at least {d + 3} rows, not {n}; use 'lasso'.")
    if basis_size is None:
        basis_size = min(MAX_BASIS, -(-n // (3 * max(d, 1))), 2 + MAX_CURVED // max(d, 1))
    bases, penalties = {}, []
    for column in range(d):
        knots = choose_knots(z[:, column])
        if min(basis_size, len(knots)) > 2:
            bases[column], penalty = _basis(knots, min(basis_size, len(knots)))
            penalties.append(penalty)

    # The unpenalised part is projected out first, which also disposes of collinear columns.
    level = targets.mean(axis=0)
    left, singular, right = linalg.svd(np.column_stack([np.ones(n), z]), full_matrices=False)
    kept = singular > _COLLINEAR * singular[0]
    linear = left[:, kept]
    on_linear = linear.T @ (targets - level)
    curves = {}
    if bases:
        rest = targets - level - linear @ on_linear
        weights, overlap = _fit_curves(z, rest, linear, bases, penalties, as_mgcv)
        on_linear -= overlap
        curves = {j: Cubics(bases[j].knots, bases[j].weights @ w) for j, w in zip(bases, weights, strict=True)}
    line = (right[kept].T / singular[kept]) @ on_linear
    return AdditiveFit(scaling, level + line[0], line[1:], curves)


def _basis(knots: Array, size: int) -> tuple[Cubics, Array]:
    """The `size` - 2 curved functions of a thin-plate regression spline, and their penalty."""
    if len(knots) <= max(MAX_KNOTS, 3 * size):
        values, vectors = linalg.eigh(np.abs(knots[:, None] - knots) ** 3 / 12, driver="evd")
    else:
        from scipy.sparse.linalg import LinearOperator, eigsh

        kernel = LinearOperator((len(knots),) * 2, lambda v: Cubics(knots, v.reshape(-1, 1))(knots), dtype=float)
        values, vectors = eigsh(kernel, size, v0=np.random.default_rng(0).normal(size=len(knots)))
    leading = np.argsort(np.abs(values))[-size:]
    leading = leading[np.argsort(values[leading])]
    values, vectors = values[leading], vectors[:, leading]
    # Weights orthogonal to 1 and to the knots give curves that are linear beyond the data.
    free = linalg.qr(vectors.T @ np.column_stack([np.ones_like(knots), knots]))[0][:, :1:-1]
    return Cubics(knots, vectors @ free), (free.T * values) @ free


def _fit_curves(
    z: Array, rest: Array, linear: Array, bases: dict[int, Cubics], penalties: list[Array], as_mgcv: bool
) -> tuple[list[Array], Array]:
    """Each basis's coefficients, and the coordinates of the fitted curves along `linear`."""
    edges = np.cumsum([0, *map(len, penalties)])
    gram = np.zeros((edges[-1], edges[-1]))
    overlap, moments = np.zeros((linear.shape[1], edges[-1])), np.zeros((edges[-1], rest.shape[1]))
    with_column = np.zeros(edges[-1])
    owner = np.repeat(list(bases), np.diff(edges))
    for rows in row_blocks(len(z), edges[-1]):
        design = np.hstack([basis(z[rows, column]) for column, basis in bases.items()])
        gram += design.T @ design
        overlap += linear[rows].T @ design
        moments += design.T @ rest[rows]
        with_column += np.einsum("ij,ij->j", design, z[rows][:, owner])

    blocks = list(map(slice, edges[:-1], edges[1:]))
    means = linear.mean(axis=0) @ overlap
    terms = [
        _term(gram[b, b] / len(z), means[b], with_column[b] / len(z), penalty)
        for b, penalty in zip(blocks, penalties, strict=True)
    ]
    whiten = linalg.block_diag(*(term.whiten for term in terms))
    gram = whiten.T @ (gram - overlap.T @ overlap) @ whiten
    pivots, start = [term.pivots for term in terms], np.log(len(z) * _start(terms))
    coefficients = np.zeros_like(moments)
    for target, total in enumerate(np.einsum("ij,ij->j", rest, rest)):
        if total > 0:
            gcv = GCV(gram, whiten.T @ moments[:, target], total, pivots, len(z), linear.shape[1], as_mgcv)
            coefficients[:, target] = whiten @ gcv.minimise(start)
    return [coefficients[b] for b in blocks], overlap @ coefficients


class _Term(NamedTuple):
    """A curve's penalty as mgcv holds it: on columns of unit size, constrained to sum to zero."""

    whiten: Array  # to coordinates where the penalty is the identity, in the order of `pivots`
    pivots: Array  # of the penalty's pivoted Cholesky factorisation
    data: Array  # the diagonal of the columns' second moments
    rough: Array  # the diagonal of the penalty


def _term(squares: Array, means: Array, with_column: Array, penalty: Array) -> _Term:
    cross = np.column_stack([means, with_column])
    moments = np.block([[squares, cross], [cross.T, np.eye(2)]])
    scale = np.sqrt(np.diag(moments))
    centred = linalg.qr((moments[-2] / scale)[:, None])[0][:, 1:] / scale[:, None]
    values, vectors = linalg.eigh(penalty)
    kept = values > 1e-14 * values[-1]
    values, vectors = values[kept], vectors[:, kept]
    root = (vectors * np.sqrt(values)).T @ centred[:-2]
    rotation, triangle, _ = linalg.qr(root, pivoting=True)
    data, rough = np.sum(centred * (moments @ centred), axis=0), np.sum(root**2, axis=0)
    penalised = rough > 1e-13 * rough.max()
    return _Term(vectors / np.sqrt(values) @ rotation, np.diag(triangle) ** 2, data[penalised], rough[penalised])


def _start(terms: list[_Term]) -> Array:
    """Smoothing parameters that balance data and penalty, so that GCV is not flat where the search begins."""
    start = np.array([term.data.mean() / term.rough.mean() for term in terms])
    odds = np.concatenate([s * term.rough / term.data for s, term in zip(start, terms, strict=True)])
    factors = 10.0 ** np.arange(20, -21, -1)
    unshrunk = np.mean(1 / (1 + factors[:, None] * odds), axis=1)
    return start * factors[np.argmax(unshrunk >= 0.4)]
