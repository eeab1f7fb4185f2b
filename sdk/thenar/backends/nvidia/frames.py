"""Takes a frame that is already on the GPU, without copying it to the host."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from cuda.bindings import driver as cuda

from thenar.backends.nvidia.driver import CAPTURING, Gpu, call
from thenar.errors import BackendError, ImageError
from thenar.media.photo import check_size, reduction_for


@dataclass(frozen=True)
class GpuFrame:
    address: int
    steps: tuple[int, int, int]
    """Bytes to the next row, column and channel."""
    size: tuple[int, int]
    reduction: int
    owner: object
    # Hashing is serial work, which would take the GPU far longer than recognising the hand.
    sha256: None = None
    encoded: None = None


def take(gpu: Gpu, array: Any, hand_span: float | None, *, keep: bool) -> GpuFrame:
    interface = array.__cuda_array_interface__
    shape, dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
    if dtype != np.uint8 or interface.get("mask") is not None:
        raise ImageError(f"a frame on the GPU must be plain uint8, not {dtype} or masked")
    if len(shape) < 2 or shape[2:] not in ((), (1,), (3,)):
        raise ImageError(
            f"a frame on the GPU must be rows x columns x 1 or 3, not {shape}; a view will do, "
            "such as frame[..., :3] or frame.permute(1, 2, 0)"
        )
    size, channels = (shape[1], shape[0]), (*shape, 1)[2]
    check_size(*size)
    strides = interface.get("strides") or (shape[1] * channels, channels, 1)
    steps = (strides[0], strides[1], strides[2] if channels == 3 else 0)
    frame = GpuFrame(interface["data"][0], steps, size, reduction_for(size, hand_span), array)
    _check_place(gpu, frame.address)
    if stream := interface.get("stream"):
        call("cuStreamSynchronize", stream)
    else:
        # PyTorch names no stream, though it may still be writing the frame on any.
        with CAPTURING:
            call("cuCtxSynchronize")
    return _copy(gpu, frame) if keep else frame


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


def _copy(gpu: Gpu, frame: GpuFrame) -> GpuFrame:
    reaches = [step * (n - 1) for step, n in zip(frame.steps, (*frame.size[::-1], 3), strict=True)]
    before = -sum(reach for reach in reaches if reach < 0)
    copy = gpu.empty((sum(map(abs, reaches)) + 1,), np.uint8)
    call(
        "cuMemcpyDtoDAsync",
        copy.address,
        frame.address - before,
        copy.nbytes,
        cuda.CU_STREAM_PER_THREAD,
    )
    call("cuStreamSynchronize", cuda.CU_STREAM_PER_THREAD)
    return replace(frame, address=copy.address + before, owner=copy)
