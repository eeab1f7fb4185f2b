"""The sequences of kernels and networks that a stream runs, each on buffers of its own."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from thenar.backends.nvidia.driver import Array, Work
from thenar.backends.nvidia.kernels import LEVELS, THREADS, Kernels
from thenar.backends.nvidia.runtime import Runtime, Setup
from thenar.geometry.regions import KEYPOINTS
from thenar.model.bundle import GRAPHS
from thenar.model.outputs import FINDER_STRIDE, LOCALIZER_SIZE, Found

Stage = Literal["pyramid", "find", "localize", "describe"]
CHAIN: tuple[Stage, ...] = ("pyramid", "find", "localize", "describe")

# crops.cuh's Photo.
PHOTO = np.dtype(
    [
        ("source", "u8"),
        ("steps", "i8", 3),
        ("levels", "u8"),
        ("rows", "i4"),
        ("columns", "i4"),
        ("shrink", "i4"),
        ("size", "f4", 2),
        ("reduction", "f4"),
    ],
    align=True,
)
_ALIGNMENT = 256
# The pyramid's kernels share this many blocks among a batch, whatever the photos' sizes.
_PYRAMID_BLOCKS = 2048


class Program:
    """Fill `host`, `run` it, and read `host`. Nothing returns to the host in between."""

    def __init__(
        self,
        setup: Setup,
        runtime: Runtime,
        kernels: Kernels,
        stages: Sequence[Stage],
        batch: int,
        search_size: tuple[int, int],
    ) -> None:
        self._setup, self._runtime, self._kernels, self._batch = setup, runtime, kernels, batch
        self._search = search_size[::-1]
        self.host: dict[str, NDArray[Any]] = {}
        self._device: dict[str, Array] = {}
        self._kept: list[Array] = []
        given, found = self._layout(stages)
        (pinned_in, block_in), (pinned_out, block_out) = self._block(given), self._block(found)
        self._work: list[Work] = [lambda: kernels.stream.upload(block_in, pinned_in)]
        for stage in stages:
            self._work += getattr(self, f"_{stage}")(guess="find" in stages)
        self._work += [lambda: kernels.stream.download(pinned_out, block_out)] * bool(found)
        self._replay: Work | None = None

    def run(self) -> None:
        # Capturing runs the work, so it has to wait until `host` holds real photos.
        if self._replay is None:
            steps = self._work
            self._replay = self._runtime.capture(self._kernels, lambda: [step() for step in steps])
        self._replay()

    def _layout(self, stages: Sequence[Stage]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The shape and type, for one photo, of what the host gives and of what it gets."""
        bundle, view, points = self._setup.bundle, ((3, 2), "f4"), ((KEYPOINTS, 2), "f4")
        given: dict[str, Any] = {"photos": ((), PHOTO)}
        found: dict[str, Any] = {}
        guessed = found if "find" in stages else given
        if "find" in stages:
            given["find"] = view
            found["cells"] = ((*(n // FINDER_STRIDE for n in self._search), Found.CHANNELS), "f4")
        if "localize" in stages:
            guessed["localize"] = view
            found |= {"keypoints": points, "seen": (bundle.shape("localizer", "seen"), "f4")}
        if "describe" in stages:
            guessed |= {"describe": view, "framed": points}
            found |= {
                name: (bundle.shape(graph, name), "f4")
                for graph in bundle.describers
                for name in GRAPHS[graph][1]
            }
            found["exposure"] = ((len(bundle.cell_weights),), "u1")
        return given, found

    def _block(self, layout: dict[str, Any]) -> tuple[NDArray[np.uint8], Array]:
        """All of these in one allocation on each side, so that one copy moves them."""
        shapes = [((self._batch, *shape), np.dtype(dtype)) for shape, dtype in layout.values()]
        sizes = (math.prod(shape) * dtype.itemsize for shape, dtype in shapes)
        starts = np.cumsum([0, *(size + -size % _ALIGNMENT for size in sizes)]).tolist()
        pinned, block = self._setup.gpu.pinned(starts[-1]), self._setup.gpu.empty(starts[-1:], "u1")
        for name, (shape, dtype), start in zip(layout, shapes, starts, strict=False):
            self.host[name] = np.ndarray(shape, dtype, pinned, start)
            self._device[name] = Array(block.address + start, shape, dtype, block)
        return pinned, block

    def _pyramid(self, guess: bool) -> list[Work]:
        def grid(level: int) -> tuple[int, int]:
            return max(_PYRAMID_BLOCKS // self._batch >> 2 * level, 1), self._batch

        launch, photos = self._kernels.launch, self._device["photos"]
        halvings = [launch("halve", grid(level), photos, level) for level in range(1, LEVELS)]
        return [launch("ingest", grid(0), photos), *halvings]

    def _find(self, guess: bool) -> list[Work]:
        crop, crops = self._crop("find", (*self._search, 3), replicate=True)
        return [crop, self._network("finder", [crops], self._arrays("cells"))]

    def _localize(self, guess: bool) -> list[Work]:
        crop, crops = self._crop("localize", (LOCALIZER_SIZE, LOCALIZER_SIZE, 3), replicate=False)
        work = [crop, self._network("localizer", [crops], self._arrays("keypoints", "seen"))]
        if guess:
            arrays, cells = self._arrays("find", "cells", "localize"), self.host["cells"].shape[1:3]
            work.insert(0, self._kernels.launch("aim", (1, self._batch), *arrays, *cells))
        return work

    def _describe(self, guess: bool) -> list[Work]:
        bundle, launch = self._setup.bundle, self._kernels.launch
        crop, crops = self._crop("describe", bundle.shape("aligner", "crops"), replicate=True)
        regions = [
            self._scratch(bundle.shape("aligner", name), self._setup.region_type)
            for name in GRAPHS["aligner"][1]
        ]
        weights = self._kernels.stream.put(bundle.cell_weights)
        exposing = [
            *self._arrays("photos", "describe", "framed"),
            weights,
            self._device["exposure"],
        ]
        work = [
            crop,
            self._network("aligner", [crops, self._device["framed"]], regions),
            *(
                self._network(graph, regions, self._arrays(*GRAPHS[graph][1]))
                for graph in bundle.describers
            ),
            launch("expose", self._grid(weights.shape[0]), *exposing, weights.shape[0]),
        ]
        if guess:
            before, after = (
                self._arrays("localize", "keypoints"),
                self._arrays("describe", "framed"),
            )
            work.insert(
                0, launch("reframe", (1, self._batch), *before, self._kernels.frame, *after)
            )
        return work

    def _crop(self, view: str, shape: tuple[int, ...], *, replicate: bool) -> tuple[Work, Array]:
        crops, grid = self._scratch(shape, np.uint8), self._grid(shape[0] * shape[1])
        arrays = self._arrays("photos", view)
        return self._kernels.launch("crop", grid, *arrays, crops, *shape, int(replicate)), crops

    def _network(self, graph: str, inputs: list[Array], outputs: list[Array]) -> Work:
        return self._runtime.bind(self._kernels, graph, inputs, outputs)

    def _scratch(self, shape: tuple[int, ...], dtype: type[np.generic]) -> Array:
        self._kept.append(self._setup.gpu.empty((self._batch, *shape), dtype))
        return self._kept[-1]

    def _grid(self, items: int) -> tuple[int, int]:
        return math.ceil(items / THREADS), self._batch

    def _arrays(self, *names: str) -> list[Array]:
        return [self._device[name] for name in names]
