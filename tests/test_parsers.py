"""Changed and swollen input gives a result or a ThenarError, in little memory."""

import io
import json
import shutil
import tracemalloc
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import thenar
from conftest import PALM, changed_somewhere
from thenar.frontend.service.state import Service
from thenar.frontend.worker import serve
from thenar.model.bundle import DEFAULT, MANIFEST, model_id
from thenar.support.labels import read_labels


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


def answer(path):
    service = Service(recognizer=thenar.Recognizer, gallery=None, calibration=None, roots=None)
    serve(io.BytesIO(path.read_bytes()), replies := io.BytesIO(), service)
    raise thenar.ThenarError(json.loads(replies.getvalue())["error"]["message"])


ASKING = b'{"jsonrpc": "2.0", "id": 1, "method": "embed", "params": [{"template": "%s"}]}'
WIDE = b"file,person," + b",".join(b"%d" % n for n in range(20_000))
SWOLLEN = {
    "spaced base64": (answer, ASKING % (b"AB " * 400_000), "not a Thenar template"),
    "nested request": (answer, b"[" * 1_000_000, "not JSON"),
    "many values": (answer, b"[" + b"{}," * 300_000 + b"0]", "100,000 values"),
    "nested calibration": (thenar.Calibration.load, b'{"a":' * 200_000, "not a usable"),
    "wide table": (read_labels, WIDE + b"\na.jpg,ann" * 500, "256 named columns"),
    "endless quote": (read_labels, b'file,person\n"' + b"a\n" * 500_000, "line"),
}


@pytest.mark.parametrize("name", SWOLLEN)
def test_swollen_input_is_refused_in_memory_like_its_size(folder, name):
    read, content, reason = SWOLLEN[name]
    (folder / "swollen").write_bytes(content)
    tracemalloc.start()
    try:
        with pytest.raises(thenar.ThenarError, match=reason):
            read(folder / "swollen")
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def test_a_strip_longer_than_any_panorama_is_refused():
    assert thenar.embed_all(Image.new("L", (32_766, 1))) == []
    with pytest.raises(thenar.ImageError, match="32,766 a side"):
        thenar.embed_all(Image.new("L", (32_767, 1)))
