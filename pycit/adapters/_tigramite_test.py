"""The test object that tigramite copies and calls."""

from collections.abc import Hashable, Sequence
from hashlib import sha256
from math import copysign

import numpy as np
import pandas as pd
from tigramite.independence_tests.independence_tests_base import CondIndTest

from pycit._base import Array, Data, Option, Options, Rng
from pycit._learners import Auto, FitPlan
from pycit._learners.fit import numbers
from pycit.adapters._questions import NO_EDGE, Search
from pycit.analysis.keywords import declared_design
from pycit.analysis.table import Table
from pycit.methods import SPECS

Nodes = Sequence[tuple[int, int]]  # each a variable, and minus its lag
_NO_ROWS = "No valid samples"  # how tigramite's error begins


class PycitTest(CondIndTest):
    """A link's value is its effect size, from -1 to 1, with the sign of the residuals' correlation."""

    two_sided = True

    def __init__(self, method: str, mask_type: str | None, rng: Rng, options: Options) -> None:
        self._search = Search(method, rng, options)
        if self._search.reading["time"] is not False and "time" not in SPECS[self._search.method].designs:
            raise ValueError(f"{self._search.method} needs independent rows. Use another test, or pass time=False.")
        self._answers: dict[Hashable, tuple[float, float]] = {}
        super().__init__(seed=self._search.seed, mask_type=mask_type)

    @property
    def measure(self) -> str:
        return f"pycit_{self._search.method}"

    def run_test(
        self,
        X: Nodes,
        Y: Nodes,
        Z: Nodes | None = None,
        tau_max: int = 0,
        cut_off: str = "2xtau_max",
        alpha_or_thres: float | None = None,
    ) -> tuple[float, ...]:
        """Return the link's value and p-value, and with a level, whether it is significant."""
        try:
            array, _, nodes, types = self._get_array(X=X, Y=Y, Z=Z or [], tau_max=tau_max, cut_off=cut_off)
        except ValueError as error:
            if _NO_ROWS not in str(error):
                raise
            pair = " and ".join(repr(self._name(side[0])) for side in (X, Y))
            value, pvalue = 0.0, self._search.say(f"{pair} have no complete rows, so get no link.", NO_EDGE).pvalue
        else:
            names = [list(map(self._name, role)) for role in nodes]
            value, pvalue = self._test(array, names, types, self._design())
        dependent = None if alpha_or_thres is None else pvalue <= alpha_or_thres
        self.ci_results[tuple(X), tuple(Y), tuple(Z or ())] = value, pvalue, dependent
        return (value, pvalue) if dependent is None else (value, pvalue, dependent)

    def get_measure(
        self, X: Nodes, Y: Nodes, Z: Nodes | None = None, tau_max: int = 0, data_type: Data = None
    ) -> float:
        return self.run_test(X, Y, Z, tau_max)[0]

    def get_dependence_measure(self, array: Array, xyz: Array, data_type: Array | None = None) -> float:
        """For `run_test_raw`, which asks for the p-value next."""
        names = [[f"{role}{j + 1}" for j in range(np.count_nonzero(xyz == code))] for code, role in enumerate("xyz")]
        reading = dict(self._search.reading)
        reading["time"] = np.arange(array.shape[1]) if reading["time"] is None else reading["time"]
        value, self._latest_pvalue = self._test(array, names, data_type, reading)
        return value

    def get_analytic_significance(self, value: float, T: int, dim: int, xyz: Array) -> float:
        return self._latest_pvalue

    def get_model_selection_criterion(self, j: int, parents: Nodes, tau_max: int = 0) -> float:
        """For ``pc_alpha=None``: the rows times the log of the default learner's leave-one-out error."""
        array, xyz, *_ = self._get_array(X=[(j, 0)], Y=[(j, 0)], Z=parents, tau_max=tau_max)
        target, z = numbers(array[xyz == 1].T), numbers(array[xyz == 2].T)
        errors = target.values - Auto().for_prediction().left_out(z, target, FitPlan(0)).prediction
        return len(errors) * float(np.log(np.mean(errors**2) + 1e-300))

    def _name(self, node: tuple[int, int]) -> str:
        names = list(map(str, self.dataframe.var_names))
        known = len(set(names)) == len(names) == self.dataframe.Ndata
        return f"{names[node[0]] if known else node[0]}(t{node[1] or ''})"

    def _design(self) -> dict[str, Option]:
        """The keywords at the time steps of the latest array. Several data sets follow one another."""
        used, lengths = self.dataframe.use_indices_dataset_dict, self.dataframe.T
        starts = dict(zip(lengths, np.cumsum([0, *lengths.values()]), strict=False))
        steps = np.concatenate([starts[key] + np.asarray(rows, np.intp) for key, rows in used.items()])
        reading = dict(self._search.reading)
        for keyword, values in declared_design(reading).items():
            if isinstance(values, str) or np.shape(values)[:1] != (sum(lengths.values()),):
                raise ValueError(f"{keyword} must hold one value for each of {sum(lengths.values()):,} time steps.")
            reading[keyword] = np.asarray(values)[steps]
        return reading | ({"time": steps} if reading["time"] is None else {})

    def _test(self, array: Array, names: list[list[str]], types: Array | None, reading: Options) -> tuple[float, float]:
        values = dict(zip((name for role in names for name in role), array, strict=True))
        discrete = np.zeros(len(array), bool) if types is None else np.asarray(types.all(axis=1))
        columns = {n: pd.Categorical(v) if kind else v for (n, v), kind in zip(values.items(), discrete, strict=True)}
        x, y, z = map(tuple, map(sorted, names))
        question = min(x, y), max(x, y), z
        # By the values too: a bootstrap or a sliding window asks the same question of other rows.
        key = question, sha256(np.array([values[name] for name in sorted(values)]).data).digest()
        if key not in self._answers:
            table = Table(pd.DataFrame(columns, copy=False), reading)
            answer = self._search.answer(table, question, with_effect=True)
            self._answers[key] = copysign(self._search.effect_size(answer), answer.correlation or 0.0), answer.pvalue
        return self._answers[key]
