"""Many questions about the columns of one table, as a search for a graph asks them."""

from collections.abc import Hashable, Iterable
from math import hypot, sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from pycit._base import Array, Data, Options, Rng, collected_warnings, warn
from pycit._data import check_names
from pycit._data.checks import MIN_ROWS, complete_rows
from pycit._data.copies import CONSTANT, find_originals
from pycit._designs.series import TOO_PERSISTENT
from pycit._engine.omnibus.conclusion import without_findings
from pycit._engine.outcome import SMALLEST_PVALUE
from pycit._learners import NuisanceStore, shared_fits
from pycit._nuisance import as_seed
from pycit._nuisance.degenerate import check_classes
from pycit._parallel import single_threaded_blas
from pycit.adapters._strong_dependence import strong_dependence
from pycit.analysis.keywords import check_graph_test, pop_data_keywords
from pycit.analysis.rows import row_seed
from pycit.analysis.table import Table
from pycit.methods import SPECS, TESTS

Names = tuple[Hashable, ...]
Question = tuple[Names, Names, Names]  # the two sides that are tested, and what is given


class Answer(NamedTuple):
    pvalue: float
    n_rows: int = 0
    correlation: float | None = None  # of the residuals, where the test has them


NO_EDGE, _EDGE = Answer(1.0, correlation=0.0), Answer(SMALLEST_PVALUE, correlation=1.0)


class Search:
    """A test with its options, and what all the questions of one search share: fits, a seed, and each warning."""

    def __init__(self, method: str, rng: Rng, options: Options) -> None:
        self.method, self.seed = check_graph_test(method, options, "A search for a graph"), as_seed(rng)
        self._options = dict(options)
        self.reading = pop_data_keywords(self._options)
        self._fits = NuisanceStore()
        self._warned: set[str] = set()

    def answer(self, table: Table, question: Question, with_effect: bool = False) -> Answer:
        """It depends on the question alone, and not on those asked before."""
        with collected_warnings() as messages:
            answer = self._resolve(table, question, self.method, self._options)
            if with_effect and answer.correlation is None:
                answer = answer._replace(correlation=self._resolve(table, question, "gcm", {}).correlation)
        for message in messages:
            self.say(message, answer)
        return answer

    def effect_size(self, answer: Answer) -> float:
        """The strength of the dependence, from 0 to 1."""
        correlation = abs(answer.correlation or 0.0)
        if self.method == "gcm" or not answer.n_rows:
            return correlation
        score = -NormalDist().inv_cdf(answer.pvalue / 2)
        return max(correlation, score / hypot(score, sqrt(answer.n_rows)))

    def say(self, message: str, answer: Answer) -> Answer:
        if message not in self._warned:
            self._warned.add(message)
            warn(message)
        return answer

    def _resolve(self, table: Table, question: Question, method: str, options: Options) -> Answer:
        x, y, z = map(list, question)
        # An edge has no direction, so a test that has one is run both ways and combined by Bonferroni's rule.
        roles = [(x, y)] if SPECS[method].symmetric else [(x, y), (y, x)]
        try:
            samples = [table.sample(*pair, z) for pair in roles]
        except ValueError:
            if (answer := self._without_a_test(table, question, method, options)) is None:
                raise
            return answer
        try:
            check_classes(samples[0], 0)
        except ValueError as error:
            return _noted(f"{error} It gets no edge from such a test.", NO_EDGE)
        try:
            with shared_fits(self._fits), single_threaded_blas(), without_findings():
                if (
                    method == "omnibus"
                    and options.keys() <= {"n_jobs"}
                    and (found := strong_dependence(samples[0].in_own_order()))
                ):
                    return Answer(found[0], len(samples[0]), _correlation(found[1]))
                results = [TESTS[method](one, rng=row_seed(self.seed, repr(question)), **options) for one in samples]
        except ValueError as error:
            if TOO_PERSISTENT not in str(error):
                raise
            return _noted(
                f"{_pair(question)} are too persistent to test given some sets, which keep their edge.", _EDGE
            )
        pvalue = min(1.0, len(results) * min(result.pvalue for result in results))
        return Answer(pvalue, results[0].n_test, results[0].residuals and _correlation(results[0].residuals))

    def _without_a_test(self, table: Table, question: Question, method: str, options: Options) -> Answer | None:
        """Answer a refused question in the way that harms the rest of the graph least; None for any other fault."""
        x, y, z = question
        tested, pair = x + y, _pair(question)
        n_rows, originals = _originals(table, tested)
        if n_rows < MIN_ROWS:
            return _noted(f"{pair} are seen together in {n_rows} rows, too few to test, so get no edge.", NO_EDGE)
        if CONSTANT in originals:
            name = tested[originals.index(CONSTANT)]
            rest = [tuple(other for other in side if other != name) for side in (x, y)]
            answer = self._resolve(table, (rest[0], rest[1], z), method, options) if all(rest) else NO_EDGE
            return _noted(f"{name!r} is constant in the rows of a test, so gets no edge from it.", answer)
        if min(originals[len(x) :]) < len(x):
            return _noted(f"{pair} are the same column, up to units or labels. Both stay in the graph.", _EDGE)
        n_complete, originals = _originals(table, tested + z)
        # Given its copy, a column is independent of everything, and both would lose all their edges.
        pairs = zip(z, originals[len(tested) :], strict=False)
        others = tuple(name for name, original in pairs if original not in range(len(tested)))
        if n_complete >= MIN_ROWS and others != z:
            answer = self._resolve(table, (x, y, others), method, options)
            return _noted("A copy of a tested column was not conditioned on.", answer)
        if n_complete < n_rows:
            alone = self._resolve(table, (x, y, ()), method, options)
            return _noted(f"Too few complete rows to test {pair} given some columns; they were not given.", alone)
        return None


class Questions:
    """A search in one table, whose answers are kept. They do not depend on the order of the names."""

    def __init__(self, data: Data, method: str, rng: Rng, options: Options) -> None:
        self._search = Search(method, rng, options)
        table = Table.of(data, self._search.reading)
        check_names(table.names, table.names, "data")
        self._table = table.encoded(table.names)
        self._places = {name: place for place, name in enumerate(table.names)}
        self._answers: dict[Question, Answer] = {}

    def ask(self, first: Hashable, second: Hashable, given: Iterable[Hashable], with_effect: bool = False) -> Answer:
        """Test whether two columns are independent given others."""
        given = set(given)
        check_names([first, second, *given], self._places, "data")
        if first == second or first in given or second in given:
            raise ValueError(f"{first!r} and {second!r} must differ, and neither may be conditioned on.")
        x, y = sorted((first, second), key=self._places.__getitem__)
        question = (x,), (y,), tuple(sorted(given, key=self._places.__getitem__))
        if question not in self._answers or (with_effect and self._answers[question].correlation is None):
            self._answers[question] = self._search.answer(self._table, question, with_effect)
        return self._answers[question]

    def effect_size(self, first: Hashable, second: Hashable, given: Iterable[Hashable]) -> float:
        return self._search.effect_size(self.ask(first, second, given, with_effect=True))


def _noted(message: str, answer: Answer) -> Answer:
    warn(message)
    return answer


def _pair(question: Question) -> str:
    return " and ".join(", ".join(map(repr, side)) for side in question[:2])


def _originals(table: Table, names: Names) -> tuple[int, list[int]]:
    """Return the number of complete rows, and which columns are constant or copies in them."""
    blocks = table.blocks(list(names))
    kept = complete_rows(blocks)[0]
    if (n_rows := int(kept.sum())) < MIN_ROWS:
        return n_rows, []
    blocks = [block.take(kept) for block in blocks[: len(names)]]
    values = [block.values.astype(float) for block in blocks]
    return n_rows, find_originals(values, [len(block.labels or ()) for block in blocks])


def _correlation(residuals: tuple[Array, Array]) -> float:
    """Return the residuals' correlation; for several columns, the root mean square of the canonical ones."""
    x, y = map(_orthonormal, residuals)
    products = x.T @ y
    size = products.item() if products.size == 1 else np.linalg.norm(products) / sqrt(min(products.shape))
    return float(np.clip(size, -1, 1))


def _orthonormal(residuals: Array) -> Array:
    columns = residuals.reshape(len(residuals), -1)
    columns = columns - columns.mean(axis=0)
    return columns / (np.linalg.norm(columns) or 1.0) if columns.shape[1] == 1 else np.linalg.qr(columns)[0]
