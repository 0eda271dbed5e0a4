"""Many questions about the columns of one table, as a search for a graph asks them."""

from collections.abc import Hashable, Iterable, Mapping
from math import sqrt
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from pycit._base import Array, child_seed, warn
from pycit._data import as_sample, check_names
from pycit._data.checks import MIN_ROWS, complete_rows
from pycit._data.containers import UserData, read_column
from pycit._data.copies import CONSTANT, find_originals
from pycit._learners import NuisanceStore, shared_fits
from pycit._nuisance import as_seed
from pycit.analysis.keywords import check_keywords, check_method, pop_data_keywords
from pycit.methods import SPECS, TESTS
from pycit.results import Result

_SMALLEST_PVALUE = 1e-300

Places = tuple[int, ...]  # of the two columns that are tested, and then of those that are given


class Answer(NamedTuple):
    pvalue: float
    n_rows: int = 0
    correlation: float | None = None  # of the residuals, where the test has them


_NO_EDGE, _EDGE = Answer(1.0, correlation=0.0), Answer(_SMALLEST_PVALUE, correlation=1.0)


def check_test(method: Any, options: Mapping[str, Any]) -> str:
    """Return the test's name, or raise for options that it, or a search, cannot take."""
    method = check_method(method, "method")
    check_keywords(options, [method])
    if options.get("margin") is not None or options.get("unlabeled") is not None:
        raise ValueError("A search for a graph takes neither margin= nor unlabeled=.")
    return method


class Questions:
    """An answer depends on the question alone: not on its order of names, nor on those asked before."""

    def __init__(self, columns: Mapping[Hashable, UserData], method: str, rng: Any, options: Mapping[str, Any]) -> None:
        self._method, self._options, self.seed = check_test(method, options), dict(options), as_seed(rng)
        self._reading = dict(pop_data_keywords(self._options))
        if isinstance(cluster := self._reading["cluster"], str):
            check_names([cluster], columns, "cluster")
            self._reading["cluster"] = columns[cluster]
        self._columns = list(columns.items())
        self._places = {name: place for place, name in enumerate(columns)}
        self._fits = NuisanceStore()
        self._answers: dict[Places, Answer] = {}
        self._warned: set[str] = set()

    def ask(self, first: Hashable, second: Hashable, given: Iterable[Hashable]) -> Answer:
        """Test whether two columns are independent given others."""
        return self._answer(self._key(first, second, given))

    def effect_size(self, first: Hashable, second: Hashable, given: Iterable[Hashable]) -> float:
        """Return the strength of the dependence, from 0 to 1."""
        key = self._key(first, second, given)
        pvalue, n_rows, correlation = self._answer(key)
        if correlation is None:
            correlation = self._resolve(key, "gcm", {}).correlation or 0.0
        if self._method == "gcm" or not n_rows:
            return correlation
        return max(correlation, min(1.0, -NormalDist().inv_cdf(pvalue / 2) / sqrt(n_rows)))

    def _key(self, first: Hashable, second: Hashable, given: Iterable[Hashable]) -> Places:
        given = set(given)
        check_names([first, second, *given], self._places, "data")
        if first == second or first in given or second in given:
            raise ValueError(f"{first!r} and {second!r} must differ, and neither may be conditioned on.")
        return tuple(p for names in ((first, second), given) for p in sorted(map(self._places.__getitem__, names)))

    def _answer(self, key: Places) -> Answer:
        if key not in self._answers:
            self._answers[key] = self._resolve(key, self._method, self._options)
        return self._answers[key]

    def _resolve(self, key: Places, method: str, options: Mapping[str, Any]) -> Answer:
        try:
            return self._test(key, method, options)
        except ValueError:
            if (answer := self._without_a_test(key, method, options)) is None:
                raise
            return answer

    def _test(self, key: Places, method: str, options: Mapping[str, Any]) -> Answer:
        x, y, z = (self._table(places) for places in (key[:1], key[1:2], key[2:]))
        # An edge has no direction, so a test that has one is run both ways and combined by Bonferroni's rule.
        roles = [(x, y)] if SPECS[method].symmetric else [(x, y), (y, x)]
        samples = [as_sample(*pair, z or None, **self._reading) for pair in roles]
        with shared_fits(self._fits):
            results = [TESTS[method](sample, rng=child_seed(self.seed, *key), **options) for sample in samples]
        pvalue = min(1.0, len(results) * min(result.pvalue for result in results))
        return Answer(pvalue, results[0].n_test, _correlation(results[0]))

    def _without_a_test(self, key: Places, method: str, options: Mapping[str, Any]) -> Answer | None:
        """Answer a refused question in the way that harms the rest of the graph least; None for any other fault."""
        names = [repr(self._columns[place][0]) for place in key]
        pair = f"{names[0]} and {names[1]}"
        n_rows, originals = self._originals(key[:2])
        if n_rows < MIN_ROWS:
            return self._say(f"{pair} are seen together in {n_rows} rows, too few to test, so get no edge.", _NO_EDGE)
        if CONSTANT in originals:
            name = names[originals.index(CONSTANT)]
            return self._say(f"{name} is constant in the rows of a test, so gets no edge from it.", _NO_EDGE)
        if originals[1] == 0:
            return self._say(f"{pair} are the same column, up to units or labels. Both stay in the graph.", _EDGE)
        n_complete, originals = self._originals(key)
        # Given its copy, a column is independent of everything, and both would lose all their edges.
        others = tuple(place for place, original in zip(key[2:], originals[2:], strict=False) if original not in (0, 1))
        if n_complete >= MIN_ROWS and others != key[2:]:
            return self._say(
                "A copy of a tested column was not conditioned on.", self._resolve(key[:2] + others, method, options)
            )
        if n_complete < n_rows:
            alone = self._resolve(key[:2], method, options)
            return self._say(f"Too few complete rows to test {pair} given some columns; they were not given.", alone)
        return None

    def _originals(self, places: Places) -> tuple[int, list[int]]:
        """Return the number of complete rows, and which columns are constant or copies in them."""
        blocks = [read_column(column, name) for name, column in self._table(places).items()]
        kept = complete_rows(blocks)[0]
        if (n_rows := int(kept.sum())) < MIN_ROWS:
            return n_rows, []
        blocks = [block.take(kept) for block in blocks]
        values = [block.values.astype(float) for block in blocks]
        return n_rows, find_originals(values, [len(block.labels or ()) for block in blocks])

    def _say(self, message: str, answer: Answer) -> Answer:
        if message not in self._warned:
            self._warned.add(message)
            warn(message)
        return answer

    def _table(self, places: Iterable[int]) -> dict[str, UserData]:
        return {str(self._columns[place][0]): self._columns[place][1] for place in places}


def _correlation(result: Result) -> float | None:
    """Return the root mean square of the residuals' canonical correlations: for two numbers, their correlation."""
    if result.residuals is None:
        return None
    x, y = map(_orthonormal, result.residuals)
    return min(1.0, float(np.linalg.norm(x.T @ y)) / sqrt(min(x.shape[1], y.shape[1])))


def _orthonormal(residuals: Array) -> Array:
    columns = residuals.reshape(len(residuals), -1)
    return np.linalg.qr(columns - columns.mean(axis=0))[0]
