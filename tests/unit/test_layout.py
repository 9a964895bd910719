"""Imports run one way, and only the store knows Redis."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import resqd

ROOT = Path(resqd.__file__).parent
# From the top down. What is not listed is the base.
LAYERS = [
    {"__main__", "reference"},
    {"cli"},
    {"demo", "web"},
    {"supervisor"},
    {"pytest_plugin"},
    {"testing"},
    {"worker"},
    {"admin", "api"},
    {"store"},
    {"logs"},
    {"ipc"},
    {"config", "wire"},
]
MODULES = {
    ".".join(("resqd", *file.relative_to(ROOT).with_suffix("").parts)).removesuffix(".__init__"): file
    for file in ROOT.rglob("*.py")
    if file != ROOT / "__init__.py"  # The public face, which imports lazily from every layer.
}


def imports(module):
    """Those inside functions too."""
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                yield name if (name := f"{node.module}.{alias.name}") in MODULES else node.module


def depth(module):
    return next((n for n, layer in enumerate(LAYERS) if module.split(".")[1] in layer), len(LAYERS))


def test_imports_run_downwards():
    edges = [(module, other) for module in MODULES for other in imports(module) if other in MODULES]
    assert len(edges) > 100
    assert [(module, other) for module, other in edges if depth(other) < depth(module)] == []


def test_there_is_no_cycle():
    graph = {module: set(imports(module)) & MODULES.keys() for module in MODULES}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)


def test_only_the_store_imports_redis_or_its_key_names():
    def knows_redis(module):
        uses_keys = "server.keys" in MODULES[module].read_text()
        return uses_keys or any(
            name.split(".")[0] == "redis" or name == "resqd.store.keys" for name in imports(module)
        )

    assert {module.split(".")[1] for module in MODULES if knows_redis(module)} == {"store"}
