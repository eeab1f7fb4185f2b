"""A drawn hand, and what each graph makes of it on the CPU in FP32.

A GPU back end must give the same before it gives any answer.
"""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thenar.backends import EXPOSURE, Tensors
from thenar.backends.cpu import CpuBackend, CpuBatch
from thenar.backends.pyramid import Pyramid
from thenar.errors import BackendError
from thenar.geometry.frames import Frame, View
from thenar.geometry.regions import SURFACES, Floats
from thenar.media.photo import load
from thenar.media.pixels import Photo
from thenar.model.bundle import GRAPHS, Bundle, Precision, graph_file
from thenar.model.outputs import FINDER_SIZE

FILE = "reference.npz"

_FP32_TOLERANCE = 2e-3
_FP16_TOLERANCE = 0.02
# One photo's error may be this multiple of what the export measured, and this much more.
_INT8_SPREAD = 1.25
_INT8_SLACK = 0.04
_MOST_INT8_ERROR_ON_A_GPU = 0.03


@dataclass(frozen=True)
class Reference:
    arrays: dict[str, NDArray[Any]]
    """The photo's file, its keypoints, and one item of each tensor under "graph.tensor"."""

    @classmethod
    def of(cls, bundle: Bundle) -> "Reference":
        """The bundle's stored reference or, if it has none, one that is computed now."""
        if FILE not in bundle.manifest["sha256"]:
            shipped = cls.of(Bundle.open())
            return cls.compute(bundle, shipped.arrays["photo"].tobytes(), shipped.keypoints)
        with np.load(io.BytesIO(bundle.read(FILE)), allow_pickle=False) as stored:
            return cls(dict(stored))

    @classmethod
    def compute(cls, bundle: Bundle, photo: bytes, keypoints: Floats) -> "Reference":
        """Runs every graph on a square photo of one hand with these keypoints."""
        result = cls({"photo": np.frombuffer(photo, np.uint8), "keypoints": keypoints})
        cpu, arrays = CpuBackend(bundle, "fp32", 1), result.arrays
        pyramid, views = Pyramid(result.photo), result.views(bundle)
        in_crop = Frame.around(keypoints).to_crop(keypoints)
        aligned = CpuBatch(cpu, [result.photo]).align(0, views["aligner"], in_crop)
        arrays["finder.photos"] = pyramid.crop(views["finder"], replicate=True)
        arrays["localizer.crops"] = pyramid.crop(views["localizer"], replicate=False)
        arrays["aligner.crops"] = aligned["crops"][0]
        arrays["aligner.keypoints"] = in_crop
        arrays[f"aligner.{EXPOSURE}"] = aligned[EXPOSURE][0]
        arrays["aligner.visible"] = np.ones(len(bundle.cell_weights), np.float16)
        arrays["aligner.surface"] = np.equal(SURFACES, "palm").astype(np.float16)
        arrays["aligner.uncovered"] = np.ones(1, np.float16)
        for graph in bundle.graphs:
            inputs = {name: value[None] for name, value in result.inputs(bundle, graph).items()}
            for name, (output,) in cpu.run(graph, inputs).items():
                is_float = output.dtype.kind == "f"
                arrays[f"{graph}.{name}"] = output.astype(np.float16) if is_float else output
        return result

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.savez_compressed(file, **self.arrays)  # type: ignore[arg-type]
        return file.getvalue()

    @property
    def photo(self) -> Photo:
        return load(self.arrays["photo"].tobytes())

    @property
    def keypoints(self) -> Floats:
        return self.arrays["keypoints"]

    def views(self, bundle: Bundle) -> dict[str, View]:
        """Where in the photo each graph's crop was cut."""
        frame, middle = Frame.around(self.keypoints), np.array(self.photo.size) / 2
        return {
            "finder": View(middle, np.diag(middle), (FINDER_SIZE, FINDER_SIZE)),
            "localizer": frame.view(bundle.shape("localizer", "crops")[0]),
            "aligner": frame.view(bundle.crop_size),
        }

    def inputs(self, bundle: Bundle, graph: str) -> Tensors:
        """One item, with no batch axis. A describer's input that no graph makes is zero."""
        makers = ["aligner", *bundle.describers] if graph in bundle.describers else [graph]
        inputs = {}
        for name in GRAPHS[graph][0]:
            stored = [key for maker in makers if (key := f"{maker}.{name}") in self.arrays]
            shape = bundle.shape(graph, name)
            inputs[name] = self._widened(stored[0]) if stored else np.zeros(shape, np.float32)
        return inputs

    def outputs(self, graph: str) -> Tensors:
        """One item, with no batch axis."""
        return {name: self._widened(f"{graph}.{name}") for name in GRAPHS[graph][1]}

    def _widened(self, key: str) -> NDArray[Any]:
        array = self.arrays[key]
        return array.astype(np.float32) if array.dtype == np.float16 else array


def gpu_precision(bundle: Bundle, graph: str, wanted: Precision) -> Precision:
    """A graph that INT8 changes much stays in FP16, where a check can tell right from wrong."""
    if wanted == "int8" and _int8_error(bundle, graph) > _MOST_INT8_ERROR_ON_A_GPU:
        return "fp16"
    return wanted


def tolerance(bundle: Bundle, graph: str, precision: Precision) -> float:
    """The largest error allowed, as a share of an output's size (both root mean square)."""
    # Rounding may move a value by a whole step.
    if graph == "packer":
        return _FP16_TOLERANCE
    # Sampling the nearest pixel, as one version of TensorRT silently did, errs by about 1%.
    if precision == "fp32" or graph == "aligner":
        return _FP32_TOLERANCE
    if precision == "fp16":
        return _FP16_TOLERANCE
    return _INT8_SLACK + _INT8_SPREAD * _int8_error(bundle, graph)


def _int8_error(bundle: Bundle, graph: str) -> float:
    """What the export measured for the CPU's graph."""
    return bundle.manifest["error_against_pytorch"][graph_file(graph, "int8")]


def largest_error(actual: Sequence[NDArray[Any]], expected: Sequence[NDArray[Any]]) -> float:
    """Of any output, as a share of its size. NaN if an output is."""
    errors = []
    for ours, theirs in zip(actual, expected, strict=True):
        squared_error = np.mean(np.square(ours.astype(float) - theirs))
        squared_size = np.mean(np.square(theirs, dtype=float))
        errors.append(np.sqrt(squared_error / max(squared_size, np.finfo(np.float32).tiny)))
    return float(np.max(errors))


def require(what: str, actual: Tensors, expected: Tensors, allowed: float) -> None:
    """Raises BackendError unless each expected tensor is in `actual`, within the allowed error."""
    error = largest_error([actual[name] for name in expected], [*expected.values()])
    if not error <= allowed:
        raise BackendError(
            f"{what} differs from the reference by {error:.1%}, and {allowed:.1%} is allowed"
        )
