"""The significance test of feature relevance (Dai, Shen and Pan 2022)."""

from functools import partial

import numpy as np

from pycit._base import Data, LearnerLike, Option, Rng, check_size
from pycit._data import as_sample
from pycit._engine import Scores, Test, risk_gap, run
from pycit._engine.gaps import loss_gaps
from pycit._joint import joint_family
from pycit._learners import Learner, as_learner
from pycit._learners.losses import LossLike, as_loss
from pycit._nuisance import CROSS_FIT, Fits, Models, Plan
from pycit.methods._keywords import Keyword, refittable
from pycit.methods._spec import specified
from pycit.results import Result


@specified(
    symmetric=False,
    rule=lambda options: (
        options["reduced_learner"] is None
        and refittable(options["learner"], "learner, which also serves as reduced_learner,")
    ),
    reduced_learner=Keyword(
        "str or estimator", "What predicts y from z alone; by default, the same as `learner`.", as_learner, "model"
    ),
    noise_scale=Keyword(
        "float",
        "Gaussian noise added to the scores, in standard deviations of the full model's loss.",
        check_size,
    ),
)
def stfr(
    x: Data,
    y: Data = None,
    z: Data = None,
    *,
    data: Data = None,
    learner: LearnerLike = "auto",
    reduced_learner: LearnerLike = None,
    loss: LossLike = "squared",
    noise_scale: float = 0.0,
    reference: str = "auto",
    test_size: Option = None,
    n_folds: int | None = None,
    cluster: Data = None,
    time: Data = None,
    weights: Data = None,
    strata: Data = None,
    n_repeats: int = 1,
    missing: str = "drop",
    rng: Rng = None,
    n_jobs: int | None = None,
) -> Result:
    """Test whether a predictor with x beats one without it.

    Notes
    -----
    `estimate` is the mean loss without x, less that with x. With the default learner both predictors share
    one fit on z. With another, x can make up for what `reduced_learner` misses in z, and the test then
    rejects too often. By default it cross-fits on 4 folds.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 400))
    >>> pycit.stfr(x, z**2 + x + noise, z, rng=0).pvalue < 0.01
    True
    """
    reduced = as_learner(learner if reduced_learner is None else reduced_learner)
    gaps = partial(_loss_gaps, reduced=reduced, noise_scale=noise_scale)
    sample = as_sample(x, y, z, data, cluster=cluster, time=time, weights=weights, strata=strata, missing=missing)
    plan = Plan.of(CROSS_FIT, test_size, n_folds, n_repeats, rng, n_jobs, reference=reference)
    test = Test("stfr", "Significance test of feature relevance (STFR)", gaps, risk_gap, learners=(reduced,))
    return run(test, sample, plan, Models.of(learner, loss=as_loss(loss).for_regressions()))


def _loss_gaps(fits: Fits, reduced: Learner, noise_scale: float) -> Scores:
    test, family = fits.split.test, joint_family(fits)
    g = family.fit()
    scores = loss_gaps(fits, g, family.without_x(reduced))
    if not noise_scale:
        return scores
    spread = noise_scale * fits.loss.each(test.y.dense(), g.prediction).std()
    noise = np.random.default_rng(fits.split.stream("noise")).normal(0, spread, len(test))
    return Scores(test, np.asarray(scores.values) + noise)
