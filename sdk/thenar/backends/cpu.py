"""OpenCV and ONNX Runtime on the CPU: the reference for every other back end."""

import ctypes
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import Any, cast
from weakref import WeakSet

import numpy as np

from thenar.backends import EXPOSURE, Picture, Tensors, final_tensors
from thenar.backends.aligner import sample_regions
from thenar.backends.pyramid import Pyramid
from thenar.geometry.frames import View
from thenar.geometry.regions import Floats, Pixels, inside
from thenar.geometry.views import Views
from thenar.media.photo import ImageSource
from thenar.media.pixels import Photo
from thenar.media.plain_jpeg import PlainJpeg
from thenar.model.bundle import GRAPHS, Bundle, Precision

# The others gain little, and the embedder's float sums would depend on the number of threads.
_THREADED_GRAPHS = ("finder", "localizer")
# One hand is too little work to share among more threads.
_MOST_THREADS_A_HAND = 4


class CpuBackend:
    name = "cpu"
    details = "ONNX Runtime"
    # A core is fastest with one photo, which stays in its cache.
    batch = 1
    batch_bytes = 0
    decodes_jpegs = False

    def __init__(self, bundle: Bundle, precision: Precision, threads: int) -> None:
        self.bundle = bundle
        self.precision = precision
        self.final_tensors = final_tensors(bundle)
        self._threads = min(threads, _MOST_THREADS_A_HAND)
        self._sessions: dict[str, Any] = {}
        self._helper = ThreadPoolExecutor(thread_name_prefix="thenar")
        self._one_thread_twin: CpuBackend | None = None
        _open_backends.add(self)
        for graph in bundle.graphs:
            # OpenCV samples faster, so the aligner's graph runs only as a reference.
            if graph != "aligner":
                self._session(graph)

    def adopt(self, image: ImageSource, hand_span: float | None, *, keep: bool) -> None:
        return None

    def decode_jpegs(self, jpegs: Sequence[PlainJpeg]) -> list[None]:
        return [None] * len(jpegs)

    def hold(self, photos: Sequence[Picture]) -> "nullcontext[CpuBatch]":
        return nullcontext(CpuBatch(self, cast(Sequence[Photo], photos)))

    def for_batches(self) -> "CpuBackend":
        # A whole hand to each core beats sharing each network among them.
        if self._threads == 1:
            return self
        if self._one_thread_twin is None:
            self._one_thread_twin = CpuBackend(self.bundle, self.precision, 1)
        return self._one_thread_twin

    def run(self, graph: str, tensors: Tensors) -> Tensors:
        """The outputs of one graph, which finds its inputs among `tensors`."""
        inputs, outputs = GRAPHS[graph]
        results = self._session(graph).run(outputs, {name: tensors[name] for name in inputs})
        return dict(zip(outputs, results, strict=True))

    def run_describers(self, tensors: Tensors) -> Tensors:
        """`tensors` and every describer's outputs. Spare threads run independent graphs at once."""
        later = self.bundle.describers[1:] if self._threads > 1 else []
        begun = {
            graph: self._helper.submit(self.run, graph, tensors)
            for graph in later
            if tensors.keys() >= set(GRAPHS[graph][0])
        }
        for graph in self.bundle.describers:
            outputs = begun[graph].result() if graph in begun else self.run(graph, tensors)
            tensors = tensors | outputs
        return tensors

    def _session(self, graph: str) -> Any:
        if graph not in self._sessions:
            threads = self._threads if graph in _THREADED_GRAPHS else 1
            self._sessions[graph] = open_session(self.bundle.graph(graph, self.precision), threads)
        return self._sessions[graph]

    def _abandon_threads(self) -> None:
        """A fork copies no threads, so what relies on them would hang if used or even freed."""
        for graph in _THREADED_GRAPHS if self._threads > 1 else ():
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._sessions.pop(graph, None)))
        self._helper = ThreadPoolExecutor(thread_name_prefix="thenar")


class CpuBatch:
    """A `PhotoBatch` that takes its crops one by one."""

    capacity = 1

    def __init__(self, backend: CpuBackend, photos: Sequence[Photo]) -> None:
        self.photos = photos
        self.bundle = backend.bundle
        self._backend = backend
        self._pyramids = [Pyramid(photo) for photo in photos]

    def run(self, graph: str, groups: Sequence[Views], *, replicate: bool) -> list[Tensors]:
        (input_name,), _ = GRAPHS[graph]
        results = []
        for views in groups:
            crops = (
                self._pyramids[photo].crop(views.view(n), replicate=replicate)
                for n, photo in enumerate(views.photos)
            )
            outputs = [self._backend.run(graph, {input_name: crop[None]}) for crop in crops]
            results.append(_joined(outputs))
        return results

    def describe(self, views: Views, given: Tensors) -> Tensors:
        results = []
        for n, photo in enumerate(views.photos):
            tensors = {name: values[n : n + 1] for name, values in given.items()}
            tensors |= self.align(photo, views.view(n), given["keypoints"][n])
            tensors = self._backend.run_describers(tensors)
            results.append({name: tensors[name] for name in self._backend.final_tensors})
        return _joined(results)

    def align(self, photo: int, view: View, keypoints: Floats) -> Tensors:
        """One hand's crop, regions and exposure, as a batch of one."""
        bundle = self.bundle
        # A black edge would look like the same crease in every hand that the frame cuts.
        crop = self._pyramids[photo].crop(view, replicate=True, grey=bundle.grey)
        regions = sample_regions(np.multiply(crop, 1 / 255, dtype=np.float32), keypoints)
        palms, digits = (np.ascontiguousarray(part.transpose(0, 3, 1, 2)) for part in regions)
        cell_centres = view.to_photo(bundle.cell_weights @ keypoints)
        return {
            "crops": crop[None],  # (1, rows, columns, channels)
            "palms": palms,  # (1, channels, 128, 128)
            "digits": digits[None],  # (1, 5, channels, 128, 32)
            EXPOSURE: _green_at(self.photos[photo], cell_centres)[None],
        }


def open_session(graph: bytes, threads: int) -> Any:
    """An ONNX Runtime session for a serialised graph, on so many threads of the CPU."""
    import onnxruntime  # Slow to import, and matching stored templates does without it.

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Each graph has its own threads: left spinning, they take the cores from the next graph's.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _green_at(photo: Photo, points: Floats) -> Pixels:
    _, columns, channels = photo.pixels.shape
    # Just under one, so that a point on the far edge falls in the last pixel.
    x, y = (points.T * (0.9999 / photo.reduction)).astype(np.intp)
    green = photo.pixels.take((y * columns + x) * channels + 1, mode="clip")
    return np.where(inside(points, photo.size), green, np.uint8(255))


def _joined(parts: list[Tensors]) -> Tensors:
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _after_fork() -> None:
    for backend in _open_backends:
        backend._abandon_threads()


_open_backends: WeakSet[CpuBackend] = WeakSet()
if hasattr(os, "register_at_fork"):  # Windows does not fork.
    os.register_at_fork(after_in_child=_after_fork)
