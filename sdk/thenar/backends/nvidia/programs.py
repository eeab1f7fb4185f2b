"""One run of graphs on the GPU: copy the views up, crop, run, and copy the results down."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from thenar.backends import EXPOSURE, Tensors, final_tensors
from thenar.backends.nvidia.driver import Array, Work
from thenar.backends.nvidia.kernels import THREADS, Kernels
from thenar.backends.nvidia.memory import Arena
from thenar.backends.nvidia.runtime import Arrays, Runtime, Setup
from thenar.errors import BackendError
from thenar.model.bundle import GRAPHS
from thenar.model.outputs import FINDER_STRIDE

# What every program is given for each crop: crops.cuh's Photo and View.
PHOTO_RECORDS = "photo records"
VIEWS = "views"
_log = logging.getLogger("thenar")


class CropJob(NamedTuple):
    """What a program does with each view."""

    graph: str
    """What takes the crops. The aligner is followed by the describers."""
    size: tuple[int, int]
    replicate: bool


@dataclass(frozen=True)
class Machinery:
    """What the programs of one stream share."""

    setup: Setup
    runtime: Runtime
    kernels: Kernels
    cell_weights: Array


class Program:
    """A job for up to `capacity` crops. Its buffers come from `arena`, and end with its reset."""

    def __init__(
        self,
        machinery: Machinery,
        arena: Arena,
        job: CropJob,
        example: Tensors,
        capacity: int,
        *,
        lasting: bool,
    ) -> None:
        """`example` has the names, shapes and types of what `start` will be given."""
        self.capacity = capacity
        self._machinery, self._arena, self._lasting = machinery, arena, lasting
        self._steps: list[Work] = []
        self._given: Tensors = {}
        self._results: Tensors = {}
        self._count = 0
        arrays = {name: self._add_upload(name, values) for name, values in example.items()}
        arrays[GRAPHS[job.graph][0][0]] = self._add_crop(job, arrays)
        if job.graph == "aligner":
            bundle = machinery.setup.bundle
            arrays[EXPOSURE] = self._add_exposure(arrays)
            for graph in ("aligner", *bundle.describers):
                arrays |= self._add_graph(graph, job, arrays)
            wanted = final_tensors(bundle)
        else:
            arrays = self._add_graph(job.graph, job, arrays)
            wanted = [*arrays]
        for name in wanted:
            self._add_download(name, arrays[name])
        self._captured: Work | None = None

    def start(self, given: Tensors) -> None:
        """Puts the work on the stream. Spare places repeat the last crop."""
        self._count = len(given[VIEWS])
        for name, buffer in self._given.items():
            buffer[: self._count] = given[name]
            buffer[self._count :] = given[name][-1]
        (self._captured or self._enqueue)()

    def results(self) -> Tensors:
        """Once the stream has finished. They are good until the next `start` or reset."""
        return {name: values[: self._count] for name, values in self._results.items()}

    def capture(self) -> None:
        """Makes later starts one launch. It runs what the last `start` was given again."""
        try:
            self._captured = self._machinery.runtime.capture(self._machinery.kernels, self._enqueue)
        except (BackendError, RuntimeError) as error:
            # Any thread of the host program spoils a capture by waiting for the whole GPU.
            _log.info("running without a CUDA graph: %s", error)

    def _enqueue(self) -> None:
        for step in self._steps:
            step()

    def _add_upload(self, name: str, values: NDArray[Any]) -> Array:
        stream, shape = self._machinery.kernels.stream, (self.capacity, *values.shape[1:])
        host = self._given[name] = self._arena.on_host(shape, values.dtype)
        array = self._arena.on_gpu(shape, values.dtype)
        self._steps.append(lambda: stream.upload(array, host))
        return array

    def _add_download(self, name: str, array: Array) -> None:
        stream = self._machinery.kernels.stream
        host = self._results[name] = self._arena.on_host(array.shape, array.dtype)
        self._steps.append(lambda: stream.download(host, array))

    def _add_crop(self, job: CropJob, arrays: Mapping[str, Array]) -> Array:
        columns, rows = job.size
        channels = self._machinery.setup.bundle.shape(job.graph, GRAPHS[job.graph][0][0])[-1]
        crops = self._arena.on_gpu((self.capacity, rows, columns, channels), np.uint8)
        arguments = crops, rows, columns, channels, int(job.replicate)
        self._add_kernel("crop", rows * columns, arrays, *arguments)
        return crops

    def _add_exposure(self, arrays: Mapping[str, Array]) -> Array:
        weights = self._machinery.cell_weights
        cells, _ = weights.shape
        exposure = self._arena.on_gpu((self.capacity, cells), np.uint8)
        self._add_kernel("expose", cells, arrays, arrays["keypoints"], weights, exposure, cells)
        return exposure

    def _add_kernel(
        self, name: str, items: int, arrays: Mapping[str, Array], *arguments: Array | int
    ) -> None:
        grid = math.ceil(items / THREADS), self.capacity
        launch = self._machinery.kernels.launch
        self._steps.append(launch(name, grid, arrays[PHOTO_RECORDS], arrays[VIEWS], *arguments))

    def _add_graph(self, graph: str, job: CropJob, arrays: Mapping[str, Array]) -> Arrays:
        machinery, outputs = self._machinery, {}
        for name, example in machinery.setup.example_outputs[graph].items():
            shape = example.shape
            if graph == "finder":
                columns, rows = job.size
                shape = (rows // FINDER_STRIDE, columns // FINDER_STRIDE, *shape[2:])
            outputs[name] = self._arena.on_gpu((self.capacity, *shape), example.dtype)
        inputs = {name: arrays[name] for name in GRAPHS[graph][0]}
        self._steps.append(
            machinery.runtime.bind(machinery.kernels, graph, inputs, outputs, lasting=self._lasting)
        )
        return outputs
