"""Run R's gcm.test beside pycit."""

import math

import numpy as np

from pycit._base import Array, Data, LearnerLike, Option, Options, Rng, check_choice, collected_warnings
from pycit._data import as_sample
from pycit._learners.kernel_ridge import check_exact_rows
from pycit.methods import gcm
from pycit.results import Result
from pycit.results.wording import format_number, format_pvalue

from ._agreement import Comparison, CrossCheck
from ._gcm_test import check_nsim, gcm_test
from ._regressions import as_regression, check_parameters, gam_basis_size
from ._session import Code, RError, call, r_version, require

PACKAGE = "GeneralisedCovarianceMeasure"
_ENGINES = {"gam": "mgcv", "kernel.ridge": "CVST", "xgboost": "xgboost"}
_ON_RESIDUALS = 1e-10
_END_TO_END = {"gam": 1e-5, "kernel.ridge": 1e-8}
_STANDARD_ERRORS = 4  # a true match fails about once in 16,000 comparisons

_TEST = Code("""function(arguments) {
  result <- do.call(GeneralisedCovarianceMeasure::gcm.test, lapply(arguments, drop))
  as.double(c(result$test.statistic, result$p.value))
}""")
_RESIDUALS = Code("""function(targets, z, parameters, method) {
  residuals <- function(v) GeneralisedCovarianceMeasure::comp.resids(v, z, parameters, method)
  apply(targets, 2, residuals)
}""")


def cross_check(
    x: Data,
    y: Data = None,
    z: Data = None,
    *,
    data: Data = None,
    regr_method: str | None = None,
    regr_pars: Options | None = None,
    learner: LearnerLike = "auto",
    x_model: LearnerLike = "auto",
    nsim: int = 9999,
    missing: str = "drop",
    rng: Rng = None,
) -> CrossCheck:
    """Run ``GeneralisedCovarianceMeasure::gcm.test`` in R, and compare its numbers with pycit's.

    There are three comparisons: pycit on R's residuals, R on those of `pycit.gcm`, and, except for
    "xgboost", `gcm_test` against R from the raw data. R's random state is left as it was.

    Parameters
    ----------
    x, y, z, data, missing, rng
        As in `pycit.gcm`. A factor reaches R as dummy columns.
    regr_method : {"gam", "kernel.ridge", "xgboost"}, optional
        R's regression. By default "gam", or "kernel.ridge" if a column of z has too few values for it.
    regr_pars : dict, optional
        R's ``regr.pars``.
    learner, x_model
        What `pycit.gcm` fits for its residuals.
    nsim : int
        Monte Carlo draws on each side, when x or y has several columns.

    Returns
    -------
    CrossCheck

    Examples
    --------
    >>> import numpy as np
    >>> from pycit.r_compat import cross_check
    >>> z, x, y = np.random.default_rng(0).normal(size=(3, 200))
    >>> cross_check(x + z**2, y + z**2, z, regr_method="gam", rng=0).agrees  # doctest: +SKIP
    True
    """
    sample, nsim = as_sample(x, y, z, data, missing=missing), check_nsim(nsim)
    xs, ys, zs = sample.x.dense(), sample.y.dense(), sample.z.dense()
    method, parameters = _choose_regression(regr_method, regr_pars, zs)
    versions = {PACKAGE: require(PACKAGE), _ENGINES[method]: require(_ENGINES[method])}

    ours = gcm(sample, learner=learner, x_model=x_model, rng=rng)
    if ours.residuals is None:
        raise ValueError("x or y is an exact function of z, so there are no residuals to compare.")
    seed, notes = ours.seed, []

    def in_r(arguments: dict[str, object]) -> Array:
        return call(_TEST, arguments=arguments | {"nsim": nsim}, seed=seed)

    def in_pycit(**arguments: Option) -> Result:
        with collected_warnings():  # the data has had its warnings already, under the user's names
            return gcm_test(**arguments, nsim=nsim, rng=seed)

    if zs.shape[1]:
        try:
            theirs = in_r({"X": xs, "Y": ys, "Z": zs, "regr.method": method, "regr.pars": parameters})
            rx, ry = (call(_RESIDUALS, targets=t, z=zs, parameters=parameters, method=method) for t in (xs, ys))
        except RError as error:
            hint = "It needs xgboost older than 2.1." if method == "xgboost" else "Try another regr_method."
            raise ValueError(f"R's gcm.test failed with regr_method={method!r}. {hint} {error}") from None
    else:
        rx, ry = xs - xs.mean(axis=0), ys - ys.mean(axis=0)
        theirs = in_r({"X": rx, "Y": ry})
        notes.append("There is no z. R was given x and y centred, since it does not centre them itself.")
    comparisons = compare("pycit on R's residuals", theirs, in_pycit(resid_x=rx, resid_y=ry), _ON_RESIDUALS)

    # A level that z determines has zero residuals, which R turns into NaN.
    rx, ry = (side[:, side.any(axis=0)] for side in ours.residuals)
    plain = in_pycit(resid_x=rx, resid_y=ry)
    comparisons += compare("R on pycit's residuals", in_r({"resid.XonZ": rx, "resid.YonZ": ry}), plain, _ON_RESIDUALS)
    if not math.isclose(plain.statistic, ours.statistic):
        notes.append(
            f"pycit.gcm itself reports {format_number(ours.statistic)} (p = {format_pvalue(ours.pvalue)}) on "
            "its residuals. Unlike R, it allows for each row's part in the others' fits, for skewed scores and for "
            "dependent rows."
        )
    if method in _END_TO_END:
        repeated = in_pycit(X=xs, Y=ys, Z=zs, regr_method=method, regr_pars=parameters)
        comparisons += compare("End to end", theirs, repeated, _END_TO_END[method])
        if method == "gam" and not comparisons[-2].agrees:
            notes.append(
                "Far outliers in z can make mgcv treat its model as rank deficient, which pycit does not "
                "follow. If only the end-to-end numbers differ, try again with z transformed."
            )
    else:
        notes.append("pycit does not repeat R's xgboost fit, so there is no end-to-end comparison.")
    if xs.shape[1] * ys.shape[1] > 1:
        notes.append(
            f"Each p-value comes from {nsim:,} draws of R's uncentred multipliers, and its tolerance is "
            f"{_STANDARD_ERRORS} Monte Carlo standard errors of the difference."
        )
    return CrossCheck(
        comparisons=tuple(comparisons),
        result=ours,
        regr_method=method,
        versions={"R": r_version()} | versions,
        notes=tuple(notes),
    )


def _choose_regression(method: str | None, parameters: Options | None, z: Array) -> tuple[str, Options]:
    """Check the regression before R spends minutes on it."""
    parameters = check_parameters(parameters)
    if method is None:
        enough = all(len(np.unique(column)) >= gam_basis_size(z) for column in z.T)
        method = "gam" if enough else "kernel.ridge"
    if check_choice(method, _ENGINES, "regr_method") in _END_TO_END:
        as_regression(method, parameters)
    if method == "kernel.ridge":
        check_exact_rows(len(z) if z.shape[1] else 0)
    return method, parameters


def compare(name: str, theirs: Array, ours: Result, tolerance: float) -> list[Comparison]:
    """R's statistic and p-value beside pycit's."""
    statistic, pvalue = map(float, theirs)
    p_tolerance = tolerance
    if ours.null_distribution is not None:
        draws, pooled = len(ours.null_distribution), (pvalue + ours.pvalue) / 2
        p_tolerance = _STANDARD_ERRORS * math.sqrt(2 * pooled * (1 - pooled) / draws)
    return [
        Comparison(name, "statistic", statistic, ours.statistic, tolerance),
        Comparison(name, "p-value", pvalue, ours.pvalue, p_tolerance),
    ]
