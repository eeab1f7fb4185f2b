"""The CUDA driver: a GPU, its memory and its streams."""

import ctypes
import math
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from cuda.bindings import driver as cuda
from numpy.typing import DTypeLike, NDArray

from thenar.errors import BackendError, UnavailableError

Work = Callable[[], object]
"""Puts something on a stream, and does not wait for it."""

# A capture is spoilt if any thread waits for the whole GPU meanwhile, as freeing memory does.
CAPTURING = threading.RLock()


def call(name: str, *arguments: Any) -> Any:
    """One function of the driver. Gives its first result, and raises BackendError if it fails."""
    status, *results = getattr(cuda, name)(*arguments)
    if status != cuda.CUresult.CUDA_SUCCESS:
        raise BackendError(f"{name} failed with {status.name}")
    return results[0] if results else None


def count_gpus() -> int:
    """Raises UnavailableError if there is no driver, or it finds no GPU."""
    try:
        call("cuInit", 0)
    except (RuntimeError, BackendError) as error:
        reason = error if isinstance(error, BackendError) else "libcuda is missing"
        raise UnavailableError(f"no NVIDIA GPU or driver ({reason})") from error
    return call("cuDeviceGetCount")


class Gpu:
    """Uses the device's primary context, as TensorRT, ONNX Runtime, PyTorch and CuPy all do."""

    def __init__(self, number: int) -> None:
        if number >= (count := count_gpus()):
            raise UnavailableError(f"there is no GPU {number}: the driver counts {count}")
        device, attribute = call("cuDeviceGet", number), cuda.CUdevice_attribute
        self.number, self.driver_version = number, call("cuDriverGetVersion")
        self.name = call("cuDeviceGetName", 128, device).split(b"\0")[0].decode()
        major, minor = (
            call("cuDeviceGetAttribute", which, device)
            for which in (
                attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            )
        )
        self.architecture = f"sm_{major}{minor}"
        self.memory_bytes: int = call("cuDeviceTotalMem", device)
        # Never released: the host program may be sharing it.
        self.context = call("cuDevicePrimaryCtxRetain", device)

    @contextmanager
    def current(self) -> Iterator[None]:
        """All else here must be called inside this. The thread's own context is put back after."""
        call("cuCtxPushCurrent", self.context)
        try:
            yield
        finally:
            call("cuCtxPopCurrent")

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> "Array":
        size = max(math.prod(shape) * np.dtype(dtype).itemsize, 1)
        memory = Resource(self, call("cuMemAlloc", size), "cuMemFree")
        return Array(int(memory.handle), shape, np.dtype(dtype), memory)

    def pinned(self, size: int) -> NDArray[np.uint8]:
        """Host memory that the GPU copies to and from while it computes."""
        memory = Resource(self, call("cuMemHostAlloc", max(size, 1), 0), "cuMemFreeHost")
        block = (ctypes.c_uint8 * size).from_address(int(memory.handle))
        vars(block)["owner"] = memory
        return np.frombuffer(memoryview(block), np.uint8)


class Resource:
    """A handle that is given back when the last reference to it goes."""

    def __init__(self, gpu: Gpu, handle: Any, release: str) -> None:
        self.handle = handle
        weakref.finalize(self, _release, gpu, release, handle).atexit = False


def _release(gpu: Gpu, release: str, handle: Any) -> None:
    with CAPTURING, suppress(BackendError), gpu.current():
        call(release, handle)


@dataclass(frozen=True)
class Array:
    """Contiguous, on the GPU."""

    address: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    owner: object

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        data = (self.address, False)
        return {"shape": self.shape, "typestr": self.dtype.str, "data": data, "version": 2}


class Stream:
    """A queue of work for the GPU. It does not wait for the default stream."""

    def __init__(self, gpu: Gpu) -> None:
        handle = call("cuStreamCreate", cuda.CUstream_flags.CU_STREAM_NON_BLOCKING.value)
        self.gpu, self._stream = gpu, Resource(gpu, handle, "cuStreamDestroy")
        self.handle = int(handle)

    def upload(self, target: Array, source: NDArray[Any]) -> None:
        call("cuMemcpyHtoDAsync", target.address, source.ctypes.data, source.nbytes, self.handle)

    def download(self, target: NDArray[Any], source: Array) -> None:
        call("cuMemcpyDtoHAsync", target.ctypes.data, source.address, target.nbytes, self.handle)

    def wait(self) -> None:
        call("cuStreamSynchronize", self.handle)

    def put(self, values: NDArray[Any]) -> Array:
        """A new array with these values. It waits, so it is for setting up."""
        array, values = self.gpu.empty(values.shape, values.dtype), np.ascontiguousarray(values)
        self.upload(array, values)
        self.wait()
        return array

    def get(self, array: Array) -> NDArray[Any]:
        """Its values, once the stream has finished."""
        values = np.empty(array.shape, array.dtype)
        self.download(values, array)
        self.wait()
        return values

    def capture(self, work: Work) -> Work:
        """The same work as one CUDA graph. It must have run once, so that it allocates no more."""
        mode = cuda.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        with CAPTURING:
            call("cuStreamBeginCapture", self.handle, mode)
            try:
                work()
            finally:
                graph = Resource(
                    self.gpu, call("cuStreamEndCapture", self.handle), "cuGraphDestroy"
                )
        ready = Resource(
            self.gpu, call("cuGraphInstantiate", graph.handle, 0), "cuGraphExecDestroy"
        )
        return lambda: call("cuGraphLaunch", ready.handle, self.handle)
