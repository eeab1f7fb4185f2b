"""Memory that is handed out without asking the driver, whose calls can stall the whole GPU."""

import math
import weakref
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from thenar.backends.nvidia.driver import Array, Gpu

_ALIGNMENT_BYTES = 256
_GROWTH = 1.25


class Arena:
    """Arrays on the GPU and in pinned host memory, all of which end together at `reset`."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._device_block = gpu.empty((0,), np.uint8)
        self._pinned_block = gpu.pinned(0)
        self._device_used = self._pinned_used = 0
        self._overflow: list[object] = []

    def on_gpu(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        start = self._device_used
        self._device_used += _aligned_bytes(shape, dtype)
        if self._device_used > self._device_block.nbytes:
            self._overflow.append(array := self._gpu.empty(shape, dtype))
            return array
        return Array(self._device_block.address + start, shape, np.dtype(dtype), self._device_block)

    def on_host(self, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        start, size = self._pinned_used, _aligned_bytes(shape, dtype)
        self._pinned_used += size
        if self._pinned_used > len(self._pinned_block):
            self._overflow.append(block := self._gpu.pinned(size))
            return np.ndarray(shape, dtype, block)
        return np.ndarray(shape, dtype, self._pinned_block, start)

    def reset(self) -> None:
        """Call it when the GPU has finished with them. It grows to hold as much next time."""
        device_needed, pinned_needed = self._device_used, self._pinned_used
        self._device_used = self._pinned_used = 0
        self._overflow.clear()
        if device_needed > self._device_block.nbytes:
            self._device_block = self._gpu.empty((int(device_needed * _GROWTH),), np.uint8)
        if pinned_needed > len(self._pinned_block):
            self._pinned_block = self._gpu.pinned(int(pinned_needed * _GROWTH))


class BufferPool:
    """Buffers on the GPU, each of which is used again once its last reference has gone."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._free: defaultdict[int, list[Array]] = defaultdict(list)

    def take(self, size: int) -> Array:
        """At least `size` bytes."""
        rounded = 1 << (size - 1).bit_length()
        free = self._free[rounded]
        try:
            block = free.pop()
        except IndexError:
            block = self._gpu.empty((rounded,), np.uint8)
        lease = Array(block.address, (size,), block.dtype, block)
        weakref.finalize(lease, free.append, block).atexit = False
        return lease


def _aligned_bytes(shape: tuple[int, ...], dtype: DTypeLike) -> int:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return size + -size % _ALIGNMENT_BYTES
