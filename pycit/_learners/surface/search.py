"""Choose a surface's terms, and how much to shrink each."""

from math import log

import numpy as np

from pycit._base import Array
from pycit._learners.surface.evidence import Evidence, Trial
from pycit._learners.surface.proposals import Proposal, Proposer
from pycit._learners.surface.screen import Screen, surprise
from pycit._learners.surface.terms import Bumps, Cells, Components, Levels, Linear, Products, Term

# A test's bias is the product of two fits' smoothing biases, while their noise cancels. So a fit that
# a test's level rests on is shrunk this many times less than the data would allow.
_UNDERSMOOTHING = 25.0
_SPARE_UNDERSMOOTHING = 4.0
_LEAST_GAIN = 1.0  # nats
_MAX_ROUNDS = 25
_MAX_FEATURES = 900
_MAX_FREE_SLOPES = 300
_MAX_CELLS = 100
_ROWS_A_CELL = 15
_CELL_VARIANCE = 2.0

Basis = list[tuple[Term, float]]
Candidate = tuple[Proposal, Array]


def search(screen: Screen, target: Array, factor_sizes: list[int], undersmooth: bool) -> Basis:
    """The terms that `target` needs, each with its prior variance over the noise variance.

    Without `undersmooth`, the aim is plain prediction, and a target that is noise gets no term.
    """
    state = _Search(screen, target, undersmooth)
    state.start(factor_sizes)
    for _ in range(_MAX_ROUNDS):
        if not state.grow():
            break
    return state.finish()


class _Search:
    def __init__(self, screen: Screen, target: Array, undersmooth: bool) -> None:
        self._inputs, self._undersmooth = screen.inputs, undersmooth
        self._n_values = screen.n_values
        self._model = Evidence(target)
        # A missed term of given strength biases a test more in a small sample, so the bar is lower there.
        thrift = min(1.0, (len(target) / 400) ** 0.35) if undersmooth else 1.0
        self._propose = Proposer(screen, self._model, self._model.residual, thrift)
        self._basis: Basis = []
        self._room = min(int(0.9 * len(target)), _MAX_FEATURES)
        self._without_slope = np.ones(len(self._inputs.linear), bool)
        self._pooled = False
        self._waiting: list[Candidate] = []
        self._spares: dict[Term, Trial | None] = {}

    def start(self, factor_sizes: list[int]) -> None:
        n, width = self._model.n, len(self._without_slope)
        if self._undersmooth and 0 < width <= min(max(12, n / 10), n / 3, _MAX_FREE_SLOPES):
            self._include(np.arange(width))
        for factor, size in enumerate(factor_sizes):
            term = Levels(factor, size)
            trial = self._model.trial(term, term(self._inputs))
            if self._undersmooth or trial.gain > _LEAST_GAIN:
                self._accept(trial)

    def grow(self) -> bool:
        """Try this round's proposals, best first; say whether any was accepted."""
        if self._model.noise_variance < 1e-13:
            return False
        candidates = self._waiting + self._with_features(self._slopes() + self._propose(self._room))
        trials = [(self._model.trial(proposal.term, features), proposal) for proposal, features in candidates]
        self._waiting, grown = [], False
        for trial, proposal in sorted(trials, key=lambda pair: pair[1].cost - pair[0].gain):
            gain = trial.gain - proposal.cost
            if proposal.term in self._spares:
                self._spares[proposal.term] = trial
            if gain < _LEAST_GAIN or len(trial.features) > self._room:
                continue
            if grown:
                trial = self._model.trial(trial.term, trial.features)
            if trial.gain - proposal.cost < _LEAST_GAIN:
                continue
            if trial.gain - proposal.cost < 0.7 * gain:
                # It overlaps this round's terms, whose finer levels may leave it nothing to do.
                self._waiting.append((proposal, trial.features))
                continue
            self._accept(trial)
            self._room -= len(trial.features)
            self._follow_up(trial.term)
            grown = True
        return grown

    def finish(self) -> Basis:
        """Where a bend was found, the first finer level that did not pay still holds some of it."""
        if not self._undersmooth:
            return self._basis
        spares = [trial for trial in self._spares.values() if trial is not None]
        for proposal, features in self._with_features(self._propose.catch_all(self._room)):
            spares.append(self._model.trial(proposal.term, features))
        spare_terms = [trial.reduced(trial.largest_variance * _SPARE_UNDERSMOOTHING) for trial in spares]
        return self._basis + spare_terms + self._cell_means()

    def _cell_means(self) -> Basis:
        """Where discrete columns have few cells, a mean for each removes all bias at a small price."""
        n_values, budget = self._n_values, min(self._model.n / _ROWS_A_CELL, _MAX_CELLS)
        if 1 < len(n_values) <= _MAX_CELLS and n_values.max() <= budget:
            joint = Cells.over(np.arange(len(n_values)), self._inputs)
            if len(joint.keys) <= budget:
                return [(joint, _CELL_VARIANCE)]
        few = n_values > 2
        limit = max((size for size in n_values[few] if n_values[few & (n_values <= size)].sum() <= budget), default=0)
        return [(Cells.over(j, self._inputs), _CELL_VARIANCE) for j in np.argwhere(few & (n_values <= limit))]

    def _follow_up(self, term: Term) -> None:
        self._spares.pop(term, None)
        finer = self._propose.after(term, self._room)
        if isinstance(term, Bumps | Products):
            self._spares.update({proposal.term: None for proposal in finer})
        self._waiting += self._with_features(finer)

    def _with_features(self, proposals: list[Proposal]) -> list[Candidate]:
        return [(proposal, proposal.term(self._inputs)) for proposal in proposals]

    def _accept(self, trial: Trial) -> None:
        self._model.accept(trial, trial.variance)
        variance = trial.largest_variance * _UNDERSMOOTHING if self._undersmooth else trial.variance
        self._basis.append(trial.reduced(variance))

    def _include(self, columns: Array) -> None:
        term = Linear(columns)
        self._basis.append((term, self._model.include(term, term(self._inputs))))
        self._without_slope[columns] = False

    def _slopes(self) -> list[Proposal]:
        """Take the slopes that stand out, and propose the rest as one pool."""
        model, linear = self._model, self._inputs.linear
        threshold = 2 * log(len(linear) or 1) + (-1 if self._undersmooth else 4)
        while len(rest := np.flatnonzero(self._without_slope)):
            scores = ((linear @ model.residual) ** 2 / model.unexplained_size(linear))[rest]
            scores /= model.noise_variance
            n_taken = len(linear) - len(rest)
            if self._undersmooth and len(rest) <= min(4 * n_taken, model.n / 3, _MAX_FREE_SLOPES):
                self._include(rest)  # where so many slopes stand out, the others are not zero either
            elif scores.max() > threshold and n_taken < min(model.n / 4, _MAX_FEATURES):
                # Taking several at once saves passes over z, when there are many to take.
                best = np.argsort(-scores)[: 1 + n_taken // 3]
                self._include(rest[best[scores[best] > threshold]])
            else:
                return self._pool(rest) if surprise(scores.sum(), len(rest)) > 0.7 else []
        return []

    def _pool(self, columns: Array) -> list[Proposal]:
        if self._pooled or self._room < 2:
            return []
        self._pooled = True
        size = min(self._room, int(0.75 * self._model.n))
        if len(columns) <= size:
            return [Proposal(Linear(columns), 0)]
        some_rows = self._inputs.linear[:, :: max(1, self._model.n // 2000)]
        return [Proposal(Components(np.linalg.svd(some_rows, full_matrices=False)[0].T[: size // 2]), 0)]
