"""The significance test of feature relevance (Dai, Shen and Pan 2022)."""

from functools import partial
from typing import Any

import numpy as np

from pycit._base import check_size
from pycit._data import as_sample
from pycit._engine import CROSS_FIT, Models, Plan, RowValues, Split, Test, risk_gap, run
from pycit._engine.losses import LossLike, as_loss
from pycit._engine.plan import Rng
from pycit._engine.predictors import Predictor
from pycit._learners import Auto, Learner, LearnerLike, as_learner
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
    x: Any,
    y: Any = None,
    z: Any = None,
    *,
    data: Any = None,
    learner: LearnerLike = "auto",
    reduced_learner: LearnerLike = None,
    loss: LossLike = "squared",
    noise_scale: float = 0.0,
    reference: str = "auto",
    test_size: Any = None,
    n_folds: int | None = None,
    cluster: Any = None,
    n_repeats: int = 1,
    missing: str = "drop",
    rng: Rng = None,
    n_jobs: int | None = None,
) -> Result:
    """Test whether a predictor with x beats one without it.

    Notes
    -----
    It rejects too often when x makes up for what the reduced learner misses in z. The default learner
    prevents that: both predictors share one fit on z. By default it cross-fits.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 400))
    >>> pycit.stfr(x, z**2 + x + noise, z, rng=0).pvalue < 0.01
    True
    """
    keyword = "learner" if reduced_learner is None else "reduced_learner"
    reduced = as_learner(learner if reduced_learner is None else reduced_learner, keyword)
    if reduced_learner is None:
        reduced.refitted("learner, which also serves as reduced_learner,")
    gaps = partial(_loss_gaps, reduced=reduced, noise_scale=check_size(noise_scale, "noise_scale"))
    sample = as_sample(x, y, z, data, cluster=cluster, missing=missing)
    plan = Plan.of(CROSS_FIT, test_size, n_folds, n_repeats, rng, n_jobs, reference=reference)
    test = Test("stfr", "Significance test of feature relevance (STFR)", gaps, risk_gap)
    return run(test, sample, plan, Models.of(learner, loss=as_loss(loss), second=reduced))


def _loss_gaps(split: Split, reduced: Learner, noise_scale: float) -> RowValues:
    g = Predictor(split)
    # Only the default pair shares its fit on z. Any other must learn from the very same rows to be compared.
    alike = isinstance(reduced, Auto) and isinstance(split.models.learner, Auto)
    rows = g.gaps(split.regress("y", reduced, own_rows=not alike).prediction)
    if noise_scale:
        spread = noise_scale * split.loss.each(split.test.y.dense(), g.prediction).std()
        noise = np.random.default_rng(split.stream("noise")).normal(0, spread, len(split.test))
        return {"score": rows["score"] + noise}
    return rows
