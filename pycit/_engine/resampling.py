"""The statistics that CRT and CPT compare with their values under resampled x."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pycit._base import Array, check_choice, check_count
from pycit._data import Columns
from pycit._engine.degenerate import is_rounding
from pycit._engine.losses import Loss, LossLike, as_loss
from pycit._engine.means import inflation
from pycit._engine.plan import HOLD_OUT, LEAVE_OUT, Scheme
from pycit._engine.predictors import Predictor
from pycit._engine.ranks import rank_among, resample
from pycit._engine.sections import GeneralSection, MeanLoss, dense_draws, excess_spread
from pycit._engine.split import Split
from pycit._engine.verdict import Verdict
from pycit._parallel import fit_cost
from pycit.conditional._joint import Conditional
from pycit.conditional._laws import Learned
from pycit.conditional._resampling import Observed, Permute, Resampler, Tiles

DEFAULT_STEPS = 50
MAX_STEPS = 10_000
DISTILLED = (
    "str",
    '"loss" is the learner\'s mean loss on held-out rows; "distilled" is the covariance of the residuals, '
    "which uses every row but sees only a linear effect.",
)

Statistic = Callable[[Tiles], Array]
MakeResampler = Callable[[Split, Any], Resampler]


def own_scheme(statistic: Any) -> Scheme:
    """The distilled statistic fits nothing on x and y together, so it can test on every row."""
    return HOLD_OUT if check_choice(statistic, ("loss", "distilled"), "statistic") == "loss" else LEAVE_OUT


def loss_of(statistic: str, loss: LossLike) -> Loss | None:
    if statistic == "loss":
        return as_loss(loss)
    if loss != "squared":
        raise ValueError("statistic='distilled' uses no loss; leave loss out.")
    return None


def check_steps(n_steps: Any) -> int:
    return check_count(n_steps, "n_steps", 1, MAX_STEPS)


def permute(split: Split, law: Conditional, n_steps: int, part: str = "test") -> Permute:
    x = getattr(split, part).x.values
    resampler = Permute(law, x, n_steps, split.stream(part), split.plan.n_jobs)
    split.report.ratios["moved_share"] = resampler.moved_share(), 1
    return resampler


def resampled_verdict(
    split: Split,
    make_resampler: MakeResampler,
    draws: str,
    statistic: str,
    n_resamples: int,
    needs_law: bool = True,
) -> Verdict:
    test, y, widening = split.test, split.test.y.dense(), 1.0
    evaluate: Statistic
    if statistic == "loss":
        section, name, alternative = Predictor(split, resampled=True).section, "mean loss", "less"
        law = split.conditional(resampled=True) if needs_law else None
        evaluate, quick = MeanLoss(section, y, split.loss, test.x), not isinstance(section, GeneralSection)
        if law is not None and split.models.law_is_auto:
            # A change of spread along z that the fitted law missed must not pass for evidence.
            widening = excess_spread(section, law, test.x.values, y, split.loss, split.stream("spread"))
    else:
        law, name, alternative = split.conditional(), "residual covariance", "greater"
        fit = split.regress("y", split.models.learner)
        evaluate, quick = _Covariance.of(test.x, law, y, y - fit.in_sample(y)), True
        if fit.leverage is not None and isinstance(split.models.law, Learned):
            widening = inflation({"leverage": fit.leverage}) ** 0.5
    # A prediction costs a small part of a fit.
    cost = None if quick else fit_cost(len(test), len(test.z.names), split.models.learner.passes) / 100
    resampler = make_resampler(split, law)
    null = resample(partial(_on_block, evaluate, resampler), n_resamples, len(test), cost, split.plan.n_jobs)
    observed = float(evaluate(Observed(test.x.values).tiles())[0])
    if widening > 1:
        centre = null.mean() if statistic == "loss" else 0.0
        null = centre + (null - centre) * widening
    return rank_among(observed, null, name, draws, alternative)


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
