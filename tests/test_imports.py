"""What importing the package brings with it. pyproject.toml holds the layers."""

from graphlib import TopologicalSorter

import grimp


def test_importing_needs_no_framework(run_python):
    code = "import sys, emohevrdb.cli, emohevrdb.transforms; print(*sys.modules)"
    heavy = {"torch", "tensorflow", "datasets", "pandas", "pyarrow", "matplotlib", "sklearn", "cv2"}
    assert heavy & set(run_python("-c", code).stdout.split()) == set()


def test_no_module_imports_itself_through_others():
    """import-linter compares siblings, so it misses a cycle through a package's `__init__`."""
    graph = grimp.build_graph("emohevrdb", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    TopologicalSorter(imports).prepare()  # its CycleError lists the modules
