"""A stream with its own memory, which holds one batch of photos for one thread at a time."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from thenar.backends import Picture, Tensors
from thenar.backends.nvidia.driver import Stream, Work
from thenar.backends.nvidia.frames import GpuFrame
from thenar.backends.nvidia.kernels import LEVELS, THREADS, Kernels
from thenar.backends.nvidia.memory import Arena
from thenar.backends.nvidia.programs import PHOTO_RECORDS, VIEWS, CropJob, Machinery, Program
from thenar.backends.nvidia.runtime import Runtime, Setup, search_size_for
from thenar.geometry.views import Views
from thenar.media.pixels import Photo

# crops.cuh's Photo.
_PHOTO_RECORD = np.dtype(
    [
        ("source", "u8"),
        ("steps", "i8", 3),
        ("levels", "u8"),
        ("rows", "i4"),
        ("columns", "i4"),
        ("shrink", "i4"),
        ("size", "f4", 2),
        ("reduction", "f4"),
    ],
    align=True,
)
_BYTES_A_PYRAMID_PIXEL = 4
# The pyramid's kernels share at most this many blocks among a batch.
_MOST_PYRAMID_BLOCKS = 8192


class Workspace:
    """A `PhotoBatch` from `load` until `release`. Each `run` or `describe` waits only once."""

    def __init__(self, setup: Setup, runtime: Runtime) -> None:
        self.bundle = setup.bundle
        self.capacity = setup.batch
        self.photos: Sequence[Picture] = ()
        self.stream = Stream(setup.gpu)
        self.kernels = Kernels(self.stream)
        cell_weights = self.stream.put(setup.bundle.cell_weights)
        self._machinery = Machinery(setup, runtime, self.kernels, cell_weights)
        self._photo_arena = Arena(setup.gpu)
        self._program_arena = Arena(setup.gpu)
        self._captured: dict[CropJob, Program] = {}
        self._records = np.zeros(0, _PHOTO_RECORD)
        # What the stream may still be using.
        self._under_way: list[Work | Program] = []

    def load(self, photos: Sequence[Picture]) -> None:
        """Starts to copy the photos that are on the host, and to build every photo's pyramid."""
        self.photos = photos
        arena = self._photo_arena
        arena.reset()
        host_bytes = sum(photo.pixels.size for photo in photos if isinstance(photo, Photo))
        pyramid_bytes = [_pyramid_bytes(photo.size, photo.reduction) for photo in photos]
        pinned = arena.on_host((host_bytes,), np.uint8)
        sources = arena.on_gpu((host_bytes,), np.uint8)
        levels = arena.on_gpu((sum(pyramid_bytes),), np.uint8).address
        records, copied = [], 0
        for photo, size in zip(photos, pyramid_bytes, strict=True):
            if isinstance(photo, GpuFrame):
                columns, rows = photo.size
                address, steps, shrink = photo.address, photo.steps, photo.reduction
            else:
                assert isinstance(photo, Photo)
                rows, columns, channels = photo.pixels.shape
                address, steps, shrink = (
                    sources.address + copied,
                    (channels * columns, channels, 1),
                    1,
                )
                pinned[copied : copied + photo.pixels.size] = photo.pixels.ravel()
                copied += photo.pixels.size
            records.append(
                (address, steps, levels, rows, columns, shrink, photo.size, photo.reduction)
            )
            levels += size
        if host_bytes:
            self.stream.upload(sources, pinned)
        self._records = arena.on_host((len(photos),), _PHOTO_RECORD)
        self._records[:] = records
        self._build_pyramids(max(pyramid_bytes) // _BYTES_A_PYRAMID_PIXEL)

    def release(self) -> None:
        """Lets go of the photos, once nothing reads them."""
        if self._under_way:
            self._wait()
        self.photos = ()

    def run(self, graph: str, groups: Sequence[Views], *, replicate: bool) -> list[Tensors]:
        if not groups:
            return []
        self._program_arena.reset()
        started = [
            self._start(CropJob(graph, views.size, replicate), views, {}) for views in groups
        ]
        self._wait()
        return [_results(programs) for programs in started]

    def describe(self, views: Views, given: Tensors) -> Tensors:
        self._program_arena.reset()
        started = self._start(CropJob("aligner", views.size, replicate=True), views, given)
        self._wait()
        return _results(started)

    def capture(self, job: CropJob, views: Views, given: Tensors, capacity: int) -> None:
        """Keeps this job, for up to `capacity` crops, as one CUDA graph. `views` is an example."""
        inputs = self._inputs(views, given)
        arena = Arena(self.stream.gpu)
        program = Program(self._machinery, arena, job, inputs, capacity, lasting=True)
        program.start(inputs)
        self._wait()
        program.capture()
        self._captured[job] = program

    def _start(self, job: CropJob, views: Views, given: Tensors) -> list[Program]:
        inputs = self._inputs(views, given)
        captured = self._captured.get(job)
        if captured and len(views) <= captured.capacity and captured not in self._under_way:
            self._under_way.append(captured)
            captured.start(inputs)
            return [captured]
        most = self.capacity
        if job.graph == "finder":
            most = search_size_for(*job.size).batch(self.capacity)
        programs = []
        for first in range(0, len(views), most):
            part = {name: values[first : first + most] for name, values in inputs.items()}
            count = len(part[VIEWS])
            program = Program(self._machinery, self._program_arena, job, part, count, lasting=False)
            self._under_way.append(program)
            program.start(part)
            programs.append(program)
        return programs

    def _inputs(self, views: Views, given: Tensors) -> Tensors:
        # (views, 3, 2): the centre, and the two axes.
        numbers = np.concatenate([views.centres[:, None], views.axes], axis=1, dtype=np.float32)
        return given | {PHOTO_RECORDS: self._records.take(views.photos), VIEWS: numbers}

    def _build_pyramids(self, most_pixels: int) -> None:
        count = len(self._records)
        blocks = min(_MOST_PYRAMID_BLOCKS // count, most_pixels // THREADS)
        records = self._photo_arena.on_gpu((count,), _PHOTO_RECORD)
        self.stream.upload(records, self._records)
        for level in range(LEVELS):
            grid = max(blocks // 4**level, 1), count
            if level == 0:
                work = self.kernels.launch("ingest", grid, records)
            else:
                work = self.kernels.launch("halve", grid, records, level)
            self._under_way.append(work)
            work()

    def _wait(self) -> None:
        self.stream.wait()
        self._under_way.clear()


def _results(programs: Sequence[Program]) -> Tensors:
    parts = [program.results() for program in programs]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


@lru_cache(maxsize=256)
def _pyramid_bytes(size: tuple[int, int], reduction: int) -> int:
    """Room for every level. Each has half the sides of the one before, rounded up."""
    width, height = size
    factors = (reduction << level for level in range(LEVELS))
    pixels = sum(-(-width // factor) * -(-height // factor) for factor in factors)
    return _BYTES_A_PYRAMID_PIXEL * pixels
