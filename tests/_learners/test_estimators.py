"""A user's estimator gets what its user would give it."""

import os

import numpy as np
import pandas as pd
import pytest
import sklearn
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, StackingClassifier, StackingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

import pycit
from pycit._data import as_sample
from pycit._learners.estimator import Estimator
from pycit._learners.estimator_parts import parts_of, prepared_clone
from pycit._learners.fit import FitPlan

N = 240
RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "body mass": RNG.normal(size=N),
        "g": pd.Categorical(RNG.choice(["low", "mid", "high"], N), ["none", "low", "mid", "high"]),
        "k": RNG.integers(1, 4, N),
        "x": RNG.normal(size=N),
    }
)
FEATURES = list(DATA)
DATA["y"] = DATA["body mass"] + 2 * (DATA.g == "mid") + DATA.x + RNG.normal(size=N) / 3
DATA["label"] = np.array(["bad", "fair", "good"])[np.digitize(DATA.y, [0, 1.5])]
QUESTION = "y ~ x | k + g + `body mass`"  # in another order than the models are trained in
HELD = np.arange(N) < 80

BOOSTERS = {
    "lightgbm": (LGBMRegressor, LGBMClassifier, {"n_estimators": 30, "verbose": -1, "min_child_samples": 5}, {}),
    "xgboost": (XGBRegressor, XGBClassifier, {"n_estimators": 10}, {"enable_categorical": True}),
    "catboost": (
        CatBoostRegressor,
        CatBoostClassifier,
        {"iterations": 10, "learning_rate": 0.5},
        {"cat_features": ["g", "k"]},
    ),
}
WRAPPERS = {
    "bare": lambda model: model,
    "pipeline": lambda model: make_pipeline("passthrough", model),
    "search": lambda model: GridSearchCV(model, {"max_depth": [3]}, cv=KFold(2, shuffle=True)),
}


def fitted(estimator, formula=QUESTION, data=DATA):
    sample = as_sample(formula, data=data)
    features = sample.x.beside(sample.z)
    return Estimator(estimator, "learner").fit(features, sample.y, FitPlan(0)), features, sample.y.dense()


@pytest.mark.parametrize("native", [False, True], ids=["dummies", "categories"])
@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("library", BOOSTERS)
def test_boosters_learn_numbers_and_text_labels(library, wrapper, native, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    regressor, classifier, options, categories = BOOSTERS[library]
    for kind, formula in ((regressor, QUESTION), (classifier, QUESTION.replace("y ~", "label ~"))):
        fit, features, target = fitted(WRAPPERS[wrapper](kind(**options, **(categories if native else {}))), formula)
        assert (np.var(target - fit.predict(features), axis=0) < 0.7 * target.var(axis=0)).all()
    assert not os.listdir() and not capfd.readouterr().out


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("library", BOOSTERS)
def test_a_frozen_booster_predicts_as_it_does_for_its_user(library, wrapper):
    regressor, _, options, categories = BOOSTERS[library]
    model = prepared_clone(WRAPPERS[wrapper](regressor(**options, **categories)), 0).fit(DATA[FEATURES], DATA.y)
    result = pycit.crt(QUESTION, data=DATA, learner=FrozenEstimator(model), test_size=HELD, n_resamples=9, rng=0)
    assert result.statistic == pytest.approx(np.mean((DATA.y - model.predict(DATA[FEATURES]))[HELD] ** 2))


@pytest.mark.parametrize("library", BOOSTERS)
def test_a_frozen_booster_that_was_trained_on_an_array_goes_by_position(library):
    regressor, _, options, _ = BOOSTERS[library]
    model = prepared_clone(regressor(**options), 0).fit(DATA[["x", "k"]].to_numpy(), DATA.y)
    fit, features, _ = fitted(FrozenEstimator(model), "y ~ x | k")
    assert_allclose(fit.predict(features)[:, 0], model.predict(features.values))


class ByCodes(RegressorMixin, BaseEstimator):
    """Reads a categorical's codes and not its labels, as XGBoost did before 3.1."""

    def fit(self, features, target):
        self.feature_names_in_ = np.array(features.columns)
        return self

    def predict(self, features):
        return features.g.cat.codes.to_numpy(float)


def test_a_frozen_model_gets_the_tables_own_codes_and_its_own_order_of_columns():
    fit, features, _ = fitted(FrozenEstimator(ByCodes().fit(DATA[FEATURES], None)))
    assert_allclose(fit.predict(features)[:, 0], DATA.g.cat.codes)
    numbers = DATA[["body mass", "k", "x"]]
    model = make_pipeline("passthrough", StandardScaler(), LinearRegression()).fit(numbers, DATA.y)
    fit, features, _ = fitted(FrozenEstimator(model))
    assert_allclose(fit.predict(features)[:, 0], model.predict(numbers))
    with pytest.raises(ValueError, match="needs the column 'body mass'"):
        fitted(FrozenEstimator(model), "y ~ x | k")


def test_columns_named_in_parameters():
    data = DATA.assign(h=np.where(DATA.k > 1, "u", "v"))
    boosting = HistGradientBoostingRegressor(max_iter=5, categorical_features=["g", "k"], monotonic_cst={"x": -1})
    fit, features, _ = fitted(boosting, "y ~ x | k + g + h", data)
    assert list(fit.model.feature_names_in_) == ["x", "k", "g", "h[v]"]
    assert fit.model.is_categorical_.tolist() == [False, True, True, False]
    higher = features.with_values(features.values + np.array([1, 0, 0, 0]))
    assert (fit.predict(higher) <= fit.predict(features)).all()
    by_position = fitted(HistGradientBoostingRegressor(max_iter=2, categorical_features=[2]))[0].model
    assert by_position.is_categorical_.tolist() == [False, False, True, False]
    assert fitted(XGBRegressor(n_estimators=2, monotone_constraints={"x": 1}))[0].model.n_features_in_ == 5


def test_a_step_that_shares_a_name_with_a_category_does_not_ask_for_it():
    fit, _, _ = fitted(Pipeline([("g", StandardScaler()), ("model", Ridge())]))
    assert list(fit.model.feature_names_in_) == ["x", "k", "g[low]", "g[mid]", "body mass"]


def test_xgboost_on_a_part_that_lacks_a_class():
    sample = as_sample("label ~ x", data=DATA)
    rows = (DATA.label != "fair").to_numpy()
    fit = Estimator(XGBClassifier(n_estimators=5), "learner").fit(sample.x.take(rows), sample.y.take(rows), FitPlan(0))
    fair, good = fit.predict(sample.x).T
    assert not fair.any() and np.corrcoef(good, DATA.x)[0, 1] > 0.5


def test_stacks():
    regressor, classifier = StackingRegressor([("a", Ridge())]), StackingClassifier([("a", LogisticRegression())])
    for stack, formula in ((regressor, QUESTION), (classifier, QUESTION.replace("y ~", "label ~"))):
        fit, features, target = fitted(stack, formula)
        assert (np.var(target - fit.predict(features), axis=0) < 0.6 * target.var(axis=0)).all()


def test_a_stack_as_a_tests_learner():
    assert pycit.gcm(QUESTION, data=DATA, learner=StackingRegressor([("a", Ridge())]), n_folds=2, rng=0).pvalue < 1e-6


def test_a_seed_reaches_a_searchs_splitter_and_candidates():
    grid = {"model": [ExtraTreeRegressor(max_depth=depth) for depth in (3, 4, 5)]}
    search = GridSearchCV(Pipeline([("model", Ridge())]), grid, cv=KFold(2, shuffle=True))
    assert len({pycit.gcm(QUESTION, data=DATA, learner=search, n_folds=2, rng=0).pvalue for _ in range(2)}) == 1
    assert all(part.random_state is None for part in parts_of(search) if hasattr(part, "random_state"))
    assert all(part.random_state for part in parts_of(prepared_clone(search, 1)) if hasattr(part, "random_state"))


@pytest.mark.parametrize("library", BOOSTERS)
def test_a_booster_keeps_to_one_core_unless_told(library):
    regressor, _, options, _ = BOOSTERS[library]
    threads = "thread_count" if library == "catboost" else "n_jobs"
    for given, used in (({}, 1), ({threads: 2}, 2)):
        inner = prepared_clone(make_pipeline("passthrough", regressor(**options, **given)), 0)[-1]
        assert inner.get_params()[threads] == used


def test_a_boosters_own_error_names_the_keyword():
    with pytest.raises(ValueError, match="learner could not be fitted"):
        fitted(CatBoostRegressor(iterations=2, cat_features=["absent"]))


def test_workers_keep_scikit_learns_configuration():
    scaled = make_pipeline(StandardScaler(), make_column_transformer((FunctionTransformer(), ["body mass"])))
    learner = make_pipeline(scaled, DecisionTreeRegressor(max_depth=2))
    with sklearn.config_context(transform_output="pandas"):
        one, two = (pycit.gcm("y ~ x | `body mass`", data=DATA, learner=learner, rng=0, n_jobs=n) for n in (1, 2))
    assert one.pvalue == two.pvalue


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("library", BOOSTERS)
def test_boosters_in_a_whole_test_on_text_labels(library, wrapper):
    _, classifier, options, categories = BOOSTERS[library]
    learner, formula = WRAPPERS[wrapper](classifier(**options, **categories)), QUESTION.replace("y ~", "label ~")
    assert pycit.gcm(formula, data=DATA, learner=learner, n_folds=2, rng=0).pvalue < 1e-4
    high = (DATA.y > 0.5).astype(int)
    model = prepared_clone(learner, 0).fit(DATA[FEATURES], high)
    frozen = {"learner": FrozenEstimator(model), "test_size": HELD, "loss": "squared", "n_resamples": 9}
    result = pycit.crt(QUESTION, data=DATA.assign(y=high), rng=0, **frozen)
    assert result.statistic == pytest.approx(np.mean((high - model.predict_proba(DATA[FEATURES])[:, 1])[HELD] ** 2))
