"""Tests for import cycles through a package's `__init__`, which import-linter does not detect."""

from graphlib import TopologicalSorter

import grimp


def test_modules_have_no_import_cycle():
    graph = grimp.build_graph("royalegym", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    # `static_order` raises `CycleError`, which lists the modules of the cycle.
    assert len(list(TopologicalSorter(imports).static_order())) == len(graph.modules) > 50
