import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import pycit
from pycit._learners import NuisanceStore
from pycit.adapters import PgmpyTest, ScreenSelector, causal_learn

A, B, C, D = np.random.default_rng(1).normal(size=(4, 400))
STEP = A + 2 * np.tanh(3 * A)
# b <- a -> c -> d, where a line cannot explain away what b and c share.
FRAME = pd.DataFrame({"a": A, "b": STEP + B, "c": STEP + C, "d": STEP + C + D})
DATA, EDGES = FRAME.to_numpy(), {(0, 1), (0, 2), (2, 3)}


@pytest.fixture
def cit():
    return pytest.importorskip("causallearn.utils.cit").CIT


def skeleton(graph):
    return set(zip(*np.nonzero(np.triu(graph.graph)), strict=True))


def test_pc_and_fci_find_the_skeleton_that_fishers_z_misses(cit):
    from causallearn.search.ConstraintBased.FCI import fci
    from causallearn.search.ConstraintBased.PC import pc

    name = causal_learn(rng=0)
    assert skeleton(pc(DATA, 0.01, name, show_progress=False).G) == EDGES
    assert skeleton(fci(DATA, name, 0.01, show_progress=False)[0]) == EDGES
    assert (1, 2) in skeleton(pc(DATA, 0.01, "fisherz", show_progress=False).G)


def test_a_found_graph_and_its_test_survive_pickling(cit):
    from causallearn.search.ConstraintBased.PC import pc

    found = pc(DATA, 0.01, causal_learn(), show_progress=False)
    copy = pickle.loads(pickle.dumps(found))
    assert skeleton(copy.G) == EDGES
    test = cit(DATA, causal_learn("crt"))
    assert pickle.loads(pickle.dumps(test))(1, 2, [0]) == test(1, 2, [0])


@pytest.mark.parametrize("method", pycit.methods.TESTS)
def test_an_answer_is_free_of_the_order_of_columns(cit, method):
    name = causal_learn(method, rng=0)
    assert cit(DATA, name)(2, 3, [0, 1]) == cit(DATA, name)(3, 2, [1, 0]) < 0.05


def test_options_and_categories_reach_the_test(cit):
    codes = np.digitize(A, [-1, 0, 1])
    data, linear = np.column_stack([DATA[:, 1:3], codes]), {"learner": "linear", "x_model": "linear"}
    names = causal_learn(categorical=[2], **linear), causal_learn(**linear)
    for name, z in zip(names, (pd.Categorical(codes), codes), strict=True):
        expected = pycit.omnibus(data[:, 0], data[:, 1], z, **linear).pvalue
        assert cit(data, name)(0, 1, [2]) == pytest.approx(expected, rel=1e-6, abs=0)
    with pytest.raises(TypeError, match="lerner"):
        causal_learn(lerner="linear")


def test_a_columns_own_fit_is_reused_across_questions(monkeypatch):
    """Not GCM's, whose one smoother is searched for both columns."""
    computed = []

    class Counting(NuisanceStore):
        def get(self, key, compute, cells=0):
            return super().get(key, lambda: computed.append(key) or compute(), cells)

    def count(*questions):
        computed.clear()
        test = PgmpyTest(FRAME, "rbpt", rng=0)
        return [test(*question, ["a"]) and test.p_value_ for question in questions][-1], len(computed)

    monkeypatch.setattr("pycit.adapters._questions.NuisanceStore", Counting)
    (_, first), (alone, second), (after, both) = count("bc"), count("bd"), count("bc", "bd")
    assert both < first + second and after == alone > 0


def test_a_saved_cache_serves_only_its_own_test(cit, tmp_path):
    path = str(tmp_path / "p.json")
    test = cit(DATA, causal_learn(rng=0), cache_path=path)
    pvalue, test.last_time_cache_saved = test(1, 2, [0]), 0
    test.save_to_local_cache()
    assert cit(DATA, causal_learn(rng=0), cache_path=path).pvalue_cache["1;2|0"] == pvalue
    with pytest.raises(ValueError, match="another test"):
        cit(DATA, causal_learn("rbpt", rng=0), cache_path=path)


@pytest.mark.parametrize(("variant", "rule"), [("parallel", None), ("stable", "pvalue"), ("orig", "effect")])
def test_pgmpy_finds_the_skeleton_and_the_collider(variant, rule):
    search = pytest.importorskip("pgmpy.causal_discovery").PC
    frame = pd.DataFrame({"a": A, "kind": np.where(B > 0, "u", "v"), "c": A + 2 * (B > 0) + C})
    found = search(variant, PgmpyTest(frame, rng=0), orient_rule=rule, n_jobs=2, show_progress=False).fit(frame)
    assert set(found.causal_graph_.edges()) == {("a", "c"), ("kind", "c")}


def test_pgmpy_gets_the_tests_own_pvalue():
    test = PgmpyTest(FRAME, rng=0)
    assert test("c", "b", ["a"], significance_level=0.001)
    assert test.p_value_ == pytest.approx(pycit.omnibus("c ~ b | a", data=FRAME).pvalue)
    with pytest.raises(ValueError, match="no column 'e'"):
        test("a", "e")


@pytest.mark.filterwarnings("ignore::pycit.PycitWarning", "ignore:No features were selected")
@parametrize_with_checks([ScreenSelector(n_jobs=1)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_selector_in_a_pipeline():
    frame = pd.DataFrame({"y": A, "proxy": A + B, "kind": np.where(C > 0, "u", "v")}, index=np.arange(400)[::-1])
    selector = ScreenSelector(alpha=0.01, random_state=0).set_output(transform="pandas")
    pipeline = make_pipeline(selector, LinearRegression()).fit(frame, 2 * A + D)
    assert list(pipeline[-1].feature_names_in_) == ["y"]
    assert pipeline[-1].coef_ == pytest.approx([2], abs=0.2)


def test_selector_reads_integer_labels_as_classes_and_keeps_what_it_cannot_test():
    labels = np.where(A + B > 0, 1, 2 * (C > 0))
    with pytest.warns(pycit.PycitWarning) as caught:
        selector = ScreenSelector(alpha=0.01, random_state=0).fit(np.column_stack([A, D, np.ones(400)]), labels)
    assert selector.get_support().tolist() == [True, False, True]
    assert "'x2' could not be tested" in str(caught[-1].message)


def test_hosts_are_imported_only_when_used():
    code = "import sys, pycit.adapters; assert not {'causallearn', 'pgmpy', 'sklearn'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_a_one_way_test_finds_a_square_whichever_column_comes_first(order):
    from causallearn.utils.cit import CIT

    cause, noise = np.random.default_rng(0).normal(size=(2, 800))
    data = np.column_stack([cause, cause**2 + noise][order])
    assert CIT(data, causal_learn("pcm", rng=0))(0, 1, []) < 1e-4


def search(host, frame):
    """Return the skeleton that a host finds, as pairs of names."""
    if host == "pgmpy":
        from pgmpy.causal_discovery import PC

        found = PC(ci_test=PgmpyTest(frame, rng=0), n_jobs=1, show_progress=False).fit(frame.notna())
        return {"".join(sorted(edge)) for edge in found.skeleton_.edges()}
    from causallearn.search.ConstraintBased.PC import pc

    found = skeleton(pc(frame.to_numpy(), 0.01, causal_learn(rng=0), show_progress=False).G)
    return {"".join(sorted(frame.columns[[i, j]])) for i, j in found}


FIRST_HALF = np.arange(400) < 200


@pytest.mark.parametrize("host", ["causal-learn", "pgmpy"])
@pytest.mark.parametrize(
    ("columns", "warning", "edges"),
    [
        ({"e": 0.1}, "is constant", {"ab", "ac"}),
        ({"e": 3 * FRAME.b + 1}, "the same column", {"ab", "ac", "ae", "be"}),
        ({"b": FRAME.b.where(FIRST_HALF), "c": FRAME.c.mask(FIRST_HALF)}, "seen together in 0 rows", {"ab", "ac"}),
        ({"e": 1.0 * (np.arange(400) < 2)}, "too few to appear", {"ab", "ac"}),
    ],
    ids=["constant", "copy", "never together", "nearly constant"],
)
def test_a_search_survives_columns_that_no_test_takes(host, columns, warning, edges):
    with pytest.warns(pycit.PycitWarning) as caught:
        assert search(host, FRAME[["a", "b", "c"]].assign(**columns)) == edges
    assert any(warning in str(message.message) for message in caught)


def test_other_faults_still_stop_a_search():
    with pytest.raises(ValueError, match="'b' holds infinite"):
        PgmpyTest(FRAME.assign(b=FRAME.b.where(FIRST_HALF, np.inf)))("a", "b")
    with pytest.raises(ValueError, match="'id' has 400 labels"):
        PgmpyTest(FRAME.assign(id=[f"row {j}" for j in range(400)]))("a", "b", ["id"])


def test_mvpc_is_refused_since_it_would_run_fishers_z():
    from causallearn.search.ConstraintBased.PC import pc

    with pytest.raises(ValueError, match="Fisher's z"):
        pc(DATA, 0.01, causal_learn(), mvpc=True, show_progress=False)


def test_a_saved_cache_tells_long_columns_of_clusters_apart(cit, tmp_path):
    path, cluster = str(tmp_path / "p.json"), pd.Series(np.arange(400) // 4)
    test = cit(DATA, causal_learn(rng=0, cluster=cluster), cache_path=path)
    pvalue, test.last_time_cache_saved = test(1, 2, [0]), 0
    test.save_to_local_cache()
    assert cit(DATA, causal_learn(rng=0, cluster=cluster.copy()), cache_path=path).pvalue_cache["1;2|0"] == pvalue
    with pytest.raises(ValueError, match="another test"):
        cit(DATA, causal_learn(rng=0, cluster=cluster.mask(cluster.between(20, 60), 20)), cache_path=path)


@pytest.mark.parametrize("method", ["gcm", "pcm"])
def test_the_effect_size_is_the_partial_correlation(method):
    test = PgmpyTest({"a": A, "b": A + B, "c": A - 0.95 * B + np.sqrt(1 - 0.95**2) * C}, method, rng=0)
    test("b", "c", ["a"])
    assert test.effect_size_ == pytest.approx(0.95, abs=0.015)


def test_selector_reads_y_alike_in_any_container():
    labels, features = np.where(A + B > 0, 1, 2 * (C > 0)), np.column_stack([A, D])
    forms = (pd.Series(labels, dtype="Int64"), pd.Series(labels, dtype=object), pd.Categorical(labels), labels.tolist())
    expected = ScreenSelector(random_state=0).fit(features, labels).pvalues_
    for y in forms:
        for X in (features, pd.DataFrame(features).add_prefix("x")):
            assert ScreenSelector(random_state=0).fit(X, y).pvalues_ == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.filterwarnings("ignore:x and y are too persistent")
def test_a_plain_dependence_is_settled_by_shared_fits_and_nothing_else_is(monkeypatch):
    searched, omnibus = [], pycit.omnibus
    monkeypatch.setitem(pycit.methods.TESTS, "omnibus", lambda *a, **k: searched.append(1) or omnibus(*a, **k))
    test = PgmpyTest(FRAME.assign(square=A**2 + D, again=A**2 + B), rng=0)
    assert not test("c", "d", ["a"], 1e-6) and not test("a", "square", [], 1e-6) and not searched
    assert test("square", "again", ["a"], 0.01) and searched == [1]
    from scipy.signal import lfilter

    series = lfilter([1], [1, -0.97], np.random.default_rng(2).normal(size=(400, 6)), axis=0)
    assert np.abs(np.corrcoef(series.T) - np.eye(6)).max() > 0.4
    test = PgmpyTest(pd.DataFrame(series), rng=0)
    assert all(test(j, k, [], 1e-3) for j in range(6) for k in range(j))
