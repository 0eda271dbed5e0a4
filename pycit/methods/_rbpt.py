"""The Rao-Blackwellized predictor test (Polo, Sun and Banerjee 2023)."""

from dataclasses import replace

from pycit._base import Data, LearnerLike, Option, Rng
from pycit._data import as_sample
from pycit._engine import Outcome, Scores, Test, risk_gap, run
from pycit._engine.gaps import loss_gaps
from pycit._engine.model_error import error_to_explain_gap
from pycit._joint import joint_family
from pycit._joint.at_z import average
from pycit._learners.losses import LossLike, as_loss
from pycit._nuisance import CROSS_FIT, Fits, Models, Plan
from pycit.methods._spec import specified
from pycit.results import Result


@specified(symmetric=False)
def rbpt(
    x: Data,
    y: Data = None,
    z: Data = None,
    *,
    data: Data = None,
    learner: LearnerLike = "auto",
    x_model: LearnerLike = "auto",
    loss: LossLike = "squared",
    reference: str = "auto",
    test_size: Option = None,
    n_folds: int | None = None,
    cluster: Data = None,
    time: Data = None,
    weights: Data = None,
    strata: Data = None,
    unlabeled: Data = None,
    n_repeats: int = 1,
    missing: str = "drop",
    rng: Rng = None,
    n_jobs: int | None = None,
) -> Result:
    """Test whether x helps to predict y, by averaging x out of the predictor.

    Notes
    -----
    It compares the loss of g(x, z) with that of g's average over x given z; the loss must be convex.
    `estimate` is the gap between the two. Under the null the gap is at most zero (Jensen's inequality), so
    the test is conservative, which leaves room for error in `x_model`. By default it cross-fits on 4 folds.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 400))
    >>> pycit.rbpt(x, z**2 + x**2 + noise, z, rng=0).pvalue < 0.01
    True
    """
    sample = as_sample(
        x, y, z, data, cluster=cluster, time=time, weights=weights, strata=strata, unlabeled=unlabeled, missing=missing
    )
    plan = Plan.of(CROSS_FIT, test_size, n_folds, n_repeats, rng, n_jobs, reference=reference)
    test = Test("rbpt", "Rao-Blackwellized predictor test (RBPT)", _loss_gaps, _conclude)
    return run(test, sample, plan, Models.of(learner, x_model, as_loss(loss)))


def _loss_gaps(fits: Fits) -> Scores:
    y, loss, g = fits.split.test.y.dense(), fits.loss, joint_family(fits).fit_to_average()
    loss.check_convex(y, g.prediction)
    h, average_loss = average(g.at_z, fits.conditional(), y, loss, fits.split.stream("average"))
    # Jensen: under the null, averaging x out cannot raise a convex risk.
    without_x = loss.each(y, h)
    fits.report.record_mean("jensen_gap", average_loss - without_x)
    extras = {"gap": average_loss - without_x, "loss": without_x} if loss.name == "squared" else {}
    return replace(loss_gaps(fits, g, h), extras=extras)


def _conclude(scores: Scores, seed: int) -> Outcome:
    outcome = risk_gap(scores)
    return replace(outcome, diagnostics=error_to_explain_gap(outcome, scores))
