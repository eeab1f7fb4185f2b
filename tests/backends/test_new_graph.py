"""A graph that the bundle adds runs on every back end, with no change to any."""

import hashlib
import json
import shutil

import numpy as np
import pytest

from thenar.backends.choice import open_backend
from thenar.backends.reference import Reference
from thenar.geometry.views import Views
from thenar.model.bundle import DEFAULT, GRAPHS, Bundle

onnx = pytest.importorskip("onnx")

ADDED = """
<ir_version: 8, opset_import: ["" : 18]>
added (uint8[batch, 256, 256, 1] crops, float[batch, 1, 16, 16] palm_skin, float[batch, 1] gain)
    => (float[batch, 1] brightness, uint8[batch, 1, 16, 16] is_skin)
<int64[2] axes = {1, 2}, float zero = {0}>
{
    levels = Cast<to = 1>(crops)
    mean = ReduceMean<keepdims = 0>(levels, axes)
    brightness = Mul(mean, gain)
    positive = Greater(palm_skin, zero)
    ones = Cast<to = 1>(positive)
    is_skin = Cast<to = 2>(ones)
}
"""


@pytest.mark.parametrize("name", ["cpu", "tensorrt"])
def test_it_finds_its_inputs_by_name(name, request, monkeypatch, tmp_path):
    if name != "cpu":
        request.getfixturevalue("stand_in")
    shipped = Reference.of(Bundle.open())
    folder = shutil.copytree(DEFAULT, tmp_path / "bundle")
    manifest = json.loads((folder / "manifest.json").read_bytes())
    graph = onnx.parser.parse_model(ADDED).SerializeToString()
    (folder / "added.fp32.onnx").write_bytes(graph)
    manifest["sha256"]["added.fp32.onnx"] = hashlib.sha256(graph).hexdigest()
    del manifest["sha256"]["reference.npz"]
    manifest["shapes"]["added"] = {
        "crops": [None, 256, 256, 1],
        "palm_skin": [None, 1, 16, 16],
        "gain": [None, 1],
    }
    (folder / "manifest.json").write_text(json.dumps(manifest), encoding="utf-8")
    monkeypatch.setitem(
        GRAPHS, "added", (("crops", "palm_skin", "gain"), ("brightness", "is_skin"))
    )
    bundle = Bundle.open(folder)

    names = "keypoints", "visible", "surface", "uncovered"
    given = {name: np.float32([shipped.arrays[f"aligner.{name}"]]) for name in names}
    given["gain"] = np.float32([[2]])
    with open_backend(name, bundle, "fp32", None, 2).hold([shipped.photo]) as batch:
        outputs = batch.describe(Views.of([0], [shipped.views(bundle)["aligner"]]), given)
    assert outputs["brightness"] == pytest.approx(2 * shipped.arrays["aligner.crops"].mean(), 0.01)
    assert outputs["is_skin"].dtype == np.uint8 and outputs["is_skin"].mean() > 0.5
    assert "palm_skin" not in outputs and "traits" in outputs
