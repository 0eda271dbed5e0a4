"""What users really bring, put to every test."""

import multiprocessing
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from inspect import signature

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

import pycit
from pycit import PycitWarning
from pycit._learners import LEARNERS
from pycit.methods import TESTS

N = 150
RNG = np.random.default_rng(0)
Z = RNG.normal(size=(N, 3))
X = Z[:, 0] ** 2 + RNG.normal(size=N)
Y = np.sin(2 * Z[:, 0]) + Z[:, 1] + 0.15 * X + RNG.normal(size=N)
GROUP = RNG.choice(["north", "south", "east"], N)
FRAME = pd.DataFrame({"x": X, "y": Y, "a": Z[:, 0], "b": Z[:, 1], "c": Z[:, 2]})

pytestmark = pytest.mark.filterwarnings("error")


def takes(test, keyword):
    return keyword in signature(test).parameters


def taking(keyword):
    return pytest.mark.parametrize("test", [t for t in TESTS.values() if takes(t, keyword)], ids=lambda t: t.__name__)


every_test = taking("rng")


def pvalue(test, *data, **options):
    value = test(*data, rng=0, **options).pvalue
    assert 0 < value <= 1
    return value


def everywhere(test, learner):
    return {key: learner for key in ("learner", "x_model", "h_learner") if takes(test, key)}


def rescaled():
    for change in (lambda v: v * 1e9, lambda v: v * 1e-12, lambda v: v + 1e9):
        yield change(X), Y, Z
        yield X, change(Y), Z
        yield X, Y, np.column_stack([change(Z[:, 0]), Z[:, 1:]])


@every_test
@pytest.mark.parametrize("learner", ["auto", "linear"])
def test_units_do_not_matter(test, learner):
    expected = pvalue(test, X, Y, Z, **everywhere(test, learner))
    for data in rescaled():
        assert pvalue(test, *data, **everywhere(test, learner)) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("learner", [name for name in LEARNERS if name not in ("auto", "linear")])
def test_units_do_not_matter_to_any_named_learner(learner):
    options = {"learner": learner, "x_model": learner, "test_size": 0.5}
    expected = pvalue(pycit.gcm, X, Y, Z, **options)
    for factor, shift in [(1e9, 0), (1e-12, 0), (1, 1e9)]:
        data = (values * factor + shift for values in (X, Y, Z))
        assert pvalue(pycit.gcm, *data, **options) == pytest.approx(expected, rel=1e-3)


@every_test
def test_useless_columns_and_their_order_do_not_matter(test):
    padded = np.column_stack([np.full(N, 0.1), Z[:, ::-1], 3 * Z[:, 1] + 2, np.zeros(N)])
    assert pvalue(test, X, Y, padded) == pytest.approx(pvalue(test, X, Y, Z), rel=1e-5)


@every_test
def test_a_sum_of_two_columns_does_not_matter_to_least_squares(test):
    options = everywhere(test, "linear")
    if test in (pycit.crt, pycit.cpt, pycit.coinp, pycit.cpi):
        options["x_model"] = pycit.conditional.Gaussian("linear", "constant")
    padded = np.column_stack([Z, Z[:, 0] + Z[:, 1]])
    if test is not pycit.kgcm:  # its kernel measures distance in the columns as given
        assert pvalue(test, X, Y, padded, **options) == pytest.approx(pvalue(test, X, Y, Z, **options), rel=1e-6)


@every_test
@pytest.mark.parametrize("learner", ["auto", "linear", "spline"])
def test_no_z_is_one_case(test, learner):
    options = everywhere(test, learner)
    assert len({pvalue(test, X, Y, z, **options) for z in (None, np.empty((N, 0)), np.ones(N))}) == 1


@every_test
def test_bad_data_names_its_column(test):
    cases = [
        (FRAME.assign(x=0.1), "y ~ x | a", "'x'"),
        (FRAME.assign(y=3), "y ~ x | a", "'y'"),
        (FRAME.assign(b=2 * X), "y ~ x | a + b", "'x'.*'b'|'b'.*'x'"),
        (FRAME.assign(a=np.inf), "y ~ x | a", "'a'"),
        (FRAME.assign(id=[f"row {i}" for i in range(N)]), "y ~ x | .", "'id'"),
        (FRAME.assign(day=pd.date_range("2020", periods=N)), "y ~ x | .", "'day'"),
        (FRAME.head(19), "y ~ x | a", "20"),
        (FRAME.assign(x=np.arange(N) < 2), "y ~ x | a", "'x'.*at least 5"),
    ]
    for data, formula, message in cases:
        with pytest.raises((ValueError, TypeError), match=message):
            test(formula, data=data)
    with pytest.raises(ValueError, match="index"):
        test(FRAME.x, FRAME.y[::-1])
    with pytest.raises(ValueError, match=str(N - 1)):
        test(X, Y[1:])


@every_test
@pytest.mark.parametrize("learner", ["auto", "forest"])
def test_an_exact_function_of_z_gives_one(test, learner):
    data = FRAME.assign(g=GROUP, line=Z @ [1, -2, 0.3] + 5, by_group=FRAME.y.groupby(GROUP).transform("mean"))
    for formula in ("y ~ line | a + b + c", "line ~ x | a + b + c", "y ~ by_group | a + g", "by_group ~ x | g"):
        with pytest.warns(PycitWarning, match="exact function of z"):
            assert pvalue(test, formula, data=data, learner=learner) == 1


@every_test
def test_incomplete_rows_leave_together(test):
    holed = FRAME.astype({"b": "Float64"})
    holed.loc[3, "x"], holed.loc[7, "y"], holed.loc[11, "b"] = np.nan, None, pd.NA
    with pytest.warns(PycitWarning) as caught:
        result = test("y ~ x | .", data=holed, rng=0)
    assert (len(caught), result.n_dropped, result.nobs) == (1, 3, N - 3)
    assert result.pvalue == pvalue(test, "y ~ x | .", data=FRAME.drop([3, 7, 11]))


@every_test
def test_containers_do_not_matter_and_are_left_alone(test):
    expected, strided = pvalue(test, X, Y, Z), np.repeat(Z, 2, axis=1)[:, ::2]
    frozen = [np.array(values) for values in (X, Y, Z)]
    for values in frozen:
        values.flags.writeable = False
    for data in (frozen, (X.tolist(), Y.tolist(), Z.tolist()), (FRAME.x, FRAME.y, strided)):
        assert pvalue(test, *data) == expected
    assert pvalue(test, "y ~ x | .", data=pl.DataFrame(FRAME.to_dict("list"))) == expected
    assert pvalue(test, "x", "y", ["a", "b", "c"], data=FRAME) == expected


@every_test
def test_two_values_are_the_same_as_numbers_flags_or_labels(test):
    flag = X > 1
    forms = (flag, flag * 1.0, np.where(flag, "yes", "no"), pd.Categorical(flag), flag * 1e9 + 7)
    as_x, as_y = ([pvalue(test, *pair[::order], Z) for pair in ((f, Y) for f in forms)] for order in (1, -1))
    assert as_x == pytest.approx([as_x[0]] * 5, rel=1e-6)
    assert as_y == pytest.approx([as_y[0]] * 5, rel=1e-6)


@every_test
def test_more_columns_than_rows(test):
    wide = np.column_stack([Z[:60], np.random.default_rng(1).normal(size=(60, 100))])
    assert pvalue(test, X[:60], Y[:60], wide) > 1e-3
    with pytest.raises(ValueError, match="'lasso'"):
        test(X[:60], Y[:60], wide, learner="linear")


@every_test
@pytest.mark.parametrize("learner", ["auto", "linear", DecisionTreeRegressor(max_depth=2)])
def test_a_level_seen_only_in_the_test_rows(test, learner):
    data = FRAME.assign(g=np.where(np.arange(N) < 2, "west", GROUP))
    options = {"n_resamples": 9} if test is pycit.coinp else {}
    assert pvalue(test, "y ~ x | a + g", data=data, test_size=np.arange(N) < 50, learner=learner, **options) > 1e-3


@every_test
def test_odd_names_stay_text(test):
    names = {"x": "<b>", "y": "=1+1", "a": "a_b%&", "b": "a,b", "c": "é z.1"}
    result = test("<b>", "=1+1", ["a_b%&", "a,b", "é z.1"], data=FRAME.rename(columns=names), rng=0)
    assert result.pvalue == pvalue(test, X, Y, Z)
    assert "<b>" in result.summary().as_text()
    assert "<b>" not in result.summary().as_html()
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


@every_test
def test_repeated_rows_are_taken_as_clusters(test):
    result = test(np.repeat(X[:30], 5), Y, np.repeat(Z[:30], 5, axis=0), **everywhere(test, "linear"))
    assert result.settings["clusters"] == "30" and "taken as clusters" in result.summary().as_text()


@taking("loss")
def test_a_model_that_ignores_x_gives_one(test):
    blind = make_pipeline(make_column_transformer(("passthrough", ["a"])), DecisionTreeRegressor(max_depth=2))
    options = {"n_resamples": 9} if test is pycit.coinp else {}
    for learner in (DummyRegressor(), blind):
        assert pvalue(test, "y ~ x | .", data=FRAME, learner=learner, **options) == 1


class Certain(ClassifierMixin, BaseEstimator):
    def fit(self, features, labels):
        self.classes_ = np.unique(labels)
        return self

    def predict(self, features):
        return self.classes_[(np.asarray(features)[:, -1] > 0) * 1]

    def predict_proba(self, features):
        second = (np.asarray(features)[:, -1] > 0) * 1.0
        return np.column_stack([1 - second, second]) * (1 + 1e-9)


@every_test
def test_probabilities_of_zero_and_one(test):
    options = {"loss": "log"} if takes(test, "loss") else {}
    assert pvalue(test, X, Y > 0, Z, learner=Certain(), **options) > 1e-6
    if takes(test, "x_model"):
        assert pvalue(test, X > 1, Y, Z, x_model=Certain()) > 1e-6


@every_test
def test_a_pipeline_gets_its_columns_by_name(test):
    columns = make_column_transformer((OneHotEncoder(drop="first"), ["g"]), ("passthrough", ["b"]))
    options = {"n_resamples": 3} if test is pycit.coinp else {"n_folds": 2}
    learner = make_pipeline(columns, LinearRegression())
    assert pvalue(test, "y ~ x | b + g", data=FRAME.assign(g=GROUP), learner=learner, **options) > 1e-6


class Broken(RegressorMixin, BaseEstimator):
    def fit(self, features, target):
        return self

    def predict(self, features):
        return np.full(len(features), np.nan)


@every_test
def test_a_faulty_learner_or_loss_is_named(test):
    for keyword in everywhere(test, None):
        with pytest.raises(ValueError, match=f"^{keyword} .*NaN"):
            test(X, Y, Z, **{keyword: Broken()})
    if takes(test, "loss"):
        with pytest.raises(ValueError, match=r"^loss must return one value a row"):
            test(X, Y, Z, loss=lambda y, prediction: np.mean((y - prediction) ** 2))


@every_test
def test_a_fitted_estimator_is_refitted_and_left_alone(test):
    fresh = DecisionTreeRegressor(max_depth=2)
    fitted = DecisionTreeRegressor(max_depth=2).fit(Z[:, :1], X)
    options = {"n_resamples": 9} if test is pycit.coinp else {}
    assert pvalue(test, X, Y, Z, learner=fitted, **options) == pvalue(test, X, Y, Z, learner=fresh, **options)
    assert (fitted.n_features_in_, fitted.random_state, hasattr(fresh, "tree_")) == (1, None, False)


def test_a_frozen_estimator_is_used_as_it_is_or_refused():
    model = LinearRegression().fit(FRAME[["b", "x", "a", "c"]], -Y)
    held, frozen = np.arange(N) < 50, FrozenEstimator(model)
    result = pycit.crt("y ~ x | .", data=FRAME, learner=frozen, test_size=held)
    assert result.statistic == pytest.approx(np.mean((Y - model.predict(FRAME[["b", "x", "a", "c"]]))[held] ** 2))
    for test in (pycit.coinp, pycit.stfr, pycit.pcm):
        with pytest.raises(ValueError, match="FrozenEstimator"):
            test("y ~ x | .", data=FRAME, learner=frozen)


def large_result(name, n_jobs=None):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(21_000, 2))
    x, y = np.abs(z.T[0]) + rng.normal(size=(2, len(z)))
    options = {"n_resamples": 199} if takes(TESTS[name], "n_resamples") else {}
    result = TESTS[name](x, y, z, rng=5, n_jobs=n_jobs, **options)
    return result.statistic, result.pvalue, np.asarray(result.null_distribution).tolist()


@pytest.mark.parametrize("name", TESTS)
def test_a_seed_fixes_the_result_on_any_number_of_threads(name):
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    with ThreadPoolExecutor(2) as pool:
        one, two = pool.map(large_result, [name] * 2, [1, 2])
    assert one == two
    assert np.array_equal(np.random.get_state()[1], before)  # noqa: NPY002


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_seed_fixes_the_result_in_another_process(start):
    expected = large_result("cpt")
    with warnings.catch_warnings(action="ignore"), multiprocessing.get_context(start).Pool(1) as pool:
        assert pool.apply_async(large_result, ("cpt", 2)).get(120) == expected


def test_processes_do_not_change_a_general_learners_result():
    options = {"learner": DecisionTreeRegressor(max_features=1), "n_resamples": 19}
    for test in (pycit.coinp, pycit.gcm):
        one, two = (test(X, Y, Z, rng=0, n_jobs=n_jobs, **options) for n_jobs in (1, 2))
        assert one.to_dict() == two.to_dict()


@every_test
def test_a_drawn_seed_repeats_the_result(test):
    first = test(X, Y, Z, rng=np.random.default_rng(1))
    assert test(X, Y, Z, rng=first.seed).to_dict() == first.to_dict()


@every_test
def test_bad_keywords_are_named(test):
    bad = {
        "n_resamples": 10_000_001, "n_folds": 1, "test_size": 1.5, "n_repeats": 0, "rng": "one", "n_jobs": 0,
        "learner": "tree", "x_model": 3, "loss": "huber", "alternative": "up", "statistic": "mean", "n_steps": 0,
        "missing": "keep", "sampler": "copy", "permutation": "any", "refit": "no", "noise_scale": -1, "margin": 0,
    }  # fmt: skip
    for keyword, value in bad.items():
        if takes(test, keyword):
            with pytest.raises((ValueError, TypeError), match=keyword):
                test(X, Y, Z, **{keyword: value})
    with pytest.raises(ValueError, match="exclude"):
        test(X, Y, Z, test_size=0.3, n_folds=3)
    with pytest.raises(ValueError, match="1,000"):
        test(pd.Categorical(np.arange(9000) % 1001), *RNG.normal(size=(2, 9000)))


def test_invalid_combinations_are_refused_or_not_offered():
    assert {name for name, test in TESTS.items() if takes(test, "in_sample")} == {"gcm", "kgcm", "resit"}
    assert not any(
        takes(test, "cluster") and takes(test, "n_resamples") for test in TESTS.values() if test is not pycit.gcm
    )
    with pytest.raises(ValueError, match="discrete"):
        pycit.resit(X > 1, np.round(Y), Z)
    with pytest.raises(ValueError, match="convex"):
        pycit.rbpt(X, Y, Z, loss=lambda y, prediction: np.sqrt(abs(y - prediction)))
    for options in ({"loss": None}, {"loss": "absolute", "statistic": "distilled"}):
        with pytest.raises(ValueError, match="loss"):
            pycit.crt(X, Y, Z, **options)
    with pytest.raises(ValueError, match="n_repeats"):
        pycit.gcm(X, Y, Z, in_sample=True, n_repeats=3)
    with pytest.raises(ValueError, match="one cluster"):
        pycit.gcm(X, Y, Z, cluster=np.arange(N) % 10, test_size=np.arange(N) < 50)
    with pytest.raises(ValueError, match="one y column"):
        pycit.rbpt(X, Z[:, :2], Z[:, 2])
