"""Any pycit test inside causal-learn's searches."""

import hashlib
import sys
from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np

from pycit._base import Array, check_count
from pycit.adapters._questions import Questions, check_test

_registrations = count(1)


def causal_learn(method: str = "gcm", *, categorical: Iterable[int] = (), rng: Any = None, **options: Any) -> str:
    """Register a test with causal-learn, and return the name to pass to its `pc`, `fci` or `CIT`.

    Parameters
    ----------
    method : str
        The test, by name. Where it treats x and y differently, the earlier column is x.
    categorical : list of int
        The columns whose numbers are labels of categories.
    rng : int or Generator, optional
        A question's seed comes from this and its columns.
    **options
        Passed to the test.

    Examples
    --------
    >>> import numpy as np
    >>> from causallearn.search.ConstraintBased.PC import pc
    >>> a, b, c = np.random.default_rng(0).normal(size=(3, 300))
    >>> data = np.column_stack([a, a + b, a + b + c])
    >>> pc(data, indep_test=causal_learn("gcm", rng=0), show_progress=False).G.get_num_edges()
    2
    """
    try:
        from causallearn.utils.cit import CIT_Base, register_ci_test
    except ImportError as error:
        raise ImportError("This adapter needs causal-learn: pip install causal-learn") from error
    method, factors = check_test(method, options), list(categorical)

    class PycitTest(CIT_Base):
        def __init__(self, data: Array, cache_path: str | None = None, **more: Any) -> None:
            super().__init__(data, cache_path)
            settings = {"rng": rng} | options | more
            with np.printoptions(threshold=sys.maxsize):
                described = repr((method, factors, sorted(settings.items()))).encode()
            # The host never compares a saved cache's settings, and sees only the corners of the data.
            digest = hashlib.sha256(described + np.asarray(data, float).tobytes()).hexdigest()
            if self.pvalue_cache.get("parameters_hash", digest) != digest:
                raise ValueError(f"cache_path {cache_path} holds the p-values of another test or other data.")
            self.check_cache_method_consistent(f"pycit_{method}", digest)
            self._questions = Questions(_columns(data, factors), method, settings.pop("rng"), settings)

        def __call__(self, X: int, Y: int, condition_set: Iterable[int] | None = None) -> float:
            (x,), (y,), given, key = self.get_formatted_XYZ_and_cachekey(X, Y, condition_set)
            if key not in self.pvalue_cache:
                self.pvalue_cache[key] = self._questions.ask(_name(x), _name(y), map(_name, given))[0]
            return self.pvalue_cache[key]

    # A name of its own, so that a second call leaves the first one's options alone.
    name = f"pycit_{method}_{next(_registrations)}"
    register_ci_test(name, PycitTest)
    return name


def _name(column: int) -> str:
    """Causal-learn's own name for the node."""
    return f"X{column + 1}"


def _columns(data: Array, factors: list[int]) -> dict[Any, Any]:
    columns = {_name(j): column for j, column in enumerate(np.array(data.T, float, order="C"))}
    for j in factors:
        from pandas import Categorical

        name = _name(check_count(j, "categorical", 0, len(columns) - 1))
        columns[name] = Categorical(columns[name])
    return columns
