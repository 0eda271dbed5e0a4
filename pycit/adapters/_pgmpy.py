"""Any pycit test inside pgmpy's PC."""

from collections.abc import Hashable, Iterable
from math import sqrt
from statistics import NormalDist
from typing import Any

from pycit._data import as_frame, check_names
from pycit.adapters._questions import Questions


class PgmpyTest:
    """A test to pass as ``ci_test`` to ``pgmpy.causal_discovery.PC``.

    Parameters
    ----------
    data : DataFrame or dict of columns
        The table that the search is fitted on: pgmpy hands a test the names of columns, and no data.
    method : str
        The test, by name. One that predicts y from x is run both ways.
    rng : int or Generator, optional
        A question's seed comes from this and its columns.
    **options
        Passed to the test.

    Attributes
    ----------
    p_value_, effect_size_ : float
        Of the latest question, for pgmpy's ``orient_rule``. The effect size is the p-value's normal score
        over the root of the rows, which for GCM is close to a small partial correlation.

    Examples
    --------
    >>> import numpy as np
    >>> a, b, c = np.random.default_rng(0).normal(size=(3, 300))
    >>> test = PgmpyTest({"a": a, "b": a + b, "c": a + b + c}, rng=0)
    >>> test("a", "c", []), test("a", "c", ["b"])
    (False, True)
    """

    def __init__(self, data: Any, method: str = "gcm", *, rng: Any = None, **options: Any) -> None:
        frame = as_frame(data)
        check_names(frame.columns, frame.columns, "data")
        self._questions = Questions({name: frame[name] for name in frame.columns}, method, rng, options)

    def __call__(self, X: Hashable, Y: Hashable, Z: Iterable[Hashable] = (), significance_level: float = 0.05) -> bool:
        """Return whether X and Y pass as independent given Z."""
        pvalue, n_rows = self._questions.ask(X, Y, Z)
        self.p_value_ = pvalue
        self.effect_size_ = abs(NormalDist().inv_cdf(max(pvalue / 2, 1e-300))) / sqrt(n_rows)
        # Not the attribute: pgmpy's threads share this object.
        return pvalue > significance_level
