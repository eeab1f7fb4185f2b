"""The `tensorrt` back end's runtime."""

import hashlib
import logging
import threading
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from importlib.resources import files
from typing import Any

import numpy as np

from thenar.backends.nvidia import engines
from thenar.backends.nvidia.driver import Array, Work
from thenar.backends.nvidia.engines import Profile, failure
from thenar.backends.nvidia.graphs import PLUGIN_NAME, derive
from thenar.backends.nvidia.kernels import Kernels
from thenar.backends.nvidia.runtime import LARGEST_BATCHED, Setup, verify
from thenar.errors import BackendError, UnavailableError
from thenar.model.bundle import GRAPHS, Bundle
from thenar.model.outputs import FINDER_SIZE, FINDER_STRIDE

OLDEST = (10, 3)
PLUGIN_FILE = files("thenar_kernels").joinpath("libthenar_plugin.so")
_log = logging.getLogger("thenar")


class TensorRtRuntime:
    channels_last = False

    def __init__(self, setup: Setup) -> None:
        self._setup, self._trt = setup, import_module("tensorrt")
        version = self._trt.__version__
        if tuple(map(int, version.split(".")[:2])) < OLDEST:
            raise UnavailableError(f"TensorRT is {version}, and 10.3 or later is needed")
        self._runtime = self._trt.Runtime(engines.logger_of(self._trt))
        self._plugin, aligner = load_plugin(self._trt)
        self._engines: dict[tuple[str, str], _Engine] = {}
        self._lock = threading.Lock()
        self.details = f"TensorRT {version}, aligning with {aligner}"

    def bind(
        self, kernels: Kernels, graph: str, inputs: Sequence[Array], outputs: Sequence[Array]
    ) -> Work:
        with self._lock:
            engine = self._engine(kernels, graph, inputs[0].shape)
            return engine.bind(kernels, graph, inputs, outputs)

    def capture(self, kernels: Kernels, work: Work) -> Work:
        return kernels.stream.capture(work)

    def _engine(self, kernels: Kernels, name: str, shape: tuple[int, ...]) -> "_Engine":
        setup, gpu = self._setup, self._setup.gpu
        profile = profile_of(setup.bundle, name, shape, setup.batch)
        if (key := (name, repr(profile))) in self._engines:
            return self._engines[key]
        graph = derive(setup.bundle, name, setup.precision, plugin=bool(self._plugin))
        plugin = self._plugin if name == "aligner" else None
        hardware = gpu.name, gpu.architecture, gpu.driver_version
        path = engines.cache_path(name, graph, self._trt.__version__, hardware, profile, plugin)
        if plan := engines.read_cached(path):
            try:
                return self._accept(kernels, key, plan)
            except BackendError as error:
                _log.warning("the cached %s is no good: %s", name, error)
        _log.warning("building the %s for %s, once; this can take minutes", name, gpu.name)
        plan = engines.build(self._trt, graph, profile)
        engine = self._accept(kernels, key, plan)
        engines.write_cached(path, plan)
        return engine

    def _accept(self, kernels: Kernels, key: tuple[str, str], plan: bytes) -> "_Engine":
        """No engine is used or cached before it has given the reference's outputs."""
        engine = _Engine(self._trt, self._runtime, plan)
        verify(self._setup, engine, kernels, key[0], batch=1)
        self._engines[key] = engine
        return engine


class _Engine:
    """A `Runtime` for one graph."""

    details, channels_last = "", False

    def __init__(self, trt: Any, runtime: Any, plan: bytes) -> None:
        self._trt, self._runtime, self._engine = trt, runtime, runtime.deserialize_cuda_engine(plan)
        if self._engine is None:
            raise failure(trt, "load an engine")

    def bind(
        self, kernels: Kernels, graph: str, inputs: Sequence[Array], outputs: Sequence[Array]
    ) -> Work:
        trt, (input_names, output_names) = self._trt, GRAPHS[graph]
        # A CUDA graph records its context's state, so no two sets of arrays can share a context.
        strategy = trt.ExecutionContextAllocationStrategy.USER_MANAGED
        context = self._engine.create_execution_context(strategy)
        if context is None:
            raise failure(trt, f"make a context for the {graph}")
        arrays = dict(zip(input_names + output_names, [*inputs, *outputs], strict=True))
        if not (
            all(context.set_input_shape(name, arrays[name].shape) for name in input_names)
            and all(context.set_tensor_address(name, a.address) for name, a in arrays.items())
        ):
            raise failure(trt, f"give the {graph} its arrays")
        scratch = kernels.stream.gpu.empty(
            (context.update_device_memory_size_for_shapes(),), np.uint8
        )
        context.set_device_memory(scratch.address, scratch.nbytes)

        def work(kept: object = (self, scratch)) -> None:
            if not context.execute_async_v3(kernels.stream.handle):
                raise failure(trt, f"run the {graph}")

        return work

    def capture(self, kernels: Kernels, work: Work) -> Work:
        return kernels.stream.capture(work)


def profile_of(bundle: Bundle, graph: str, shape: tuple[int, ...], batch: int) -> Profile:
    """The range of shapes for the engine that takes this one."""
    if graph != "finder":
        shapes = {name: bundle.shape(graph, name) for name in GRAPHS[graph][0]}
        return {name: ((1, *s), (batch, *s), (batch, *s)) for name, s in shapes.items()}
    least = (1, FINDER_STRIDE, FINDER_STRIDE, 3)
    if max(shape[1:3]) <= LARGEST_BATCHED:
        largest = (batch, LARGEST_BATCHED, LARGEST_BATCHED, 3)
        return {"photos": (least, (batch, FINDER_SIZE, FINDER_SIZE, 3), largest)}
    rows, columns = (max(1 << (n - 1).bit_length(), LARGEST_BATCHED) for n in shape[1:3])
    return {"photos": (least, (1, rows, columns, 3), (1, rows, columns, 3))}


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
