"""The contract on circles in pyproject.toml compares siblings, so it misses one through a folder's `__init__.py`."""

from graphlib import TopologicalSorter

import pytest


def test_no_file_imports_itself_by_way_of_others():
    graph = pytest.importorskip("grimp").build_graph("pycit", "r_compat", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # its error names the circle
    assert order.index("pycit._base") < order.index("pycit")
