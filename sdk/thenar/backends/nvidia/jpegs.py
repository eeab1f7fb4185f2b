"""Decodes batches of JPEGs on the GPU, with nvImageCodec."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module

from thenar.backends.nvidia.driver import Gpu, Stream
from thenar.backends.nvidia.frames import GpuFrame, frame_of
from thenar.media.formats.jpeg import HALVED_FROM_PIXELS
from thenar.media.pixels import Turn
from thenar.media.plain_jpeg import PlainJpeg


class JpegDecoder:
    """Use it with the GPU current. Raises ModuleNotFoundError if nvImageCodec is not installed."""

    def __init__(self, gpu: Gpu) -> None:
        self._codec = codec = import_module("nvidia.nvimgcodec")
        self.details = f"nvImageCodec {codec.__version__}"
        kinds = codec.BackendKind
        on_gpu = kinds.HW_GPU_ONLY, kinds.GPU_ONLY, kinds.HYBRID_CPU_GPU
        self._decoder = codec.Decoder(
            device_id=gpu.number,
            backends=[codec.Backend(kind) for kind in on_gpu],
            # As libjpeg smooths the colour planes on the CPU.
            options=":fancy_upsampling=1",
        )
        # The turn that `media` read is applied here, so that both decoders agree on it.
        self._parameters = codec.DecodeParams(apply_exif_orientation=False)
        self._stream = Stream(gpu)
        self._lock = threading.Lock()

    def decode(self, jpegs: Sequence[PlainJpeg]) -> list[GpuFrame | None]:
        """Upright frames, and None for each file that it refuses."""
        readable = {}
        for number, jpeg in enumerate(jpegs):
            try:
                readable[number] = self._codec.CodeStream(jpeg.content)
            except RuntimeError:
                continue
        frames: list[GpuFrame | None] = [None] * len(jpegs)
        if not readable:
            return frames
        with self._lock:
            images = self._decoder.decode(
                [*readable.values()], params=self._parameters, cuda_stream=self._stream.handle
            )
            self._stream.wait()
        for number, image in zip(readable, images, strict=True):
            if image is not None:
                # The image's memory is freed on the stream, which must therefore outlive it.
                stored = frame_of(image.__cuda_array_interface__, None, (self._stream, image))
                frames[number] = _as_the_cpu_gives_it(stored, jpegs[number])
        return frames


def _as_the_cpu_gives_it(stored: GpuFrame, jpeg: PlainJpeg) -> GpuFrame | None:
    frame = replace(_turned(stored, jpeg.turn), sha256=jpeg.sha256)
    if frame.size != jpeg.size:
        return None
    if min(frame.size) >= HALVED_FROM_PIXELS:
        return replace(frame, reduction=2, encoded=jpeg.content)
    return frame


def _turned(frame: GpuFrame, turn: Turn) -> GpuFrame:
    """The same pixels, read in another order."""
    address, (width, height) = frame.address, frame.size
    row_step, column_step, channel_step = frame.steps
    if turn.transpose:
        width, height, row_step, column_step = height, width, column_step, row_step
    if turn.mirror:
        address, column_step = address + (width - 1) * column_step, -column_step
    if turn.upend:
        address, row_step = address + (height - 1) * row_step, -row_step
    steps = row_step, column_step, channel_step
    return replace(frame, address=address, size=(width, height), steps=steps)
