"""Compiles the kernels in kernels/thenar_kernels for one GPU, and launches them."""

import math
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from cuda.bindings import nvrtc
from numpy.typing import NDArray

from thenar.backends.nvidia.driver import Array, Resource, Stream, Work, call
from thenar.backends.pyramid import LONGEST_STEP
from thenar.errors import BackendError
from thenar.geometry.regions import KEYPOINTS, REGIONS, region_table, sampler_weights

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
        *((address, "u8") for address in ("images", "keypoints", "weights", "first", "others")),
        *((length, "i4") for length in ("batch", "rows", "columns", "channels", "points")),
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
        """The kernel `thenar_<name>` on a grid of blocks. A `np.void` is a struct's bytes."""
        function = call("cuModuleGetFunction", self._module.handle, f"thenar_{name}".encode())
        values = [_as_stored(argument) for argument in arguments]
        pointers = np.array([value.ctypes.data for value in values], np.uint64)
        blocks, threads, shared_bytes, no_extras = (*grid, 1), (THREADS, 1, 1), 0, 0
        launch = (*blocks, *threads, shared_bytes, self.stream.handle, pointers.ctypes.data)

        def work(kept: object = (self, arguments, values, pointers)) -> None:
            call("cuLaunchKernel", function, *launch, no_extras)

        return work

    def sample(
        self,
        inputs: Mapping[str, Array],
        outputs: Mapping[str, Array],
        *,
        channels_last: bool = False,
    ) -> Work:
        """The aligner in one launch. Bytes become 0 to 1; floats keep their range."""
        crops, keypoints, palms = inputs["crops"], inputs["keypoints"], outputs["palms"]
        table = region_table()
        job: Any = np.zeros((), _SAMPLING)
        job["images"] = crops.address
        job["keypoints"] = keypoints.address
        job["weights"] = self._weights.address
        job["first"] = palms.address
        job["others"] = outputs["digits"].address
        job["batch"], job["rows"], job["columns"], job["channels"] = crops.shape
        job["points"] = keypoints.shape[1]
        job["channels_last"] = channels_last
        job["scale"] = 1 / 255 if crops.dtype == np.uint8 else 1
        job["regions"] = len(table)
        job["region"][: len(table)] = table
        tiles = sum(math.ceil(math.prod(region.size) / _TILE_PIXELS) for region in REGIONS)
        grid = tiles, min(crops.shape[0], _MOST_BLOCKS_DOWN)
        return self.launch(f"sample_{crops.dtype}_{palms.dtype}", grid, job[()])


def _as_stored(argument: Array | int | np.void) -> NDArray[Any]:
    if isinstance(argument, Array):
        return np.array(argument.address, np.uint64)
    return np.array(argument, np.int32 if isinstance(argument, int) else None)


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
            _, log_bytes = nvrtc.nvrtcGetProgramLogSize(program)
            log = b" " * log_bytes
            nvrtc.nvrtcGetProgramLog(program, log)
            raise BackendError(f"the kernels do not compile for {architecture}: {log.decode()}")
        _, code_bytes = nvrtc.nvrtcGetCUBINSize(program)
        code = b" " * code_bytes
        nvrtc.nvrtcGetCUBIN(program, code)
        return code
    finally:
        nvrtc.nvrtcDestroyProgram(program)
