"""Writes a bundle, and only one whose every graph agrees with PyTorch."""

import hashlib
import json
import logging
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from thenar.backends import reference
from thenar.backends.cpu import open_session
from thenar.model import bundle
from thenar.model.bundle import Precision
from thenar.template.encoding import MAX_BYTES
from thenar.template.value import size as template_bytes
from thenar_export.bundling.quantise import Feed, quantise
from thenar_export.bundling.samples import Inputs, sample_inputs
from thenar_export.bundling.tracing import to_onnx
from thenar_export.bundling.weights import round_kernels, sha256_of, store_kernels_in_half
from thenar_export.data.dataset import Dataset
from thenar_export.networks.graphs import Graph, graphs_of
from thenar_export.networks.model import Model
from thenar_export.recipe import TrainingError

# The largest error allowed, as a share of an output's size (both root mean square).
_TOLERANCE: dict[Precision, float] = {"fp32": 1e-3, "int8": 0.15}
_CHECKED = 13  # views that are compared with PyTorch, and so set no INT8 range
_CALIBRATION_BATCH = 4
# How many leading convolutions to try leaving in FP32: for ResNet-50, its stem and each stage.
_SPARED = (0, 1, 10, 22, 40, 1000)
_CARD = """# Model {model_id}

- Training data, its credits and its licence: not recorded. Add them before you share this bundle.
- Started from: {origin}. That source's licence and credits carry over.
- Accuracy: the shipped model's figures do not apply to this one.

manifest.json has the recipe, and how closely each graph follows PyTorch.
"""
_log = logging.getLogger(__name__)


def export_bundle(
    model: Model,
    dataset: Dataset,
    folder: Path,
    origin: str,
    samples: int,
    family: str | None = None,
) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise TrainingError(f"{folder} exists: stored templates may need it, so name a new folder")
    round_kernels(model.eval())
    inputs = sample_inputs(model, dataset, _CHECKED + samples)
    settings, files, errors, shapes = model.recipe.embedder, {}, {}, {}
    for name, graph in graphs_of(model).items():
        proto = to_onnx(graph, tuple(part[:2] for part in inputs[name]))
        store_kernels_in_half(proto)
        versions: dict[Precision, bytes] = {"fp32": proto.SerializeToString()}
        if name not in bundle.WEIGHTLESS_GRAPHS:
            versions["int8"] = _faithful_int8(name, graph, versions["fp32"], inputs[name])
        for precision, content in versions.items():
            file = bundle.graph_file(name, precision)
            files[file] = content
            errors[file] = _error(graph, content, inputs[name])
            _log.info("%s: %.1f MB, error %.1e", file, len(content) / 1e6, errors[file])
            # Rounding may move one of the packer's values by a whole step.
            if not errors[file] <= _TOLERANCE["int8" if name == "packer" else precision]:
                raise TrainingError(f"{file} differs from PyTorch by {errors[file]:.2%}")
        shapes[name] = _shapes(versions["fp32"])
    palm, digits = (tuple(shapes["embedder"][f"{part}_features"][1:]) for part in ("palm", "digit"))
    opposite = shapes["opposite"]["descriptor"][1] if "opposite" in shapes else 0
    if template_bytes((palm, digits), opposite, fine="detail" in shapes) > MAX_BYTES:
        raise TrainingError(f"templates would exceed {MAX_BYTES} bytes: use fewer channels")

    manifest: dict[str, Any] = {
        "format": bundle.FORMAT,
        "weights_sha256": sha256_of(model),
        "preprocessing": {
            key: getattr(settings, key) for key in ("crop_size", "grey", "sharp_smoothness")
        },
        "geometry": bundle.geometry(),
        "sha256": {file: hashlib.sha256(content).hexdigest() for file, content in files.items()},
        "shapes": shapes,
        "error_against_pytorch": errors,
        "recipe": asdict(model.recipe),
    }
    if family:
        manifest["family"] = family
    manifest["model_id"] = bundle.model_id(manifest)
    files["MODEL_CARD.md"] = _CARD.format(model_id=manifest["model_id"], origin=origin).encode()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        (whole := Path(scratch, "bundle")).mkdir()
        for file, content in files.items():
            (whole / file).write_bytes(content)
        _write_manifest(whole, manifest)
        # The bundle is whole enough by now to make its own reference outputs.
        outputs = reference.Reference.of(bundle.Bundle.open(whole)).to_bytes()
        (whole / reference.FILE).write_bytes(outputs)
        manifest["sha256"][reference.FILE] = hashlib.sha256(outputs).hexdigest()
        _write_manifest(whole, manifest)
        whole.replace(folder)


def _write_manifest(folder: Path, manifest: dict[str, Any]) -> None:
    (folder / bundle.MANIFEST).write_bytes(json.dumps(manifest, indent=1).encode() + b"\n")


def _faithful_int8(name: str, graph: Graph, exact: bytes, inputs: Inputs) -> bytes:
    """Some initial weights have outliers that 8 bits cannot hold, mostly in their first layers."""
    batches = zip(*(part[_CHECKED:].split(_CALIBRATION_BATCH) for part in inputs), strict=True)
    feeds = [_feed(graph, batch) for batch in batches]
    for spared in _SPARED:
        content = quantise(exact, feeds, spared)
        if _error(graph, content, inputs) <= _TOLERANCE["int8"]:
            break
    if spared:
        _log.warning("%s: INT8 erred too much, so up to %d layers stay in FP32", name, spared)
    return content


def _error(graph: Graph, content: bytes, inputs: Inputs) -> float:
    inputs = tuple(part[:_CHECKED] for part in inputs)
    with torch.no_grad():
        expected = [output.numpy() for output in graph.module(*inputs)]
    actual = open_session(content, torch.get_num_threads()).run(None, _feed(graph, inputs))
    return reference.largest_error(actual, expected)


def _feed(graph: Graph, inputs: Inputs) -> Feed:
    return {name: part.numpy() for name, part in zip(graph.inputs, inputs, strict=True)}


def _shapes(content: bytes) -> dict[str, list[Any]]:
    session = open_session(content, 1)
    tensors = [*session.get_inputs(), *session.get_outputs()]
    return {t.name: [n if isinstance(n, int) else None for n in t.shape] for t in tensors}
