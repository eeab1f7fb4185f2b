"""The SDK's shape: few loose modules, imports that run one way, and a whole public surface."""

import ast
import inspect
import typing
from graphlib import TopologicalSorter
from pathlib import Path

import thenar

ROOT = Path(thenar.__file__).parent
# As docs/design.md draws them. A module may import its own folder, and what stands on later lines.
LAYERS = """
frontend
report indexing
gallery evaluation api
recognizer
pipeline calibration
matching
backends
media model template support
geometry errors
"""
DEPTH = {name: depth for depth, line in enumerate(LAYERS.splitlines()) for name in line.split()}
ENTRY_POINTS = ("__init__", "__main__")
# For an annotation only.
ALLOWED = {("errors", "template.value")}


def modules():
    for path in ROOT.rglob("*.py"):
        yield ".".join(path.relative_to(ROOT).with_suffix("").parts), ast.parse(path.read_bytes())


def imports():
    """Each module, with each dotted name that it imports, also within a function."""
    for module, tree in modules():
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                yield from ((module, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((module, f"{node.module}.{alias.name}") for alias in node.names)


def import_graph():
    """For each module but the entry points, those of the SDK that it imports."""
    graph = {module: set() for module, _ in modules() if module not in ENTRY_POINTS}
    for module, name in imports():
        if module in graph and name.startswith("thenar."):
            name = name.removeprefix("thenar.")
            parent = name.rpartition(".")[0]
            homes = (name, f"{name}.__init__", parent, f"{parent}.__init__")
            graph[module].update([home for home in homes if home in graph][:1])
    return graph


def test_few_modules_are_loose():
    assert len([*ROOT.glob("*.py")]) <= 6


def test_no_module_imports_one_above_it():
    upward = set()
    for module, imported in import_graph().items():
        for other in imported:
            ours, theirs = (name.partition(".")[0] for name in (module, other))
            if ours != theirs and DEPTH[theirs] <= DEPTH[ours]:
                upward.add((module, other))
    assert upward == ALLOWED


def test_no_modules_import_each_other():
    graph = import_graph()
    for module, other in ALLOWED:
        graph[module].remove(other)
    assert len([*TopologicalSorter(graph).static_order()]) == len(graph)


def test_the_sdk_never_imports_training_pickle_or_the_network():
    banned = {"thenar_export", "torch", "pickle", "socket", "urllib", "http", "requests"}
    assert not {imported.split(".")[0] for _, imported in imports()} & banned


def classes_in(annotation):
    if isinstance(annotation, type) and annotation.__module__.startswith("thenar."):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from classes_in(argument)


def test_public_calls_have_docstrings_and_return_public_types():
    public = [getattr(thenar, name) for name in thenar.__all__]
    calls = [*filter(inspect.isfunction, public)]
    for owner in (thenar.Recognizer, thenar.Gallery):
        methods = inspect.getmembers(owner, inspect.isfunction)
        calls += [method for name, method in methods if not name.startswith("_")]
    for call in calls:
        assert call.__doc__, call
        assert {*classes_in(typing.get_type_hints(call)["return"])} <= {*public}, call
