"""The order of independent rows is no information."""

import numpy as np
import pytest

import pycit

RNG = np.random.default_rng(0)
Z = RNG.normal(size=(150, 2))
X, Y = np.sin(Z[:, 0]) + Z[:, 1] + RNG.normal(size=(2, 150))
ORDER = RNG.permutation(150)


@pytest.mark.parametrize("name", pycit.methods.TESTS)
def test_the_same_rows_in_another_order_give_the_same_result(name):
    test = pycit.methods.TESTS[name]
    first, second = (test(X[rows], Y[rows], Z[rows], rng=0) for rows in (slice(None), ORDER))
    assert second.pvalue == pytest.approx(first.pvalue, rel=1e-6)
