"""Choose a surface's terms, and how much to shrink each."""

from dataclasses import replace
from math import log

import numpy as np

from pycit._base import Array
from pycit._designs import Design
from pycit._kernels.spearman import centred_ranks
from pycit._learners.absorption import Absorber
from pycit._learners.surface.agreement import Agreement
from pycit._learners.surface.cycles import Cycles
from pycit._learners.surface.evidence import Evidence, Trial
from pycit._learners.surface.features import Sparse
from pycit._learners.surface.group_proposals import Candidate, GroupScreen
from pycit._learners.surface.groupings import ByGroup, Wave
from pycit._learners.surface.proposals import Proposal, Proposer
from pycit._learners.surface.pursuit import with_edges_placed
from pycit._learners.surface.screen import Screen
from pycit._learners.surface.slopes import MAX_FEATURES, Slopes
from pycit._learners.surface.tangent import Linked, find_tangent
from pycit._learners.surface.terms import (
    Box,
    LinearPredictor,
    Link,
    Products,
    RadialBasis,
    Reduced,
    Term,
)

# A test's bias is the product of two fits' smoothing biases, while their noise cancels. So a fit that
# a test's level rests on is shrunk this many times less than the data would allow.
_UNDERSMOOTHING = 25.0
_SPARE_UNDERSMOOTHING = 4.0  # for groups and links that did not pay, each of which costs power
_LEVEL_UNDERSMOOTHING = 40.0  # for the finer levels of a bend that is known to be there
_LEAST_GAIN = 1.0  # nats
_MAX_ROUNDS = 25
_MOST_FEATURES, _MOST_DF = 0.9, 0.85  # of the rows, so that a residual is left to test
_KEPT_GAIN = 0.7  # a term that keeps less of its gain beside the round's others waits for the next
_GROUP_COST = 0.6  # times the log of the groupings screened
_SAME_AS_RANKS = 0.95  # a correlation
# Of dense features that one target may add on 2,000 rows, and the power of the rows by which that grows. The time
# grows as their square, which few rows can afford.
_FEATURES_A_TARGET, _FEATURES_GROWTH = 95, 0.3
# Past that, a term needs this many nats a degree of freedom, times the root of the rows: what would bias a test.
_BIASING_NATS, _SMALL_TERM = 0.02, 40
_FINER, _LARGEST_LEVEL = 3, 160  # the next level of a surface has under 3 times its features
_EXACT = 1e-13  # of a target's variance: what is left is rounding
_NOISY_SHARE, _LONG_TAILS = 0.5, 7.0  # a residual's share of the variance, and its kurtosis
_MAX_TARGETS = 8  # more than this many are searched through their most predictable combinations
_LEAST_WITHIN = 0.2  # of a column's variance; lower would make the screens propose everything
_ABSORBED = 0.01  # a column with less within the levels has nothing left to propose
_MAX_FREE_CELLS = 100
_ROWS_A_FREE_CELL = 15
_FREE_CELL_VARIANCE = 2.0
_DF_FOR_A_LINK = 60
_SPARE_NATS = 0.2  # of the log of the number screened: the weak evidence that earns a group its place
_SPARE_SHARE = 0.08  # of the rows: the degrees of freedom that groups may use on weak evidence
_NATS_A_SHARE = 10.0  # the evidence asked of groups, for the share of the rows' degrees of freedom that they use


def _ranks_if_clearer(target: Array, residual: Array) -> Array | None:
    """Where noise has long tails, the ranks show terms that the values hide."""
    squares = residual * residual
    if squares.mean() < _NOISY_SHARE or squares @ squares < _LONG_TAILS * squares.sum() * squares.mean():
        return None
    ranks = centred_ranks(np.round(target / target.std(), 6))
    return None if abs(np.corrcoef(ranks, target)[0, 1]) > _SAME_AS_RANKS else ranks


class Search:
    """One `model` with the terms that any of its targets needs.

    Without `undersmooth`, the aim is plain prediction, and a target that is noise gets no term.
    """

    def __init__(
        self, screen: Screen, undersmooth: bool, design: Design, absorber: Absorber | None, event_share: float = 1.0
    ) -> None:
        self._event_share = event_share
        self._screen, self._inputs, self._undersmooth = screen, screen.inputs.afresh(), undersmooth
        self.model, self._absorbs = Evidence(self._inputs, absorber), absorber is not None
        self._agreement = None if design.units is None else Agreement(design, self.model)
        # The screens take a column's whole variance for its information, but only that within the levels counts.
        within = self.model.unexplained_size(self._inputs.linear) / self.model.n if self._absorbs else np.ones(0)
        self._least_within = max(_LEAST_WITHIN, within.min(where=within > _ABSORBED, initial=1.0))
        self._allowance = int(
            _FEATURES_A_TARGET * max(self.model.n / 2000, (2000 / self.model.n) ** 2) ** _FEATURES_GROWTH
        )
        self._cycles = Cycles(screen)
        self._groups = GroupScreen(screen, self._inputs, self._cycles)
        self._slopes, self._budget = Slopes(self.model, undersmooth), 0

    def add_targets(self, targets: Array) -> None:
        """`targets` are rows x targets."""
        if targets.shape[1] > _MAX_TARGETS:
            targets = self._screen.predictable_combinations(targets, _MAX_TARGETS)
        waiting, fitted = list(self._most_predictable_first(targets)), []
        while waiting:
            self._fit(target := waiting.pop(0))
            residual, exact = self.model.residual, self.model.noise_variance < _EXACT
            ranks = _ranks_if_clearer(target, residual) if self._undersmooth else None
            if ranks is not None:
                self._fit(ranks)
            fitted.append(target if ranks is None else ranks)
            if not exact:
                # Noise that a target shares with this one would hide its own terms.
                waiting = [other - other @ residual / (target @ residual) * target for other in waiting]
        if self._undersmooth:
            self._finish(fitted)

    def _most_predictable_first(self, targets: Array) -> Array:
        """Targets x rows, in an order that owes nothing to the user's."""
        columns = np.ascontiguousarray((targets - targets.mean(axis=0)).T)
        if len(columns) == 1:
            return columns
        scaled = columns / (columns.std(axis=1, keepdims=True) + 1e-300)
        scores = [
            self._screen.curves(c).sum() + self._groups.between_factors(c) + 1e-3 * np.square(c * c).mean()
            for c in scaled
        ]
        return scaled[np.argsort(scores)[::-1]]

    def _fit(self, target: Array) -> None:
        self.model.aim_at(target)
        self._budget = len(self.model.features.dense) + self._allowance
        self._propose = Proposer(self._screen, self.model, self._undersmooth)
        self._waiting: list[tuple[Proposal, Trial | None]] = []
        self._spares: dict[Term, Trial | None] = {}
        self._tried: set[Term] = set()
        self._linked = self._slopes.pool_tried = False
        terms = ((term, term.term if isinstance(term, Reduced) else term) for term in self.model.terms)
        self._boxes = [(term, box) for term, box in terms if isinstance(box, Box)]
        for factor in () if self._absorbs else self._groups.factors_by_strength(self.model.residual):
            trial = self._trial(ByGroup(factor))
            if trial.gain > _LEAST_GAIN or (self._undersmooth and trial.term not in self.model):
                self._accept(trial)
        for _ in range(_MAX_ROUNDS):
            if self.model.noise_variance < _EXACT or not (self._grow() or self._add_cycle()):
                break
        if self._undersmooth and self.model.noise_variance >= _EXACT:
            self._add_spares()

    def _finish(self, targets: list[Array]) -> None:
        """Add the terms that are there for the level's sake, once every target has its own."""
        noisy, residuals = [], []
        for target in targets:
            self.model.aim_at(target)
            if self.model.noise_variance >= _EXACT:
                noisy.append(target)
                residuals.append(self._standardised_residual())
        if noisy:
            self._add_faint_groups(np.array(residuals))
            self._add_links(noisy)
            self._include_cell_means()

    def _add_faint_groups(self, residuals: Array) -> None:
        """Those for which the targets together give weak evidence."""
        candidates, budget = self._group_candidates(residuals, self._predictor()), _SPARE_SHARE * self.model.n
        for one in sorted(candidates, key=lambda one: _SPARE_NATS * log(one.rivals) - one.score):
            size = one.term.grouping.size
            if one.score > _SPARE_NATS * log(one.rivals) and size <= budget and one.term not in self.model:
                budget -= size
                trial = self._trial(one.term)
                if self._agreement is None or self._agreement.supports(trial, _LEAST_GAIN):
                    self._add_spare(trial)

    def _add_links(self, targets: list[Array]) -> None:
        model, linked = self.model, []
        for target in targets:
            model.aim_at(target)
            self._budget = len(model.features.dense) + self._allowance
            if model.n - model.df > _DF_FOR_A_LINK and (predictor := self._predictor()) is not None:
                self._add_spare(self._trial(Link.over(predictor, self._inputs)))
                linked.append(Linked(model.target, predictor, model.residual))
        tangent = find_tangent(model, linked) if len(linked) > 1 else None
        if tangent is not None and len(tangent.directions) <= self._capacity:
            model.accept(replace(self._trial(tangent), variance=1.0), _UNDERSMOOTHING)

    def _include_cell_means(self) -> None:
        """Where discrete columns have few cells, a mean for each removes all bias at a small price."""
        groups, budget = self._groups, min(self._event_share * self.model.n / _ROWS_A_FREE_CELL, _MAX_FREE_CELLS)
        n_columns = len(groups.factors) + np.count_nonzero(self._screen.n_values > 1)
        whole = groups.crossed(groups.columns, budget) if 1 < n_columns == len(groups.columns) else None
        chosen = [whole]
        if whole is None or len(whole.parts) < n_columns:
            sizes = np.array([column.size * (column.size > 3) for column in groups.columns[len(groups.factors) :]])
            limit = max((size for size in sizes if sizes[sizes <= size].sum() <= budget), default=0)
            chosen = [column for column in groups.columns[len(groups.factors) :] if 3 < column.size <= limit]
        for grouping in chosen:
            if grouping is not None and ByGroup(grouping) not in self.model:
                self.model.include(ByGroup(grouping), _FREE_CELL_VARIANCE)

    @property
    def _capacity(self) -> int:
        """For more dense features."""
        return min(int(_MOST_FEATURES * self.model.n), self.model.n - 8, MAX_FEATURES) - len(self.model.features.dense)

    @property
    def _room(self) -> int:
        """For one term that is proposed."""
        return min(self._capacity, max(self._budget - len(self.model.features.dense), _SMALL_TERM))

    def _fits(self, trial: Trial) -> bool:
        if trial.term in self.model:
            return True
        if not isinstance(trial.features, Sparse):
            size, used = len(trial.features), len(self.model.features.dense)
            return size <= self._capacity and (used + size <= self._budget or self._would_bias(trial))
        return self.model.df + trial.df(trial.variance) < _MOST_DF * self.model.n

    def _grow(self) -> bool:
        """Try this round's proposals, best first; say whether any was accepted."""
        self._budget += self._slopes.add(self._capacity, self._accept_if_it_pays)
        residual, predictor = self._standardised_residual(), self._predictor()
        proposals = self._propose(residual, self._room) + self._by_group(residual, predictor)
        if predictor is not None and not self._linked:
            proposals.append(Proposal(Link.over(predictor, self._inputs), 1.0))
        trials = [(self.model.again(trial), proposal) for proposal, trial in self._waiting if trial is not None]
        proposals = [proposal for proposal, trial in self._waiting if trial is None] + proposals
        trials += [(self._trial(proposal.term), proposal) for proposal in proposals]
        self._waiting, grown, stepped = [], False, False
        for trial, proposal in sorted(trials, key=lambda pair: pair[1].cost - pair[0].gain):
            gain = trial.gain - proposal.cost
            if proposal.term in self._spares:
                self._spares[proposal.term] = trial
            if gain < _LEAST_GAIN or not self._fits(trial):
                continue
            if stepped:
                # A round proposes one step. The next must get its turn before curves imitate it.
                self._waiting.append((proposal, trial))
                continue
            if grown:
                trial = self.model.again(trial)
            if not self._pays(trial, proposal.cost):
                continue
            if trial.gain - proposal.cost < _KEPT_GAIN * gain:
                # It overlaps this round's terms, whose finer levels may leave it nothing to do.
                self._waiting.append((proposal, trial))
                continue
            self._accept(trial)
            self._follow_up(trial)
            grown, stepped = True, isinstance(trial.term, Box)
        return grown

    def _pays(self, trial: Trial, cost: float) -> bool:
        """Whether its gain in log marginal likelihood exceeds the `cost` of the search, times its overdispersion."""
        needed = cost + _LEAST_GAIN
        if trial.gain <= needed or trial.gain <= needed * self.model.overdispersion(trial):
            return False
        return self._agreement is None or self._agreement.supports(trial, needed)

    def _accept_if_it_pays(self, term: Term) -> bool:
        if pays := self._pays(trial := self._trial(term), 0):
            self._accept(trial)
        return pays

    def _add_cycle(self) -> bool:
        found = self._cycles.strongest(self._standardised_residual(), self._propose.shortlist, self._agreement is None)
        if found is None or not self._pays(trial := self._trial(found[0]), found[1]) or not self._fits(trial):
            return False
        self._accept(trial)
        return True

    def _add_spares(self) -> None:
        """Where a bend was found, the first finer level that did not pay still holds some of it."""
        for curve in self._propose.other_curves():
            faint = self._trial(curve)
            self._budget += len(faint.features)
            self._add_spare(faint, _LEVEL_UNDERSMOOTHING)
        for trial in self._spares.values():
            if trial is not None:
                self._add_spare(self.model.again(trial), _LEVEL_UNDERSMOOTHING)
        for term, box in self._boxes:
            # An edge that one target misplaced would leave the same error in all of them.
            if (step := self.model.predictor([term])) is not None:
                moved = with_edges_placed(self._screen, box, self.model.residual + step.scale * step(self._inputs))
                if moved.cuts != box.cuts:
                    self._add_spare(self._trial(moved), _LEVEL_UNDERSMOOTHING)
        for proposal in self._propose.catch_all(self._room):
            self._add_spare(self._trial(proposal.term))

    def _add_spare(self, trial: Trial, undersmoothing: float = _SPARE_UNDERSMOOTHING) -> None:
        """A spare term is one that did not pay, and is fitted to keep bias out of a test."""
        if self._fits(trial) and trial.term not in self.model:
            self.model.accept(trial, trial.largest_variance * undersmoothing)

    def _group_candidates(self, residuals: Array, predictor: LinearPredictor | None) -> list[Candidate]:
        fitted = [term.grouping for term in self.model.terms if isinstance(term, ByGroup) and not term.multiplier]
        return self._groups.candidates(residuals, self.model.target, self._propose.shortlist, fitted, predictor)

    def _by_group(self, residual: Array, predictor: LinearPredictor | None) -> list[Proposal]:
        proposals = []
        for one in self._group_candidates(residual[None], predictor):
            cost = self._group_cost(one.term, one.rivals)
            if one.score > cost + _LEAST_GAIN and (one.term in self.model or one.term not in self._tried):
                self._tried.add(one.term)
                proposals.append(Proposal(one.term, cost))
        return proposals

    def _group_cost(self, term: ByGroup, rivals: int) -> float:
        by_chance = _GROUP_COST * self._propose.penalty_multiplier * log(rivals)
        return by_chance + _NATS_A_SHARE * term.grouping.size / self.model.n

    def _predictor(self) -> LinearPredictor | None:
        """The additive part of the fit, if it joins several columns."""
        terms = [term for term in self.model.terms if term.kind not in ("", "link")]
        terms = [t for t in terms if not (isinstance(t, ByGroup) and isinstance(t.multiplier, LinearPredictor))]
        several = len(self._inputs.linear) + len(self._groups.factors) > 1
        return self.model.predictor(terms) if terms and several else None

    def _would_bias(self, trial: Trial) -> bool:
        return bool(trial.gain > _BIASING_NATS * np.sqrt(self.model.n) * trial.df(trial.variance))

    def _follow_up(self, trial: Trial) -> None:
        term = trial.term
        if isinstance(term, RadialBasis) and len(term.axes) > 1 and self._would_bias(trial):
            # So strong a surface has finer levels that matter, and they are large.
            self._budget = max(
                self._budget, len(self.model.features.dense) + min(_FINER * len(term.centres), _LARGEST_LEVEL)
            )
        self._spares.pop(term, None)
        self._linked |= isinstance(term, Link)
        finer = [] if isinstance(term, Link | ByGroup) else self._propose.after(term, self._room)
        if isinstance(term, ByGroup) and isinstance(wave := term.multiplier, Wave):
            degrees = [d for d in (wave.degree + 1, wave.degree + 2) if d < self._screen.n_values[wave.column]]
            terms = [ByGroup(term.grouping, Wave(wave.column, degree)) for degree in degrees]
            finer = [Proposal(term, self._group_cost(term, 1)) for term in terms if term not in self._tried]
            self._tried.update(terms)
        if isinstance(term, RadialBasis | Products):
            self._spares.update({proposal.term: None for proposal in finer})
        self._waiting += [(proposal, None) for proposal in finer]

    def _standardised_residual(self) -> Array:
        return self.model.residual / np.sqrt(self.model.noise_variance * self._least_within)

    def _trial(self, term: Term) -> Trial:
        return self.model.trial(term, term(self._inputs))

    def _accept(self, trial: Trial) -> None:
        self.model.accept(trial, trial.largest_variance * _UNDERSMOOTHING if self._undersmooth else trial.variance)
