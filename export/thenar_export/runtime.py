"""The `torch` back end's runtime: the training tree's own networks, plugged into the SDK."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from thenar.backends.arrays import ArrayLibrary
from thenar.backends.nvidia.driver import CAPTURING, Array, Work
from thenar.backends.nvidia.kernels import Kernels
from thenar.backends.nvidia.runtime import REGIONS, Arrays, Setup
from thenar.errors import UnavailableError
from thenar_export.bundling.weights import model_of
from thenar_export.networks.graphs import graphs_of
from thenar_export.networks.resnet import ResNet
from thenar_export.torch_arrays import TorchNamespace, to_host

_MATCHED_BLOCK = (256, 256)
# Registering a pair takes an eighth of this.
_MEMORY_BYTES_A_PAIR = 4 << 20
_MOST_PAIRS = 8192
# One queues the GPU's work, while the others unpack templates and fuse scores.
_MATCHING_THREADS = 4
_CHANGING_SETTINGS = threading.Lock()


class TorchRuntime:
    channels_last = True

    def __init__(self, setup: Setup) -> None:
        self._device = self._device_of(setup.gpu.number)
        model = model_of(setup.bundle)
        for trunk in [module for module in model.modules() if isinstance(module, ResNet)]:
            _streamline(trunk, torch.float16 if setup.precision == "fp16" else torch.float32)
        model.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._wait()
        self._graphs = graphs_of(model)
        self.details = f"PyTorch {torch.__version__}, aligning with the fused kernel"

    def bind(
        self, kernels: Kernels, graph: str, inputs: Arrays, outputs: Arrays, *, lasting: bool
    ) -> Work:
        if graph == "aligner":
            return kernels.sample(inputs, outputs, channels_last=True)
        given = {name: self._tensor(array) for name, array in inputs.items()}
        targets = [self._tensor(array) for array in outputs.values()]
        stream = torch.cuda.ExternalStream(kernels.stream.handle, self._device)

        def work() -> None:
            with torch.cuda.stream(stream), _in_full_precision():
                arguments = [
                    _stored_channels_last(tensor).float() if name in REGIONS else tensor
                    for name, tensor in given.items()
                ]
                results = self._graphs[graph].module(*arguments)
                for target, result in zip(targets, results, strict=True):
                    target.copy_(result)

        return work

    def capture(self, kernels: Kernels, work: Work) -> Work:
        """PyTorch must do the capturing, so that its allocator sets the graph's memory aside."""
        stream = torch.cuda.ExternalStream(kernels.stream.handle, self._device)
        with CAPTURING, torch.cuda.stream(stream):
            graph = torch.cuda.CUDAGraph()
            graph.capture_begin(capture_error_mode="relaxed")
            try:
                work()
            finally:
                graph.capture_end()

        def replay() -> None:
            with torch.cuda.stream(stream):
                graph.replay()

        return replay

    @classmethod
    def array_library(cls) -> ArrayLibrary:
        """For the matcher, on the first GPU."""
        device = cls._device_of(0)
        pairs = min(cls._memory_bytes(device) // _MEMORY_BYTES_A_PAIR, _MOST_PAIRS)
        return ArrayLibrary(
            TorchNamespace(device),
            to_host,
            _in_full_precision,
            _MATCHED_BLOCK,
            (max(pairs // _MATCHED_BLOCK[1], 1), _MATCHED_BLOCK[1]),
            _MATCHING_THREADS,
        )

    @staticmethod
    def _memory_bytes(device: torch.device) -> int:
        return torch.cuda.get_device_properties(device).total_memory

    @staticmethod
    def _device_of(number: int) -> torch.device:
        if not torch.cuda.is_available():
            raise UnavailableError(f"PyTorch {torch.__version__} cannot use CUDA")
        return torch.device("cuda", number)

    def _wait(self) -> None:
        torch.cuda.current_stream(self._device).synchronize()

    def _tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, device=self._device)


def _streamline(trunk: ResNet, dtype: torch.dtype) -> None:
    """Merges each batch norm into its convolution, and runs the trunk in this type."""
    for parent in [*trunk.modules()]:
        children = [*parent.named_children()]
        for (name, layer), (following, norm) in pairwise(children):
            if isinstance(layer, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, name, fuse_conv_bn_eval(layer, norm))
                setattr(parent, following, nn.Identity())
    trunk.to(dtype)
    trunk.register_forward_pre_hook(lambda _, inputs: inputs[0].to(dtype))
    trunk.register_forward_hook(lambda _, inputs, output: output.float())


def _stored_channels_last(regions: Tensor) -> Tensor:
    *batch, channels, rows, columns = regions.shape
    return regions.view(*batch, rows, columns, channels).movedim(-1, -3)


@contextmanager
def _in_full_precision() -> Iterator[None]:
    """With TF32's 10 bits, the line filters would see creases in a flat grey.

    The settings are the whole process's, so they change only while kernels are being queued. These
    are the ones that can be read whichever of PyTorch's two ways the host program has set them in.
    """
    backends: Any = torch.backends
    settings = [backends.cuda.matmul, backends.cudnn.conv]
    with _CHANGING_SETTINGS, torch.no_grad(), torch.autocast("cuda", enabled=False):
        before = [setting.fp32_precision for setting in settings]
        try:
            for setting in settings:
                setting.fp32_precision = "ieee"
            yield
        finally:
            for setting, precision in zip(settings, before, strict=True):
                setting.fp32_precision = precision
