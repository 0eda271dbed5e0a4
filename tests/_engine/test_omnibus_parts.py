"""The pieces of omnibus, against NumPy and SciPy."""

import numpy as np
import pytest
from scipy import stats

from pycit._data import as_sample
from pycit._engine.omnibus.functions import polynomials
from pycit._engine.omnibus.modifiers import Modifiers
from pycit._engine.omnibus.search import Search
from pycit._engine.omnibus.sides import Sides
from pycit._engine.omnibus.together import chi_square_mixture_tail
from pycit._learners import Auto, FitPlan


@pytest.mark.parametrize("df", [1, 3, 40])
@pytest.mark.parametrize("pvalue", [0.9, 0.4, 0.05, 1e-6, 1e-80])
def test_equal_weights_give_the_chi_square_tail(df, pvalue):
    assert chi_square_mixture_tail(2 * stats.chi2.isf(pvalue, df), np.full(df, 2.0)) == pytest.approx(pvalue, rel=0.17)


@pytest.mark.parametrize("total", [1, 8, 20, 200])
def test_unequal_weights_give_the_tail_of_a_sum_of_exponentials(total):
    exact = (3 * np.exp(-total / 6) - np.exp(-total / 2)) / 2
    assert chi_square_mixture_tail(total, np.array([3, 3, 1, 1, 0.0])) == pytest.approx(exact, rel=0.08)


@pytest.mark.parametrize("n_values", [3, 5, 200])
def test_polynomials_are_those_of_a_qr_factorisation(n_values):
    values = np.random.default_rng(0).integers(n_values, size=300) / n_values
    found = polynomials(values, 6)
    q, r = np.linalg.qr(np.vander(values, min(7, n_values), increasing=True))
    np.testing.assert_allclose(found.T, (q * np.sign(r.diagonal()))[:, 1:] * 300**0.5, atol=1e-7)


@pytest.mark.parametrize("seed", range(8))
def test_the_weights_sum_to_one_and_the_screen_finds_the_strongest_part(seed):
    rng = np.random.default_rng(seed)
    z, (a, b) = rng.normal(size=(400, 1 + seed % 2)), rng.normal(size=(2, 400))
    x = [a, a > 0, np.array(list("abcd"))[np.digitize(a, [-1, 0, 1])], np.column_stack([a, np.roll(b, 1)])][seed // 2]
    sample = as_sample(x, 0.25 * a * z[:, 0] + np.exp(0.15 * a) * b, z)
    sides = Sides(sample, Auto().left_out_together(sample.z, [sample.x, sample.y], FitPlan(0)), 0)
    search = Search(sample, sides.x, sides.y)
    parts = list(search.promising(np.inf))
    assert len(parts) == search.n_parts and sum(part.weight for part in parts) == pytest.approx(1)
    assert search.strongest().adjusted == min(search.test(part).adjusted for part in parts)


def test_a_product_of_independent_columns_is_uncorrelated_with_each_of_them():
    z = np.random.default_rng(0).normal(size=(20_000, 3))
    modifiers = Modifiers(as_sample(z[:, 0] ** 2, z[:, 1] ** 2, z).z, [])
    products = [k for k, term in enumerate(modifiers.terms) if len(term.factors) > 1]
    assert max(len(modifiers.terms[k].sources) for k in products) == 3
    assert np.abs(modifiers.at(slice(None))[products] @ z / len(z)).max() < 0.04
