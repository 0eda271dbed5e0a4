"""The projected covariance measure (Lundborg, Kim, Shah and Samworth 2024)."""

from typing import Any

import numpy as np

from pycit._base import Array
from pycit._data import as_sample
from pycit._engine import HALVES, Models, Plan, Split, Test, Verdict, run, studentised_mean
from pycit._engine.losses import Loss
from pycit._engine.plan import Rng
from pycit._engine.predictors import Predictor
from pycit._engine.residuals import residual_pair
from pycit._engine.verdict import mean_statistic
from pycit._learners import Learner, LearnerLike
from pycit._learners.base import numbers
from pycit.methods._keywords import refittable
from pycit.methods._spec import specified
from pycit.results import Result


@specified(symmetric=False, rule=lambda options: refittable(options["learner"], "learner"))
def pcm(
    x: Any,
    y: Any = None,
    z: Any = None,
    *,
    data: Any = None,
    learner: LearnerLike = "auto",
    reference: str = "auto",
    test_size: Any = None,
    n_folds: int | None = None,
    cluster: Any = None,
    n_repeats: int = 1,
    missing: str = "drop",
    rng: Rng = None,
    n_jobs: int | None = None,
) -> Result:
    """Test whether x changes the mean of y given z, in any way that the learner can find.

    Notes
    -----
    One half of the rows learns a direction, and the other tests the covariance along it. Repeats
    average the statistic; folds are combined by Bonferroni's rule.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 400))
    >>> pycit.pcm(x, z**2 + x**2 + noise, z, rng=0).pvalue < 0.01
    True
    """
    models = Models.of(learner, loss=Loss("squared"))
    models.learner.refitted("learner")
    sample = as_sample(x, y, z, data, cluster=cluster, missing=missing)
    plan = Plan.of(HALVES, test_size, n_folds, n_repeats, rng, n_jobs, reference=reference)
    test = Test("pcm", "Projected covariance measure (PCM)", _verdict, combine_repeats=mean_statistic)
    return run(test, sample, plan, models)


def _verdict(split: Split) -> Verdict:
    test, learner = split.test, split.models.learner.for_numbers()
    direction = _direction(split, learner)
    fit = learner.left_out(test.z, numbers(direction), split.folding("f", test.cluster))
    rows = residual_pair(direction, fit, test.y.dense(), split.regress("y", split.models.learner))
    rows |= {"score": (rows["rx"] * rows["ry"]).sum(axis=1), "left": rows["rx"], "right": rows["ry"]}
    return studentised_mean(split.tested(rows))


def _direction(split: Split, learner: Learner) -> Array:
    """What x adds to the prediction of y, over the variance of y there: at the test rows."""
    train, test, g = split.train, split.test, Predictor(split)
    if g.ignores_x:
        return np.zeros(g.prediction.shape)
    u, y = g.regress_on_z(learner), train.y.dense() - g.backbone["train"]
    u_train = u.predict(train.z)
    sign = np.sign(((y - u_train) * (g.beyond_backbone - u_train)).sum())
    squares = ((y - g.beyond_backbone) ** 2).sum(axis=1)
    variance = learner.for_prediction().fit(
        train.x.beside(train.z), numbers(squares), split.folding("w", train.cluster)
    )
    floor = _variance_floor(squares, np.maximum(variance.predict(train.x.beside(train.z))[:, 0], 0))
    weights = np.maximum(variance.predict(test.x.beside(test.z)), 0) + floor
    return sign * (g.prediction - g.backbone["test"] - u.predict(test.z)) / weights


def _variance_floor(squares: Array, fitted: Array) -> float:
    """The smallest c with mean(squares / (fitted + c)) <= 1, by bisection.

    It is kept from zero, or one row whose variance is underestimated would outweigh all the rest.
    """
    high = float(squares.mean()) or 1.0
    low = 0.1 * high
    for _ in range(20):
        middle = (low + high) / 2
        low, high = (middle, high) if (squares / (fitted + middle)).mean() > 1 else (low, middle)
    return high
