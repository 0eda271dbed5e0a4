"""Choose a surface's terms, and how much to shrink each."""

from math import log

import numpy as np

from pycit._base import Array
from pycit._learners.surface.evidence import Evidence, Trial
from pycit._learners.surface.proposals import Proposal, Proposer
from pycit._learners.surface.screen import Screen, surprise
from pycit._learners.surface.terms import Bumps, Components, Levels, Linear, Term

# A test's bias is the product of two fits' smoothing biases, while their noise cancels. So each term
# is shrunk less than prediction would want.
UNDERSMOOTHING = 10.0
_LEAST_GAIN = 1.0
_MAX_ROUNDS = 25
_MAX_FEATURES = 900

Basis = list[tuple[Term, float]]


def search(screen: Screen, target: Array, factor_sizes: list[int]) -> Basis:
    """The terms that `target` needs, each with its prior variance over the noise variance."""
    return _Search(screen, target).run(factor_sizes)


class _Search:
    def __init__(self, screen: Screen, target: Array) -> None:
        self._inputs = screen.inputs
        self._model = Evidence(target)
        self._propose = Proposer(screen, self._model, self._model.residual)
        self._basis: Basis = []
        self._room = min(int(0.9 * len(target)), _MAX_FEATURES)
        self._unused = np.ones(len(self._inputs.linear), bool)
        self._pooled = False

    def run(self, factor_sizes: list[int]) -> Basis:
        n = self._model.n
        if 0 < len(self._unused) <= min(max(12, n / 10), n / 3):
            self._include(np.arange(len(self._unused)))
        for factor, size in enumerate(factor_sizes):
            term = Levels(factor, size)
            trial = self._model.trial(term, term(self._inputs))
            self._model.accept(trial, trial.variance)
            self._basis.append((term, trial.largest_variance * UNDERSMOOTHING))
        waiting: list[tuple[Proposal, Array]] = []
        finest: dict[Term, Trial | None] = {}
        for _ in range(_MAX_ROUNDS):
            if self._model.noise_variance < 1e-9:
                break
            waiting += self._with_features(self._slopes() + self._propose(self._room))
            trials = [(self._model.trial(p.term, features), p) for p, features in waiting]
            trials.sort(key=lambda pair: pair[1].cost - pair[0].gain)
            waiting, before = [], len(self._basis)
            for trial, proposal in trials:
                gain = trial.gain - proposal.cost
                if proposal.term in finest:
                    finest[proposal.term] = trial
                if gain < _LEAST_GAIN or len(trial.features) > self._room:
                    continue
                if len(self._basis) > before:
                    trial = self._model.trial(trial.term, trial.features)
                # One that lost much of its gain to this round's terms waits: a better term may finish the job.
                if trial.gain - proposal.cost < max(0.7 * gain, _LEAST_GAIN):
                    if trial.gain - proposal.cost > _LEAST_GAIN:
                        waiting.append((proposal, trial.features))
                    continue
                self._accept(trial)
                finest.pop(trial.term, None)
                finer = self._propose.after(trial.term, self._room)
                if isinstance(trial.term, Bumps):
                    finest.update({p.term: None for p in finer})
                waiting += self._with_features(finer)
            if len(self._basis) == before:
                break
        # Where a curve was found, the first level that did not pay still holds some of it.
        spare = [trial for trial in finest.values() if trial is not None]
        for proposal, features in self._with_features(self._propose.catch_all(self._room)):
            spare.append(self._model.trial(proposal.term, features))
        return self._basis + [(trial.term, trial.largest_variance * 3) for trial in spare]

    def _with_features(self, proposals: list[Proposal]) -> list[tuple[Proposal, Array]]:
        return [(proposal, proposal.term(self._inputs)) for proposal in proposals]

    def _accept(self, trial: Trial) -> None:
        self._model.accept(trial, trial.variance)
        self._basis.append((trial.term, trial.largest_variance * UNDERSMOOTHING))
        self._room -= len(trial.features)

    def _include(self, columns: Array) -> None:
        term = Linear(columns)
        self._basis.append((term, self._model.include(term, term(self._inputs))))
        self._unused[columns] = False

    def _slopes(self) -> list[Proposal]:
        """With many columns: take the slopes that stand out, and propose the rest as one pool."""
        model, linear = self._model, self._inputs.linear
        if not self._unused.any():
            return []
        threshold = 2 * log(len(linear)) - 1
        for _ in range(model.n // 4 - int((~self._unused).sum())):
            moments = (linear @ model.residual) * self._unused
            leading = np.argsort(-np.abs(moments))[:16]
            spread = np.einsum("jn,jn->j", model.unexplained(linear[leading]), linear[leading])
            scores = moments[leading] ** 2 / (spread + 1e-3 * model.n) / model.noise_variance
            if scores.max() < threshold:
                break
            self._include(leading[[scores.argmax()]])
        rest = np.flatnonzero(self._unused)
        if 0 < len(rest) <= min(3 * (len(linear) - len(rest)), model.n / 3):
            self._include(rest)  # where so many slopes stand out, the others are not zero either
            return []
        energy = ((linear @ model.residual)[rest] ** 2).sum() / (model.n * model.noise_variance)
        if self._pooled or not len(rest) or surprise(energy, len(rest)) < 1.5:
            return []
        self._pooled = True
        size = min(self._room, int(0.6 * model.n))
        if len(rest) <= size:
            return [Proposal(Linear(rest), 0)]
        some_rows = linear[:, :: max(1, model.n // 2000)]
        return [Proposal(Components(np.linalg.svd(some_rows, full_matrices=False)[0].T[: size // 2]), 0)]
