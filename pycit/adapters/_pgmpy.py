"""Any pycit test inside pgmpy's PC."""

from collections.abc import Hashable, Iterable

from pycit._base import Data, Option, Rng
from pycit.adapters._questions import Questions


class PgmpyTest:
    """A test to pass as ``ci_test`` to ``pgmpy.causal_discovery.PC``.

    Parameters
    ----------
    data : DataFrame or dict of columns
        The table to search: pgmpy hands a test the names of columns, and no data.
    method : str
        The test, by name. One that predicts y from x is run both ways.
    rng : int or Generator, optional
        A question's seed comes from this and its columns.
    **options
        Passed to the test.

    Attributes
    ----------
    p_value_, effect_size_ : float
        Of the latest question, for pgmpy's ``orient_rule``. The effect size is the absolute correlation of
        GCM's residuals, which for linear data is the partial correlation. Under another test it is at least
        the correlation that would give the same p-value, since that test may see more than a covariance.

    Examples
    --------
    >>> import numpy as np
    >>> a, b, c = np.random.default_rng(0).normal(size=(3, 300))
    >>> test = PgmpyTest({"a": a, "b": a + b, "c": a + b + c}, rng=0)
    >>> test("a", "c", []), test("a", "c", ["b"])
    (False, True)
    """

    def __init__(self, data: Data, method: str = "omnibus", *, rng: Rng = None, **options: Option) -> None:
        self._questions = Questions(data, method, rng, options)

    def __call__(self, X: Hashable, Y: Hashable, Z: Iterable[Hashable] = (), significance_level: float = 0.05) -> bool:
        """Return whether X and Y pass as independent given Z."""
        self._latest = question = (X, Y, tuple(Z))
        # Not through the attribute: pgmpy's threads share this object.
        return self._questions.ask(*question).pvalue > significance_level

    @property
    def p_value_(self) -> float:
        return self._questions.ask(*self._latest).pvalue

    @property
    def effect_size_(self) -> float:
        return self._questions.effect_size(*self._latest)
