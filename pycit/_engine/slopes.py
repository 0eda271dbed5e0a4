"""GCM's effect: the slope of y's residual on x's."""

from dataclasses import replace
from math import sqrt

import numpy as np

from pycit._engine.means import error_terms, inflation, row_strata, t_verdict
from pycit._engine.verdict import RowValues, Verdict
from pycit._product_law import SlopeTest
from pycit.results import Effect


def slope(rows: RowValues, irregular: bool) -> Effect:
    rx, ry = rows["rx"][:, 0], rows["ry"][:, 0]
    size = rx @ rx / len(rx)
    estimate = rx @ ry / len(rx) / size
    terms, df = error_terms(np.column_stack([rx * ry, rx * rx]), rows)
    terms /= size
    (vaa, vab), (_, vbb) = terms.T @ terms
    error = float(np.linalg.norm(terms @ [1, -estimate]))
    test = None
    if irregular:
        widening = inflation(rows)
        if "cluster" in rows:
            widening = max(1.0, (np.bincount(rows["cluster"], rx * ry) ** 2).sum() / ((rx * ry) ** 2).sum())
        test = SlopeTest(rows["rx"], rows["ry"], row_strata(rows), widening)
    return Effect("slope: change in y for a unit of x, given z", estimate, error, df, (vaa, vab, vbb), test=test)


def outside(margin: float) -> str:
    return f"the slope is at least {margin:g} from zero; a small p-value shows that it is nearer"


def equivalence(effect: Effect | None, margin: float) -> Verdict:
    """Two one-sided tests, of ry - margin rx and of ry + margin rx; the weaker one decides."""
    if effect is None or effect.ratio_moments is None:
        raise ValueError("margin needs an effect, so x and y must each be one numeric or two-valued column.")
    vaa, vab, vbb = effect.ratio_moments
    statistic = min(
        (margin - side * effect.estimate) / sqrt(max(vaa - 2 * side * margin * vab + margin**2 * vbb, 1e-300))
        for side in (1, -1)
    )
    if effect.test is not None:
        statistic = min(-side * effect.test.normal_score(side * margin) for side in (1, -1))
    verdict = t_verdict(statistic, "greater", effect.df)
    return replace(verdict, statistic_name="standard errors inside the margin", null_text=outside(margin))
