"""The projected covariance measure (Lundborg, Kim, Shah and Samworth 2024)."""

import numpy as np

from pycit._base import Array, Data, LearnerLike, Option, Rng
from pycit._data import as_sample
from pycit._engine import Outcome, Test, run, studentised_mean
from pycit._engine.outcome import mean_statistic
from pycit._engine.residuals import residual_products
from pycit._joint import joint_family
from pycit._learners import Learner
from pycit._learners.fit import numbers
from pycit._learners.losses import Loss
from pycit._nuisance import HALVES, Fits, Models, Plan
from pycit.methods._keywords import refittable
from pycit.methods._spec import specified
from pycit.results import Result

_LEAST_FLOOR = 0.1  # of the mean square, or one row whose variance is underestimated would outweigh all the rest
_BISECTIONS = 20


@specified(symmetric=False, rule=lambda options: refittable(options["learner"], "learner"))
def pcm(
    x: Data,
    y: Data = None,
    z: Data = None,
    *,
    data: Data = None,
    learner: LearnerLike = "auto",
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
    """Test whether x changes the mean of y given z, in any way that the learner can find.

    Notes
    -----
    One half of the rows fits f(x, z), the part of y's mean that x adds, over y's variance. The other half
    tests, one-sided, the covariance of f's and y's residuals given z. It holds its level if the product of
    those two regressions' errors is small. Folds are combined by Bonferroni's rule.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 400))
    >>> pycit.pcm(x, z**2 + x**2 + noise, z, rng=0).pvalue < 0.01
    True
    """
    models = Models.of(learner, loss=Loss("squared"))
    sample = as_sample(x, y, z, data, cluster=cluster, time=time, weights=weights, strata=strata, missing=missing)
    plan = Plan.of(HALVES, test_size, n_folds, n_repeats, rng, n_jobs, reference=reference)
    test = Test("pcm", "Projected covariance measure (PCM)", _outcome, combine_repeats=mean_statistic)
    return run(test, sample, plan, models)


def _outcome(fits: Fits) -> Outcome:
    test, learner = fits.split.test, fits.models.learner.for_numbers()
    direction = _direction(fits, learner)
    fit = learner.left_out(test.z, numbers(direction), fits.fit_plan("f", test.design))
    y_fit = fits.regress("y", fits.models.learner)
    return studentised_mean(residual_products(fits, "test", direction, fit, y_fit).summed())


def _direction(fits: Fits, learner: Learner) -> Array:
    """What x adds to the prediction of y, over the variance of y there: at the test rows."""
    train, test, family = fits.split.train, fits.split.test, joint_family(fits)
    g = family.fit()
    if g.ignores_x:
        return np.zeros(g.prediction.shape)
    u, y, x_part = family.regress_on_z(g, learner), train.y.dense() - g.reduced_train, g.x_part(None)
    u_train = u.predict(train.z)
    sign = np.sign(((y - u_train) * (x_part - u_train)).sum())
    squares, both = ((y - x_part) ** 2).sum(axis=1), train.x.beside(train.z)
    variance = learner.for_prediction().fit(both, numbers(squares), fits.fit_plan("w", train.design))
    floor = _variance_floor(squares, np.maximum(variance.predict(both)[:, 0], 0))
    weights = np.maximum(variance.predict(test.x.beside(test.z)), 0) + floor
    return sign * (g.prediction - g.reduced_test - u.predict(test.z)) / weights


def _variance_floor(squares: Array, fitted: Array) -> float:
    """The smallest c with mean(squares / (fitted + c)) <= 1, by bisection."""
    high = float(squares.mean()) or 1.0
    low = _LEAST_FLOOR * high
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if (squares / (fitted + middle)).mean() > 1 else (low, middle)
    return high
