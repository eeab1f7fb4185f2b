"""Takes a frame that is already on the GPU, without copying it to the host."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from cuda.bindings import driver as cuda

from thenar.backends.nvidia.driver import CAPTURING, Gpu, Stream, call
from thenar.backends.nvidia.memory import BufferPool
from thenar.errors import BackendError, ImageError
from thenar.media.pixels import check_size, reduction_for


@dataclass(frozen=True)
class GpuFrame:
    """A `Picture` whose pixels are on the GPU, at their full size."""

    address: int
    steps: tuple[int, int, int]
    """Bytes to the next row, column and channel."""
    size: tuple[int, int]
    reduction: int
    """The factor by which the pyramid's first level shrinks it."""
    owner: object
    # Hashing pixels is serial work, which would take the GPU far longer than recognising the hand.
    sha256: str | None = None
    encoded: bytes | None = None
    picture: int = 0
    timestamp: float | None = None
    clip: int | None = None
    warnings: tuple[str, ...] = ()
    missing: None = None


class FrameTaker:
    """Reads frames through `__cuda_array_interface__`. Use it with the GPU current."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._stream = Stream(gpu)
        self._buffers = BufferPool(gpu)

    def take(self, array: Any, hand_span: float | None, *, keep: bool) -> GpuFrame:
        """The frame once it is written. With `keep` it is a copy, and the caller's is free again.

        Raises:
            ImageError: It is no picture of bytes, or is on another GPU.
        """
        interface = array.__cuda_array_interface__
        frame = frame_of(interface, hand_span, owner=array)
        _check_place(self._gpu, frame.address)
        if stream := interface.get("stream"):
            call("cuStreamSynchronize", stream)
        elif hasattr(array, "__dlpack__"):
            # PyTorch names no stream, but this makes ours wait for its current one.
            array.__dlpack__(stream=self._stream.handle)
        else:
            with CAPTURING:
                call("cuCtxSynchronize")
        if keep:
            frame = self._copy(frame)
        self._stream.wait()
        return frame

    def _copy(self, frame: GpuFrame) -> GpuFrame:
        width, height = frame.size
        row_step, column_step, channel_step = frame.steps
        # A view that is flipped reaches backwards from its first pixel.
        reaches = row_step * (height - 1), column_step * (width - 1), channel_step * 2
        before = -sum(reach for reach in reaches if reach < 0)
        copy = self._buffers.take(sum(map(abs, reaches)) + 1)
        source = frame.address - before
        call("cuMemcpyDtoDAsync", copy.address, source, copy.nbytes, self._stream.handle)
        return replace(frame, address=copy.address + before, owner=copy)


def frame_of(interface: dict[str, Any], hand_span: float | None, owner: object) -> GpuFrame:
    """What a `__cuda_array_interface__` describes. Raises ImageError if that is no picture."""
    shape, dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
    if dtype != np.uint8 or interface.get("mask") is not None:
        raise ImageError(
            f"a frame on the GPU must be plain uint8, not {dtype} or masked", "unsupported"
        )
    if len(shape) < 2 or shape[2:] not in ((), (1,), (3,)):
        raise ImageError(
            f"a frame on the GPU must be rows x columns x 1 or 3, not {shape}; a view will do, "
            "such as frame[..., :3] or frame.permute(1, 2, 0)",
            "unsupported",
        )
    height, width, channels = (*shape, 1)[:3]
    check_size(width, height)
    strides = interface.get("strides") or (width * channels, channels, 1)
    steps = (strides[0], strides[1], strides[2] if channels == 3 else 0)
    address, _ = interface["data"]
    size = width, height
    return GpuFrame(address, steps, size, reduction_for(size, hand_span), owner)


def _check_place(gpu: Gpu, address: int) -> None:
    attribute = cuda.CUpointer_attribute
    try:
        number = call(
            "cuPointerGetAttribute", attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address
        )
        context = call("cuPointerGetAttribute", attribute.CU_POINTER_ATTRIBUTE_CONTEXT, address)
    except BackendError as error:
        raise ImageError(f"the frame's address is not on a GPU: {error}") from error
    if number != gpu.number:
        raise ImageError(f"the frame is on GPU {number}: give the Recognizer device={number}")
    # Memory from a pool belongs to no context.
    if int(context) not in (0, int(gpu.context)):
        raise ImageError(
            "the frame belongs to another CUDA context than the primary one: "
            "with pycuda, import pycuda.autoprimaryctx and not pycuda.autoinit"
        )
