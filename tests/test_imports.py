"""Imports point one way: each package imports only from those listed before it."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = [
    *("errors", "interrupts", "limits", "layout", "progress", "wording", "numeric", "store"),
    *("body", "motion", "features", "segment", "formats", "demo", "embedding", "catalog", "index"),
    *("query", "search", "find", "words", "overview", "duplicates", "comparison", "labels"),
    *("ingest", "integrity", "database", "view", "ui", "cli", "__main__"),
]


def module_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


MODULES = {module_of(path): path for path in (ROOT / "motiondb").rglob("*.py")}


def imports(node):
    """The modules imported under a node. A notebook's display hook may load the viewer."""
    if isinstance(node, ast.ImportFrom):
        names = (f"{node.module}.{alias.name}" for alias in node.names)
        yield from (name if name in MODULES else node.module for name in names)
    elif isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif getattr(node, "name", None) != "_repr_html_":
        for child in ast.iter_child_nodes(node):
            yield from imports(child)


GRAPH = {
    name: {*imports(ast.parse(path.read_text("utf-8")))} & MODULES.keys() - {name}
    for name, path in MODULES.items()
    if name != "motiondb"
}


def layer(module):
    """The top-level package gives the public API, so it stands with `database`."""
    return LAYERS.index([*module.split("."), "database"][1])


def test_no_package_imports_from_a_later_one():
    upwards = [(a, b) for a, used in GRAPH.items() for b in used if layer(b) > layer(a)]
    assert upwards == []


def test_no_modules_import_one_another_in_a_circle():
    assert {*TopologicalSorter(GRAPH).static_order()} >= GRAPH.keys()
