"""Changed manifests and tables give a result or a ThenarError, and nothing else."""

import json
import shutil
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import thenar
from conftest import PALM, changed_somewhere
from thenar.bundle import DEFAULT, MANIFEST, model_id
from thenar.labels import read_labels


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    copy = shutil.copytree(DEFAULT, tmp_path_factory.mktemp("parsers") / "bundle")
    shutil.copy(PALM, copy / "a.jpg")
    return copy


@settings(max_examples=80)
@given(st.data())
def test_a_changed_manifest(folder, template, data):
    manifest = json.loads((DEFAULT / MANIFEST).read_bytes())
    part = data.draw(st.sampled_from(["preprocessing", "shapes", "sha256", "format"]))
    manifest |= changed_somewhere({part: manifest[part]}, data)
    (folder / MANIFEST).write_text(json.dumps(manifest | {"model_id": model_id(manifest)}))
    with suppress(thenar.ThenarError):
        assert thenar.Recognizer(folder, threads=1).embed(PALM).side == template.side


CELLS = [b"file", b"person", b"side", b"role", b"a.jpg", b"left", b"probe", b"x" * 5000, b"\xff"]
MARKS = [b",", b";", b"\t", b'"', b"\n", b"\r", b" ", b"\0", b"\xef\xbb\xbf", b"..", b"\\"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(CELLS + MARKS), max_size=8), st.integers(0, 31))
def test_a_changed_table(folder, pieces, place):
    table = b"file,person,side\na.jpg,ann,left\n"
    (folder / "table.csv").write_bytes(table[:place] + b"".join(pieces) + table[place:])
    with suppress(thenar.LabelError):
        assert all(x.path.is_file() and x.person for x in read_labels(folder / "table.csv"))
