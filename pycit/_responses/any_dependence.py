"""`omnibus` for censored times: functions of x in the hazard, alone or times a function of time or of z."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from math import inf, log
from typing import NamedTuple, cast

import numpy as np

from pycit._base import Array, cached
from pycit._chunks import row_tiles
from pycit._data import Columns
from pycit._engine import Outcome, Scores, studentised_mean
from pycit._engine.omnibus.conclusion import Found, describing
from pycit._engine.omnibus.findings import MOST_FINDINGS
from pycit._engine.omnibus.functions import Number, finest_degree, polynomials
from pycit._engine.omnibus.modifiers import Modifiers
from pycit._engine.omnibus.pooling import normal_score
from pycit._engine.omnibus.search import LISTED, MOST_EXAMINED, SCREEN_ERROR, TILE_ROWS, adjusted
from pycit._engine.omnibus.sides import Function
from pycit._engine.omnibus.together import sum_of_squares
from pycit._engine.omnibus.wording import along, direction, group_names, height, where
from pycit._engine.residuals import with_first_levels
from pycit._kernels.spearman import centred_ranks
from pycit._nuisance import Fits
from pycit._product_law import FAR_TAIL
from pycit._responses.hazard import Hazard
from pycit._responses.ratios import Problem, RatioScores
from pycit._responses.working import Working, summed
from pycit.results.omnibus import Component, Ledger
from pycit.results.omnibus_plots import Profile

# Shares of the level: a constant hazard ratio, one that changes with time, curves in x, and one that changes with z.
_SLOPES, _TIMED, _CURVED, _MODIFIED = 0.55, 0.18, 0.15, 0.12
_TOGETHER = 0.4  # of the slopes' share, where there are three or more
_HALVING_EVENTS = 15  # the finer parts have half their weight at so few events among the rows that carry x
_MOST_DEGREES, _MOST_FUNCTIONS = 4, 40  # of one column, and of all
_MAX_MODIFIED = 20_000


class _Part(NamedTuple):
    """A function of x by number, or None for all the slopes together; a degree in time; perhaps a modifier."""

    x: int | None
    degree: int
    modifier: int | None
    weight: float


class _Tested(NamedTuple):
    part: _Part
    outcome: Outcome

    @property
    def adjusted(self) -> float:
        return adjusted(self.outcome.pvalue, self.part.weight)


def from_hazard(fits: Fits) -> Outcome:
    functions = list(_plain_functions(fits.split.sample.x))
    problem = Problem(fits, Hazard, lambda x, mean: _curves(x, mean, functions))
    search = _Search(problem, problem.at_null(), functions, Modifiers(fits.split.test.z, []))
    if not (examined := search.examined()):
        return Outcome(0.0, "not computed", 1.0, "not needed", "two-sided")
    best = min(examined, key=lambda each: (each.adjusted, -abs(each.outcome.statistic)))
    return Found(
        best.outcome.statistic,
        f"{best.outcome.statistic_name} of the strongest part",
        best.adjusted,
        f"{best.outcome.reference}; Sidak's adjustment for {len(search.parts):,} weighted parts",
        "two-sided",
        reference_law=best.outcome.reference_law,
        residuals=(search.scores(0).left[:, : search.n_plain], search.scores(0).right),
        findings=search.components(best) if describing.get() else (),
        profile=search.profile(best.part) if describing.get() else None,
        ledger=search.ledger(examined),
    )


def _plain_functions(x: Columns) -> Iterator[Function]:
    """In the order of `with_first_levels`."""
    firsts = []
    for name, levels, values in zip(x.names, x.levels, x.values.T, strict=True):
        share = 1 / len(x.names) / (len(levels) if levels and len(levels) > 2 else 1)
        if levels:
            yield from (Function(name, 1, str(level), share, plain=True) for level in levels[1:])
            firsts += [Function(name, 1, str(levels[0]), share, plain=True)] * (len(levels) > 2)
        else:
            two_valued = ((values == values.min()) | (values == values.max())).all()
            yield Function(name, 1, f"{values.max():g}" if two_valued else None, share, plain=True)
    yield from firsts


def _curves(x: Columns, mean: Callable[[], Array], functions: list[Function]) -> Array:
    """Polynomials in the ranks of each number's residual. They are added to `functions`."""
    numbers, rows = [j for j, function in enumerate(functions) if function.level is None], [np.empty((0, len(x)))]
    if numbers:
        dense, degree = x.dense(), min(_MOST_DEGREES, max(2, _MOST_FUNCTIONS // len(numbers)))
        residuals = dense - mean()
    for j in numbers:
        number = Number.of(dense[:, j], residuals[:, j])
        rows.append(polynomials(number.scores, min(degree, number.degree)))
        functions += [functions[j]._replace(degree=d + 1, plain=False) for d in range(len(rows[-1]))]
    return np.concatenate(rows).T


class _Search:
    """As for any other y: all the parts are screened as if the rows were independent, and the best are tested."""

    def __init__(self, problem: Problem, working: Working, functions: list[Function], modifiers: Modifiers) -> None:
        self._problem, self._working, self._functions, self._modifiers = problem, working, functions, modifiers
        self.n_plain = sum(function.plain for function in functions)
        self._scores: dict[int, Scores] = {}
        hazard = cast(Hazard, problem.response)
        times = hazard.y[hazard.events]
        self._in_time = polynomials(
            centred_ranks(times) / len(times), min(_MOST_DEGREES - 1, finest_degree(len(times)) - 1)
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
        plain, factors = self.scores(0).mapped(lambda left: left[:, : self.n_plain]), self._in_time[degree - 1]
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
    def parts(self) -> list[_Part]:
        left, functions = self.scores(0).left, self._functions
        squares = np.einsum("nk,nk->k", left, left)
        used = [(j, function) for j, function in enumerate(functions) if squares[j]]
        plain = [(j, function.share) for j, function in used if function.plain]
        if not plain:
            return []
        # A normal x has a kurtosis of 3; a rare one is carried by that many times fewer rows.
        sparsity = min(len(left) * ((left[:, j] ** 2 / squares[j]) ** 2).sum() / 3 for j, _ in plain)
        events = np.count_nonzero(self.scores(0).sample.y.values > 0) / max(sparsity, 1.0)
        trust, together = events / (events + _HALVING_EVENTS), _TOGETHER * (len(plain) > 2)
        terms = self._modifiers.terms if len(plain) * len(self._modifiers.terms) <= _MAX_MODIFIED else []
        families = [
            (_SLOPES * (1 - together), [_Part(j, 0, None, share) for j, share in plain]),
            (_SLOPES * together, [_Part(None, 0, None, 1.0)]),
            (
                trust * _TIMED,
                [_Part(j, d, None, share / d**2) for j, share in plain for d in range(1, len(self._in_time) + 1)],
            ),
            (trust * _CURVED, [_Part(j, 0, None, f.share / max(f.degree, 2) ** 2) for j, f in used if not f.plain]),
            (
                trust * _MODIFIED,
                [_Part(j, 0, k, share * term.weight) for j, share in plain for k, term in enumerate(terms)],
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
    def _screened(self) -> Array:
        """Each part's sum, over the root of the mean of its squares and of their like for independent factors."""
        from scipy.special import chdtrc, ndtri

        alone, n = [], len(self.scores(0).left)
        sums, squares = np.zeros((2, len(self._modifiers.terms), self.n_plain))
        for degree in range(len(self._in_time) + 1):
            summands = self.scores(degree).summands
            values, left = summands.matrix(), summands.weighted(summands.left)
            independent = np.einsum("nk,nk->k", left, left) * np.mean(summands.right**2) + 1e-300
            alone.append(values.sum(axis=0) / np.sqrt((np.einsum("nk,nk->k", values, values) + independent) / 2))
            if not degree and any(part.modifier is not None for part in self.parts):
                squares += independent[: self.n_plain]
                for rows in row_tiles(n, TILE_ROWS):
                    modifiers, some = self._modifiers.at(rows), values[rows, : self.n_plain]
                    sums += modifiers @ some
                    squares += (modifiers * modifiers) @ (some * some)
        slopes, modified = alone[0][: self.n_plain], sums / np.sqrt(squares / 2 + 1e-300)
        together = -ndtri(chdtrc(self.n_plain, slopes @ slopes) / 2 + 1e-300)
        return np.array(
            [
                together if p.x is None else alone[p.degree][p.x] if p.modifier is None else modified[p.modifier, p.x]
                for p in self.parts
            ]
        )

    def _ranked(self) -> list[tuple[float, _Part]]:
        """The logarithm of each part's screened p-value over its weight, least first."""
        from scipy.special import log_ndtr

        logs = log_ndtr(-np.abs(self._screened)) + np.log([2 / part.weight for part in self.parts])
        return [(logs[k], self.parts[k]) for k in np.argsort(logs, kind="stable")]

    def test(self, part: _Part) -> _Tested:
        if part.x is None:
            return _Tested(part, sum_of_squares(self.scores(0).mapped(lambda left: left[:, : self.n_plain])))
        j, factor = part.x, 1.0 if part.modifier is None else self._modifiers.one(part.modifier)[:, None]
        scores = self.scores(part.degree).mapped(lambda left: left[:, [j]] * factor)
        return _Tested(part, studentised_mean(replace(scores, residuals=(scores.left, scores.right)), "two-sided"))

    def examined(self) -> list[_Tested]:
        """In the screen's order until the next part is unlikely to win; and the best slope in any case."""
        found, best, ranked = {}, inf, self._ranked() if self.parts else []
        for screened, part in ranked[:MOST_EXAMINED]:
            if screened > best + log(SCREEN_ERROR):
                break
            found[part] = self.test(part)
            best = min(best, log(found[part].outcome.pvalue / part.weight))
        for part in islice((part for _, part in ranked if part.x is not None and self._is_slope(part)), 1):
            found[part] = found.get(part) or self.test(part)
        return list(found.values())

    def _is_slope(self, part: _Part) -> bool:
        return not part.degree and part.modifier is None and (part.x is None or self._functions[part.x].plain)

    def components(self, best: _Tested) -> tuple[Component, ...]:
        """A constant ratio also shows in the other parts, so those are listed only if they hold at its estimate too."""
        found = {self._topic(best.part): best}
        if best.adjusted <= LISTED:
            net = _Search(self._problem, self._problem.estimated[0], self._functions, self._modifiers)
            vars(net)["parts"] = self.parts
            slopes = [part for screened, part in self._ranked() if screened < log(LISTED) and self._is_slope(part)]
            others = [part for screened, part in net._ranked() if screened < log(LISTED) and not self._is_slope(part)]
            for part in [*slopes[:MOST_FINDINGS], *others[:MOST_EXAMINED]]:
                if len(found) < MOST_FINDINGS and self._topic(part) not in found:
                    whole = self.test(part)
                    again = whole if part in slopes else net.test(part)
                    if (
                        max(whole.adjusted, again.adjusted) <= LISTED
                        and whole.outcome.statistic * again.outcome.statistic > 0
                    ):
                        found[self._topic(part)] = whole
        rows = [
            Component(
                self._words(each),
                each.outcome.statistic,
                each.outcome.pvalue,
                each.part.weight,
                max(each.adjusted, best.adjusted),
            )
            for each in found.values()
        ]
        return rows[0], *sorted(rows[1:], key=lambda row: row.pvalue_adjusted)

    def _strongest_slope(self) -> int:
        slopes = [
            (abs(z), p.x)
            for z, p in zip(self._screened, self.parts, strict=True)
            if p.x is not None and self._is_slope(p)
        ]
        return max(slopes)[1]

    def _topic(self, part: _Part) -> tuple[str, bool, bool, int | None]:
        function = self._functions[self._strongest_slope() if part.x is None else part.x]
        return function.name, function.degree > 1, part.degree > 0, part.modifier

    def _words(self, tested: _Tested) -> str:
        part, positive = tested.part, tested.outcome.statistic > 0
        if part.x is None:
            return self._words(self.test(part._replace(x=self._strongest_slope())))
        x = self._functions[part.x]
        ratio = f"the hazard ratio {f'of {x.name}' if x.level is None else where(x)}"
        if part.modifier is not None:
            return f"{ratio} {along(self._modifiers.terms[part.modifier], self._modifiers.sources, positive)}"
        if part.degree:
            return f"{ratio} {'changes' if part.degree > 1 else direction(positive)} with time"
        if x.level is not None or x.degree == 2:
            place = f"at both ends of {x.name}" if x.level is None else where(x)
            return f"the hazard is {height(positive)} {place}"
        return f"the hazard {'rises and falls' if x.degree > 2 else direction(positive)} with {x.name}"

    def profile(self, part: _Part) -> Profile:
        """The excess of events along x; or, for a change with time, x among the events along time."""
        scores, j = self.scores(0), self._strongest_slope() if part.x is None else part.x
        sample, function = scores.sample, self._functions[j]
        weights, column = sample.design.weights, sample.x.names.index(function.name)
        independent = sample.design.units is None and weights is None
        if part.degree:
            times = sample.y.values[:, 0]
            events, name = times > 0, function.name + ("" if function.level is None else f" = {function.level}")
            labels = (
                "Share of the events that have happened",
                f"{name} in those with an event, less its mean in the risk set",
            )
            along_time = centred_ranks(times[events]) / np.count_nonzero(events) + 0.5
            residuals = (scores.left[:, j] + cast(RatioScores, scores).remainder[:, j, 0])[events]  # type: ignore[index]
            return Profile(
                along_time, residuals, None if weights is None else weights[events], None, *labels, (), (), independent
            )
        upper, groups = None, tuple[str, ...]()
        if part.modifier is not None:
            upper = self._modifiers.one(part.modifier) > 0
            groups = group_names(self._modifiers.terms[part.modifier], self._modifiers.sources)
        levels, labels = tuple(map(str, sample.x.levels[column] or ())), (function.name, "Events less those expected")
        return Profile(
            sample.x.values[:, column], scores.right[:, 0], weights, upper, *labels, levels, groups, independent
        )

    def ledger(self, examined: list[_Tested]) -> Ledger:
        single = [k for k, part in enumerate(self.parts) if part.x is not None]
        parts = [self.parts[k] for k in single]
        places = np.array([(p.x, p.degree, -1 if p.modifier is None else p.modifier) for p in parts])
        weights, slopes = np.array([part.weight for part in parts]), np.array(list(map(self._is_slope, parts)))
        weights[slopes] *= 1 + (1 - weights.sum()) / weights[slopes].sum()
        names = (
            [function.identity for function in self._functions],
            range(len(self._in_time) + 1),
            self._modifiers.names(),
        )
        exact = {
            (t.part.x, t.part.degree, t.part.modifier): (normal_score(t.outcome), self._words(t))
            for t in examined
            if t.part.x is not None
        }
        return Ledger.of(names, places, self._screened[single], weights, exact)
