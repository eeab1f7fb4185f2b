"""A stand-in for the `tensorrt` module, on ONNX Runtime's CPU provider.

test_nvidia_real.py checks each public name here against the real bindings. The back end can use no
other, so that covers all that it uses.
"""

import copy
import enum
import functools
import json

import numpy as np
import onnx

from standins.driver import at
from thenar.backends.cpu import open_session
from thenar.backends.nvidia.graphs import PLUGIN_NAME

__version__ = "10.16.1"
# Tests set these: the driver, a change to make to each graph, and whether builds fail.
_driver, _tamper, _broken, _plugins, _built = None, None, False, [], []
_session = functools.lru_cache(32)(lambda graph: open_session(graph, 1))

NetworkDefinitionCreationFlag = enum.IntEnum("Flag", {"STRONGLY_TYPED": 1})
BuilderFlag = enum.IntEnum("BuilderFlag", ["TF32"])
LayerType = enum.Enum("LayerType", ["GRID_SAMPLE"])
InterpolationMode = enum.Enum("InterpolationMode", ["LINEAR", "NEAREST"])
ExecutionContextAllocationStrategy = enum.Enum("Strategy", ["USER_MANAGED"])


class ILogger:
    Severity = enum.IntEnum("Severity", {"ERROR": 1, "WARNING": 2})

    def log(self, severity, message):
        raise NotImplementedError


class IProgressMonitor:
    phase_start = step_complete = phase_finish = None


class ILayer:
    type = LayerType.GRID_SAMPLE


class IGridSampleLayer(ILayer):
    interpolation_mode = InterpolationMode.LINEAR


class INetworkDefinition:
    num_layers = 1

    def get_layer(self, index):
        return ILayer()


class OnnxParser:
    num_errors = 0

    def __init__(self, network, logger):
        self._network = network

    def parse(self, model):
        self._network._graph = model
        return bool(_plugins) or PLUGIN_NAME.encode() not in model

    def get_error(self, index):
        return "no such plugin"


class IOptimizationProfile:
    def __init__(self):
        self._shapes = {}

    def set_shape(self, input, min, opt, max):
        assert (np.diff([min, opt, max], axis=0) >= 0).all()
        self._shapes[input] = min, max


class IBuilderConfig:
    __slots__ = ("_cleared", "_profile", "progress_monitor")

    def add_optimization_profile(self, profile):
        self._profile = profile

    def clear_flag(self, flag):
        self._cleared = flag


class Builder:
    def __init__(self, logger):
        self._logger = logger

    def create_network(self, flags):
        assert flags == 1 << NetworkDefinitionCreationFlag.STRONGLY_TYPED
        return INetworkDefinition()

    def create_builder_config(self):
        return IBuilderConfig()

    def create_optimization_profile(self):
        return IOptimizationProfile()

    def build_serialized_network(self, network, config):
        config.progress_monitor.phase_start("Building", None, 1)
        assert config.progress_monitor.step_complete("Building", 0)
        config.progress_monitor.phase_finish("Building")
        if _broken:
            return self._logger.log(ILogger.Severity.ERROR, "out of memory")
        model = onnx.load_from_string(network._graph)
        _built.append(model)
        if _tamper:
            _tamper(model)
        return json.dumps(config._profile._shapes).encode() + b"\n" + model.SerializeToString()


class IPluginRegistry:
    def load_library(self, plugin_path):
        with open(plugin_path, "rb") as file:
            _plugins.extend([plugin_path] * file.read().startswith(b"plugin"))

    def get_creator(self, type, version, plugin_namespace):
        return object() if _plugins and type == PLUGIN_NAME else None


def get_plugin_registry():
    return IPluginRegistry()


class Runtime:
    def __init__(self, logger):
        assert _driver.contexts, "the real one crashes without a GPU"

    def deserialize_cuda_engine(self, serialized_engine):
        shapes, _, graph = serialized_engine.partition(b"\n")
        return ICudaEngine(json.loads(shapes), graph) if graph else None


class ICudaEngine:
    def __init__(self, shapes, graph):
        self._shapes, self._graph = shapes, graph

    def create_execution_context(self, strategy):
        return IExecutionContext(self)


class IExecutionContext:
    def __init__(self, engine):
        self._engine, self._shapes, self._addresses, self._recorded = engine, {}, {}, False

    def set_input_shape(self, name, shape):
        assert not self._recorded, "a CUDA graph has recorded this context"
        self._shapes[name], (least, most) = shape, self._engine._shapes[name]
        return bool((np.diff([least, shape, most], axis=0) >= 0).all())

    def set_tensor_address(self, name, memory):
        self._addresses[name] = memory
        return True

    def update_device_memory_size_for_shapes(self):
        return 1000

    def set_device_memory(self, memory, size):
        self._scratch = memory, size

    def execute_async_v3(self, stream_handle):
        self._recorded |= stream_handle in _driver.captures
        # The real one reads its shapes and addresses now, and may be given others at once.
        queued = copy.copy(self)
        queued._shapes, queued._addresses = dict(self._shapes), dict(self._addresses)
        _driver.enqueue(stream_handle, queued._run)
        return True

    def _run(self):
        _driver.check(*self._scratch)
        if PLUGIN_NAME.encode() in self._engine._graph:
            return self._run_plugin(onnx.load_from_string(self._engine._graph).graph)
        run_in_place(_driver, _session(self._engine._graph), self._shapes, self._addresses)

    def _run_plugin(self, graph):
        """The node's own attributes and weights, through the kernel's source."""
        import ctypes

        from thenar.backends.nvidia.kernels import _SAMPLING

        fields = {a.name: onnx.helper.get_attribute_value(a) for a in graph.node[-1].attribute}
        table, weights = np.reshape(fields["regions"], (-1, 4)), graph.initializer[0]
        weights, shape = onnx.numpy_helper.to_array(weights), self._shapes["crops"]
        pixels = at(self._addresses["crops"], shape, np.uint8).astype(np.float16)
        places = pixels.ctypes.data, self._addresses["keypoints"], weights.ctypes.data
        job = np.zeros((), _SAMPLING)
        job["images"], job["keypoints"], job["weights"] = places
        job["first"], job["others"] = self._addresses["palms"], self._addresses["digits"]
        job["batch"], job["rows"], job["columns"], job["channels"] = shape
        job["points"], job["scale"] = self._shapes["keypoints"][1], fields["scale"]
        job["regions"], job["region"][: len(table)] = len(table), table
        name = f"thenar_sample_float16_float{16 if fields['half'] else 32}".encode()
        _driver.kernels.launch(name, 36, 1, 256, (ctypes.c_void_p * 1)(job.ctypes.data))


def run_in_place(driver, session, shapes, addresses):
    types = {"tensor(uint8)": np.uint8, "tensor(float16)": np.float16, "tensor(float)": np.float32}
    feed = {
        i.name: at(addresses[i.name], shapes[i.name], types[i.type]) for i in session.get_inputs()
    }
    for name, array in feed.items():
        driver.check(addresses[name], array.nbytes)
    for output, result in zip(session.get_outputs(), session.run(None, feed), strict=True):
        driver.check(addresses[output.name], result.nbytes)
        at(addresses[output.name], result.shape, result.dtype)[:] = result
