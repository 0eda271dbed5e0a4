"""The weighted regressions on z of which a working model is made, and the rows that they are fitted on."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from pycit._base import Array
from pycit._data import Columns, Sample
from pycit._data.checks import MAX_LEVELS
from pycit._designs import Design
from pycit._learners import FitPlan, Learner
from pycit._learners.absorption import absorbed_effects
from pycit._learners.auto import AutoFit
from pycit._learners.fit import numbers
from pycit._learners.surface.ridge import Basis, Smoother
from pycit._nuisance import Fits
from pycit._nuisance.degenerate import Determined
from pycit._responses.base import Response
from pycit.conditional._fitting import Regression

# Of more rows than ALWAYS_FITTED, so many times their square root are fitted on. The other rows' errors then add
# about (features / this squared) to the score's variance.
_FITTED_ROOTS = 60
ALWAYS_FITTED = 20_000
_ROWS_A_COLUMN = 100


@dataclass(frozen=True, eq=False)
class OnBasis(Learner):
    """The default learner, with its terms chosen already."""

    basis: Basis
    name: str
    closed_form = selects_terms = True

    @classmethod
    def of(cls, search: Regression) -> "OnBasis":
        return cls(cast(AutoFit, search.fit).surface.basis, search.description)

    def shrunk(self, factor: float) -> "OnBasis":
        return replace(self, basis=replace(self.basis, penalty=factor * self.basis.penalty))

    def fit(self, z: Columns, target: Columns, plan: FitPlan) -> AutoFit:
        return AutoFit(Smoother(self.basis, z, plan.design).fit(target.dense(), self.name))

    fit_columns = fit


@dataclass(frozen=True)
class Regressions:
    """On the `rows` of `z` that are fitted, whose `design` and `response` these are."""

    fits: Fits
    z: Columns
    rows: Array
    fitted_z: Columns
    design: Design
    response: Response
    sets: int | None  # the column of z that the response is conditional on

    @classmethod
    def of(cls, fits: Fits, sample: Sample, response: Response, training: Array, sets: int | None) -> "Regressions":
        z = sample.z if sets is None else _absorbing(sample.z, sets)
        chances = training.astype(float)
        if response.sets is not None:
            chances *= response.informative
            if not chances.any():
                raise Determined(sample.y.names)
        elif len(z) > ALWAYS_FITTED and not fits.plan.in_sample and not absorbed_effects(z, MAX_LEVELS):
            chances = _subsample_chances(z, response, training)
        rows = np.flatnonzero(np.random.default_rng(0).random(len(z)) < chances)
        fitted = response.take(rows, response.weights[rows] / chances[rows])
        return cls(fits, z, rows, z.take(rows), sample.design.take(rows), fitted, sets)

    @property
    def in_sample(self) -> bool:
        return self.fits.plan.in_sample

    def without_sets(self) -> "Regressions":
        """For targets that are centred in each set, whose left-out mean would give the row's own value away."""
        rest = [j for j in range(len(self.z.names)) if j != self.sets]
        return replace(self, z=self.z.select(rest), fitted_z=self.fitted_z.select(rest))

    def search(self, learner: Learner, targets: Columns) -> Regression:
        """Unweighted, in as many of the last fitted rows as `targets` has."""
        rows, share = slice(-len(targets), None), self.response.event_share(self.response.y)
        plan = self.fits.fit_plan("working", replace(self.design.take(rows), weights=None))
        return Regression(learner, self.fitted_z.take(rows), targets, plan._replace(event_share=share))

    def weighted(self, learner: Learner, targets: Array, variances: Array, units: Design | None = None) -> Regression:
        """In as many of the last fitted rows as `targets` has. It leaves out whole `units`, or else single rows."""
        rows = slice(-len(targets), None)
        weights = self.response.weights[rows] * variances
        design = replace((units or Design()).take(rows), weights=weights / weights.mean())
        return Regression(learner, self.fitted_z.take(rows), numbers(targets), self.fits.fit_plan("working", design))

    def in_all_rows(self, model: Regression, start: int = 0) -> tuple[Array, Array]:
        """The fitted values from row `start` on, with and without the row's own targets."""
        inside = model.left_out.in_sample(model.target.dense())
        outside = inside if self.in_sample else model.left_out.prediction
        if len(inside) == len(self.z) - start:
            return inside, outside
        values, rows = model.at(self.z.take(slice(start, None))), self.rows[-len(inside) :] - start
        both = values, values.copy()
        both[0][rows], both[1][rows] = inside, outside
        return both


def _absorbing(z: Columns, column: int) -> Columns:
    """With unused levels added to this category, so that every learner projects its effects out, unpenalised."""
    own = z.levels[column] or ()
    return replace(z, levels=(*z.levels[:column], own + (None,) * (MAX_LEVELS + 1 - len(own)), *z.levels[column + 1 :]))


def _subsample_chances(z: Columns, response: Response, training: Array) -> Array:
    """Half of the wanted rows are events, and half are not."""
    wanted = max(ALWAYS_FITTED, _FITTED_ROOTS * np.sqrt(len(z)), _ROWS_A_COLUMN * z.dense_width)
    chances, importance = np.zeros(len(z)), response.importance
    for kind in (training & (response.y > 0), training & (response.y <= 0)):
        chances[kind] = np.minimum(1.0, wanted / 2 * importance[kind] / importance[kind].sum())
    return chances
