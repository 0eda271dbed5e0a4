"""Any pycit test inside tigramite's searches of time series."""

from typing import TYPE_CHECKING

from pycit._base import Option, Rng

if TYPE_CHECKING:
    from pycit.adapters._tigramite_test import PycitTest


def tigramite(
    method: str = "omnibus", *, mask_type: str | None = None, rng: Rng = None, **options: Option
) -> "PycitTest":
    """Return a test to pass as ``cond_ind_test`` to tigramite's `PCMCI`, with the variance for rows ordered in time.

    Parameters
    ----------
    method : str
        The test, by name. It must take `time`, unless you pass ``time=False``.
    mask_type : str, optional
        As in tigramite's own tests: which of "x", "y" and "z" the data's mask applies to.
    rng : int or Generator, optional
    **options
        Passed to the test. A design keyword, such as `weights`, holds one value for each time step.

    Examples
    --------
    >>> import numpy as np
    >>> from tigramite.data_processing import DataFrame
    >>> from tigramite.pcmci import PCMCI
    >>> series = np.random.default_rng(0).normal(size=(300, 2))
    >>> series[1:, 1] += series[:-1, 0]
    >>> found = PCMCI(DataFrame(series), tigramite(rng=0)).run_pcmci(tau_max=1, alpha_level=0.001)
    >>> np.argwhere(found["graph"] == "-->").tolist()
    [[0, 1, 1]]
    """
    try:
        from pycit.adapters._tigramite_test import PycitTest
    except ImportError as error:
        raise ImportError("This adapter needs tigramite: pip install tigramite") from error
    return PycitTest(method, mask_type, rng, options)
