"""How wrong both models would have to be for the result to be no more than their error.

The unit is the residual standard deviation: 0.3 means that errors of that relative size in both
regressions, lined up in the worst way, would bring the p-value back to 0.05.
"""

from math import inf, sqrt

import numpy as np

from pycit._engine.verdict import RowValues, Verdict

_LEVEL = 0.05
_ONE_SIDED, _TWO_SIDED = 1.6448536269514722, 1.959963984540054


def _excess(verdict: Verdict) -> float | None:
    """The share of the mean score that lies beyond significance."""
    if verdict.pvalue >= _LEVEL or not verdict.reference_law or verdict.reference_law[0] != "t":
        return None
    two_sided, df = verdict.alternative == "two-sided", verdict.reference_law[1]
    critical = _TWO_SIDED if two_sided else _ONE_SIDED
    if df < inf:
        from scipy.special import stdtrit

        critical = stdtrit(df, 1 - _LEVEL / (1 + two_sided))
    return max(0.0, 1 - critical / abs(verdict.statistic))


def error_to_explain_covariance(verdict: Verdict, rows: RowValues) -> dict[str, float]:
    """GCM's bias is the mean product of the two errors, so at most error**2 sd(rx) sd(ry)."""
    if (excess := _excess(verdict)) is None:
        return {}
    rx, ry = rows["rx"][:, 0], rows["ry"][:, 0]
    return {"error_to_explain": sqrt(excess * abs(rx @ ry) / np.linalg.norm(rx) / np.linalg.norm(ry))}


def error_to_explain_gap(verdict: Verdict, rows: RowValues) -> dict[str, float]:
    """RBPT's bias is the risk that a wrong law adds to h, less Jensen's gap J (squared loss).

    An error in x's mean moves h by error * sqrt(J). With a like error in g, that adds at most
    error**2 (J + 2 sqrt(J risk)).
    """
    if (excess := _excess(verdict)) is None or "gap" not in rows or (gap := rows["gap"].mean()) <= 0:
        return {}
    needed = excess * rows["score"].mean() + gap
    return {"error_to_explain": sqrt(needed / (gap + 2 * sqrt(gap * rows["loss"].mean())))}
