"""Telling a term that many units agree on from one that learns each unit's own errors."""

import numpy as np

from pycit._base import Array
from pycit._designs import Design
from pycit._designs.jackknife import compact
from pycit._learners.folds import within_one_unit
from pycit._learners.surface.evidence import Evidence, Trial
from pycit._learners.surface.features import Sparse, inner
from pycit._learners.surface.groupings import ByGroup, Wave
from pycit._learners.surface.screen import log_likelihood_ratio
from pycit._learners.surface.terms import RadialBasis

_CLOCK_SHARE = 0.98  # of a column's variance that lies between blocks of time, if it is time itself
_MAX_OWN_DEGREE = 1  # a unit's own curves would follow its errors, and x with them


class Agreement:
    """Dependent rows overstate a term's gain. Its scores, totalled by unit, are independent."""

    def __init__(self, design: Design, model: Evidence) -> None:
        assert design.units is not None
        self._model, codes = model, compact(design.units)
        self._units = Sparse(codes, np.ones(model.n), codes.max() + 1)
        between = (inner(model.inputs.linear, self._units) ** 2 / np.bincount(codes)).sum(axis=1) / model.n
        self._clocks = set(np.flatnonzero(between > _CLOCK_SHARE).tolist()) if design.ordered else set()

    def supports(self, trial: Trial, needed: float) -> bool:
        """Whether the units' scores add up to more than chance would give, by the `needed` nats."""
        term = trial.term
        if isinstance(term, RadialBasis) and set(term.axes) <= self._clocks:
            return True  # a trend is seen by few blocks, however real it is
        if isinstance(term, ByGroup):
            block = term(self._model.inputs)
            if within_one_unit(block.codes, self._units.codes)[block.codes].mean() > 0.5:
                return not isinstance(term.multiplier, Wave) or term.multiplier.degree <= _MAX_OWN_DEGREE
            totals, own, strengths = self._by_group(block)
        else:
            assert not isinstance(trial.features, Sparse) and trial.directions is not None
            scores = inner(self._model.unexplained(trial.features) * self._model.residual, self._units)
            scores, strengths = trial.directions.T @ scores, trial.strengths
            totals, own = scores.sum(axis=1), (scores * scores).sum(axis=1)
        weights = trial.variance / (1 + trial.variance * strengths)
        spread = weights * own + 1e-300
        df = spread.sum() ** 2 / (spread @ spread + 1e-300)
        design_effect = spread.sum() / (weights @ strengths * self._model.noise_variance + 1e-300)
        nats = log_likelihood_ratio(df * (weights @ totals**2) / spread.sum(), df + 1e-300)
        return bool(nats >= needed * (1 - 1 / design_effect))

    def _by_group(self, block: Sparse) -> tuple[Array, Array, Array]:
        scores = block.values * self._model.residual
        cells, places = np.unique(block.codes * self._units.size + self._units.codes, return_inverse=True)
        own = np.bincount(cells // self._units.size, np.bincount(places, scores) ** 2, block.size)
        return np.bincount(block.codes, scores, block.size), own, np.bincount(block.codes, block.values**2, block.size)
