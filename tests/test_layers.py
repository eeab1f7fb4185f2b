"""Imports run one way."""

import ast
from pathlib import Path

import thenar

# A module may import its own folder, and what stands on later lines.
LAYERS = """
__init__ __main__
frontend
report
indexing evaluation
gallery
api
recognizer calibration
pipeline
matching
backends
media model template
support
geometry errors
"""
DEPTH = {name: depth for depth, line in enumerate(LAYERS.splitlines()) for name in line.split()}
# For an annotation only.
ALLOWED = {("errors", "template")}


def unit(module):
    return max((name for name in DEPTH if f"{module}.".startswith(f"{name}.")), key=len)


def imports():
    root = Path(thenar.__file__).parent
    for path in root.rglob("*.py"):
        module = ".".join(path.relative_to(root).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((module, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield module, node.module


def test_no_module_imports_one_above_it():
    pairs = {(unit(a), unit(b[7:])) for a, b in imports() if b.startswith("thenar.")}
    upward = {
        (a, b) for a, b in pairs if DEPTH[b] <= DEPTH[a] and a.split(".")[0] != b.split(".")[0]
    }
    assert pairs and upward == ALLOWED


def test_the_sdk_never_imports_training_pickle_or_the_network():
    banned = {"thenar_export", "torch", "pickle", "socket", "urllib", "http", "requests"}
    assert not {imported.split(".")[0] for _, imported in imports()} & banned
