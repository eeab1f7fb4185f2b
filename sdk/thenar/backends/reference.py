"""A drawn hand, and what each graph makes of it on the CPU in FP32.

A GPU back end must give the same before it gives any answer.
"""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thenar.backends.cpu import CpuBackend
from thenar.backends.pyramid import Pyramid
from thenar.errors import BackendError
from thenar.geometry.frames import Frame, View
from thenar.geometry.regions import Floats
from thenar.media.photo import Photo, load
from thenar.model.bundle import GRAPHS, Bundle, Precision, graph_file
from thenar.model.outputs import LOCALIZER_SIZE
from thenar.pipeline.detect import search_view

FILE = "reference.npz"


@dataclass(frozen=True)
class Reference:
    arrays: dict[str, NDArray[Any]]

    @classmethod
    def of(cls, bundle: Bundle) -> "Reference":
        if FILE not in bundle.manifest["sha256"]:
            shipped = cls.of(Bundle.open())
            return cls.compute(bundle, shipped.arrays["photo"].tobytes(), shipped.keypoints)
        with np.load(io.BytesIO(bundle.read(FILE)), allow_pickle=False) as stored:
            return cls(dict(stored))

    @classmethod
    def compute(cls, bundle: Bundle, photo: bytes, keypoints: Floats) -> "Reference":
        result = cls({"photo": np.frombuffer(photo, np.uint8), "keypoints": keypoints})
        cpu, pyramid = CpuBackend(bundle, "fp32", 1), Pyramid(result.photo)
        search, look, whole = result.views(bundle)
        result.arrays["finder.photos"] = pyramid.crop(search, replicate=True)
        result.arrays["localizer.crops"] = pyramid.crop(look, replicate=False)
        result.arrays["aligner.crops"] = pyramid.crop(whole, replicate=True, grey=bundle.grey)
        result.arrays["aligner.keypoints"] = Frame.around(keypoints).to_crop(keypoints)
        for graph in bundle.graphs:
            names = GRAPHS[graph][1]
            for name, output in zip(names, cpu.run(graph, *result.inputs(graph)), strict=True):
                result.arrays[f"{graph}.{name}"] = output.astype(np.float16)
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

    def views(self, bundle: Bundle) -> tuple[View, View, View]:
        """Of the finder, the localizer and the aligner."""
        frame, search = Frame.around(self.keypoints), search_view(self.photo.size, None)
        return search, frame.view(LOCALIZER_SIZE), frame.view(bundle.crop_size)

    def inputs(self, graph: str) -> list[NDArray[Any]]:
        if GRAPHS[graph][0] == GRAPHS["aligner"][1]:
            return self.outputs("aligner")
        return [self.arrays[f"{graph}.{name}"] for name in GRAPHS[graph][0]]

    def outputs(self, graph: str) -> list[Floats]:
        return [self.arrays[f"{graph}.{name}"].astype(np.float32) for name in GRAPHS[graph][1]]


def tolerance(bundle: Bundle, graph: str, precision: Precision) -> float:
    """The largest error allowed, as a share of an output's size (both root mean square)."""
    # Sampling the nearest pixel, as one version of TensorRT silently did, errs by about 1%.
    if precision == "fp32" or graph == "aligner":
        return 2e-3
    if precision == "fp16":
        return 0.02
    return 0.03 + 3 * bundle.manifest["error_against_pytorch"][graph_file(graph, "int8")]


def largest_error(actual: Sequence[NDArray[Any]], expected: Sequence[NDArray[Any]]) -> float:
    """Of any output, as a share of its size. NaN if an output is."""
    pairs = ((a.astype(float), b.astype(float)) for a, b in zip(actual, expected, strict=True))
    return float(np.max([np.sqrt(np.mean((a - b) ** 2) / np.mean(b**2)) for a, b in pairs]))


def require(
    what: str, actual: Sequence[NDArray[Any]], expected: Sequence[NDArray[Any]], allowed: float
) -> None:
    if not (error := largest_error(actual, expected)) <= allowed:
        raise BackendError(
            f"{what} differs from the reference by {error:.1%}, and {allowed:.1%} is allowed"
        )
