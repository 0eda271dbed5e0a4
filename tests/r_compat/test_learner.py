"""RLearner against live R."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pycit.r_compat import RLearner
from pycit.r_compat._session import Code, call
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.model_selection import cross_val_score

import pycit
from tests.r_compat.test_session import need_r, run_python

named_models = pytest.mark.parametrize("model", ["mgcv::gam", "ranger", "glmnet"])
LM = ("function(x, y) lm(y ~ ., data = x)", "function(model, x) predict(model, x)")


@pytest.fixture(autouse=True)
def _r():
    need_r("mgcv", "ranger", "glmnet")


def table(n=200, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "âge <b>": rng.normal(size=n),
            "y": rng.random(n) < 0.5,
            'stop("name")': rng.choice(["north", "a`b", "NA"], n),
            "same": "one",
        }
    )
    signal = 2 * frame["âge <b>"] + frame["y"] + 2 * (frame['stop("name")'] == "north")
    return frame, signal.to_numpy() + 0.3 * rng.normal(size=n)


@named_models
def test_regression_with_awkward_names_and_factors(model):
    learner = RLearner(model, random_state=0).fit(*table())
    new, y = table(seed=1)
    assert is_regressor(learner) and not hasattr(learner, "predict_proba")
    assert learner.score(new, y) > 0.75
    unseen = new.head(2).assign(**{'stop("name")': "south"})
    common = new.head(2).assign(**{'stop("name")': table()[0]['stop("name")'].mode()[0]})
    assert_array_equal(learner.predict(unseen), learner.predict(common))


@named_models
@pytest.mark.parametrize("labels", [["yes", "no"], ["c", "a", "b"]])
def test_classification(model, labels):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(300, 1))
    y = np.array(labels)[pd.qcut(z[:, 0] + 0.4 * rng.normal(size=300), len(labels), labels=False)]
    learner = RLearner(model, task="classification", random_state=0).fit(z, y)
    assert is_classifier(learner) and list(learner.classes_) == sorted(labels)
    assert_allclose(learner.predict_proba(z).sum(axis=1), 1)
    assert list(learner.predict([[-2.0], [2.0]])) == [labels[0], labels[-1]]
    assert learner.predict_proba(z[:1]).shape == (1, len(labels))


def test_gam_is_rs_own_fit():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(150, 2))
    y = np.sin(2 * z[:, 0]) + rng.normal(size=150)
    direct = "function(a, b, y) as.double(fitted(mgcv::gam(y ~ s(a) + s(b), method = 'REML')))"
    fitted = RLearner("mgcv::gam", args={"method": "REML"}).fit(z, y).predict(z)
    assert_allclose(fitted, call(Code(direct), a=z[:, 0], b=z[:, 1], y=y), atol=1e-9)


def test_a_pair_sees_the_users_names_and_labels():
    frame, y = table()
    pair = (
        "function(x, y, label) mean(y[x[['stop(\"name\")']] == label])",
        "function(model, x) model + x[['âge <b>']]",
    )
    fitted = RLearner(pair, args={"label": "a`b"}).fit(frame, y).predict(frame)
    assert_allclose(fitted, y[frame['stop("name")'] == "a`b"].mean() + frame["âge <b>"])


@named_models
def test_constant_columns_give_the_mean(model):
    assert_allclose(RLearner(model).fit(np.ones((30, 2)), np.arange(30)).predict(np.ones((2, 2))), 14.5)


def test_the_seed_decides_the_fit():
    frame, y = table()
    first, again, other = (
        RLearner("ranger", args={"num.trees": 20}, random_state=seed).fit(frame, y).predict(frame)
        for seed in (2**32 - 1, 2**32 - 1, 0)
    )
    assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_a_fit_predicts_in_another_process(tmp_path):
    frame, y = table()
    pair = ("function(x, y) ranger::ranger(x = x, y = y)", "function(model, x) predict(model, x)$predictions")
    learner = RLearner(pair).fit(frame, y)
    (tmp_path / "fit").write_bytes(pickle.dumps((learner, frame, learner.predict(frame))))
    code = """
import os, pickle
learner, frame, expected = pickle.load(open(os.environ["FIT"], "rb"))
assert all(learner.predict(frame) == expected)
"""
    done = run_python(code, FIT=str(tmp_path / "fit"))
    assert (done.returncode, done.stderr) == (0, "")


def test_scikit_learn_takes_it():
    assert cross_val_score(clone(RLearner("glmnet")), *table(), cv=2).min() > 0.9


@pytest.mark.parametrize("method", ["gcm", "stfr", "rbpt"])
def test_rs_least_squares_gives_the_p_value_of_ours(method):
    z, x, y = np.random.default_rng(0).normal(size=(3, 150))
    test, question = getattr(pycit, method), (x + z, y + z + 0.2 * x, z)
    ours = test(*question, learner="linear", n_folds=3, rng=0)
    theirs = test(*question, learner=RLearner(LM), n_folds=3, rng=0)
    assert theirs.pvalue == pytest.approx(ours.pvalue, rel=1e-6)


@pytest.mark.parametrize(
    ("learner", "error", "message"),
    [
        (RLearner("forest"), ValueError, "model must be"),
        (RLearner(task="classes"), ValueError, "task must be"),
        (RLearner(args=[1]), TypeError, "args must be"),
        (RLearner(args={"a": object()}), TypeError, "R can be given"),
        (RLearner(("function(x, y) stop('no fit')", LM[1])), ValueError, "R stopped: no fit"),
        (RLearner((LM[0], "function(model, x) 1")), ValueError, "1 numbers for 40 rows"),
        (RLearner((LM[0], "function(model, x) factor(x$V1)")), ValueError, "must return numbers"),
    ],
)
def test_mistakes_are_named(learner, error, message):
    z = np.random.default_rng(0).normal(size=(40, 2))
    with pytest.raises(error, match=message):
        learner.fit(z[:, :1], z[:, 1]).predict(z[:, :1])


def test_classes_and_factors_pass_through_a_test():
    frame, y = table()
    frame = frame.set_axis(["age", "treated", "region", "same"], axis=1).assign(pain=y)
    logistic = RLearner("mgcv::gam", task="classification")
    result = pycit.gcm("pain ~ treated | age + region", data=frame, learner=RLearner(), x_model=logistic, rng=0)
    assert result.estimate == pytest.approx(1, abs=0.15)


def test_a_missing_value_names_its_column():
    frame, y = table()
    frame.loc[3, "âge <b>"] = np.nan
    with pytest.raises(ValueError, match="âge <b>"):
        RLearner().fit(frame, y)
