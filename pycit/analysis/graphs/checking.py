"""Testing a DAG against data."""

from collections.abc import Hashable
from dataclasses import replace

from pycit._base import Data, Option, Rng, check_choice, warn
from pycit._data import check_names
from pycit._learners import NuisanceStore, shared_fits
from pycit.analysis.family import Family
from pycit.analysis.graphs.reading import as_dag
from pycit.analysis.graphs.separation import implied_independences
from pycit.analysis.imputed import over_imputations
from pycit.analysis.keywords import check_graph_test, listed, pop_data_keywords
from pycit.analysis.rows import Attempt, attempt, report_missing
from pycit.analysis.table import Table
from pycit.results import Analysis
from pycit.results.analysis_graph import Dag

Question = tuple[list[Hashable], list[Hashable], list[Hashable]]


@over_imputations
def check_dag(
    graph: Data,
    data: Data,
    *,
    latent: Data = None,
    separators: str = "all",
    method: str = "omnibus",
    adjust: str | None = "holm",
    alpha: float = 0.05,
    rng: Rng = None,
    n_jobs: int | None = None,
    **options: Option,
) -> Analysis:
    """Test every independence that a causal graph implies, and adjust for their number.

    Parameters
    ----------
    graph : str, list of pairs or networkx.DiGraph
        Dagitty's text, such as ``"dag { a -> b -> c }"``, or edges as (cause, effect).
    data : DataFrame or dict of columns
        A column for each node that is not latent. A list of frames holds multiple imputations.
    latent : str or list of str, optional
        Nodes that were not measured, beside those that the graph marks ``latent`` or ``unobserved``.
    separators : {"all", "one"}
        Test a missing edge given each minimal set that separates its ends, as dagitty does, or given one.
    method : str
        The test, by name. One that predicts y from x predicts the node that comes later in the graph.
    adjust : str or None
        A method of ``statsmodels.stats.multitest.multipletests``, ``"bh"``, or None.
    alpha : float
        The chance of objecting to a true graph.
    rng : int or Generator, optional
        A row's seed comes from this and the row's name.
    n_jobs : int, optional
        Cores. It never changes a result.
    **options
        Passed to the test.

    Returns
    -------
    Analysis
        One row an independence, named as in ``"a _||_ c | b"``. Its `missing_edges` are the pairs that the data
        speak against.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> a, b, c = np.random.default_rng(0).normal(size=(3, 300))
    >>> data = {"a": a, "b": a + b, "c": 2 * a + b + c}
    >>> pycit.check_dag("dag { a -> b -> c }", data=data, rng=0).missing_edges
    (('a', 'c'),)
    """
    family = Family.of(check_graph_test(method, options, "check_dag"), adjust, alpha, rng, n_jobs, options)
    every_separator = check_choice(separators, ("all", "one"), "separators") == "all"
    dag = as_dag(graph, listed(latent))
    table = Table.of(data, pop_data_keywords(options))
    columns = _columns_of(dag, table)
    table = table.encoded(list(columns.values()))
    report_missing(table.blocks(list(columns.values())), table.reading["missing"], by_test=True)

    rows: dict[Hashable, Question] = {}
    for implied in implied_independences(dag, every_separator):
        x, y = ([columns[node]] for node in sorted(implied[:2], key=dag.nodes.index))
        rows[str(implied)] = x, y, [columns[node] for node in implied.given]
    notes = () if rows else ("The graph implies no independence among its observed nodes, so there is no test.",)
    for note in notes:
        warn(note)
    family = family.of_size(len(rows))
    width = 2 + sum(len(z) for _, _, z in rows.values()) // max(len(rows), 1)
    analysis = family.gather(
        family.run(_run, rows, (family, table, NuisanceStore()), (len(table), width), "Independences"),
        title="Independences that the graph implies",
        null_hypothesis="a _||_ b | c stands for: a is independent of b given c",
        index_names=("independence",),
        notes=notes,
    )
    return replace(analysis, graph=dag)


def _columns_of(dag: Dag, table: Table) -> dict[str, Hashable]:
    """Each observed node's column, whose name need not be text."""
    by_text = {str(name): name for name in table.names}
    columns = {node: by_text.get(node, node) for node in dag.observed}
    try:
        check_names(columns.values(), table.names, "graph")
    except ValueError as error:
        raise ValueError(f"{error} Mark a node that was not measured as [latent], or name it in latent=.") from None
    return columns


def _run(name: Hashable, question: Question, family: Family, table: Table, fits: NuisanceStore) -> Attempt:
    with shared_fits(fits):
        return attempt(lambda: family.test(name, table.sample(*question)))
