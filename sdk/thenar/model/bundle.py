"""A model bundle: a folder with a manifest, ONNX graphs and a model card."""

import hashlib
import json
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from thenar.errors import BundleError
from thenar.geometry.regions import DIGIT_SIZE, FRAME, PALM_SIZE, REGIONS, Floats, cell_weights

Precision = Literal["int8", "fp16", "fp32"]

DEFAULT = Path(__file__).parent / "default"
MANIFEST = "manifest.json"
FORMAT = 2
MAX_MANIFEST_BYTES = 1 << 20
_SKIN_CELLS = [(rows // 8, columns // 8) for rows, columns in (PALM_SIZE, DIGIT_SIZE)]
_CELLS = tuple(
    f"{part}_{name}" for part in ("palm", "digit") for name in ("features", "skin", "baseline")
)
# Each graph's inputs and outputs.
GRAPHS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "finder": (("photos",), ("cells",)),
    "localizer": (("crops",), ("keypoints", "seen")),
    "aligner": (("crops", "keypoints"), ("palms", "digits")),
    "embedder": (("palms", "digits"), _CELLS),
    "opposite": (("palms", "digits"), ("descriptor",)),
    "detail": (
        ("palms", "digits", "visible", "surface"),
        ("fine_palm", "fine_digits", "shading", "traits"),
    ),
    "packer": (
        (
            *_CELLS,
            "descriptor",
            "fine_palm",
            "fine_digits",
            "shading",
            "exposure",
            "visible",
            "uncovered",
        ),
        (
            "shown",
            "coarse_steps",
            "descriptor_steps",
            "fine_steps",
            "baselines",
            "shares",
            "smoothness",
        ),
    ),
}
# They have no weights to quantise, so each has one file.
WEIGHTLESS_GRAPHS = ("aligner", "packer")
_OPTIONAL_GRAPHS = ("opposite", "detail", "packer")
_opened_folders: dict[str, Path] = {}


@dataclass(frozen=True)
class Bundle:
    folder: Path
    model_id: str
    crop_size: int
    grey: bool
    sharp_smoothness: float
    manifest: dict[str, Any]

    @classmethod
    def open(cls, folder: str | os.PathLike[str] | None = None) -> "Bundle":
        path = (DEFAULT if folder is None else Path(folder)) / MANIFEST
        try:
            if not path.is_file() or path.stat().st_size > MAX_MANIFEST_BYTES:
                raise BundleError(f"cannot read {path}: not a file of 1 MiB or less")
            manifest = json.loads(path.read_bytes())
            if manifest["format"] not in (1, FORMAT):
                raise BundleError(
                    f"{path} has format {manifest['format']}; upgrade Thenar to read it"
                )
            if manifest["geometry"] != geometry():
                raise BundleError(f"{path} describes other regions than this version of Thenar")
            if manifest["model_id"] != model_id(manifest):
                raise BundleError(f"{path} was changed after it was exported")
            bundle = cls(
                path.parent, manifest["model_id"], manifest=manifest, **manifest["preprocessing"]
            )
            if not bundle._is_possible():
                raise BundleError(f"{path} has shapes or preprocessing that no export gives")
            _opened_folders[bundle.model_id] = path.parent.absolute()
            return bundle
        except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
            raise BundleError(f"cannot read {path}: {error!r}") from error

    def _is_possible(self) -> bool:
        crop = (self.crop_size, self.crop_size, 1 if self.grey else 3)
        cells = [self.shape("embedder", f"{part}_skin")[1:] for part in ("palm", "digit")]
        lengths = (*crop, self.shape("localizer", "crops")[0])
        return (
            all(type(length) is int and 0 < length <= 1024 for length in lengths)
            and crop == self.shape("aligner", "crops")
            and cells == _SKIN_CELLS
            and 0 <= self.sharp_smoothness <= 1
            and self._describers_agree()
        )

    def _describers_agree(self) -> bool:
        """Whether a tensor has one shape in all the graphs that give or take it."""
        shapes: dict[str, tuple[int, ...]] = {}
        return all(
            shapes.setdefault(tensor, self.shape(graph, tensor)) == self.shape(graph, tensor)
            for graph in self.describers
            for tensor in self.manifest["shapes"].get(graph, ())
        )

    @property
    def family(self) -> str:
        """The id of the first model with these coarse features. Its templates match this one's."""
        return str(self.manifest.get("family", self.model_id))

    @cached_property
    def graphs(self) -> list[str]:
        """In the order in which they run."""
        stored = self.manifest["shapes"]
        return [name for name in GRAPHS if name not in _OPTIONAL_GRAPHS or name in stored]

    @cached_property
    def describers(self) -> list[str]:
        """The graphs that follow the aligner."""
        return self.graphs[self.graphs.index("aligner") + 1 :]

    def graph(self, name: str, precision: Precision) -> bytes:
        """A stored graph, in "fp32" or the CPU's "int8"."""
        return self.read(graph_file(name, precision))

    def shape(self, graph: str, tensor: str) -> tuple[int, ...]:
        """Without the batch. The finder's rows and columns are not fixed, and read None."""
        return tuple(self.manifest["shapes"][graph][tensor][1:])

    @cached_property
    def cell_weights(self) -> Floats:
        """Times the keypoints, it gives the centres of the embedder's skin cells."""
        return cell_weights(*_SKIN_CELLS)

    def read(self, file: str) -> bytes:
        """Checked against the manifest."""
        path = self.folder / file
        try:
            content, expected = path.read_bytes(), self.manifest["sha256"][path.name]
        except (OSError, LookupError, TypeError) as error:
            raise BundleError(f"cannot read {path}: {error!r}") from error
        if hashlib.sha256(content).hexdigest() != expected:
            raise BundleError(f"{path} is damaged: its SHA-256 is not the manifest's")
        return content


def opened_folder(model_id: str) -> Path | None:
    """Where this process last opened that model."""
    return _opened_folders.get(model_id)


def graph_file(name: str, precision: Precision) -> str:
    return f"{name}.onnx" if name in WEIGHTLESS_GRAPHS else f"{name}.{precision}.onnx"


def geometry() -> dict[str, Any]:
    regions = {r.name: {"size": list(r.size), "anchors": [*map(list, r.anchors)]} for r in REGIONS}
    return {"regions": regions, "frame": FRAME.astype(float).round(5).tolist()}


def model_id(manifest: dict[str, Any]) -> str:
    """Covers all that changes a feature, and not how the graphs are written or quantised."""
    parts = [manifest[key] for key in ("weights_sha256", "preprocessing", "geometry")]
    if "family" in manifest:
        parts.append(manifest["family"])
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
