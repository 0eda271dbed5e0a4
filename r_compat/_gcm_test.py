"""R's gcm.test without R."""

from dataclasses import dataclass, replace

import numpy as np

from pycit._base import Array, Data, Options, Rng, check_alpha, check_count, warn
from pycit._chunks import row_blocks
from pycit._data import as_sample
from pycit._engine.means import studentised_mean
from pycit._engine.outcome import Outcome
from pycit._engine.ranks import MAX_RESAMPLES, rank_among
from pycit._engine.residuals import check_pairs
from pycit._engine.scores import Scores
from pycit._nuisance.degenerate import Determined, is_rounding
from pycit._nuisance.plan import as_seed
from pycit._parallel import single_threaded_blas
from pycit.results import Result
from pycit.results.report import JsonObject

from ._regressions import as_regression


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class GCMTestResult(Result):
    """A test's result, with the decision that R's ``gcm.test`` adds."""

    alpha: float

    @property
    def reject(self) -> bool:
        """Whether the p-value is below `alpha`."""
        return self.pvalue < self.alpha

    def to_dict(self) -> JsonObject:
        """Return all but the arrays as plain values."""
        return super().to_dict() | {"reject": self.reject}


def gcm_test(
    X: Data = None,
    Y: Data = None,
    Z: Data = None,
    *,
    regr_method: str | None = None,
    regr_pars: Options | None = None,
    alpha: float = 0.05,
    nsim: int = 499,
    resid_x: Data = None,
    resid_y: Data = None,
    rng: Rng = None,
) -> GCMTestResult:
    """Give the numbers of R's ``GeneralisedCovarianceMeasure::gcm.test``, without R.

    This is for repeating analyses. As in R the residuals are in-sample, which can reject too often;
    for new work use `pycit.gcm`.

    Parameters
    ----------
    X, Y, Z : array, Series or frame
        Without `Z`, `X` and `Y` are centred; R does not centre them.
    regr_method : {"gam", "kernel.ridge"}
        Required when there is something to regress on `Z`.
    regr_pars : dict, optional
        ``"numBasisFcts"`` for "gam"; ``"sigma"``, ``"lambda"`` and ``"lambdas.CV"`` for "kernel.ridge".
    alpha : float
        The level of ``reject``.
    nsim : int
        Monte Carlo draws, when `X` or `Y` has several columns.
    resid_x, resid_y : array, optional
        Residuals to use as they are, in place of `X` or of `Y`.
    rng : int, Generator or None

    Returns
    -------
    GCMTestResult
        R's ``test.statistic``, ``p.value`` and ``reject`` are ``statistic``, ``pvalue`` and ``reject``.

    Examples
    --------
    >>> import numpy as np
    >>> from pycit.r_compat import gcm_test
    >>> z, x, y = np.random.default_rng(0).normal(size=(3, 200))
    >>> gcm_test(x + z**2, y + z**2, z, regr_method="gam").reject
    False
    """
    alpha, nsim, seed = check_alpha(alpha), check_nsim(nsim), as_seed(rng)
    for name, raw, ready in (("X", X, resid_x), ("Y", Y, resid_y)):
        if raw is None and ready is None:
            raise ValueError(f"Give {name}, or its residuals as resid_{name.lower()}.")
    if isinstance(X, str):
        raise TypeError("X must be an array, a Series or a frame; for a formula use pycit.gcm.")
    sample = as_sample(X if resid_x is None else resid_x, Y if resid_y is None else resid_y, Z)
    if (resid_x is not None and any(sample.x.levels)) or (resid_y is not None and any(sample.y.levels)):
        raise ValueError("resid_x and resid_y must be numbers, not categories.")
    width, both = sample.x.dense_width, sample.x.beside(sample.y)
    check_pairs(sample)
    values, z = np.array(both.dense()), sample.z.dense()
    to_fit = np.repeat([resid_x is None, resid_y is None], [width, values.shape[1] - width])

    regression, notes = "none: the residuals were given", []
    with single_threaded_blas():
        if to_fit.any():
            targets = values[:, to_fit]
            if z.shape[1]:
                residuals = as_regression(regr_method, regr_pars)(z, targets)
                regression = f"{regr_method}, in sample"
            else:
                residuals, regression = targets - targets.mean(axis=0), "the mean"
            if (exact := is_rounding(residuals, targets)).any():
                notes.append(Determined(tuple(np.array(both.dense_names)[to_fit][exact].tolist())).message + ".")
                warn(notes[0])
            values[:, to_fit] = np.where(exact, 0, residuals)
        rx, ry = values[:, :width], values[:, width:]
        outcome = _outcome(Scores(sample, None, rx, ry), nsim, seed)
    title = "Generalised covariance measure, as R's gcm.test"
    sizes = len(sample) if to_fit.any() else 0, len(sample)
    outcome = replace(outcome, residuals=(rx, ry), notes=tuple(notes))
    result = outcome.as_result("gcm_test", title, sample, sizes, seed, {"regression": regression})
    return GCMTestResult(alpha=alpha, **vars(result))


def check_nsim(nsim: object) -> int:
    return check_count(nsim, "nsim", 1, MAX_RESAMPLES)


def _outcome(products: Scores, nsim: int, seed: int) -> Outcome:
    """pycit's statistic. With several products the null is R's, whose multipliers do not centre them."""
    scores = products.matrix()
    if scores.shape[1] == 1:
        return studentised_mean(products, "two-sided")
    scores = standardised(scores)
    largest = float(np.abs(scores.sum(axis=0)).max())
    # A triangular factor gives the same law with a multiplier for each product rather than each row.
    loadings = np.linalg.qr(scores, mode="r")
    generator, null = np.random.default_rng(seed), np.empty(nsim)
    for draws in row_blocks(nsim, scores.shape[1]):
        null[draws] = np.abs(generator.normal(size=(len(null[draws]), len(loadings))) @ loadings).max(axis=1)
    return rank_among(largest, null, "largest studentised mean", "uncentred multiplier draws", "two-sided")


def standardised(scores: Array) -> Array:
    """Each column scaled so that its sum is its studentised mean."""
    spread = scores.std(axis=0) * np.sqrt(len(scores))
    return np.divide(scores, spread, out=np.zeros_like(scores), where=spread > 0)
