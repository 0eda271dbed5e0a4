"""How wrong both models would have to be for the result to be no more than their error.

The unit is the residual standard deviation: 0.3 means that errors of that relative size in both
regressions, lined up in the worst way, would bring the p-value back to 0.05.
"""

from math import inf, sqrt

import numpy as np

from pycit._engine.outcome import Outcome
from pycit._engine.scores import Scores
from pycit.results import Effect
from pycit.results.confounding import robustness_value

_LEVEL = 0.05
_ONE_SIDED, _TWO_SIDED = 1.6448536269514722, 1.959963984540054


def _excess(outcome: Outcome) -> float | None:
    """The share of the mean score that lies beyond significance."""
    if outcome.pvalue >= _LEVEL or not outcome.reference_law or outcome.reference_law[0] != "t":
        return None
    two_sided, df = outcome.alternative == "two-sided", outcome.reference_law[1]
    critical = _TWO_SIDED if two_sided else _ONE_SIDED
    if df < inf:
        from scipy.special import stdtrit

        critical = stdtrit(df, 1 - _LEVEL / (1 + two_sided))
    return max(0.0, 1 - critical / abs(outcome.statistic))


def error_to_explain_covariance(outcome: Outcome, scores: Scores) -> dict[str, float]:
    """GCM's bias is the mean product of the two errors, so at most error**2 sd(rx) sd(ry)."""
    if (excess := _excess(outcome)) is None:
        return {}
    rx, ry = scores.left[:, 0], scores.right[:, 0]
    return {"error_to_explain": sqrt(excess * abs(rx @ ry) / np.linalg.norm(rx) / np.linalg.norm(ry))}


def robustness(effect: Effect | None) -> dict[str, float]:
    """The same for an omitted confounder, and the estimate itself."""
    if effect is None or effect.residual_sds is None or effect.is_ratio:
        return {}
    return {"robustness_value": robustness_value(effect, abs(effect.estimate))}


def error_to_explain_gap(outcome: Outcome, scores: Scores) -> dict[str, float]:
    """RBPT's bias is the risk that a wrong law adds to h, less Jensen's gap J (squared loss).

    An error in x's mean moves h by error * sqrt(J). With a like error in g, that adds at most
    error**2 (J + 2 sqrt(J risk)).
    """
    if (excess := _excess(outcome)) is None or "gap" not in scores.extras or (gap := scores.extras["gap"].mean()) <= 0:
        return {}
    needed = excess * scores.matrix().mean() + gap
    return {"error_to_explain": sqrt(needed / (gap + 2 * sqrt(gap * scores.extras["loss"].mean())))}
