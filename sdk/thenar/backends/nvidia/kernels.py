"""Compiles the kernels in kernels/thenar_kernels for one GPU, and launches them."""

import math
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from cuda.bindings import nvrtc

from thenar.backends.nvidia.driver import Array, Resource, Stream, Work, call
from thenar.backends.pyramid import LONGEST_STEP
from thenar.errors import BackendError
from thenar.geometry.regions import KEYPOINTS, region_table, sampler_weights

LEVELS = 8
CONSTANTS = {
    "THENAR_LEVELS": LEVELS,
    "THENAR_LONGEST_STEP": f"{LONGEST_STEP}f",
    "THENAR_KEYPOINTS": KEYPOINTS,
}
# These, and the struct's layout, are sampling.h's.
THREADS = 256
_TILE_PIXELS = 1024
_MOST_REGIONS = 8
_SAMPLING = np.dtype(
    [
        ("addresses", "u8", 5),
        ("sizes", "i4", 5),
        ("channels_last", "i4"),
        ("scale", "f4"),
        ("regions", "i4"),
        ("region", "i4", (_MOST_REGIONS, 4)),
    ],
    align=True,
)
_MOST_BLOCKS_DOWN = 32


class Kernels:
    """Each method gives the `Work` of one launch."""

    def __init__(self, stream: Stream) -> None:
        self.stream, gpu = stream, stream.gpu
        code = np.frombuffer(compiled(gpu.architecture), np.uint8)
        self._module = Resource(gpu, call("cuModuleLoadData", code.ctypes.data), "cuModuleUnload")
        self._weights = stream.put(sampler_weights())

    def launch(self, name: str, grid: tuple[int, int], *arguments: Array | int | np.void) -> Work:
        function = call("cuModuleGetFunction", self._module.handle, f"thenar_{name}".encode())
        values = [
            np.array(a.address, np.uint64)
            if isinstance(a, Array)
            else np.array(a, np.int32 if isinstance(a, int) else None)
            for a in arguments
        ]
        pointers = np.array([value.ctypes.data for value in values], np.uint64)
        launch = (function, *grid, 1, THREADS, 1, 1, 0, self.stream.handle, pointers.ctypes.data, 0)

        def work(kept: object = (self, arguments, values, pointers)) -> None:
            call("cuLaunchKernel", *launch)

        return work

    def sample(
        self,
        inputs: Mapping[str, Array],
        outputs: Mapping[str, Array],
        *,
        channels_last: bool = False,
    ) -> Work:
        """The aligner in one launch. Bytes become 0 to 1; floats keep their range."""
        crops, keypoints = inputs["crops"], inputs["keypoints"]
        palms, digits = outputs["palms"], outputs["digits"]
        table = region_table()
        job: Any = np.zeros((), _SAMPLING)
        job["addresses"] = [
            array.address for array in (crops, keypoints, self._weights, palms, digits)
        ]
        job["sizes"], job["channels_last"] = (*crops.shape, keypoints.shape[1]), channels_last
        job["scale"] = 1 / 255 if crops.dtype == np.uint8 else 1
        job["regions"], job["region"][: len(table)] = len(table), table
        tiles = sum(
            math.ceil(rows * columns / _TILE_PIXELS) for *_, rows, columns in table.tolist()
        )
        grid = tiles, min(crops.shape[0], _MOST_BLOCKS_DOWN)
        return self.launch(f"sample_{crops.dtype}_{palms.dtype}", grid, job[()])


@cache
def compiled(architecture: str) -> bytes:
    """Machine code and not PTX, which a driver older than the compiler would refuse."""
    names = ("crops.cuh", "sampler.cuh", "sampling.h")
    main, *headers = (files("thenar_kernels").joinpath(name).read_bytes() for name in names)
    options = [f"--gpu-architecture={architecture}", "--std=c++17"]
    options += [f"-D{name}={value}" for name, value in CONSTANTS.items()]
    included = [name.encode() for name in names[1:]]
    _, program = nvrtc.nvrtcCreateProgram(main, b"crops.cu", len(headers), headers, included)
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [*map(str.encode, options)])
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            nvrtc.nvrtcGetProgramLog(
                program, log := b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
            )
            raise BackendError(f"the kernels do not compile for {architecture}: {log.decode()}")
        nvrtc.nvrtcGetCUBIN(program, code := b" " * nvrtc.nvrtcGetCUBINSize(program)[1])
        return code
    finally:
        nvrtc.nvrtcDestroyProgram(program)
