"""A GPU back end: lends its workspaces to threads, and checks itself before it answers."""

import logging
import os
import queue
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from thenar.backends import EXPOSURE, Picture, Tensors, final_tensors
from thenar.backends.nvidia.batches import batch_limits
from thenar.backends.nvidia.driver import Gpu
from thenar.backends.nvidia.frames import FrameTaker
from thenar.backends.nvidia.jpegs import JpegDecoder
from thenar.backends.nvidia.programs import CropJob
from thenar.backends.nvidia.runtime import Runtime, Setup, verify
from thenar.backends.nvidia.workspace import Workspace
from thenar.backends.reference import Reference, require
from thenar.errors import BackendError, ThenarError
from thenar.geometry.views import Views
from thenar.media.photo import ImageSource
from thenar.media.plain_jpeg import PlainJpeg, plain_jpeg
from thenar.model.bundle import GRAPHS, Bundle, Precision
from thenar.template.encoding import from_nibbles

# While one computes, the other copies.
_WORKSPACES = 2
# Versions of OpenCV round a crop's pixels differently, and fine features show it.
_CROP_TOLERANCE = 0.2
# Kept as CUDA graphs, for one photo at a time: the searches of a square, a 4:3 and a 16:9 camera,
# and this many crops for keypoints.
_CAPTURED_SEARCHES = ((128, 128), (176, 128), (240, 128), (576, 336))
_CAPTURED_KEYPOINT_CROPS = 4
_log = logging.getLogger("thenar")


class GpuBackend:
    def __init__(
        self,
        name: str,
        gpu: Gpu,
        bundle: Bundle,
        precision: Precision,
        runtime: Callable[[Setup], Runtime],
    ) -> None:
        self.name, self.precision = name, precision
        self.batch, self.batch_bytes = batch_limits(gpu.memory_bytes)
        self._setup = Setup(gpu, bundle, precision, Reference.of(bundle), self.batch)
        self._process = os.getpid()
        # Last in, first out: a caller with one thread makes only one of them grow.
        self._idle: queue.LifoQueue[Workspace] = queue.LifoQueue()
        with self._on_gpu():
            self._frames = FrameTaker(gpu)
            opened = runtime(self._setup)
            workspaces = [Workspace(self._setup, opened) for _ in range(_WORKSPACES)]
            for graph in bundle.graphs:
                verify(self._setup, opened, workspaces[0].kernels, graph)
            for workspace in workspaces:
                self._capture_and_verify(workspace)
                self._idle.put(workspace)
        self.details = f"{opened.details}, on GPU {gpu.number} ({gpu.name})"
        self._jpeg_decoder = self._verified_jpeg_decoder()
        self.decodes_jpegs = self._jpeg_decoder is not None
        if self._jpeg_decoder:
            self.details += f", decoding with {self._jpeg_decoder.details}"

    def adopt(self, image: ImageSource, hand_span: float | None, *, keep: bool) -> Picture | None:
        if not hasattr(image, "__cuda_array_interface__"):
            return None
        with self._on_gpu():
            return self._frames.take(image, hand_span, keep=keep)

    def decode_jpegs(self, jpegs: Sequence[PlainJpeg]) -> Sequence[Picture | None]:
        if self._jpeg_decoder is None:
            return [None] * len(jpegs)
        with self._on_gpu():
            return self._jpeg_decoder.decode(jpegs)

    @contextmanager
    def hold(self, photos: Sequence[Picture]) -> Iterator[Workspace]:
        with self._on_gpu():
            workspace = self._idle.get()
            try:
                workspace.load(photos)
                yield workspace
            finally:
                try:
                    workspace.release()
                finally:
                    self._idle.put(workspace)

    def for_batches(self) -> "GpuBackend":
        return self

    @contextmanager
    def _on_gpu(self) -> Iterator[None]:
        if os.getpid() != self._process:
            raise BackendError(
                "CUDA does not survive a fork: make a GPU's Recognizer only after forking"
            )
        try:
            with self._setup.gpu.current():
                yield
        except (ThenarError, ModuleNotFoundError):
            raise
        # Each runtime has exceptions of its own, with no common base.
        except Exception as error:
            raise BackendError(f"{type(error).__name__}: {error}") from error

    def _capture_and_verify(self, workspace: Workspace) -> None:
        """Captures now, as a capture while serving could be spoilt. Then checks the crops."""
        reference, bundle = self._setup.reference, self._setup.bundle
        views = {graph: Views.of([0], [view]) for graph, view in reference.views(bundle).items()}
        given = self._example_given()
        workspace.load([reference.photo])
        for size in _CAPTURED_SEARCHES:
            job = CropJob("finder", size, replicate=True)
            workspace.capture(job, replace(views["finder"], size=size), {}, capacity=1)
        job = CropJob("localizer", views["localizer"].size, replicate=False)
        workspace.capture(job, views["localizer"], {}, _CAPTURED_KEYPOINT_CROPS)
        job = CropJob("aligner", views["aligner"].size, replicate=True)
        workspace.capture(job, views["aligner"], given, capacity=1)

        for graph, replicate in (("finder", True), ("localizer", False)):
            (actual,) = workspace.run(graph, [views[graph]], replicate=replicate)
            require(f"the {graph}'s crop", actual, reference.outputs(graph), _CROP_TOLERANCE)
        described = workspace.describe(views["aligner"], given)
        expected = {
            name: values
            for graph in bundle.describers
            for name, values in reference.outputs(graph).items()
            if name in final_tensors(bundle)
        }
        # Nearly all of a byte's value is its offset, which would hide any error.
        for name in (name for name in expected if name.endswith("_steps")):
            described[name] = from_nibbles(described[name])
            expected[name] = from_nibbles(expected[name][None])
        require("the aligner's crop", described, expected, _CROP_TOLERANCE)
        workspace.release()

    def _verified_jpeg_decoder(self) -> JpegDecoder | None:
        """None unless nvImageCodec is installed and decodes the reference as the CPU does."""
        reference = self._setup.reference
        jpeg = plain_jpeg(reference.arrays["photo"].tobytes())
        try:
            with self._on_gpu():
                decoder = JpegDecoder(self._setup.gpu)
                (frame,) = decoder.decode([jpeg]) if jpeg else [None]
            if frame is None:
                raise BackendError("it refuses the reference photo")
            views = Views.of([0], [reference.views(self._setup.bundle)["localizer"]])
            with self.hold([frame]) as batch:
                (actual,) = batch.run("localizer", [views], replicate=False)
            require("its picture", actual, reference.outputs("localizer"), _CROP_TOLERANCE)
        except ModuleNotFoundError:
            return None
        except BackendError as error:
            _log.warning("decoding JPEGs on the CPU, and not with nvImageCodec: %s", error)
            return None
        return decoder

    def _example_given(self) -> Tensors:
        """A batch of one, of what the pipeline gives to `describe`."""
        reference, bundle = self._setup.reference, self._setup.bundle
        graphs = ["aligner", *bundle.describers]
        made = {"crops", EXPOSURE, *(name for graph in graphs for name in GRAPHS[graph][1])}
        return {
            name: values[None]
            for graph in graphs
            for name, values in reference.inputs(bundle, graph).items()
            if name not in made
        }
