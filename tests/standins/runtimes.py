"""Stand-ins for the parts of onnxruntime-gpu and of PyTorch that need a GPU."""

import inspect
from contextlib import contextmanager

import onnxruntime
import torch

from standins.driver import at
from standins.tensorrt import run_in_place
from thenar_export.runtime import TorchRuntime

REAL_SESSION, CUDA = onnxruntime.InferenceSession, "CUDAExecutionProvider"


def install_onnxruntime(monkeypatch, driver, *, falls_back=False):
    class Binding:
        def __init__(self):
            self.shapes, self.addresses = {}, {}

        def bind_input(self, *arguments):
            given = inspect.signature(onnxruntime.IOBinding.bind_input).bind(self, *arguments)
            name, device, _, _, shape, address = given.args[1:]
            assert device == "cuda"
            self.shapes[name], self.addresses[name] = shape, address

        bind_output = bind_input

    class Session(REAL_SESSION):
        def __init__(self, graph, options, providers, **rest):
            super().__init__(graph, options, ["CPUExecutionProvider"], **rest)
            self.on_gpu = providers[0][0] == CUDA and not falls_back
            self.stream = self.on_gpu and int(providers[0][1]["user_compute_stream"])

        def get_providers(self):
            return [CUDA] * self.on_gpu + super().get_providers()

        def io_binding(self):
            return Binding()

        def run_with_iobinding(self, bound, options):
            driver.enqueue(
                self.stream, lambda: run_in_place(driver, self, bound.shapes, bound.addresses)
            )

    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(
        onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider", CUDA]
    )
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)


def install_torch(monkeypatch, driver):
    """The real networks run, in their real types, on the CPU and in the stand-in's streams."""

    @contextmanager
    def on_stream(stream):
        before, driver.local.stream = vars(driver.local).get("stream"), stream
        yield
        driver.local.stream = before

    class Graph:
        def capture_begin(self, capture_error_mode):
            driver.cuStreamBeginCapture(driver.local.stream, None)

        def capture_end(self):
            self.jobs = driver.captures.pop(driver.local.stream)
            if driver.spoils_captures:
                raise RuntimeError("CUDA error: operation failed due to an error during capture")

        def replay(self):
            driver.queues[driver.local.stream] += self.jobs

    def bind(self, kernels, graph, *arrays, lasting, real=TorchRuntime.bind):
        work = real(self, kernels, graph, *arrays, lasting=lasting)
        return work if graph == "aligner" else lambda: driver.enqueue(kernels.stream.handle, work)

    def tensor(self, array):
        interface = array.__cuda_array_interface__
        return torch.from_numpy(at(interface["data"][0], interface["shape"], interface["typestr"]))

    monkeypatch.setattr(torch.cuda, "ExternalStream", lambda handle, device: handle)
    monkeypatch.setattr(torch.cuda, "stream", on_stream)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Graph)
    monkeypatch.setattr(TorchRuntime, "_device_of", lambda *_: torch.device("cpu"))
    monkeypatch.setattr(TorchRuntime, "_memory_bytes", lambda *_: driver.total_memory)
    monkeypatch.setattr(TorchRuntime, "_wait", lambda _: None)
    monkeypatch.setattr(TorchRuntime, "_tensor", tensor)
    monkeypatch.setattr(TorchRuntime, "bind", bind)
