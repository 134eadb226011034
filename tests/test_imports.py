"""Imports point one way between the folders, and make no circle between the files."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "hf_instructts"
# Each folder may import those before it.
ORDER = [
    "core",
    "decomposition",
    "edits",
    "models",
    "tables",
    "pipelines",
    "data",
    "evaluation",
    "training",
    "app",
    "commands",
]


def name_of(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


FILES = {name_of(path): path for path in PACKAGE.rglob("*.py")}


def imports_of(path):
    """All that a file imports, also inside functions and for type checking."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = [name_of(path.parents[node.level - 1] / "__init__.py")] if node.level else []
            module = ".".join([*base, *filter(None, [node.module])])
            yield from (full if (full := f"{module}.{alias.name}") in FILES else module for alias in node.names)


IMPORTS = {name: set(imports_of(path)) for name, path in FILES.items()}


def folder_of(name):
    return name.split(".")[1] if name in FILES and "." in name and name.split(".")[1] in ORDER else None


def test_folders_import_only_those_below_them():
    assert {path.name for path in PACKAGE.iterdir() if (path / "__init__.py").exists()} == set(ORDER)
    pairs = {
        (name, other) for name, others in IMPORTS.items() for other in others if folder_of(name) and folder_of(other)
    }
    assert len(pairs) > 100
    assert not {pair for pair in pairs if ORDER.index(folder_of(pair[0])) < ORDER.index(folder_of(pair[1]))}


def test_there_is_no_import_circle():
    order = TopologicalSorter({name: others & FILES.keys() for name, others in IMPORTS.items()}).static_order()
    assert len(list(order)) == len(FILES)


def test_edits_and_the_decomposition_need_no_torch():
    reached = {name for name in FILES if folder_of(name) in ("edits", "decomposition")}
    while new := {other for name in reached & FILES.keys() for other in IMPORTS[name]} - reached:
        reached |= new
    assert "numpy" in reached and not {name.split(".")[0] for name in reached} & {"torch", "transformers"}
