"""GCM for each of many features given the same covariates, in blocks of matrix products.

The default learner searches once, for y and for the curves that the features have in common, and its smoother serves
them all. A feature whose residual correlates with a fixed basis of curves and products, the probes, is regressed on
those too.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, islice, product

import numpy as np

from pycit._base import Array, Options
from pycit._data import Columns, Sample
from pycit._data.checks import MIN_ROWS
from pycit._engine.means import t_outcome
from pycit._engine.outcome import SMALLEST_PVALUE
from pycit._engine.row_order import canonical_order
from pycit._engine.slopes import effect_names, slope_estimand
from pycit._kernels.features import centre
from pycit._learners import Auto, FitPlan
from pycit._learners.fit import numbers
from pycit._nuisance.degenerate import check_not_determined
from pycit._nuisance.inferred import residual_design
from pycit._nuisance.panels import suggests_panel
from pycit.analysis.screens.hat_matrix import HatMatrix
from pycit.analysis.screens.response import Response, crossed_strata
from pycit.analysis.screens.terms import SHARED, LearnedTerms, rank_cosines, slopes_of, standardised
from pycit.results import Effect, Result
from pycit.results.analysis_stack import STACKED

# In a record's `template`: what becomes of a feature that the block does not test.
ALONE, CONSTANT, TOO_RARE = -1, -2, -3
LEAST_CARRIERS = 5  # as a single test asks of a class

_MAX_PROBES, _ROWS_A_PROBE = 200, 6
_PROBE_PENALTY = 1e-3  # for each row
_ONE_PROBE, _ALL_PROBES = 14.0, 3.0  # a squared t of one, and the normal score of their sum, that call for them all
_COMMON_CURVES = 3
_MOST_GAPS = 0.2  # of the rows; with more, those that are left may differ too much from the whole
_NEARLY_EXACT = 0.99  # an R-squared at which a shared smoother's own error could pass for the residual
# Autocorrelations at lag 1, in standard errors, that call for a look at the order. For x, by whether y is sorted.
_Y_IN_ORDER, _X_IN_ORDER = 2.6, {False: 1.5, True: 4.0}
_MAGNITUDES = 1e-20, 1e20  # beyond these, squares do not fit in single precision
_EXPLAINS_Y = 0.9  # multiplies `_NEARLY_EXACT` for the share of y's residual that a feature explains
_NEW_DIRECTION = 0.3  # the least degrees of freedom that a probe must add
_MOST_EDGE_FACTOR = 1.5


class Blocks:
    """`sample` has y and the covariates. `pilot` holds some of the features, columns x all the table's rows."""

    def __init__(self, sample: Sample, pilot: Array, options: Options) -> None:
        self._sample, self._alternative = sample, options.get("alternative", "two-sided")
        self._saddlepoint = options.get("reference", "auto") == "auto"
        self._y = sample.y.dense()[:, 0] - sample.y.dense().mean()
        z, order = sample.z.select(sample.z.informative), canonical_order(sample)
        smoother = HatMatrix.of_mean(len(z)).plus(slopes_of(z), 0.0)
        probes = _probes(z)
        if z.names:
            targets = np.vstack([self._y, _common_curves(self._usable(pilot), smoother, probes)])
            found = LearnedTerms.search(z, z.informative, targets, order)
            smoother = smoother.plus(found.features, found.penalty)
        smoother = smoother.merged()
        left_out = smoother.residuals(self._y[None])[0] / smoother.slack
        check_not_determined(sample.y, z, left_out[:, None])
        strata = crossed_strata(*(_trend(z, values, order) for values in (self._y, np.abs(left_out))))
        richer = smoother.with_part(_new_directions(smoother, probes)).merged()
        self._responses = [Response.of(self._y, each, strata) for each in (smoother, richer)]
        # Single precision halves the time, and errs by a millionth of a feature's spread.
        self._root, self._n_terms = richer.parts[0][0].astype(np.float32), len(smoother.parts[0][0])
        self._probe_sizes = (self._root[self._n_terms :] ** 2).sum(axis=1)
        self._r2_y = 1 - left_out @ left_out / (self._y @ self._y)
        self._ry = left_out[:, None]
        self._may_be_panel = not sample.design.declared and suggests_panel(sample.z, self._ry)
        self._y_lag = 0.0 if sample.design.declared else float(_lag_one_scores(left_out[None])[0])

    def _usable(self, features: Array) -> Array:
        features = features.compress(self._sample.kept, axis=1)
        return features[_centred(features)[0] == 0]

    def test(self, features: Array) -> Array:
        """One record for each of the `features` (columns x all the table's rows), which are overwritten."""
        from scipy.special import ndtr

        features = features.compress(self._sample.kept, axis=1) if self._sample.n_dropped else features
        gaps = np.isnan(features) if np.isnan(features.sum()) else None
        records = np.zeros(len(features), STACKED)
        records["template"], n_gaps = _centred(features)
        usable = records["template"] == 0
        features[~usable] = 0
        totals = np.einsum("kn,kn->k", features, features)
        residuals, curved = self._residuals(features, totals)
        with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit, which is left to a test of its own
            for level, response in enumerate(self._responses):
                whole = usable & (curved == level) & (n_gaps == 0)
                records[whole] = response.test(residuals if whole.all() else residuals[whole], self._saddlepoint)
                for j in np.flatnonzero(usable & (curved == level) & (n_gaps > 0)):
                    assert gaps is not None
                    records[j] = response.test_with_gaps(features[j], gaps[j], self._y, self._saddlepoint)[0]
            records["r2_x"] = 1 - records["r2_x"] / totals
        explained = (records["estimate"] * records["sd_x"] / self._responses[0].unit) ** 2
        records["template"][usable & ~(np.maximum(records["r2_x"], explained / _EXPLAINS_Y) < _NEARLY_EXACT)] = ALONE
        records["template"][self._dependent(residuals, usable)] = ALONE
        sides = {"greater": [1], "less": [-1], "two-sided": [1, -1]}[self._alternative]
        tails = [ndtr(-side * records["statistic"]) for side in sides]
        records["pvalue"] = np.clip(len(sides) * np.min(tails, axis=0), SMALLEST_PVALUE, 1)
        return records

    def _residuals(self, features: Array, totals: Array) -> tuple[Array, Array]:
        """And which of the features, whose sums of squares these are, were also regressed on the probes."""
        terms, probes = np.split(features.astype(np.float32) @ self._root.T, [self._n_terms], axis=1)
        noise = (totals - np.square(terms, dtype=float).sum(axis=1)) / self._responses[0].smoother.slack.sum()
        scores = np.square(probes, dtype=float) / self._probe_sizes / np.maximum(noise, 1e-9 * totals + 1e-300)[:, None]
        in_all = scores.sum(axis=1) > probes.shape[1] + _ALL_PROBES * np.sqrt(2 * probes.shape[1])
        curved = in_all | (scores.max(axis=1, initial=0) > _ONE_PROBE)
        fitted = terms @ self._root[: self._n_terms]
        fitted[curved] += probes[curved] @ self._root[self._n_terms :]
        return features - fitted, curved

    def _dependent(self, residuals: Array, usable: Array) -> list[int]:
        """The features for which a single test would take the rows as a panel or a series."""
        if self._may_be_panel:
            suspects = usable
        elif abs(self._y_lag) >= _Y_IN_ORDER:
            steps = np.diff(self._y)
            bar = _X_IN_ORDER[bool((steps >= 0).all() or (steps <= 0).all())]
            suspects = usable & (_lag_one_scores(residuals) * np.sign(self._y_lag) > bar)
        else:
            return []
        return [
            j
            for j in np.flatnonzero(suspects).tolist()
            if residual_design(replace(self._sample, x=numbers(residuals[j])), residuals[j, :, None], self._ry)
        ]

    def templates(self, seed: int) -> list[Result]:
        """What the rows' results have in common, for the studentised mean and for the saddlepoint."""
        sample = self._sample
        effect = Effect(slope_estimand(sample.y), 0.0, 0.0)
        usual = replace(t_outcome(0.0, self._alternative, np.inf), effect=effect, diagnostics={"r2_y": self._r2_y})
        reference = "saddlepoint, as the scores are skewed or sparse"
        settings = {"split": "each row predicted from other rows"}
        settings |= dict.fromkeys(("x given z", "y given z"), SHARED)
        if sample.y.levels[0]:
            settings["coding"] = effect_names(sample.y)[0]
        return [
            outcome.as_result("gcm", "Generalised covariance measure (GCM)", sample, (len(sample),) * 2, seed, settings)
            for outcome in (usual, replace(usual, statistic_name="normal score of the mean", reference=reference))
        ]


def _trend(z: Columns, values: Array, order: Array) -> Array:
    """Fitted for prediction, so that a row's stratum owes little to its own noise."""
    if not z.names:
        return np.ones(len(values))
    return Auto().for_prediction().fit(z.take(order), numbers(values[order]), FitPlan(0)).predict(z)[:, 0]


def _lag_one_scores(series: Array) -> Array:
    lagged, squares = np.einsum("kn,kn->k", series[:, 1:], series[:, :-1]), np.einsum("kn,kn->k", series, series)
    return lagged / (squares + 1e-300) * np.sqrt(series.shape[1])


def _centred(features: Array) -> tuple[Array, Array]:
    """Centre in place. Return why each cannot be tested in a block, or 0; and its number of gaps."""
    facts, n = np.empty((len(features), 4)), features.shape[1]
    centre(features, facts)
    n_gaps, width, n_carriers, magnitude = facts.T
    alone = (n_gaps > min(_MOST_GAPS * n, n - MIN_ROWS)) | ~(magnitude < _MAGNITUDES[1])
    small = (width < _MAGNITUDES[0]) | (width < 1e-12 * magnitude)
    return np.select(
        [alone, width == 0, small, n_carriers < LEAST_CARRIERS], [ALONE, CONSTANT, ALONE, TOO_RARE]
    ), n_gaps


def _probes(z: Columns) -> Array:
    """General curves and products in the covariates, the coarsest first, as many as the rows allow."""
    lines = np.clip(slopes_of(z), -5, 5)
    curved = [line for line in lines if len(np.unique(line)) > 2]
    cosines = [rank_cosines(line, range(1, 9)) for line in curved]

    def in_order() -> Iterator[Array]:
        yield from (line * line for line in curved)
        yield from (row for own in cosines for row in own[:3])
        yield from (a * b for a, b in combinations(lines, 2))
        yield from (row for degree in range(3, 8) for own in cosines for row in own[degree : degree + 1])
        for top in range(3):
            for a, b in combinations(cosines, 2):
                pairs = product(range(min(top + 1, len(a))), range(min(top + 1, len(b))))
                yield from (a[i] * b[j] for i, j in pairs if max(i, j) == top)
            yield from (
                line * row
                for line in lines
                if len(np.unique(line)) == 2
                for own in cosines
                for row in own[top : top + 1]
            )

    found = list(islice(in_order(), min(_MAX_PROBES, len(z) // _ROWS_A_PROBE)))
    return standardised(np.array(found).reshape(-1, len(z)))


def _new_directions(smoother: HatMatrix, probes: Array) -> Array:
    """The root that the probes add, without those that the smoother all but spans."""
    if not len(probes):
        return probes
    root = smoother.extension(probes, _PROBE_PENALTY * probes.shape[1])[0]
    return root[np.einsum("kn,kn->k", root, root) > _NEW_DIRECTION]


def _common_curves(features: Array, smoother: HatMatrix, probes: Array) -> Array:
    """The combinations of the features that go with the probes more than noise could (Marchenko and Pastur's edge)."""
    residuals = standardised(smoother.residuals(features))
    loads = residuals @ _new_directions(smoother, probes).T
    if not loads.size:
        return features[:0]
    left, singular, _ = np.linalg.svd(loads, full_matrices=False)
    combined = left.T[:_COMMON_CURVES] @ residuals
    # Features that are correlated with each other have a larger edge.
    edge = (np.sqrt(loads.shape).sum() + 1) * np.minimum(combined.std(axis=1), _MOST_EDGE_FACTOR)
    return combined[singular[:_COMMON_CURVES] > edge]
