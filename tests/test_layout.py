"""What import-linter cannot hold: no cycles among modules, and an architecture page that names real files."""

import graphlib
import re
from pathlib import Path

import grimp

ROOT = Path(__file__).parents[1]


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("bugs_buddy", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(graph.modules)


def test_the_architecture_page_names_every_layer_and_only_paths_that_exist():
    page = (ROOT / "docs/contributing/architecture.md").read_text(encoding="utf-8")
    paths = set(re.findall(r"`((?:\w+/)+(?:\w+\.py)?)`", page)) - {"guest/"}
    assert [path for path in paths if not ((ROOT / "bugs_buddy" / path).exists() or (ROOT / path).exists())] == []
    assert {f"{each.parent.name}/" for each in ROOT.glob("bugs_buddy/*/__init__.py")} <= paths
