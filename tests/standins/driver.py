"""A stand-in for the CUDA driver that runs the kernels' own source on the CPU.

It is as strict as it can be. Streams do nothing until they are waited for, new memory is garbage,
freed memory is poisoned, and the real bindings check every call's arguments first.
"""

import ctypes
import itertools
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import numpy as np
from cuda.bindings import driver

from thenar.backends.nvidia.kernels import CONSTANTS

KERNELS = Path(__file__).parents[2] / "kernels"
Status = driver.CUresult
PRIMARY = 1000


def build_kernels(folder):
    library = folder / "kernels.so"
    options = [f"-D{name}={value}" for name, value in CONSTANTS.items()]
    options += ["-std=c++17", "-O2", "-shared", "-fPIC", f"-I{KERNELS}", f"-o{library}"]
    subprocess.run(["g++", *options, KERNELS / "tests/by_name.cpp"], check=True)
    return ctypes.CDLL(str(library))


def at(address, shape, dtype):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.ndarray(shape, dtype, (ctypes.c_char * size).from_address(address))


def has_real_driver():
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


class Driver:
    def __init__(self, kernels):
        self.kernels, self.handles, self.local = kernels, itertools.count(2000), threading.local()
        self.memory, self.host, self.places, self.objects, self.freed = {}, {}, {}, {}, []
        self.queues, self.captures = {driver.CU_STREAM_PER_THREAD: []}, {}
        self.calls, self.checked, self.downloaded, self.failing = Counter(), set(), 0, {}
        self.total_memory, self.spoils_captures = 80 << 30, False

    def install(self, monkeypatch):
        # The real one would look for a real GPU.
        monkeypatch.setitem(sys.modules, "nvidia.nvimgcodec", None)
        for name in dir(self):
            if name.startswith("cu"):
                monkeypatch.setattr(driver, name, self._wrapped(name, getattr(driver, name)))
        return self

    def _wrapped(self, name, real):
        def call(*arguments):
            if (kinds := (name, *map(type, arguments))) not in self.checked:
                self.checked.add(kinds)
                # Bad arguments raise TypeError before the bindings look for the driver.
                if not has_real_driver():
                    try:
                        real(*arguments)
                    except RuntimeError as error:
                        assert "driver" in str(error) or "libcuda" in str(error), error
            self.calls[name] += 1
            if name in self.failing:
                return self.failing[name], None
            if not (self.contexts or name.startswith(("cuInit", "cuD", "cuCtxPush"))):
                return Status.CUDA_ERROR_INVALID_CONTEXT, None
            result = getattr(self, name)(*arguments)
            if isinstance(result, Status):
                return result, None
            return (Status.CUDA_SUCCESS,) if result is None else (Status.CUDA_SUCCESS, result)

        return call

    @property
    def contexts(self):
        return vars(self.local).setdefault("contexts", [])

    def enqueue(self, stream, job):
        self.captures.get(int(stream), self.queues[int(stream)]).append(job)

    def check(self, address, size):
        blocks = [*self.memory.items()]
        assert any(a <= address and address + size <= a + b.size for a, b in blocks), (
            "not allocated"
        )

    def frame(self, pixels, device=0, context=PRIMARY):
        """A user's frame, as bytes that are on this GPU."""
        block = at(address := int(self.cuMemAlloc(pixels.nbytes)), pixels.shape, pixels.dtype)
        block[:], self.places[address] = pixels, (device, context)
        return block

    def _keep(self, kind, value=None):
        self.objects[handle := next(self.handles)] = value
        return kind(handle)

    def _allocate(self, table, size):
        assert size > 0
        block = np.full(size, 0xCD, np.uint8)
        table[block.ctypes.data] = block
        return block.ctypes.data

    def _free(self, table, address):
        self.freed = [*self.freed[-200:], table.pop(int(address))]
        self.freed[-1][:] = 0xFF

    def cuInit(self, flags):
        pass

    def cuDeviceGetCount(self):
        return 2

    def cuDeviceGet(self, number):
        return driver.CUdevice(number)

    def cuDriverGetVersion(self):
        return 13000

    def cuDeviceGetName(self, length, device):
        return f"Stand-in {int(device)}".encode().ljust(length, b"\0")

    def cuDeviceGetAttribute(self, attribute, device):
        return {"MAJOR": 8, "MINOR": 7}[attribute.name[-5:]]

    def cuDeviceTotalMem(self, device):
        return self.total_memory

    def cuDevicePrimaryCtxRetain(self, device):
        return driver.CUcontext(PRIMARY + int(device))

    def cuCtxPushCurrent(self, context):
        self.contexts.append(context)

    def cuCtxPopCurrent(self):
        return self.contexts.pop()

    def cuCtxSynchronize(self):
        assert not self.captures, "this would spoil a capture"

    def cuMemAlloc(self, size):
        return driver.CUdeviceptr(self._allocate(self.memory, size))

    def cuMemFree(self, address):
        self._free(self.memory, address)

    def cuMemHostAlloc(self, size, flags):
        return self._allocate(self.host, size)

    def cuMemFreeHost(self, address):
        self._free(self.host, address)

    def cuPointerGetAttribute(self, attribute, address):
        for start, (device, context) in self.places.items():
            if start <= address < start + self.memory[start].size:
                return driver.CUcontext(context) if "CONTEXT" in attribute.name else device
        return Status.CUDA_ERROR_INVALID_VALUE

    def cuMemcpyHtoDAsync(self, target, source, size, stream):
        self.check(target, size)
        self.enqueue(stream, lambda: ctypes.memmove(target, source, size))

    def cuMemcpyDtoDAsync(self, target, source, size, stream):
        self.check(source, size)
        self.cuMemcpyHtoDAsync(target, source, size, stream)

    def cuMemcpyDtoHAsync(self, target, source, size, stream):
        def copy():
            self.check(source, size)
            self.downloaded += size
            ctypes.memmove(target, source, size)

        self.enqueue(stream, copy)

    def cuStreamCreate(self, flags):
        self.queues[int(stream := self._keep(driver.CUstream))] = []
        return stream

    def cuStreamDestroy(self, stream):
        del self.queues[int(stream)], self.objects[int(stream)]

    def cuStreamSynchronize(self, stream):
        assert int(stream) not in self.captures
        while self.queues[int(stream)]:
            self.queues[int(stream)].pop(0)()

    def cuStreamBeginCapture(self, stream, mode):
        self.captures[stream] = []

    def cuStreamEndCapture(self, stream):
        jobs = self.captures.pop(stream)
        if self.spoils_captures:
            return Status.CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
        return self._keep(driver.CUgraph, jobs)

    def cuGraphInstantiate(self, graph, flags):
        return self._keep(driver.CUgraphExec, self.objects[int(graph)])

    def cuGraphLaunch(self, graph, stream):
        self.queues[stream] += self.objects[int(graph)]

    def cuModuleLoadData(self, image):
        assert ctypes.string_at(image, 4) == b"\x7fELF"
        return self._keep(driver.CUmodule)

    def cuModuleGetFunction(self, module, name):
        assert int(module) in self.objects
        self.objects[int(module)] = names = self.objects[int(module)] or []
        names.append(ctypes.create_string_buffer(name))
        return driver.CUfunction(ctypes.addressof(names[-1]))

    def cuLaunchKernel(self, function, x, y, z, threads, *rest):
        *unused, stream, arguments, extra = rest
        assert (z, *unused, extra) == (1, 1, 1, 0, 0) and min(x, y) > 0 and y < 65536
        name, arguments = ctypes.string_at(int(function)), ctypes.c_void_p(arguments)
        self.enqueue(stream, lambda: self.kernels.launch(name, x, y, threads, arguments))

    def cuGraphDestroy(self, handle):
        del self.objects[int(handle)]

    cuGraphExecDestroy = cuModuleUnload = cuGraphDestroy


class Frame:
    """What CuPy, PyTorch or pycuda would hand over. It offers no way to the host."""

    def __init__(self, view, **extra):
        self._view = view
        self.__cuda_array_interface__ = view.__array_interface__ | extra
