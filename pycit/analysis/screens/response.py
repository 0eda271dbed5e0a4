"""One response's residuals, against which any number of features' are tested at once.

Where the products are well behaved, the statistic is GCM's studentised mean. A rare feature has too few products to
estimate their variance, while y's residuals are many. So the feature's residuals are then held fixed, and y's are
drawn from those of rows with a similar fitted mean and spread, by a saddlepoint (as Bi and others 2020, in strata).
"""

from dataclasses import dataclass, replace

import numpy as np

from pycit._base import Array
from pycit._designs.base import row_inflation
from pycit._kernels.features import HALF_NODES, KNEE, Law, power_sums, weighted_sum_scores
from pycit._product_law import Support, strata_by
from pycit.analysis.screens.hat_matrix import HatMatrix
from pycit.results.analysis_stack import STACKED

# The studentised mean stands if, out to this statistic, skewness and kurtosis change its log tail by less than this.
_REACH, _LOG_ERROR = 4.0, 0.2
_ORDINARY = 2.0  # up to this statistic, `row_inflation` allows for a small sample's tails
_LEAST_STRATUM = 25
_BORROWED_ROWS = 0.5


@dataclass(frozen=True)
class Response:
    """`ry` is scaled as in a single test, and `law` is that of `ry / unit` within `strata`."""

    smoother: HatMatrix
    scale: Array
    ry: Array
    inflation: Array
    strata: Array
    law: Law
    unit: float
    shape: tuple[float, float]  # skewness and kurtosis

    @classmethod
    def of(cls, y: Array, smoother: HatMatrix, strata: Array) -> "Response":
        scale = smoother.slack**-0.5
        ry = smoother.residuals(y[None])[0] * scale
        unit = float(np.sqrt(np.mean(ry**2)))
        shape = float(np.mean((ry / unit) ** 3)), float(np.mean((ry / unit) ** 4))
        inflation = np.asarray(row_inflation(1 - smoother.slack))
        return cls(smoother, scale, ry, inflation, strata, _law(ry / unit, strata), unit, shape)

    def test(self, residuals: Array, saddlepoint: bool) -> Array:
        """Records for in-sample `residuals` (features x rows), with no p-value yet, and squared errors in `r2_x`."""
        n, sums = len(self.ry), np.empty((len(residuals), 10))
        power_sums(residuals, self.scale, self.ry, self.inflation, sums)
        total, size, cubes, fourths, errors, *weighted = sums.T
        estimate, mean = total / size, total / n
        records = np.zeros(len(residuals), STACKED)
        records["estimate"], records["r2_x"], records["nobs"] = estimate, errors, n
        records["sd_x"] = np.sqrt(size / n)
        records["sd_y"] = np.sqrt(np.maximum(self.ry @ self.ry - estimate * total, 0) / n)
        variance = weighted[1] - 2 * mean * weighted[0] + mean**2 * self.inflation.sum()
        records["statistic"] = total / np.sqrt(variance)
        error = np.sqrt(np.maximum(weighted[1] - 2 * estimate * weighted[3] + estimate**2 * weighted[4], 0)) / size
        skewness, kurtosis = cubes / size**1.5 * self.shape[0], fourths / size**2 * self.shape[1]
        drift = np.abs(skewness) * _REACH**3 / 3 + (kurtosis - 9 / n) * _REACH**4 / 12
        if saddlepoint and (odd := drift > _LOG_ERROR).any():
            spread = self.unit * np.sqrt(weighted[2] / size)[odd]
            scores, variances = weighted_sum_scores(
                residuals[odd], self.scale, self.strata, self.law, total[odd] / spread
            ).T
            records["statistic"][odd], records["template"][odd] = scores, 1
            error[odd] = spread * np.sqrt(variances) / size[odd]
        # From one standard error on, the one that makes the interval exclude zero exactly when the test rejects.
        far = np.abs(records["statistic"]) > 1
        records["std_error"] = np.where(far, estimate / np.where(far, records["statistic"], 1), error)
        plain = records["template"] == 0
        records["statistic"][plain] = _with_student_tails(records["statistic"][plain], (6 / n - kurtosis[plain]) / 2)
        return records

    def test_with_gaps(self, feature: Array, gaps: Array, y: Array, saddlepoint: bool) -> Array:
        """The same for one centred feature, with both regressions on the rows that it has."""
        smoother, kept = self.smoother.without_rows(gaps), ~gaps
        rx, ry = smoother.residuals(np.array([feature, y * kept])).compress(kept, axis=1)
        slack, strata = smoother.slack[kept], self.strata[kept]
        scale = slack**-0.5
        unit = np.sqrt(np.sum((ry * scale) ** 2) / self.law.cumulants[strata, HALF_NODES, 3].sum())
        inflation = np.asarray(row_inflation(1 - slack))
        own = replace(self, scale=scale, ry=ry * scale, inflation=inflation, strata=strata, unit=unit)
        return own.test(rx[None], saddlepoint)


def _with_student_tails(statistic: Array, inverse_df: Array) -> Array:
    """The normal score, after Wallace (1959). Light-tailed products, as a two-valued y gives, have the tails of t."""
    shrinkage, beyond = np.maximum(inverse_df, 1e-12), np.maximum(statistic**2 - _ORDINARY**2, 0)
    return np.sign(statistic) * np.sqrt(statistic**2 - beyond + np.log1p(shrinkage * beyond) / shrinkage)


def crossed_strata(mean: Array, spread: Array) -> Array:
    """Codes of the rows that are alike in both; where those are few, in the mean alone."""
    first, second = (strata_by(values[:, None]).astype(np.intp) for values in (mean, spread))
    for _ in range(second.max()):
        cells = first * (second.max() + 1) + second
        thin = np.bincount(cells)[cells] < _LEAST_STRATUM
        middle = (np.bincount(first, second) / np.maximum(np.bincount(first), 1)).round().astype(np.intp)
        second += thin * np.sign(middle[first] - second)
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1].astype(np.int32)


def _law(residual: Array, strata: Array) -> Law:
    """Each stratum's law is that of its residuals, centred, with their mean square as its variance."""
    support = Support.of(residual[:, None], strata)
    grid = np.clip(np.linspace(-1, 1, 2 * HALF_NODES + 1), -1 + 1e-3, 1 - 1e-3)
    nodes = KNEE * grid / (1 - np.abs(grid))
    table = np.empty((support.counts.shape[1], len(nodes), 6))
    moments = np.zeros(3)
    for out, counts, squares in zip(table, support.counts.T, np.bincount(strata, residual**2), strict=True):
        # A little of the whole law keeps possible what a small stratum happens to lack, such as a rare event.
        shares = counts + support.counts.sum(axis=1) / len(residual) * _BORROWED_ROWS
        shares /= shares.sum()
        points = support.points[:, 0] - shares @ support.points[:, 0]
        points *= np.sqrt(max(squares / counts.sum() / (shares @ points**2), 1 / 4))
        exponents = np.outer(nodes, points)
        largest = exponents.max(axis=1)
        tilted = shares * np.exp(exponents - largest[:, None])
        mass = tilted.sum(axis=1)
        tilted /= mass[:, None]
        offsets = points - (mean := tilted @ points)[:, None]
        squared = offsets * offsets
        second, third, fourth = (np.einsum("tk,tk->t", tilted * squared, by) for by in (offsets**0, offsets, squared))
        out.T[:] = nodes, largest + np.log(mass), mean, second, third, fourth - 3 * second**2
        moments += counts.sum() * np.array([(shares @ points**2) ** 2, shares @ points**4, shares @ points**6])
    # Where the squares hardly vary, as with two values of equal chance, there is nothing to condition on.
    jump = moments[2] / moments[1]
    return Law(table, max(moments[1] - moments[0], len(residual) / 2) / jump**2, jump)
