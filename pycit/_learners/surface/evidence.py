"""A Bayesian linear model that grows one term at a time, judging each by marginal likelihood."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dsyevd

from pycit._base import Array
from pycit._learners.absorption import Absorber
from pycit._learners.surface.features import Block, Features, Sparse, as_dense, combine, inner, inverse_root
from pycit._learners.surface.groupings import ByGroup
from pycit._learners.surface.inputs import Inputs
from pycit._learners.surface.terms import Intercept, LinearPredictor, Reduced, Term

# Prior variances tried for a term, as signal to noise in its strongest direction.
_SIGNAL_TO_NOISE = np.logspace(-0.5, 9, 29)
_FLAT_PRIOR = 1e8
_PLAUSIBLE_NATS = 2.0  # a prior variance within this much of the best is one that the data allow
_NEGLIGIBLE_DF = 0.03  # a direction that would use less is dropped
_MAX_EXACT_GROUPS = 72  # more groups are judged as if orthogonal, which spares an eigendecomposition


@dataclass(frozen=True, eq=False)
class Trial:
    """What adding one term would do."""

    term: Term
    features: Block
    gain: float  # in log marginal likelihood, at the best prior variance
    variance: float  # that prior variance, over the noise variance
    largest_variance: float  # the largest that the data do not speak against
    products: Array  # with the model's features
    gram: Array
    strengths: Array  # the information in each of the term's `directions`
    directions: Array | None
    coefficients: Array  # at the best prior variance

    def df(self, variance: float) -> float:
        """The degrees of freedom that the term would use with this prior variance."""
        return float((1 - 1 / (1 + self.strengths * variance)).sum())


class Evidence:
    """Keeps the features' Gram matrix, and a root of its penalised inverse to which a new term only appends.

    Each feature has two penalties: the best for prediction, which the search uses, and the final fit's.
    """

    def __init__(self, inputs: Inputs, absorber: Absorber | None = None) -> None:
        self.inputs, self.n, self._absorber = inputs, len(inputs), absorber
        self.features = Features(self.n, [Intercept()(inputs)])
        self.places: dict[Term, slice] = {Intercept(): slice(0, 1)}
        self.gram = np.full((1, 1), float(self.n))
        self._penalty, self.final_penalty = np.zeros(1), np.zeros(1)
        self._root = np.full((1, 1), self.n**-0.5)
        self._n_unpenalised = self.df = 1.0 if absorber is None else min(absorber.df, self.n - 2.0)
        self.aim_at(np.zeros(self.n))

    def aim_at(self, target: Array) -> None:
        """Turn to another target, keeping the terms."""
        self.target = self._within(target[None] - target.mean())[0]
        self.target /= np.sqrt(self.target @ self.target / self.n) or 1.0
        self._moments = self.features.times(self.target[None])[:, 0]
        self._solve()

    @property
    def noise_variance(self) -> float:
        return max(self._misfit / (self.n - self._n_unpenalised), 1e-14)

    def unexplained(self, features: Array) -> Array:
        """The part of each feature that the terms so far do not account for."""
        features = self._within(features)
        return features - self.features.combine(self._overlap(features).T @ self._root)

    def information(self, features: Array) -> Array:
        """The inner products of that part with the features."""
        features = self._within(features)
        overlap = self._overlap(features)
        return features @ features.T - overlap.T @ overlap

    def unexplained_size(self, features: Array) -> Array:
        """The diagonal of that matrix, for standardised features."""
        if self._absorber is not None:
            return self.information(features).diagonal() + 0.001 * self.n
        return self.n * 1.001 - (self._overlap(features) ** 2).sum(axis=0)

    def predictor(self, terms: list[Term]) -> LinearPredictor | None:
        """The fitted sum of some terms, unless it is all but constant."""
        coefficients = np.zeros(self.features.size)
        for term in terms:
            coefficients[self.places[term]] = self._coefficients[self.places[term]]
        if self._absorber is None:
            values = self.features.combine(coefficients[None])[0]
        else:
            values = LinearPredictor(tuple((t, coefficients[self.places[t]]) for t in terms), 0.0, 1.0)(self.inputs)
        centre, scale = values.mean(), values.std()
        if scale < 1e-3:
            return None
        predictor = LinearPredictor(tuple((term, coefficients[self.places[term]]) for term in terms), centre, scale)
        self.inputs.remember(predictor, (values - centre) / scale)
        return predictor

    def trial(self, term: Term, features: Block) -> Trial:
        features = features if self._absorber is None else self._within(as_dense(features))
        products, gram = self.features.times(features), inner(features, features)
        overlap, scores = self._root @ products, inner(features, self.residual[None])[:, 0]
        if isinstance(features, Sparse) and len(features) > _MAX_EXACT_GROUPS:
            strengths, directions = gram.diagonal() - np.einsum("pq,pq->q", overlap, overlap), None
        else:
            strengths, directions, _ = dsyevd(gram - overlap.T @ overlap)
            scores = scores @ directions
        size = np.trace(gram) + 1e-6 * self.n * (self._absorber is not None) + 1e-12
        strengths = np.maximum(strengths, 1e-12 * size)
        variances = np.minimum(_SIGNAL_TO_NOISE / strengths.max(), 1e10 / size)
        growth = 1 + variances[:, None] * strengths
        n_free = self.n - self._n_unpenalised
        explained = variances * (scores**2 / growth).sum(axis=1) / (n_free * self.noise_variance)
        gains = -0.5 * (np.log(growth).sum(axis=1) + n_free * np.log(np.maximum(1 - explained, 1e-9)))
        best = int(gains.argmax())
        largest = variances[np.flatnonzero(gains >= gains[best] - _PLAUSIBLE_NATS)[-1]]
        coefficients = scores * variances[best] / growth[best]
        coefficients = coefficients if directions is None else directions @ coefficients
        return Trial(
            term, features, gains[best], variances[best], largest, products, gram, strengths, directions, coefficients
        )

    def overdispersion(self, trial: Trial) -> float:
        """The sandwich variance of the term's fit over the variance that its gain assumes; at least 1.

        It is large where the gain rests on a few wild rows, or on rows that are noisier than the rest.
        """
        displaced = (self._root @ (trial.products @ trial.coefficients)) @ self._root
        change = combine(trial.coefficients, trial.features) - self.features.combine(displaced[None])[0]
        scores = change * (self.residual - change)
        return max(1.0, scores @ scores / (change @ change * self.noise_variance + 1e-300))

    def accept(self, trial: Trial, final_variance: float) -> None:
        """Add the term; if the model has it already, add to its prior variances."""
        self.df += trial.df(final_variance)
        if (place := self.places.get(trial.term)) is not None:
            self._penalty[place] = 1 / (1 / self._penalty[place] + trial.variance)
            self.final_penalty[place] = 1 / (1 / self.final_penalty[place] + final_variance)
            self._root = inverse_root(self.gram, self._penalty)
            self._solve()
            return
        term, features, products, gram = trial.term, trial.features, trial.products, trial.gram
        kept = trial.strengths * max(final_variance, 25 * trial.variance) > _NEGLIGIBLE_DF
        if trial.directions is not None and not isinstance(term, ByGroup) and 0 < kept.mean() < 0.8:
            turn = trial.directions.T[kept]
            term, features = Reduced(term, turn), turn @ features
            products, gram = products @ turn.T, turn @ gram @ turn.T
        self._append(term, features, products, gram, trial.variance, final_variance)

    def include(self, term: Term, variance: float = _FLAT_PRIOR) -> None:
        """Add a term without a trial, by default unshrunk."""
        features = term(self.inputs) if self._absorber is None else self._within(as_dense(term(self.inputs)))
        self._n_unpenalised += len(features) * (variance == _FLAT_PRIOR)
        self.df += len(features)
        self._append(term, features, self.features.times(features), inner(features, features), variance, variance)

    def _append(self, term: Term, features: Block, products: Array, gram: Array, variance: float, final: float) -> None:
        overlap, count, old = self._root @ products, len(features), self.features.size
        corner = inverse_root(gram - overlap.T @ overlap, 1 / variance + 1e-12 * gram.diagonal().max())
        self._root = _bordered(self._root, -(corner @ overlap.T) @ self._root, corner, 0.0)
        self.gram = _bordered(self.gram, products.T, gram, products)
        self._penalty = np.concatenate([self._penalty, np.full(count, 1 / variance)])
        self.final_penalty = np.concatenate([self.final_penalty, np.full(count, 1 / final)])
        self._moments = np.concatenate([self._moments, inner(features, self.target[None])[:, 0]])
        self.features.append(features)
        self.places[term] = slice(old, old + count)
        self._solve()

    def _within(self, features: Array) -> Array:
        """Less the absorbed effects."""
        return features if self._absorber is None else self._absorber.residuals(features)

    def _overlap(self, features: Array) -> Array:
        return self._root @ self.features.times(features)

    def _solve(self) -> None:
        self._coefficients = (self._root @ self._moments) @ self._root
        self.residual = self.target - self.features.combine(self._coefficients[None])[0]
        self._misfit = float(self.residual @ self.residual + self._penalty @ self._coefficients**2)


def _bordered(matrix: Array, below: Array, corner: Array, beside: Array | float) -> Array:
    old = len(matrix)
    whole = np.empty((old + len(corner),) * 2)
    whole[:old, :old], whole[:old, old:], whole[old:, :old], whole[old:, old:] = matrix, beside, below, corner
    return whole
