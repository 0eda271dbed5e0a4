"""Many questions about the columns of one table, as a search for a graph asks them."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from pycit._base import child_seed
from pycit._data import as_sample, check_names
from pycit._engine import as_seed
from pycit._learners import FitCache, shared_fits
from pycit.analysis.keywords import check_keywords, check_method, pop_data_keywords
from pycit.methods import SPECS, TESTS


def check_test(method: Any, options: Mapping[str, Any]) -> str:
    """Return the test's name, or raise for options that it, or a search, cannot take."""
    method = check_method(method, "method")
    check_keywords(options, [method])
    if options.get("margin") is not None or options.get("unlabeled") is not None:
        raise ValueError("A search for a graph takes neither margin= nor unlabeled=.")
    return method


class Questions:
    """An answer depends on the question alone: not on its order of names, nor on those asked before."""

    def __init__(self, columns: Mapping[Hashable, Any], method: str, rng: Any, options: Mapping[str, Any]) -> None:
        self._method, self._options, self.seed = check_test(method, options), dict(options), as_seed(rng)
        self._reading = dict(pop_data_keywords(self._options))
        if isinstance(cluster := self._reading["cluster"], str):
            check_names([cluster], columns, "cluster")
            self._reading["cluster"] = columns[cluster]
        self._columns = list(columns.items())
        self._places = {name: place for place, name in enumerate(columns)}
        self._fits = FitCache()
        self._answers: dict[tuple[int, ...], tuple[float, int]] = {}

    def ask(self, first: Hashable, second: Hashable, given: Iterable[Hashable]) -> tuple[float, int]:
        """Return the p-value and the number of rows tested."""
        given = set(given)
        check_names([first, second, *given], self._places, "data")
        if first == second or first in given or second in given:
            raise ValueError(f"{first!r} and {second!r} must differ, and neither may be conditioned on.")
        key = tuple(p for names in ((first, second), given) for p in sorted(map(self._places.__getitem__, names)))
        if key not in self._answers:
            x, y, z = (self._table(places) for places in (key[:1], key[1:2], key[2:]))
            # An edge has no direction, so a test that has one is run both ways and combined by Bonferroni's rule.
            roles = [(x, y)] if SPECS[self._method].symmetric else [(x, y), (y, x)]
            samples = [as_sample(*pair, z or None, **self._reading) for pair in roles]
            with shared_fits(self._fits):
                results = [TESTS[self._method](s, rng=child_seed(self.seed, *key), **self._options) for s in samples]
            self._answers[key] = min(1.0, len(results) * min(r.pvalue for r in results)), results[0].n_test
        return self._answers[key]

    def _table(self, places: Iterable[int]) -> dict[str, Any]:
        return {str(self._columns[place][0]): self._columns[place][1] for place in places}
