"""Our smoothers against live mgcv and CVST, and Spearman's null against coin."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pycit.r_compat._regressions import _mgcv_knots, _sample_as_r
from pycit.r_compat._session import Code, call

import pycit
from pycit._learners.kernel_ridge import fit_kernel_ridge
from pycit._learners.thin_plate import fit_additive
from tests.r_compat.test_session import need_r

GAM = Code("""function(z, y, new, k) {
  terms <- sprintf("s(V%d, k = %d)", seq_len(ncol(z)), k)
  model <- mgcv::gam(reformulate(terms, "y"), data = cbind(as.data.frame(z), y = y))
  as.double(predict(model, as.data.frame(new)))
}""")
KERNEL_RIDGE = Code("""function(z, y, new, sigma, lambda) {
  library(kernlab)
  learner <- CVST::constructKRRLearner()
  data <- CVST::constructData(z, y)
  grid <- CVST::constructParams(kernel = "rbfdot", sigma = sigma, lambda = lambda)
  best <- if (length(lambda) > 1) CVST::CV(data, learner, grid, fold = 10, verbose = FALSE) else grid
  as.double(learner$predict(learner$learn(data, best[[1]]), CVST::constructData(new, new[, 1])))
}""")
SPEARMAN = Code("""function(x, y, draws, alternative) {
  test <- coin::spearman_test(y ~ x, alternative = alternative, distribution = coin::approximate(draws))
  as.double(c(coin::statistic(test), coin::pvalue(test)))
}""")


def draw(n, d, seed):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(n, d))
    return z, np.sin(2 * z[:, 0]) + z[:, -1] + rng.normal(size=n), 1.5 * rng.normal(size=(30, d))


@pytest.mark.parametrize(
    ("n", "d", "k", "decimals"), [(80, 1, 27, 9), (200, 3, 23, 9), (300, 4, 10, 1), (2300, 1, 12, 9)]
)
def test_the_additive_model_is_mgcvs(n, d, k, decimals):
    need_r("mgcv")
    z, y, new = draw(n, d, seed=n)
    z = z.round(decimals)
    fit = fit_additive(z, y[:, None], basis_size=k, choose_knots=_mgcv_knots, as_mgcv=True)
    assert_allclose(fit.predict(new)[:, 0], call(GAM, z=z, y=y, new=new, k=k), atol=1e-6)


@pytest.mark.parametrize("seed", [2, 10, 14])
def test_penalties_that_mgcv_rounds_away_are_followed(seed):
    need_r("mgcv")
    rng = np.random.default_rng(seed)
    n = int(rng.integers(50, 330))
    z, k = rng.normal(size=(n, 3)), -(-n // 9)
    targets = np.sin(2 * z[:, :1]) + z[:, -1:] + rng.normal(size=(n, 2))
    fitted = fit_additive(z, targets[:, :1], basis_size=k, choose_knots=_mgcv_knots, as_mgcv=True).predict(z)
    assert_allclose(fitted[:, 0], call(GAM, z=z, y=targets[:, 0], new=z, k=k), atol=1e-5)


def test_the_named_learner_is_close_to_mgcv():
    need_r("mgcv")
    z, y, _ = draw(300, 2, seed=0)
    assert_allclose(
        fit_additive(z, y[:, None]).predict(z)[:, 0], call(GAM, z=z, y=y, new=z, k=20), atol=0.03
    )  # fewer knots


@pytest.mark.parametrize("n", [2001, 4096, 70_000])
def test_knots_are_rs_sample(n):
    need_r("stats")
    theirs = call(Code("function(n) sort(sample(n, 2000)) - 1"), n=n, seed=1)
    assert_array_equal(_sample_as_r(n), theirs)


@pytest.mark.parametrize("penalties", [[0.01], [1e-6, 1e-4, 1e-2, 1.0]])
def test_kernel_ridge_is_cvsts(penalties):
    need_r("CVST", "kernlab")
    z, y, new = draw(87, 2, seed=1)
    theirs = call(KERNEL_RIDGE, z=z, y=y, new=new, sigma=0.4, **{"lambda": penalties})
    fit = fit_kernel_ridge(z, y[:, None], sigma=0.4, penalties=penalties)
    assert_allclose(fit.predict(new)[:, 0], theirs, atol=1e-8)


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
@pytest.mark.parametrize("decimals", [0, 9])
def test_spearmans_null_is_coins(alternative, decimals):
    need_r("coin")
    x, noise = np.random.default_rng(3).normal(size=(2, 40))
    x, y, draws = x.round(decimals), (0.2 * x + noise).round(decimals), 40_000
    statistic, pvalue = call(SPEARMAN, x=x, y=y, draws=draws, alternative=alternative.replace("-", "."))
    ours = pycit.resit_from_residuals(x, y, studentize=False, alternative=alternative, n_resamples=draws, rng=0)
    assert ours.statistic * np.sqrt(39) == pytest.approx(statistic, abs=1e-10)
    assert ours.pvalue == pytest.approx(pvalue, abs=4 * np.sqrt(2 * pvalue * (1 - pvalue) / draws))
