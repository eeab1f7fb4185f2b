"""The real nvImageCodec with its CPU decoder, whose pictures are then put on the stand-in GPU."""

import sys
import types
import weakref

import numpy as np
from nvidia import nvimgcodec as real

from standins.driver import Frame

_NO_GPU = -99999


def install(monkeypatch, driver, spoil=lambda pixels: pixels):
    """Gives the size of each batch that is decoded. `spoil` may change a picture or refuse it."""
    batches = []

    class Decoder:
        def __init__(self, device_id, backends, options):
            assert real.BackendKind.CPU_ONLY not in [backend.backend_kind for backend in backends]
            on_cpu = [real.Backend(real.BackendKind.CPU_ONLY)]
            self._real = real.Decoder(device_id=_NO_GPU, backends=on_cpu, options=options)

        def decode(self, sources, *, params, cuda_stream):
            batches.append(len(sources))
            images = self._real.decode(sources, params=params, cuda_stream=0)
            pictures = [image and spoil(np.array(image)) for image in images]
            return [None if pixels is None else on_gpu(pixels, cuda_stream) for pixels in pictures]

    def on_gpu(pixels, stream):
        block = driver.frame(np.zeros_like(pixels))
        driver.enqueue(stream, lambda: np.copyto(block, pixels))
        frame = Frame(block)
        weakref.finalize(frame, driver.cuMemFree, block.ctypes.data)
        return frame

    module = types.SimpleNamespace(**vars(real) | {"Decoder": Decoder})
    monkeypatch.setitem(sys.modules, "nvidia.nvimgcodec", module)
    return batches
