"""The Rao-Blackwellized predictor test (Polo, Sun and Banerjee 2023)."""

from dataclasses import replace
from typing import Any

from pycit._data import as_sample
from pycit._engine import (
    CROSS_FIT,
    Models,
    Plan,
    RowValues,
    Split,
    Test,
    Verdict,
    risk_gap,
    run,
)
from pycit._engine.losses import LossLike, as_loss
from pycit._engine.plan import Rng
from pycit._engine.predictors import Predictor
from pycit._engine.sections import average
from pycit._engine.sensitivity import error_to_explain_gap
from pycit._learners import LearnerLike
from pycit.methods._spec import specified
from pycit.results import Result


@specified(symmetric=False)
def rbpt(
    x: Any,
    y: Any = None,
    z: Any = None,
    *,
    data: Any = None,
    learner: LearnerLike = "auto",
    x_model: Any = "auto",
    loss: LossLike = "squared",
    reference: str = "auto",
    test_size: Any = None,
    n_folds: int | None = None,
    cluster: Any = None,
    unlabeled: Any = None,
    n_repeats: int = 1,
    missing: str = "drop",
    rng: Rng = None,
    n_jobs: int | None = None,
) -> Result:
    """Test whether x helps to predict y, by averaging x out of the predictor.

    Notes
    -----
    The loss must be convex. The test is conservative when the learner leans on an irrelevant x, and can
    reject too often when `x_model` is far from the law of x given z. By default it cross-fits.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 400))
    >>> pycit.rbpt(x, z**2 + x**2 + noise, z, rng=0).pvalue < 0.01
    True
    """
    sample = as_sample(x, y, z, data, cluster=cluster, unlabeled=unlabeled, missing=missing)
    plan = Plan.of(CROSS_FIT, test_size, n_folds, n_repeats, rng, n_jobs, reference=reference)
    test = Test("rbpt", "Rao-Blackwellized predictor test (RBPT)", _loss_gaps, _conclude)
    return run(test, sample, plan, Models.of(learner, x_model, as_loss(loss)))


def _loss_gaps(split: Split) -> RowValues:
    y, loss, g = split.test.y.dense(), split.loss, Predictor(split)
    loss.check_convex(y, g.prediction)
    h, average_loss = average(g.section, split.conditional(), y, loss, split.stream("average"))
    # Jensen: under the null, averaging x out cannot raise a convex risk.
    without_x = loss.each(y, h)
    split.report.record_mean("jensen_gap", average_loss - without_x)
    values = g.gaps(h)
    return values | ({"gap": average_loss - without_x, "loss": without_x} if loss.name == "squared" else {})


def _conclude(rows: RowValues, seed: int) -> Verdict:
    verdict = risk_gap(rows)
    return replace(verdict, diagnostics=error_to_explain_gap(verdict, rows))
