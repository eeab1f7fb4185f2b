"""A stream with its own buffers, which one thread uses at a time."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thenar.backends import Description
from thenar.backends.nvidia.driver import Stream
from thenar.backends.nvidia.frames import GpuFrame
from thenar.backends.nvidia.kernels import LEVELS, Kernels
from thenar.backends.nvidia.programs import CHAIN, PHOTO, Program, Stage
from thenar.backends.nvidia.runtime import Runtime, Setup
from thenar.geometry.frames import View
from thenar.geometry.regions import Floats
from thenar.media.photo import Photo
from thenar.model.bundle import GRAPHS
from thenar.model.outputs import FINDER_STRIDE

Results = dict[str, NDArray[Any]]

_MOST_PROGRAMS = 24
# In a crop's pixels: the host and the GPU round differently as they work out the same view.
_SAME_PLACE = 0.02


class Lane:
    def __init__(self, setup: Setup, runtime: Runtime) -> None:
        self.setup, self.runtime, self.stream = setup, runtime, Stream(setup.gpu)
        self.kernels = Kernels(self.stream)
        self._programs: OrderedDict[tuple[Any, ...], Program] = OrderedDict()
        self._pinned = setup.gpu.pinned(0)
        self._sources = self._pyramids = setup.gpu.empty((0,), np.uint8)

    def sights(
        self, photos: Sequence[Photo | GpuFrame], searches: Sequence[View] | None
    ) -> list["GpuSight"]:
        """Good until the next call. With `searches`, all of one size, it runs the whole chain."""
        records = self._upload(photos)
        if searches is None:
            results = self.run(("pyramid",), {"photos": records})
        else:
            given = {"photos": records, "find": np.stack([*map(_numbers, searches)])}
            results = self.run(CHAIN, given, searches[0].size)
        return [
            GpuSight(self, photo, {name: values[n] for name, values in results.items()})
            for n, photo in enumerate(photos)
        ]

    def run(
        self, stages: tuple[Stage, ...], given: Results, search_size: tuple[int, int] = (0, 0)
    ) -> Results:
        """All that the program was given and has found, for each photo."""
        count = len(given["photos"])
        # Few batch sizes make few programs. The spare places repeat the last photo.
        batch = min(1 << (count - 1).bit_length(), self.setup.batch)
        key = stages, batch, search_size
        program = self._programs.pop(key, None) or Program(
            self.setup, self.runtime, self.kernels, *key
        )
        self._programs[key] = program
        if len(self._programs) > _MOST_PROGRAMS:
            self._programs.popitem(last=False)
        for name, values in given.items():
            program.host[name][:count], program.host[name][count:] = values, values[-1]
        program.run()
        self.stream.wait()
        return {name: values[:count].copy() for name, values in program.host.items()}

    def _upload(self, photos: Sequence[Photo | GpuFrame]) -> NDArray[np.void]:
        """Starts the copy of those that are on the host, and says where each will lie."""
        gpu, records = self.setup.gpu, np.zeros(len(photos), PHOTO)
        sizes = [photo.pixels.size if isinstance(photo, Photo) else 0 for photo in photos]
        sources, pyramids = np.cumsum([0, *sizes]), np.cumsum([0, *map(_pyramid_bytes, photos)])
        if sources[-1] > len(self._pinned):
            room = int(sources[-1] * 1.25)
            self._pinned, self._sources = gpu.pinned(room), gpu.empty((room,), np.uint8)
        if pyramids[-1] > self._pyramids.nbytes:
            self._pyramids = gpu.empty((int(pyramids[-1] * 1.25),), np.uint8)
        for n, photo in enumerate(photos):
            if isinstance(photo, Photo):
                self._pinned[sources[n] : sources[n + 1]] = photo.pixels.ravel()
                (rows, columns), shrink = photo.pixels.shape[:2], 1
                place = self._sources.address + sources[n], (3 * columns, 3, 1)
            else:
                (columns, rows), shrink = photo.size, photo.reduction
                place = photo.address, photo.steps
            levels = self._pyramids.address + pyramids[n]
            records[n] = (*place, levels, rows, columns, shrink, photo.size, photo.reduction)
        if sources[-1]:
            self.stream.upload(self._sources, self._pinned[: sources[-1]])
        return records


@dataclass(frozen=True)
class GpuSight:
    """Answers from the chain's results where it guessed the question, and else runs one stage."""

    lane: Lane
    photo: Photo | GpuFrame
    guesses: Results

    def find(self, view: View) -> Floats:
        return self._answer("find", view)["cells"].copy()

    def localize(self, view: View) -> tuple[Floats, Floats]:
        results = self._answer("localize", view)
        return results["keypoints"].copy(), results["seen"].copy()

    def describe(self, view: View, keypoints: Floats) -> Description:
        results = self._answer("describe", view, framed=keypoints)
        graphs = self.lane.setup.bundle.describers
        outputs = [results[name].copy() for graph in graphs for name in GRAPHS[graph][1]]
        return Description.of(outputs, results["exposure"].copy())

    def _answer(self, stage: Stage, view: View, **points: Floats) -> Results:
        asked, slack = {stage: _numbers(view), **points}, 2 * _SAME_PLACE / view.size[0]
        slacks = slack * np.hypot(*view.axes[0]), slack
        if self._has(stage, view) and all(
            np.abs(self.guesses[name] - values).max() <= most
            for (name, values), most in zip(asked.items(), slacks, strict=False)
        ):
            return self.guesses
        given = {name: values[None] for name, values in asked.items()}
        results = self.lane.run(
            (stage,), given | {"photos": self.guesses["photos"][None]}, view.size
        )
        return {name: values[0] for name, values in results.items()}

    def _has(self, stage: Stage, view: View) -> bool:
        if stage not in self.guesses:
            return False
        return stage != "find" or self.guesses["cells"].shape[1] * FINDER_STRIDE == view.size[0]


def _numbers(view: View) -> Floats:
    return np.vstack([view.centre, view.axes], dtype=np.float32)


def _pyramid_bytes(photo: Photo | GpuFrame) -> int:
    width, height = (-(-length // photo.reduction) for length in photo.size)
    if isinstance(photo, Photo):
        height, width = photo.pixels.shape[:2]
    return 4 * sum(-(-width >> level) * -(-height >> level) for level in range(LEVELS))
