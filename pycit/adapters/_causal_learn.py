"""Any pycit test inside causal-learn's searches."""

import traceback
from collections.abc import Iterable
from itertools import count

from pycit._base import Array, Option, Rng
from pycit.analysis.keywords import check_graph_test

_registrations = count(1)


def causal_learn(
    method: str = "omnibus", *, categorical: Iterable[int] = (), rng: Rng = None, **options: Option
) -> str:
    """Register a test with causal-learn, and return the name to pass to its `pc`, `fci` or `CIT`.

    Parameters
    ----------
    method : str
        The test, by name. One that predicts y from x is run both ways.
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
    >>> pc(data, indep_test=causal_learn(rng=0), show_progress=False).G.get_num_edges()
    2
    """
    try:
        from causallearn.utils.cit import CIT_Base, register_ci_test
    except ImportError as error:
        raise ImportError("This adapter needs causal-learn: pip install causal-learn") from error
    from pycit.adapters._causal_learn_test import PycitTest

    method, factors = check_graph_test(method, options, "A search for a graph"), list(categorical)

    class Registered(CIT_Base):
        """The host registers a class. This one makes instances of another, which pickle can find."""

        def __new__(cls, data: Array, cache_path: str | None = None, **more: Option) -> PycitTest:
            # The host tells a test nothing of the search that it serves.
            if any(frame.f_code.co_name == "mvpc_alg" for frame, _ in traceback.walk_stack(None)):
                raise ValueError(
                    "pc(mvpc=True) retests every edge with Fisher's z, whatever test it is given. Leave mvpc out: "
                    "pycit drops a row with a missing value only from the tests that use that column."
                )
            return PycitTest(data, cache_path, method, factors, **({"rng": rng} | options | more))

    # A name of its own, so that a second call leaves the first one's options alone.
    name = f"pycit_{method}_{next(_registrations)}"
    register_ci_test(name, Registered)
    return name
