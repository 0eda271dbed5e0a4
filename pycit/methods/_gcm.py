"""The generalised covariance measure (Shah and Peters 2020)."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from pycit._base import Data, LearnerLike, Option, Options, Rng, check_size
from pycit._data import Sample, as_sample
from pycit._engine import DEFAULT_RESAMPLES, Outcome, Scores, Test, largest_mean, quadratic_mean, run, studentised_mean
from pycit._engine.levels import largest_over_levels
from pycit._engine.model_error import error_to_explain_covariance, robustness
from pycit._engine.pooling import pooled
from pycit._engine.residuals import check_pairs, from_residuals, residuals
from pycit._engine.slopes import effect_names, equivalence, outside, partial_slopes, slope
from pycit._nuisance import LEAVE_OUT, Fits, Models, Plan
from pycit._product_law import FAR_TAIL
from pycit._responses import SCALES, RatioScores, hazard_scores, ratio_scores, tested
from pycit.methods._keywords import Keyword, one_of
from pycit.methods._spec import specified
from pycit.results import Effect, Result


def _check_together(options: Options) -> None:
    two_sided, margin = options["alternative"] == "two-sided", options["margin"]
    if options["statistic"] == "quadratic" and not two_sided:
        raise ValueError("statistic='quadratic' has no sign, so alternative must be 'two-sided'.")
    if margin is not None and not (margin and two_sided):
        raise ValueError("margin must be positive, and it excludes a one-sided alternative.")


_specified = specified(
    symmetric=True,
    rule=_check_together,
    pool=pooled,
    statistic=Keyword(
        "str",
        'How several columns or levels are combined: "max" takes the most extreme pair, "quadratic" Wald\'s statistic.',
        one_of("max", "quadratic"),
    ),
    margin=Keyword(
        "float",
        "Test instead that the effect lies within this distance of zero, or a ratio within this factor of 1 "
        "(an equivalence test).",
        check_size,
    ),
    scale=Keyword(
        "str",
        'Of the effect: "difference"; "ratio" of risks, rates or means; or "odds_ratio". '
        "Censored times give a hazard ratio.",
        one_of("difference", *SCALES),
    ),
)
_TITLE = "Generalised covariance measure (GCM)"


@_specified
def gcm(
    x: Data,
    y: Data = None,
    z: Data = None,
    *,
    data: Data = None,
    learner: LearnerLike = "auto",
    x_model: LearnerLike = "auto",
    scale: str = "difference",
    statistic: str = "max",
    alternative: str = "two-sided",
    margin: float | None = None,
    n_resamples: int = DEFAULT_RESAMPLES,
    reference: str = "auto",
    test_size: Option = None,
    n_folds: int | None = None,
    in_sample: bool = False,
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
    """Test whether the residuals of x and y given z are correlated, and estimate x's effect.

    Notes
    -----
    It holds its level if the product of the two regressions' errors is small, and it misses dependence
    that leaves the residuals uncorrelated. `estimate` is the slope in y = slope * x + f(z) + noise.
    With `scale`, or for censored times, it is a ratio. ``effects()`` has one for each level or column of x.
    Only the most extreme of several pairs needs `n_resamples`. By default each row is predicted from the others.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 400))
    >>> pycit.gcm(x, z**2 + x + noise, z, rng=0).pvalue < 0.01
    True
    """
    conclude = partial(_conclude, statistic=statistic, alternative=alternative, margin=margin, n_resamples=n_resamples)
    sample = as_sample(
        x, y, z, data, cluster=cluster, time=time, weights=weights, strata=strata, unlabeled=unlabeled, missing=missing
    )
    check_pairs(sample)
    plan = Plan.of(LEAVE_OUT, test_size, n_folds, n_repeats, rng, n_jobs, in_sample, reference=reference)
    null = None if margin is None else outside(margin, scale in SCALES or sample.y.censored)
    test = Test("gcm", _TITLE, _scores_for(sample, scale), conclude, null_text=null, takes_censored=True)
    return run(test, sample, plan, Models.of(learner, x_model))


@_specified
def gcm_from_residuals(
    rx: Data,
    ry: Data,
    *,
    statistic: str = "max",
    alternative: str = "two-sided",
    margin: float | None = None,
    n_resamples: int = DEFAULT_RESAMPLES,
    reference: str = "auto",
    cluster: Data = None,
    time: Data = None,
    weights: Data = None,
    strata: Data = None,
    missing: str = "drop",
    rng: Rng = None,
) -> Result:
    """Run `gcm` on residuals from your own regressions.

    Notes
    -----
    The level holds only if the product of those regressions' errors is small.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> rx, noise = np.random.default_rng(0).normal(size=(2, 400))
    >>> round(pycit.gcm_from_residuals(rx, 2 * rx + noise).estimate)
    2
    """
    conclude = partial(_conclude, statistic=statistic, alternative=alternative, margin=margin, n_resamples=n_resamples)
    sample = as_sample(rx, ry, cluster=cluster, time=time, weights=weights, strata=strata, missing=missing)
    return from_residuals("gcm", _TITLE, conclude, sample, rng, reference)


def _scores_for(sample: Sample, scale: str) -> Callable[[Fits], Scores]:
    if not sample.y.censored:
        return partial(ratio_scores, response=SCALES[scale]) if scale in SCALES else residuals
    if scale == "odds_ratio":
        raise ValueError(
            f"{sample.y.names[0]!r} holds censored times, whose effect is a hazard ratio; leave out scale."
        )
    return hazard_scores


def _conclude(
    scores: Scores, seed: int, statistic: str, alternative: str, margin: float | None, n_resamples: int
) -> Outcome:
    ratios = scores.ratios if isinstance(scores, RatioScores) else ()
    effect, difference, contrasts = None, None, tuple[Effect, ...]()
    if scores.left.shape[1] == scores.right.shape[1] == 1:
        outcome = studentised_mean(scores, alternative)
        if not scores.sample.y.censored:
            difference = replace(slope(scores, effect_names(scores.sample.x)[0]), pvalue=outcome.pvalue)
        effect = tested(ratios[0], alternative, outcome) if ratios else difference
    else:
        contrasts = tuple(tested(ratio, alternative) for ratio in ratios) or partial_slopes(scores, alternative)
    if margin is not None:
        outcome = equivalence(effect, margin)
    elif statistic == "quadratic":
        outcome = quadratic_mean(scores)
    elif effect is None and scores.tolerance is FAR_TAIL and alternative == "two-sided":
        outcome = largest_over_levels(scores, n_resamples, seed)
    elif effect is None:
        outcome = largest_mean(scores, alternative, n_resamples, seed)
    diagnostics = (error_to_explain_covariance(outcome, scores) if margin is None else {}) | robustness(difference)
    return replace(outcome, effect=effect, contrasts=contrasts, residuals=scores.residuals, diagnostics=diagnostics)
