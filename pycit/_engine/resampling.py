"""The statistics that CRT and CPT compare with their values under resampled x."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from pycit._base import Array, check_count
from pycit._data import Columns
from pycit._designs.base import row_inflation
from pycit._engine.outcome import Outcome
from pycit._engine.ranks import rank_among, resample
from pycit._engine.residuals import residuals_of_all_rows
from pycit._joint import joint_family
from pycit._joint.at_z import AtZ, MeanLoss, dense_draws, excess_error
from pycit._learners.losses import Loss, LossLike, as_loss
from pycit._nuisance import HOLD_OUT, LEAVE_OUT, Fits, Part
from pycit._nuisance.degenerate import is_rounding
from pycit._nuisance.plan import Scheme
from pycit.conditional._joint import Conditional
from pycit.conditional._resampling import Observed, Permute, Resampler, Tiles

DEFAULT_STEPS = 50
MAX_STEPS = 10_000
_SCATTER_DRAWS = 32
DISTILLED = (
    "str",
    '"loss" is the learner\'s mean loss on held-out rows; "distilled" is the covariance of the residuals, '
    "which uses every row but sees only a linear effect.",
)

Statistic = Callable[[Tiles], Array]
MakeResampler = Callable[[Fits, Conditional], Resampler]


def own_scheme(statistic: str) -> Scheme:
    """The distilled statistic fits nothing on x and y together, so it can test on every row."""
    return HOLD_OUT if statistic == "loss" else LEAVE_OUT


def loss_of(statistic: str, loss: LossLike) -> Loss | None:
    if statistic == "loss":
        return as_loss(loss)
    if loss != "squared":
        raise ValueError("statistic='distilled' uses no loss; leave loss out.")
    return None


def check_steps(n_steps: object) -> int:
    return check_count(n_steps, "n_steps", 1, MAX_STEPS)


def permute(fits: Fits, law: Conditional, n_steps: int, part: Part = "test") -> Permute:
    resampler = Permute(law, fits.split.part(part).x.values, n_steps, fits.split.stream(part), fits.plan.n_jobs)
    fits.report.ratios["moved_share"] = resampler.moved_share(), 1
    return resampler


def rank_under_law(fits: Fits, make_resampler: MakeResampler, draws: str, statistic: str, n_resamples: int) -> Outcome:
    """The statistic's rank when x is resampled by its law given z."""
    if statistic == "loss":
        law = fits.on_training_rows().conditional()
        return loss_rank(fits, make_resampler(fits, law), draws, n_resamples, law)
    law = fits.conditional()
    return _covariance_rank(fits, make_resampler(fits, law), draws, n_resamples, law)


def loss_rank(fits: Fits, resampler: Resampler, draws: str, n_resamples: int, law: Conditional | None) -> Outcome:
    """Of g's mean loss on the test rows. `law` is the one that `resampler` follows, if any."""
    test, at_z = fits.split.test, joint_family(fits).fit(resampled=True).at_z
    y = test.y.dense()
    observed, null = _observed_and_null(fits, MeanLoss(at_z, y, fits.loss, test.x), resampler, n_resamples, at_z.cost)
    if law is not None and fits.models.law.is_searched:
        null = with_excess_scatter(null, fits, at_z, resampler)
    return rank_among(observed, widened(null, np.sqrt(dependence_factor(fits))), "mean loss", draws, "less")


def with_excess_scatter(null: Array, fits: Fits, at_z: AtZ, resampler: Resampler) -> Array:
    """A spread or an outlier that the fitted law missed must not pass for evidence.

    It is added, not multiplied: a value that the law all but rules out goes to the same row in every permutation.
    """
    test = fits.split.test
    error = excess_error(at_z, resampler.tiles(-1, _SCATTER_DRAWS), test.x.values, test.y.dense(), fits.loss)
    return null + error * np.random.default_rng(fits.split.stream("excess")).standard_normal(len(null))


def widened(null: Array, factor: float) -> Array:
    return null if factor == 1 else null.mean() + (null - null.mean()) * factor


def dependence_factor(fits: Fits) -> float:
    """The variance of a sum of products, over that under a law which draws each row by itself."""
    return 1.0 if fits.split.sample.design.units is None else residuals_of_all_rows(fits).widening()


def _covariance_rank(fits: Fits, resampler: Resampler, draws: str, n_resamples: int, law: Conditional) -> Outcome:
    test, fit = fits.split.test, fits.regress("y", fits.models.learner)
    y = test.y.dense()
    covariance = _Covariance.of(test.x, law, y, y - fit.in_sample(y))
    observed, null = _observed_and_null(fits, covariance, resampler, n_resamples, None)
    if fits.models.law.mean_learner is not None:
        null *= np.sqrt(np.mean(row_inflation(fit.leverage)))
    return rank_among(observed, null * np.sqrt(dependence_factor(fits)), "residual covariance", draws, "greater")


def _observed_and_null(
    fits: Fits, statistic: Statistic, resampler: Resampler, n_resamples: int, cost: float | None
) -> tuple[float, Array]:
    x = fits.split.test.x.values
    null = resample(partial(_on_block, statistic, resampler), n_resamples, len(x), cost, fits.plan.n_jobs)
    return float(statistic(Observed(x).tiles())[0]), null


def _on_block(evaluate: Statistic, resampler: Resampler, block: int, n_draws: int) -> Array:
    return evaluate(resampler.tiles(block, n_draws))


@dataclass(frozen=True)
class _Covariance:
    """|sum(rx ry)|; with several columns, the length of the vector of all such sums, free of units."""

    layout: Columns
    mean: Array
    ry: Array
    weights: Array

    @classmethod
    def of(cls, x: Columns, law: Conditional, y: Array, ry: Array) -> "_Covariance":
        weights = np.ones((1, 1))
        if law.mean.shape[1] * ry.shape[1] > 1:
            weights = ~is_rounding(ry, y) / (np.sqrt((law.scale**2).T @ ry**2) + 1e-300)
        return cls(x.take(slice(0)), law.mean, ry, weights)

    def __call__(self, tiles: Tiles) -> Array:
        sums = sum(
            np.array(
                [self.ry[rows].T @ (x - self.mean[rows][:, [k]]) for k, x in enumerate(dense_draws(self.layout, draws))]
            )
            for rows, draws in tiles
        )
        return np.sqrt(((sums * self.weights[:, :, None]) ** 2).sum(axis=(0, 1)))
