"""The packer gives the same as a graph and in NumPy."""

import json
import shutil

import numpy as np
import pytest

import thenar
from conftest import PALM
from thenar.model.bundle import DEFAULT, MANIFEST, Bundle
from thenar.template.encoding import from_nibbles
from thenar.template.quantising import to_nibbles


def test_a_bundle_without_the_graph_gives_the_same_template(tmp_path, picture):
    folder = shutil.copytree(DEFAULT, tmp_path / "bundle")
    manifest = json.loads((folder / MANIFEST).read_bytes())
    del manifest["shapes"]["packer"]
    (folder / MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")
    assert "packer" not in Bundle.open(folder).graphs
    with thenar.Recognizer(folder) as in_numpy:
        for photo in (PALM, picture.crop((0, 90, *picture.size))):
            ours, theirs = in_numpy.embed(photo), thenar.embed(photo)
            a, b = (np.frombuffer(hand.to_bytes(), np.uint8) for hand in (ours, theirs))
            assert ours.shown == theirs.shown and ours.blur == pytest.approx(theirs.blur, abs=1e-5)
            assert np.mean(a != b) < 0.002


def test_steps_are_a_third_of_the_deviation_of_what_counts():
    values = np.array([[1, -1, 1, -1, 0, 0], [0] * 6, [0, 0, 0, 0, 0, -9]], np.float32)
    nibbles = to_nibbles(values, np, np.array([4, 0, 6], np.float32)).astype(np.uint8)
    assert from_nibbles(nibbles).tolist() == [[3, -3, 3, -3, 0, 0], [0] * 6, [0] * 5 + [-7]]
