"""The conditional predictive impact (Watson and Wright 2021)."""

from functools import partial
from typing import Any

from pycit._base import Array, check_choice
from pycit._data import as_sample
from pycit._engine import HOLD_OUT, Models, Plan, Split, Test, Verdict, risk_gap, run
from pycit._engine.losses import LossLike, as_loss
from pycit._engine.plan import Rng
from pycit._engine.predictors import Predictor
from pycit._engine.refits import gathered
from pycit._engine.sections import predict_at
from pycit._learners import LearnerLike
from pycit.conditional._knockoffs import gaussian_knockoff
from pycit.conditional._resampling import Redraw, Shuffle
from pycit.methods._keywords import Keyword, one_of
from pycit.methods._spec import specified
from pycit.results import Result


@specified(
    symmetric=False,
    sampler=Keyword(
        "str",
        'x\'s copy: "conditional" draws it from `x_model`; "knockoff" is the published Gaussian knockoff; '
        '"marginal" is a uniform permutation, valid only if x is independent of z.',
        one_of("conditional", "knockoff", "marginal"),
    ),
)
def cpi(
    x: Any,
    y: Any = None,
    z: Any = None,
    *,
    data: Any = None,
    learner: LearnerLike = "auto",
    x_model: Any = "auto",
    loss: LossLike = "squared",
    sampler: str = "conditional",
    test_size: Any = None,
    n_folds: int | None = None,
    cluster: Any = None,
    unlabeled: Any = None,
    n_repeats: int = 1,
    missing: str = "drop",
    rng: Rng = None,
    n_jobs: int | None = None,
) -> Result:
    """Test whether the loss rises when x is replaced by a copy that knows only z.

    Notes
    -----
    A one-sided t test on one copy. By default it holds out 35% of the rows; folds are combined by
    Bonferroni's rule, since pooling them rejects too often.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 400))
    >>> pycit.cpi(x, z**2 + x + noise, z, rng=0).pvalue < 0.01
    True
    """
    verdict = partial(_verdict, sampler=check_choice(sampler, ("conditional", "knockoff", "marginal"), "sampler"))
    sample = as_sample(x, y, z, data, cluster=cluster, unlabeled=unlabeled, missing=missing)
    plan = Plan.of(HOLD_OUT, test_size, n_folds, n_repeats, rng, n_jobs)
    test = Test("cpi", "Conditional predictive impact (CPI)", verdict)
    return run(test, sample, plan, Models.of(learner, x_model, as_loss(loss)))


def _verdict(split: Split, sampler: str) -> Verdict:
    test, g = split.test, Predictor(split, resampled=True)
    split.report.settings["copy of x"] = sampler
    y, with_copy = test.y.dense(), predict_at(g.section, _copy_of_x(split, sampler))
    rows = {"score": split.loss.each(y, with_copy) - split.loss.each(y, g.prediction)}
    return risk_gap(rows if test.cluster is None else rows | {"cluster": test.cluster}, student=True)


def _copy_of_x(split: Split, sampler: str) -> Array:
    test, seed = split.test, split.stream("copy")
    if sampler == "knockoff":
        return gaussian_knockoff(split.train, test, seed)
    if sampler == "marginal":
        return gathered(Shuffle(test.x.values, seed).tiles(0, 1), len(test))[0]
    return gathered(Redraw(split.conditional(resampled=True), len(test), seed).tiles(0, 1), len(test))[0]
