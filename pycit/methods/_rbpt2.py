"""RBPT with a regression in place of the integral (Polo, Sun and Banerjee 2023)."""

from functools import partial

from pycit._base import Data, LearnerLike, Option, Rng
from pycit._data import as_sample
from pycit._engine import Scores, Test, risk_gap, run
from pycit._engine.gaps import loss_gaps
from pycit._joint import joint_family
from pycit._learners import as_learner
from pycit._learners.losses import LossLike, as_loss
from pycit._nuisance import CROSS_FIT, Fits, Models, Plan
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
    x: Data,
    y: Data = None,
    z: Data = None,
    *,
    data: Data = None,
    learner: LearnerLike = "auto",
    h_learner: LearnerLike = "auto",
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
    """Test whether x helps to predict y, by regressing the predictor on z.

    Notes
    -----
    As `rbpt`, with `h_learner`'s regression of g(x, z) on z in place of g's average over x, so it takes no
    `x_model`. Its level rests on that regression, which `unlabeled` rows join. The default learner centres
    g's part in x under a fitted law of x given z, so little is left to regress. The loss must be convex.
    By default it cross-fits on 4 folds.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 400))
    >>> pycit.rbpt2(x, z**2 + x + noise, z, rng=0).pvalue < 0.01
    True
    """
    sample = as_sample(
        x, y, z, data, cluster=cluster, time=time, weights=weights, strata=strata, unlabeled=unlabeled, missing=missing
    )
    plan = Plan.of(CROSS_FIT, test_size, n_folds, n_repeats, rng, n_jobs, reference=reference)
    title = "Rao-Blackwellized predictor test, by regression (RBPT2)"
    test = Test("rbpt2", title, partial(_loss_gaps, h_learner=h_learner), risk_gap, learners=(as_learner(h_learner),))
    return run(test, sample, plan, Models.of(learner, loss=as_loss(loss).for_regressions()))


def _loss_gaps(fits: Fits, h_learner: LearnerLike) -> Scores:
    test, family = fits.split.test, joint_family(fits)
    g = family.fit_to_average()
    fits.loss.check_convex(test.y.dense(), g.prediction)
    fit = family.regress_on_z(g, as_learner(h_learner))
    fits.report.settings["g given z"] = fit.description
    return loss_gaps(fits, g, g.reduced_test + fit.predict(test.z))
