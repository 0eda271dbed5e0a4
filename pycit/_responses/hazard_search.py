"""The parts of `omnibus` for censored times, and the few that are worth an exact p-value."""

from dataclasses import replace
from itertools import islice
from math import inf, log
from typing import cast

import numpy as np

from pycit._base import Array, cached
from pycit._chunks import row_tiles
from pycit._engine import Scores, studentised_mean
from pycit._engine.omnibus.functions import finest_degree, polynomials
from pycit._engine.omnibus.modifiers import Modifiers
from pycit._engine.omnibus.search import MOST_EXAMINED, SCREEN_ERROR, TILE_ROWS, Part, Tested
from pycit._engine.omnibus.sides import Function
from pycit._engine.omnibus.together import sum_of_squares
from pycit._engine.residuals import with_first_levels
from pycit._kernels.spearman import centred_ranks
from pycit._product_law import FAR_TAIL
from pycit._responses.hazard import Hazard
from pycit._responses.ratios import Problem
from pycit._responses.working import Working, summed

# Shares of the level: a constant hazard ratio, one that changes with time, curves in x, and one that changes with z.
_SLOPES, _TIMED, _CURVED, _MODIFIED = 0.55, 0.18, 0.15, 0.12
_TOGETHER = 0.4  # of the slopes' share, where there are three or more
_HALVING_EVENTS = 15  # the finer parts have half their weight at so few events among the rows that carry x
_MOST_DEGREES_IN_TIME = 3
_MAX_MODIFIED = 20_000  # parts


class HazardSearch:
    """As for any other y, all the parts are screened as if the rows were independent, and the best are tested.

    A part's `y` is the degree of a polynomial in the rank of time.
    """

    def __init__(self, problem: Problem, working: Working, functions: list[Function], modifiers: Modifiers) -> None:
        self._problem, self._working, self.functions, self.modifiers = problem, working, functions, modifiers
        self.n_plain = sum(function.plain for function in functions)
        self._scores: dict[int, Scores] = {}
        hazard = cast(Hazard, problem.response)
        times = hazard.y[hazard.events]
        self.in_time = polynomials(
            centred_ranks(times) / len(times), min(_MOST_DEGREES_IN_TIME, finest_degree(len(times)) - 1)
        )

    def scores(self, degree: int) -> Scores:
        """Of all the functions; or, times a polynomial in the rank of time, of the plain ones."""
        if degree not in self._scores:
            self._scores[degree] = self._timed(degree) if degree else self._untimed()
        return self._scores[degree]

    def _untimed(self) -> Scores:
        scores = self._problem.scores(self._working, self._working.terms(), FAR_TAIL)
        scores, x = self._problem.at_test_rows(scores), scores.sample.x
        width = x.dense_width
        return scores.mapped(lambda left: np.hstack([with_first_levels(left[:, :width], x), left[:, width:]]))

    def _timed(self, degree: int) -> Scores:
        plain, factors = self.scores(0).mapped(lambda left: left[:, : self.n_plain]), self.in_time[degree - 1]
        x, parts = plain.sample.x, []
        for response, predictor, residuals in self._working.periods:
            assert isinstance(response, Hazard)
            own, factors = np.split(factors, [len(response.events)])
            parts.append(response.terms(predictor, residuals[:, : x.dense_width], in_time=own))
        terms, rows = summed(iter(parts)), self._problem.test_rows
        right = terms.residuals[rows, None]
        remainder = with_first_levels(terms.scores[rows], x) - plain.left * right
        return replace(plain, right=right, residuals=(plain.left, right), remainder=remainder[:, :, None])  # type: ignore[call-arg]

    @cached
    def parts(self) -> list[Part]:
        left, functions = self.scores(0).left, self.functions
        squares = np.einsum("nk,nk->k", left, left)
        used = [(j, function) for j, function in enumerate(functions) if squares[j]]
        plain = [(j, function.share) for j, function in used if function.plain]
        if not plain:
            return []
        # A normal x has a kurtosis of 3; a rare one is carried by that many times fewer rows.
        sparsity = min(len(left) * ((left[:, j] ** 2 / squares[j]) ** 2).sum() / 3 for j, _ in plain)
        events = np.count_nonzero(self.scores(0).sample.y.values > 0) / max(sparsity, 1.0)
        trust, together = events / (events + _HALVING_EVENTS), _TOGETHER * (len(plain) > 2)
        terms = self.modifiers.terms if len(plain) * len(self.modifiers.terms) <= _MAX_MODIFIED else []
        families = [
            (_SLOPES * (1 - together), [Part(j, 0, None, share) for j, share in plain]),
            (_SLOPES * together, [Part(plain[0][0], 0, None, 1.0, together=True)]),
            (
                trust * _TIMED,
                [Part(j, d, None, share / d**2) for j, share in plain for d in range(1, len(self.in_time) + 1)],
            ),
            (trust * _CURVED, [Part(j, 0, None, f.share / max(f.degree, 2) ** 2) for j, f in used if not f.plain]),
            (
                trust * _MODIFIED,
                [Part(j, 0, k, share * term.weight) for j, share in plain for k, term in enumerate(terms)],
            ),
        ]
        families = [(share, parts) for share, parts in families if share and parts]
        total = sum(share for share, _ in families)
        scales = [share / total / sum(part.weight for part in parts) for share, parts in families]
        return [
            part._replace(weight=part.weight * scale)
            for scale, (_, parts) in zip(scales, families, strict=True)
            for part in parts
        ]

    @cached
    def screened(self) -> Array:
        """Each sum, over the root of the mean of two variances: its squares', and that of independent factors."""
        from scipy.special import chdtrc, ndtri

        alone, n = [], len(self.scores(0).left)
        sums, squares = np.zeros((2, len(self.modifiers.terms), self.n_plain))
        for degree in range(len(self.in_time) + 1):
            summands = self.scores(degree).summands
            values, left = summands.matrix(), summands.weighted(summands.left)
            independent = np.einsum("nk,nk->k", left, left) * np.mean(summands.right**2) + 1e-300
            alone.append(values.sum(axis=0) / np.sqrt((np.einsum("nk,nk->k", values, values) + independent) / 2))
            if not degree and any(part.modifier is not None for part in self.parts):
                squares += independent[: self.n_plain]
                for rows in row_tiles(n, TILE_ROWS):
                    modifiers, some = self.modifiers.at(rows), values[rows, : self.n_plain]
                    sums += modifiers @ some
                    squares += (modifiers * modifiers) @ (some * some)
        slopes, modified = alone[0][: self.n_plain], sums / np.sqrt(squares / 2 + 1e-300)
        together = -ndtri(chdtrc(self.n_plain, slopes @ slopes) / 2 + 1e-300)
        return np.array(
            [
                together if p.together else alone[p.y][p.x] if p.modifier is None else modified[p.modifier, p.x]
                for p in self.parts
            ]
        )

    @cached
    def ranked(self) -> list[tuple[float, Part]]:
        """The logarithm of each part's screened p-value over its weight, least first."""
        from scipy.special import log_ndtr

        logs = log_ndtr(-np.abs(self.screened)) + np.log([2 / part.weight for part in self.parts])
        return [(logs[k], self.parts[k]) for k in np.argsort(logs, kind="stable")]

    def test(self, part: Part) -> Tested:
        if part.together:
            slopes = self.scores(0).mapped(lambda left: left[:, : self.n_plain])
            return Tested(part._replace(x=self._strongest_slope()), sum_of_squares(slopes))
        j, factor = part.x, 1.0 if part.modifier is None else self.modifiers.one(part.modifier)[:, None]
        scores = self.scores(part.y).mapped(lambda left: left[:, [j]] * factor)
        return Tested(part, studentised_mean(replace(scores, residuals=(scores.left, scores.right)), "two-sided"))

    def examined(self) -> list[Tested]:
        """In the screen's order until the next part is unlikely to win; and the best slope in any case."""
        found, best, ranked = {}, inf, self.ranked if self.parts else []
        for screened, part in ranked[:MOST_EXAMINED]:
            if screened > best + log(SCREEN_ERROR):
                break
            found[part] = self.test(part)
            best = min(best, log(found[part].outcome.pvalue / part.weight))
        for part in islice((part for _, part in ranked if not part.together and self.is_slope(part)), 1):
            found[part] = found.get(part) or self.test(part)
        return list(found.values())

    def is_slope(self, part: Part) -> bool:
        return not part.y and part.modifier is None and self.functions[part.x].plain

    def _strongest_slope(self) -> int:
        pairs = zip(np.abs(self.screened), self.parts, strict=True)
        return max((size, part.x) for size, part in pairs if not part.together and self.is_slope(part))[1]

    def at_estimate(self) -> "HazardSearch":
        """The same parts and weights, in the model that has x's estimated constant ratio."""
        other = HazardSearch(self._problem, self._problem.estimated[0], self.functions, self.modifiers)
        vars(other)["parts"] = self.parts
        return other
