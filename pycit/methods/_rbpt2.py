"""RBPT with a regression in place of the integral (Polo, Sun and Banerjee 2023)."""

from functools import partial
from typing import Any

from pycit._data import as_sample
from pycit._engine import CROSS_FIT, Models, Plan, RowValues, Split, Test, risk_gap, run
from pycit._engine.losses import LossLike, as_loss
from pycit._engine.plan import Rng
from pycit._engine.predictors import Predictor
from pycit._learners import Learner, LearnerLike, as_learner
from pycit.methods._keywords import Keyword, refittable
from pycit.methods._spec import specified
from pycit.results import Result


@specified(
    symmetric=False,
    h_learner=Keyword(
        "str or estimator", 'What regresses g(x, z) on z; "quadratic_ridge" is the paper\'s.', refittable, "model"
    ),
)
def rbpt2(
    x: Any,
    y: Any = None,
    z: Any = None,
    *,
    data: Any = None,
    learner: LearnerLike = "auto",
    h_learner: LearnerLike = "auto",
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
    """Test whether x helps to predict y, by regressing the predictor on z.

    Notes
    -----
    It needs no law of x given z, but rejects too often where `h_learner` fits badly; `unlabeled` rows
    help. The loss must be convex. By default it cross-fits.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 400))
    >>> pycit.rbpt2(x, z**2 + x + noise, z, rng=0).pvalue < 0.01
    True
    """
    second = as_learner(h_learner, "h_learner").refitted("h_learner")
    sample = as_sample(x, y, z, data, cluster=cluster, unlabeled=unlabeled, missing=missing)
    plan = Plan.of(CROSS_FIT, test_size, n_folds, n_repeats, rng, n_jobs, reference=reference)
    test = Test(
        "rbpt2",
        "Rao-Blackwellized predictor test, by regression (RBPT2)",
        partial(_loss_gaps, h_learner=second),
        risk_gap,
    )
    return run(test, sample, plan, Models.of(learner, loss=as_loss(loss), second=second))


def _loss_gaps(split: Split, h_learner: Learner) -> RowValues:
    g = Predictor(split)
    split.loss.check_convex(split.test.y.dense(), g.prediction)
    fit = g.regress_on_z(h_learner)
    split.report.settings["g given z"] = fit.description
    h = g.backbone["test"] + fit.predict(split.test.z)
    return g.gaps(h)
