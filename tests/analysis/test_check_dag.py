"""A graph's implied independences, against R's dagitty and against enumeration, and their tests."""

import io
import json
import pickle
from itertools import combinations
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pycit
from pycit.analysis.graphs.reading import as_dag
from pycit.analysis.graphs.separation import implied_independences

RECORDED = json.loads((Path(__file__).parent / "data" / "dagitty.json").read_text())["graphs"]
A, B, C, D = np.random.default_rng(0).normal(size=(4, 300))
# a -> b -> c -> d, and also a -> d.
DATA = pd.DataFrame({"a": A, "b": np.tanh(2 * A) + B, "c": np.abs(np.tanh(2 * A) + B) + C})
DATA["d"] = DATA.c + A + D
CHAIN = "dag { a -> b -> c -> d }"


def statements(graph, **how):
    return {(frozenset(one[:2]), frozenset(one.given)) for one in implied_independences(as_dag(graph), **how)}


def test_the_independences_are_dagittys():
    assert len(RECORDED) > 100
    for record in RECORDED:
        expected = {(frozenset(names[:2]), frozenset(names[2:])) for names in record["implied"]}
        assert statements(record["graph"]) == expected, record["graph"]
        one_each = statements(record["graph"], every_separator=False)
        assert one_each <= expected and len(one_each) == len({pair for pair, _ in expected})


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.sets(st.sampled_from(list(combinations("abcdefg", 2))), min_size=4, max_size=11), st.permutations("abcdefg"))
def test_with_a_latent_and_a_selected_node_they_are_all_the_minimal_separators(edges, roles):
    graph = nx.DiGraph(sorted(edges))
    graph.add_nodes_from(roles)
    latent, selected, *observed = roles
    graph.nodes[latent]["latent"] = graph.nodes[selected]["selected"] = True
    expected = set()
    for pair in combinations(observed, 2):
        subsets = (frozenset(s) for size in range(4) for s in combinations(set(observed) - set(pair), size))
        separating = [s for s in subsets if nx.is_d_separator(graph, *pair, {*s, selected})]
        expected |= {(frozenset(pair), s) for s in separating if not any(other < s for other in separating)}
    assert statements(graph) == expected


def test_the_missing_edge_is_named_and_each_row_is_its_own_test():
    found = pycit.check_dag(CHAIN, DATA, method="gcm", rng=0)
    assert found.names == ("a _||_ c | b", "a _||_ d | b", "a _||_ d | c", "b _||_ d | c")
    assert ("a", "d") in found.missing_edges and ("a", "c") not in found.missing_edges
    assert found["a _||_ d | c"].pvalue == pycit.gcm("d ~ a | c", data=DATA).pvalue
    assert min(found.pvalues_adjusted.values()) == pytest.approx(4 * found.to_frame().pvalue.min(), abs=0)
    assert "leaving out a -- d" in str(found.summary())
    assert ["a", "d"] in pickle.loads(pickle.dumps(found)).to_dict()["missing_edges"]
    true = pycit.check_dag("a -> b -> c -> d <- a", DATA, rng=0)
    assert len(true) == 2 and not true.missing_edges and "speak against none" in str(true.summary())


def test_every_form_of_a_graph_gives_the_same_analysis():
    edges = [("c", "d"), ("u", "a"), ("u", "b"), ("b", "c")]
    marked = nx.DiGraph(edges)
    marked.nodes["u"]["latent"] = True
    expected = pycit.check_dag('dag { u [unobserved]; u -> {a "b"} d <- c <- b }', DATA, rng=0).to_frame()
    for graph, latent in ((edges, "u"), (marked, None), ("a <-> b -> c -> d", None), (np.array(edges), ["u"])):
        pd.testing.assert_frame_equal(pycit.check_dag(graph, DATA, latent=latent, rng=0).to_frame(), expected)
    numbered = pycit.check_dag([(0, 1), (1, 2)], DATA.set_axis(range(4), axis=1), rng=0)
    assert numbered.names == ("0 _||_ 2 | 1",)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ("a -> b -> c -> a", "cycle a -> b -> c -> a"),
        ([("a", "a")], "cycle a -> a"),
        ("dag {\n a -> b\n b -> }", "line 3, after .*b ->.*a node's name, but found '}'"),
        ("dag { a -> b", "expected '}', but the text ends"),
        ("a -- b", "one of the arrows"),
        ("a => b", "found '>'"),
        ("pdag { a -> b }", "pdag"),
        ("{" * 5000, "syntax error"),
        ("a -> smoking", "no column 'smoking'.*latent"),
        ("dag { }", "no nodes"),
        ([("a", "b", "c")], "pair"),
        (nx.path_graph("abc"), "undirected"),
        (3, "dagitty's text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_graph_is_named(graph, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pycit.check_dag(graph, DATA)


def test_too_many_independences_are_refused_before_any_test(monkeypatch):
    monkeypatch.setattr("pycit.analysis.graphs.separation.MAX_INDEPENDENCES", 1000)
    paths = [edge for k in range(40) for edge in (("a", f"m{k}"), (f"m{k}", f"n{k}"), (f"n{k}", "b"))]
    with pytest.raises(ValueError, match="separators='one'"):
        statements(paths)


def test_a_graph_that_implies_nothing_gives_no_rows():
    with pytest.warns(pycit.PycitWarning, match="implies no independence"):
        found = pycit.check_dag("a -> b <-> c <- a", DATA)
    assert found.to_frame().empty and "no independence" in str(found.summary()) and found.to_dict()["rows"] == []


def test_a_gap_or_a_bad_column_touches_only_its_own_rows():
    with pytest.warns(pycit.PycitWarning, match="50 of 300 rows.*Each test") as caught:
        found = pycit.check_dag(CHAIN, DATA.assign(d=DATA.d.mask(DATA.index < 50)), rng=0)
    assert len(caught) == 1 and list(found.to_frame().nobs) == [300, 250, 250, 250]
    assert list(pycit.check_dag(CHAIN, DATA.assign(d=1), rng=0).results) == ["a _||_ c | b"]


@pytest.mark.parametrize("design", [{"cluster": "site"}, {"time": "day"}, {"weights": "w", "strata": "site"}])
def test_a_design_reaches_every_test(design):
    data = DATA.assign(site=DATA.index % 30, day=DATA.index, w=1 + DATA.index % 3)
    found = pycit.check_dag("a -> b -> c", data, method="gcm", rng=0, **design)
    assert found["a _||_ c | b"].pvalue == pycit.gcm("c ~ a | b", data=data, **design).pvalue


def test_the_plot_draws_each_edge_and_dashes_the_missing_ones():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    found = pycit.check_dag('"$a$" -> b -> c -> d; u -> c; u [latent]', DATA.rename(columns={"a": "$a$"}), rng=0)
    ax = found.plot(ax=figure.subplots())
    assert sorted(text.get_text() for text in ax.texts) == ["$a$", "b", "c", "d", "u"]
    assert sorted(patch.get_linestyle() == "--" for patch in ax.patches) == [False] * 4 + [True] * len(
        found.missing_edges
    )
    figure.savefig(io.BytesIO())
