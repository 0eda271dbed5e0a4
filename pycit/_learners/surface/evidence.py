"""A Bayesian linear model that grows one term at a time, judging each by marginal likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dsyevd

from pycit._base import Array
from pycit._learners.absorption import Absorber
from pycit._learners.surface.features import Block, Features, Sparse, as_dense, combine, inner, inverse_root
from pycit._learners.surface.groupings import ByGroup
from pycit._learners.surface.inputs import Inputs
from pycit._learners.surface.terms import Intercept, LinearPredictor, Reduced, Term
from pycit._learners.surface.wide import WideTerm

# Prior variances tried for a term, as signal to noise in its strongest direction.
_SIGNAL_TO_NOISE = np.logspace(-0.5, 9, 29)
_FLAT_PRIOR = 1e8
_PLAUSIBLE_NATS = 2.0  # a prior variance within this much of the best is one that the data allow
_NEGLIGIBLE_DF = 0.03  # a direction that would use less is dropped
_VARIANCE_MARGIN, _WORTH_TURNING = 25.0, 0.8  # judged at so many times the best variance, if this share or less stays
_MAX_EXACT_GROUPS = 48  # more groups are judged as if orthogonal, which spares an eigendecomposition
# A grouping is factored with the other terms if it has few groups, or if the model then still has few features.
_FEW_GROUPS, _FEW_FEATURES = 16, 230
_LEAST_NOVELTY = 0.2


@dataclass(frozen=True, eq=False)
class Trial:
    """What adding one term would do."""

    term: Term
    features: Block
    gain: float  # in log marginal likelihood, at the best prior variance
    variance: float  # that prior variance, over the noise variance
    largest_variance: float  # the largest that the data do not speak against
    products: Array | None  # with the factored features; None for a wide term
    gram: Array  # of a wide term, the diagonal
    strengths: Array  # the information in each of the term's `directions`
    directions: Array | None
    coefficients: Array  # at the best prior variance

    def df(self, variance: float) -> float:
        """The degrees of freedom that the term would use with this prior variance."""
        return float((1 - 1 / (1 + self.strengths * variance)).sum())


@dataclass
class _Backfitted:
    block: Sparse
    sizes: Array
    coefficients: Array
    variance: float
    final_variance: float
    novelty: float


class Evidence:
    """Keeps the features' Gram matrix, and a root of its penalised inverse to which a new term only appends.

    Wide groupings are backfitted instead. Each term has two penalties: the best for prediction, which the search
    uses, and the final fit's.
    """

    def __init__(self, inputs: Inputs, absorber: Absorber | None = None) -> None:
        self.inputs, self.n, self._absorber = inputs, len(inputs), absorber
        self.features = Features(self.n, [Intercept()(inputs)])
        self.places: dict[Term, slice] = {Intercept(): slice(0, 1)}
        self._wide: dict[ByGroup, _Backfitted] = {}
        self.gram = np.full((1, 1), float(self.n))
        self._penalty, self.final_penalty = np.zeros(1), np.zeros(1)
        self._root = np.full((1, 1), self.n**-0.5)
        self._n_unpenalised = self.df = 1.0 if absorber is None else min(absorber.df, self.n - 2.0)
        self.aim_at(np.zeros(self.n))

    def __contains__(self, term: Term) -> bool:
        return term in self.places or term in self._wide

    @property
    def terms(self) -> list[Term]:
        return [*self.places, *self._wide]

    def wide_terms(self, repetition: float) -> list[WideTerm]:
        return [WideTerm(term, repetition / wide.final_variance, wide.novelty) for term, wide in self._wide.items()]

    def aim_at(self, target: Array) -> None:
        """Turn to another target, keeping the terms."""
        self.target = self._within(target[None] - target.mean())[0]
        self.target /= np.sqrt(self.target @ self.target / self.n) or 1.0
        self._moments = self.features.times(self.target[None])[:, 0]
        self._wide_fit = np.zeros(self.n)
        for wide in self._wide.values():
            wide.coefficients[:] = 0
        self._solve(sweeps=3)

    @property
    def noise_variance(self) -> float:
        return max(self._misfit / (self.n - self._n_unpenalised), 1e-14)

    def unexplained(self, features: Array) -> Array:
        """The part of each feature that the factored terms do not account for."""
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
        coefficients, parts, values = np.zeros(self.features.size), list[tuple[Term, Array]](), np.zeros(self.n)
        for term in terms:
            if isinstance(term, ByGroup) and (wide := self._wide.get(term)) is not None:
                parts.append((term, wide.coefficients.copy()))
                values += combine(wide.coefficients, wide.block)
            else:
                coefficients[self.places[term]] = self._coefficients[self.places[term]]
                parts.append((term, coefficients[self.places[term]]))
        if self._absorber is None:
            values += self.features.combine(coefficients[None])[0]
        else:
            values = LinearPredictor(tuple(parts), 0.0, 1.0)(self.inputs)
        centre, scale = values.mean(), values.std()
        if scale < 1e-3:
            return None
        predictor = LinearPredictor(tuple(parts), centre, scale)
        self.inputs.remember(predictor, (values - centre) / scale)
        return predictor

    def df_of(self, terms: Sequence[Term]) -> float:
        """The degrees of freedom of some factored terms, at the penalties that predict best."""
        places = self._places_of(terms)
        return float(len(places) - self._penalty[places] @ np.square(self._root[:, places]).sum(axis=0))

    def posterior_root(self, terms: Sequence[Term]) -> Array:
        """R, where R'R is the covariance of their coefficients given the other terms', over the noise variance."""
        places = self._places_of(terms)
        return inverse_root(self.gram[np.ix_(places, places)], self._penalty[places] + 1e-9 * self.n)

    def trial(self, term: Term, features: Block) -> Trial:
        if isinstance(term, ByGroup) and isinstance(features, Sparse) and self._is_wide(term):
            sizes = np.bincount(features.codes, features.values**2, features.size)
            return self._judged(
                term, features, None, sizes, sizes * self._novelty(term, sizes) * (1 - self.df / self.n / 3)
            )
        features = features if self._absorber is None else self._within(as_dense(features))
        return self._factored_trial(term, features, self.features.times(features), inner(features, features))

    def again(self, trial: Trial) -> Trial:
        """The same trial, now that the model has grown."""
        if trial.products is None or (isinstance(trial.term, ByGroup) and self._is_wide(trial.term)):
            return self.trial(trial.term, trial.term(self.inputs))
        products = np.concatenate([trial.products, self.features.times(trial.features, len(trial.products))])
        return self._factored_trial(trial.term, trial.features, products, trial.gram)

    def overdispersion(self, trial: Trial) -> float:
        """The sandwich variance of the term's fit over the variance that its gain assumes; at least 1.

        It is large where the gain rests on a few wild rows, or on rows that are noisier than the rest.
        """
        change = combine(trial.coefficients, trial.features)
        if trial.products is not None:
            displaced = (self._root @ (trial.products @ trial.coefficients)) @ self._root
            change -= self.features.combine(displaced[None])[0]
        scores = change * (self.residual - change)
        return max(1.0, scores @ scores / (change @ change * self.noise_variance + 1e-300))

    def accept(self, trial: Trial, final_variance: float) -> None:
        """Add the term; if the model has it already, add to its prior variances."""
        self.df += trial.df(final_variance)
        term, features, products, gram = trial.term, trial.features, trial.products, trial.gram
        if products is None:
            assert isinstance(term, ByGroup) and isinstance(features, Sparse)
            novelty = self._novelty(term, gram)
            wide = self._wide.setdefault(term, _Backfitted(features, gram, np.zeros(len(gram)), 0.0, 0.0, novelty))
            wide.variance += trial.variance
            wide.final_variance += final_variance
            self._solve(sweeps=2)
        elif (place := self.places.get(term)) is not None:
            self._penalty[place] = 1 / (1 / self._penalty[place] + trial.variance)
            self.final_penalty[place] = 1 / (1 / self.final_penalty[place] + final_variance)
            self._root = inverse_root(self.gram, self._penalty)
            self._solve()
        else:
            kept = trial.strengths * max(final_variance, _VARIANCE_MARGIN * trial.variance) > _NEGLIGIBLE_DF
            if trial.directions is not None and not isinstance(term, ByGroup) and 0 < kept.mean() < _WORTH_TURNING:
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

    def _places_of(self, terms: Sequence[Term]) -> Array:
        return np.r_[(np.arange(0), *(self.places[term] for term in terms))]

    def _is_wide(self, term: ByGroup) -> bool:
        size = term.grouping.size
        if term in self:
            return term in self._wide
        return size > _FEW_GROUPS and (self._absorber is not None or self.features.size + size > _FEW_FEATURES)

    def _novelty(self, term: ByGroup, sizes: Array) -> float:
        """The share of its information that coarser groupings, or the term itself, leave."""
        if (wide := self._wide.get(term)) is not None:
            return float((wide.sizes / (1 + wide.sizes * wide.variance)).sum() / wide.sizes.sum())
        alike = [t.grouping for t in self.terms if isinstance(t, ByGroup) and t.multiplier == term.multiplier]
        coarser = [grouping for grouping in alike if grouping.parts < term.grouping.parts]
        taken = sum(grouping.size for grouping in coarser if not any(grouping.parts < g.parts for g in coarser))
        return max(_LEAST_NOVELTY, 1 - taken / int(np.count_nonzero(sizes) or 1))

    def _factored_trial(self, term: Term, features: Block, products: Array, gram: Array) -> Trial:
        overlap = self._root @ products
        if isinstance(features, Sparse) and len(features) > _MAX_EXACT_GROUPS:
            strengths, directions = gram.diagonal() - np.einsum("pq,pq->q", overlap, overlap), None
        else:
            strengths, directions, _ = dsyevd(gram - overlap.T @ overlap)
        return self._judged(term, features, products, gram, strengths, directions)

    def _judged(
        self,
        term: Term,
        features: Block,
        products: Array | None,
        gram: Array,
        strengths: Array,
        directions: Array | None = None,
    ) -> Trial:
        scores = inner(features, self.residual[None])[:, 0]
        scores = scores if directions is None else scores @ directions
        size = (
            (gram.sum() if products is None else np.trace(gram)) + 1e-6 * self.n * (self._absorber is not None) + 1e-12
        )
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

    def _append(self, term: Term, features: Block, products: Array, gram: Array, variance: float, final: float) -> None:
        overlap, count, old = self._root @ products, len(features), self.features.size
        corner = inverse_root(gram - overlap.T @ overlap, 1 / variance + 1e-12 * gram.diagonal().max())
        self._root = _bordered(self._root, -(corner @ overlap.T) @ self._root, corner, 0.0)
        self.gram = _bordered(self.gram, products.T, gram, products)
        self._penalty = np.concatenate([self._penalty, np.full(count, 1 / variance)])
        self.final_penalty = np.concatenate([self.final_penalty, np.full(count, 1 / final)])
        self._moments = np.concatenate([self._moments, inner(features, (self.target - self._wide_fit)[None])[:, 0]])
        self.features.append(features)
        self.places[term] = slice(old, old + count)
        self._solve()

    def _within(self, features: Array) -> Array:
        """Less the absorbed effects."""
        return features if self._absorber is None else self._absorber.residuals(features)

    def _overlap(self, features: Array) -> Array:
        return self._root @ self.features.times(features)

    def _solve(self, sweeps: int = 1) -> None:
        self._solve_factored()
        for _ in range(sweeps * bool(self._wide)):
            residual = self.residual.copy()
            for wide in reversed(self._wide.values()):
                gradient = inner(wide.block, residual[None])[:, 0] - wide.coefficients / wide.variance
                wide.coefficients += (step := gradient / (wide.sizes + 1 / wide.variance))
                residual -= combine(step, wide.block)
            self._wide_fit += self._within((self.residual - residual)[None])[0]
            self._moments = self.features.times((self.target - self._wide_fit)[None])[:, 0]
            self._solve_factored()
        priors = sum(wide.coefficients @ wide.coefficients / wide.variance for wide in self._wide.values())
        self._misfit = float(self.residual @ self.residual + self._penalty @ self._coefficients**2 + priors)

    def _solve_factored(self) -> None:
        self._coefficients = (self._root @ self._moments) @ self._root
        self.residual = self.target - self._wide_fit - self.features.combine(self._coefficients[None])[0]


def _bordered(matrix: Array, below: Array, corner: Array, beside: Array | float) -> Array:
    old = len(matrix)
    whole = np.empty((old + len(corner),) * 2)
    whole[:old, :old], whole[:old, old:], whole[old:, :old], whole[old:, old:] = matrix, beside, below, corner
    return whole
