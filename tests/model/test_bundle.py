import json
import shutil

import pytest

import thenar
from thenar.model.bundle import DEFAULT, GRAPHS, Bundle


def test_the_shipped_bundle_is_small_and_whole():
    assert sum(path.stat().st_size for path in DEFAULT.iterdir()) <= 20_000_000
    bundle = Bundle.open()
    assert all(bundle.graph(name, precision) for name in GRAPHS for precision in ("fp32", "int8"))
    assert bundle.model_id in (DEFAULT / "MODEL_CARD.md").read_text()


def test_a_changed_bundle_is_refused(tmp_path):
    folder = shutil.copytree(DEFAULT, tmp_path / "bundle")
    (folder / "embedder.int8.onnx").write_bytes(b"other weights")
    with pytest.raises(thenar.BundleError, match=r"embedder\.int8\.onnx is damaged"):
        thenar.Recognizer(folder)
    manifest = json.loads((folder / "manifest.json").read_text())
    for change, reason in [
        ({"preprocessing": {"crop_size": 200, "grey": True}}, "was changed"),
        ({"format": manifest["format"] + 1}, "upgrade"),
        ({"geometry": {}}, "other regions"),
    ]:
        (folder / "manifest.json").write_text(json.dumps(manifest | change))
        with pytest.raises(thenar.BundleError, match=reason):
            thenar.Recognizer(folder)
    with pytest.raises(thenar.BundleError, match=r"manifest\.json"):
        thenar.Recognizer(tmp_path)
