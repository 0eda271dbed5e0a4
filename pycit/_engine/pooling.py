"""One result from those of several imputations."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf, isfinite, isnan, nan, sqrt

import numpy as np

from pycit._base import Array, Options
from pycit._engine.means import RANK_TOLERANCE, t_outcome
from pycit._engine.model_error import robustness
from pycit._engine.outcome import SMALLEST_PVALUE, Outcome, tail
from pycit._engine.slopes import equivalence
from pycit._nuisance.report import usual_settings
from pycit.results import Effect, Result
from pycit.results.profile import Profile

_WALD_ERROR = 0.25  # in the statistic at two standard errors, beyond which an estimate is not near enough to normal
_OF_ONE_FRAME = ("error_to_explain", "robustness_value")


def pooled(results: Sequence[Result], options: Options) -> Result:
    """`options` are the keywords that the test was given."""
    if (alone := untested(results)) is not None:
        return alone
    first = results[0]
    _check_alike(results)
    alternative = options.get("alternative", "two-sided")
    complete_df = max(first.nobs - len(first.x_names) - len(first.z_names) - 1, first.nobs // 2)
    by_effect = zip(*(result.contrasts or [result.effect] * bool(result.effect) for result in results), strict=True)
    effects = [_pooled_effect(versions, complete_df, alternative) for versions in by_effect]
    effect = effects[0][0] if first.effect else None
    if options.get("margin") is not None:
        outcome, lost = equivalence(effect, options["margin"]), effects[0][1]
    elif effect is not None:
        outcome, lost = t_outcome(effect.statistic(0.0), alternative, effect.df), effects[0][1]
        outcome = replace(outcome, statistic_name="pooled estimate over its standard error")
    else:
        outcome, lost = _pooled_joint(results, alternative)
    contrasts = () if effect else tuple(effect for effect, _ in effects)
    return joined(results, replace(outcome, effect=effect, contrasts=contrasts, diagnostics=robustness(effect)), lost)


def untested(results: Sequence[Result]) -> Result | None:
    """Where there is nothing to pool: the only result, or one in which z determines x or y."""
    return results[0] if len(results) == 1 else next((r for r in results if r.statistic_name == "not computed"), None)


def joined(results: Sequence[Result], outcome: Outcome, lost: float) -> Result:
    """With the pooled `outcome`, of whose variance the imputing gives the share `lost`."""
    first, m = results[0], len(results)
    keys = [key for key in first.diagnostics if key not in _OF_ONE_FRAME and all(key in r.diagnostics for r in results)]
    diagnostics = {key: float(np.mean([result.diagnostics[key] for result in results])) for key in keys}
    usual = usual_settings([result.settings for result in results])
    outcome = replace(
        outcome,
        pvalue=min(1.0, outcome.pvalue * first.pvalue_factor),
        pvalue_factor=first.pvalue_factor,
        diagnostics={**diagnostics, **outcome.diagnostics, "missing_information": lost},
        notes=tuple(dict.fromkeys(note for result in results for note in result.notes)),
    )
    return replace(first, settings={"imputations": f"{m}, pooled by Rubin's rules", **usual}, **vars(outcome))


def _check_alike(results: Sequence[Result]) -> None:
    def shape(result: Result) -> object:
        names = [effect.name for effect in (*result.contrasts, result.effect) if effect]
        return names, result.joint and len(result.joint[0]), result.settings.get("coding")

    for number, result in enumerate(results[1:], 2):
        if shape(result) != shape(results[0]):
            raise ValueError(
                f"x or y has other levels in frame {number} of data than in frame 1, so they cannot be pooled."
            )


def rubin(estimates: Array, variances: Array | float, complete_df: float) -> tuple[Array, Array, Array, Array]:
    """Over the first axis: the mean, its standard error, Barnard and Rubin's df, and the share of its variance
    that is due to the imputing."""
    m = len(estimates)
    between = (1 + 1 / m) * estimates.var(axis=0, ddof=1)
    total = np.broadcast_to(variances, estimates.shape).mean(axis=0) + between
    lost = between / np.maximum(total, 1e-300)
    observed = inf if complete_df == inf else (complete_df + 1) / (complete_df + 3) * complete_df * (1 - lost)
    with np.errstate(divide="ignore"):
        return estimates.mean(axis=0), np.sqrt(total), 1 / (lost**2 / (m - 1) + np.divide(1, observed)), lost


def _pooled_effect(versions: Sequence[Effect], complete_df: float, alternative: str) -> tuple[Effect, float]:
    first, complete_df = versions[0], min(complete_df, *(effect.df for effect in versions))
    coefficients, errors = np.array([(effect.coefficient, effect.std_error) for effect in versions]).T
    if np.isnan(coefficients).any():
        return Effect(first.estimand, nan, nan, name=first.name, is_ratio=first.is_ratio), nan
    with np.errstate(invalid="ignore"):
        mean, error, df, lost = map(float, rubin(coefficients, errors**2, complete_df))
    profile = None
    if not all(map(_is_near_normal, versions)):
        # Rare events: the rules are applied to the test's statistic at each value, not to the estimate.
        def at(value: float) -> tuple[Array, ...]:
            return rubin(np.array([effect.statistic(value) for effect in versions]), 1.0, complete_df)

        def statistic(value: float) -> float:
            return float(np.divide(*at(value)[:2]))

        if isfinite(mean):
            profile = Profile.traced(statistic, mean, error)
        else:
            profile = Profile.unbounded(statistic, mean, _spacing(versions))
        profile = profile.through_zero(statistic(0.0), mean)
        df, lost, error = float(at(0.0)[2]), float(at(0.0)[3]), inf if isnan(error) else error
    sds = first.residual_sds and tuple(np.sqrt((np.array([e.residual_sds for e in versions]) ** 2).mean(0)).tolist())
    estimate = float(np.exp(mean)) if first.is_ratio else mean
    own = {"ratio_moments": None, "test": None, "profile": profile, "residual_sds": sds}
    effect = replace(first, estimate=estimate, std_error=error, df=df, **own)  # type: ignore[arg-type]
    return replace(effect, pvalue=min(1.0, first.alpha_divisor * tail(effect.statistic(0.0), alternative, df))), lost


def _is_near_normal(effect: Effect) -> bool:
    if effect.test is None and effect.profile is None:
        return True
    toward_zero = -np.sign(effect.coefficient) * 2 * effect.std_error
    return isfinite(toward_zero) and abs(abs(effect.statistic(effect.coefficient + toward_zero)) - 2) < _WALD_ERROR


def _spacing(versions: Sequence[Effect]) -> float:
    return float(min(np.median(np.diff(effect.profile.values)) for effect in versions if effect.profile))


def _pooled_joint(results: Sequence[Result], alternative: str) -> tuple[Outcome, float]:
    """Li, Raghunathan and Rubin's D1, on statistics of unit variance. One-sided, Bonferroni's rule on each."""
    from scipy.special import chdtrc, fdtrc

    joints = [result.joint for result in results if result.joint]
    scores, m = np.array([joint[0] for joint in joints]), len(joints)
    if alternative != "two-sided":
        mean, error, df, lost = rubin(scores, 1.0, inf)
        best = min(
            (t_outcome(t, alternative, nu) for t, nu in zip(mean / error, df, strict=True)), key=lambda o: o.pvalue
        )
        name, reference = "most extreme pooled score", f"{best.reference}, times {len(mean)} (Bonferroni)"
        return replace(
            best, pvalue=min(1.0, len(mean) * best.pvalue), statistic_name=name, reference=reference
        ), lost.max()
    values, vectors = np.linalg.eigh(np.mean([joint[1] for joint in joints], axis=0))
    rank = int(np.count_nonzero(values > RANK_TOLERANCE))
    whitened = scores @ vectors[:, -rank:] / np.sqrt(values[-rank:])
    increase = (1 + 1 / m) * float(whitened.var(axis=0, ddof=1).mean())
    statistic, t = float((whitened.mean(axis=0) ** 2).mean()) / (1 + increase), rank * (m - 1)
    if increase < sqrt(RANK_TOLERANCE):
        df2, pvalue = inf, chdtrc(rank, rank * statistic)
    else:
        df2 = (
            4 + (t - 4) * (1 + (1 - 2 / t) / increase) ** 2
            if t > 4
            else t * (1 + 1 / rank) * (1 + 1 / increase) ** 2 / 2
        )
        pvalue = fdtrc(rank, df2, statistic)
    reference, pvalue = f"F ({rank} and {df2:.0f} df)", max(float(pvalue), SMALLEST_PVALUE)
    return Outcome(statistic, "pooled Wald statistic, D1", pvalue, reference, alternative), increase / (1 + increase)
