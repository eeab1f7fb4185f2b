"""The `tensorrt` back end's runtime."""

import hashlib
import logging
from functools import cache
from importlib import import_module
from importlib.resources import files
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from thenar.backends.nvidia import engines
from thenar.backends.nvidia.driver import Array, Stream, Work
from thenar.backends.nvidia.engines import Profile, failure
from thenar.backends.nvidia.graphs import PLUGIN_NAME, derive
from thenar.backends.nvidia.kernels import Kernels
from thenar.backends.nvidia.runtime import (
    SEARCH_SIZES,
    Arrays,
    SearchSize,
    Setup,
    search_size_for,
    verify,
)
from thenar.errors import BackendError, UnavailableError
from thenar.model.bundle import GRAPHS, Bundle
from thenar.model.outputs import FINDER_STRIDE

_Scratch = WeakKeyDictionary[Stream, Array]
"""The memory that engines compute in. A stream runs one at a time, so they share it."""

OLDEST = (10, 3)
PLUGIN_FILE = files("thenar_kernels").joinpath("libthenar_plugin.so")
_log = logging.getLogger("thenar")


class TensorRtRuntime:
    """Loads or builds every engine when it opens, so that no photo ever waits for a build."""

    channels_last = False

    def __init__(self, setup: Setup) -> None:
        self._setup, self._trt = setup, import_module("tensorrt")
        version = self._trt.__version__
        if tuple(map(int, version.split(".")[:2])) < OLDEST:
            raise UnavailableError(f"TensorRT is {version}, and 10.3 or later is needed")
        self._runtime = self._trt.Runtime(engines.logger_of(self._trt))
        self._plugin, aligner = load_plugin(self._trt)
        self.details = f"TensorRT {version}, aligning with {aligner}"
        self._engines: dict[tuple[str, SearchSize | None], _Engine] = {}
        kernels, scratch = Kernels(Stream(setup.gpu)), _Scratch()
        for name in setup.bundle.graphs:
            graph = derive(setup.bundle, name, setup.precision, plugin=bool(self._plugin))
            for size in SEARCH_SIZES if name == "finder" else (None,):
                profile = profile_of(setup.bundle, name, size, setup.batch)
                self._engines[name, size] = self._open(kernels, scratch, name, graph, profile)

    def bind(
        self, kernels: Kernels, graph: str, inputs: Arrays, outputs: Arrays, *, lasting: bool
    ) -> Work:
        size = None
        if graph == "finder":
            _, rows, columns, _ = inputs["photos"].shape
            size = search_size_for(columns, rows)
        return self._engines[graph, size].bind(kernels, graph, inputs, outputs, lasting=lasting)

    def capture(self, kernels: Kernels, work: Work) -> Work:
        return kernels.stream.capture(work)

    def _open(
        self, kernels: Kernels, scratch: _Scratch, name: str, graph: bytes, profile: Profile
    ) -> "_Engine":
        """No engine is used or cached before it has given the reference's outputs."""

        def verified(plan: bytes) -> _Engine:
            engine = _Engine(self._trt, self._runtime, plan, scratch)
            verify(self._setup, engine, kernels, name, batch=1)
            return engine

        gpu = self._setup.gpu
        plugin = self._plugin if name == "aligner" else None
        hardware = gpu.name, gpu.architecture, gpu.driver_version
        path = engines.cache_path(name, graph, self._trt.__version__, hardware, profile, plugin)
        if plan := engines.read_cached(path):
            try:
                return verified(plan)
            except BackendError as error:
                _log.warning("the cached %s is no good: %s", name, error)
        _log.warning("building the %s for %s, once; this can take minutes", name, gpu.name)
        plan = engines.build(self._trt, graph, profile)
        engine = verified(plan)
        engines.write_cached(path, plan)
        return engine


class _Engine:
    """A `Runtime` for one graph."""

    details = ""
    channels_last = False

    def __init__(self, trt: Any, runtime: Any, plan: bytes, scratch: _Scratch) -> None:
        self._trt, self._runtime, self._scratch = trt, runtime, scratch
        self._engine = runtime.deserialize_cuda_engine(plan)
        if self._engine is None:
            raise failure(trt, "load an engine")
        self._contexts: WeakKeyDictionary[Stream, Any] = WeakKeyDictionary()

    def bind(
        self, kernels: Kernels, graph: str, inputs: Arrays, outputs: Arrays, *, lasting: bool
    ) -> Work:
        trt, stream = self._trt, kernels.stream
        # A CUDA graph records its context's state, so lasting work shares its context with none.
        if lasting:
            context = self._new_context(graph)
        elif (context := self._contexts.get(stream)) is None:
            context = self._contexts[stream] = self._new_context(graph)
        accepted = [context.set_input_shape(name, array.shape) for name, array in inputs.items()]
        for name, array in (inputs | outputs).items():
            accepted.append(context.set_tensor_address(name, array.address))
        if not all(accepted):
            raise failure(trt, f"give the {graph} its arrays")
        needed = context.update_device_memory_size_for_shapes()
        scratch = self._scratch.get(stream)
        if scratch is None or scratch.nbytes < needed:
            scratch = self._scratch[stream] = stream.gpu.empty((needed,), np.uint8)
        context.set_device_memory(scratch.address, scratch.nbytes)

        def work(kept: object = (self, scratch)) -> None:
            if not context.execute_async_v3(stream.handle):
                raise failure(trt, f"run the {graph}")

        return work

    def capture(self, kernels: Kernels, work: Work) -> Work:
        return kernels.stream.capture(work)

    def _new_context(self, graph: str) -> Any:
        strategy = self._trt.ExecutionContextAllocationStrategy.USER_MANAGED
        context = self._engine.create_execution_context(strategy)
        if context is None:
            raise failure(self._trt, f"make a context for the {graph}")
        return context


def profile_of(bundle: Bundle, graph: str, search: SearchSize | None, batch: int) -> Profile:
    """The range of shapes for a graph's engine. The detector has one for each `search` size."""
    if search is None:
        shapes = {name: bundle.shape(graph, name) for name in GRAPHS[graph][0]}
        return {name: ((1, *s), (batch, *s), (batch, *s)) for name, s in shapes.items()}
    least = (1, FINDER_STRIDE, FINDER_STRIDE, 3)
    usual, largest = (
        (search.batch(batch), height, width, 3) for width, height in (search.usual, search.largest)
    )
    return {"photos": (least, usual, largest)}


@cache
def load_plugin(trt: Any) -> tuple[str | None, str]:
    """The plugin's hash if it loaded, and what the aligner will be made of."""
    if not PLUGIN_FILE.is_file():
        return None, "stock layers (the plugin is not built)"
    registry = trt.get_plugin_registry()
    registry.load_library(str(PLUGIN_FILE))
    if registry.get_creator(PLUGIN_NAME, "1", "") is None:
        return None, "stock layers (the plugin does not load: build it again for this TensorRT)"
    return hashlib.sha256(PLUGIN_FILE.read_bytes()).hexdigest(), "the plugin"
