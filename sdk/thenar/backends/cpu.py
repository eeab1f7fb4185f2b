"""OpenCV and ONNX Runtime on the CPU: the reference for every other back end."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thenar.backends import Description, Result, Sight
from thenar.backends.aligner import sample_regions
from thenar.backends.pyramid import Pyramid
from thenar.geometry.frames import View
from thenar.geometry.regions import Floats, Pixels, inside
from thenar.media.photo import ImageSource, Photo, load
from thenar.model.bundle import GRAPHS, Bundle, Precision

# The others gain little, and the embedder's float sums would depend on the number of threads.
_THREADED = ("finder", "localizer")
# One hand is too little work to share among more threads.
_MOST_THREADS_A_HAND = 4


class CpuBackend:
    name, details, batch = "cpu", "ONNX Runtime", 1

    def __init__(self, bundle: Bundle, precision: Precision, threads: int) -> None:
        self.bundle, self.precision = bundle, precision
        threads = min(threads, _MOST_THREADS_A_HAND)
        self._sessions = {
            name: open_session(bundle.graph(name, precision), threads if name in _THREADED else 1)
            for name in bundle.graphs
            if name != "aligner"
        }
        self._helper = ThreadPoolExecutor(thread_name_prefix="thenar") if threads > 1 else None
        self._for_batches = self if threads == 1 else None

    def load(self, image: ImageSource, hand_span: float | None, *, keep: bool) -> Photo:
        return load(image, hand_span)

    def inspect(
        self,
        photos: Sequence[Photo],
        searches: Sequence[View] | None,
        judge: Callable[[Sight], Result],
    ) -> list[Result]:
        return [judge(_Sight(self, photo, Pyramid(photo))) for photo in photos]

    def for_batches(self) -> "CpuBackend":
        # A whole hand to each core beats sharing each network among them.
        self._for_batches = self._for_batches or CpuBackend(self.bundle, self.precision, 1)
        return self._for_batches

    def run(self, graph: str, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        """For one item: neither inputs nor outputs have a batch axis."""
        if graph not in self._sessions:
            # OpenCV samples faster, so the aligner's graph runs only as a reference.
            self._sessions[graph] = open_session(self.bundle.graph(graph, self.precision), 1)
        feed = {name: value[None] for name, value in zip(GRAPHS[graph][0], inputs, strict=True)}
        return [output[0] for output in self._sessions[graph].run(None, feed)]

    def describe(self, palms: Floats, digits: Floats) -> list[NDArray[Any]]:
        """The outputs of every describing graph. With threads to spare, they run side by side."""
        first, *rest = (partial(self.run, graph, palms, digits) for graph in self.bundle.describers)
        jobs = [self._helper.submit(job).result if self._helper else job for job in rest]
        return [output for job in (first, *jobs) for output in job()]


@dataclass(frozen=True)
class _Sight:
    backend: CpuBackend
    photo: Photo
    pyramid: Pyramid

    def find(self, view: View) -> Floats:
        return self.backend.run("finder", self.pyramid.crop(view, replicate=True))[0]

    def localize(self, view: View) -> tuple[Floats, Floats]:
        keypoints, seen = self.backend.run("localizer", self.pyramid.crop(view, replicate=False))
        return keypoints, seen

    def describe(self, view: View, keypoints: Floats) -> Description:
        bundle = self.backend.bundle
        # A black edge would look like the same crease in every hand that the frame cuts.
        crop = self.pyramid.crop(view, replicate=True, grey=bundle.grey)
        regions = sample_regions(np.multiply(crop, 1 / 255, dtype=np.float32), keypoints)
        palms, digits = (np.ascontiguousarray(part.transpose(0, 3, 1, 2)) for part in regions)
        outputs = self.backend.describe(palms[0], digits)
        centres = view.to_photo(bundle.cell_weights @ keypoints)
        return Description.of(outputs, self._exposure(centres))

    def _exposure(self, points: Floats) -> Pixels:
        pixels = self.photo.pixels
        x, y = (points.T * (0.9999 / self.photo.reduction)).astype(np.intp)
        green = pixels.take((y * pixels.shape[1] + x) * pixels.shape[2] + 1, mode="clip")
        return np.where(inside(points, self.photo.size), green, np.uint8(255))


def open_session(graph: bytes, threads: int) -> Any:
    import onnxruntime  # Slow to import, and matching stored templates does without it.

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Each graph has its own threads: left spinning, they take the cores from the next graph's.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
