"""A GPU back end: shares photos among its lanes, and checks itself before it answers."""

import queue
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from thenar.backends import Result, Sight
from thenar.backends.nvidia import frames
from thenar.backends.nvidia.driver import Gpu
from thenar.backends.nvidia.frames import GpuFrame
from thenar.backends.nvidia.lane import Lane
from thenar.backends.nvidia.runtime import LARGEST_BATCHED, Runtime, Setup, verify
from thenar.backends.reference import Reference, require, tolerance
from thenar.errors import BackendError, ThenarError
from thenar.geometry.frames import View
from thenar.media.photo import ImageSource, Photo, load
from thenar.model.bundle import GRAPHS, Bundle, Precision

# While one lane computes, the other copies.
_LANES = 2
# Versions of OpenCV round a crop's pixels differently, and fine features show it.
_CROP_TOLERANCE = 0.2


class GpuBackend:
    def __init__(
        self,
        name: str,
        gpu: Gpu,
        bundle: Bundle,
        precision: Precision,
        runtime: Callable[[Setup], Runtime],
        batch: int = 16,
    ) -> None:
        self.name, self.precision, self.batch = name, precision, batch
        self._setup = Setup(gpu, bundle, precision, Reference.of(bundle), batch)
        # Last in, first out: a caller with one thread only ever makes one lane.
        self._lanes: queue.LifoQueue[Lane | None] = queue.LifoQueue()
        for _ in range(_LANES):
            self._lanes.put(None)
        with gpu.current(), _as_backend_error():
            self._runtime = runtime(self._setup)
        with self.lane() as lane:
            for graph in bundle.graphs:
                verify(self._setup, self._runtime, lane.kernels, graph)
            self._verify_chain(lane)
        self.details = f"{self._runtime.details}, on GPU {gpu.number} ({gpu.name})"

    def load(self, image: ImageSource, hand_span: float | None, *, keep: bool) -> Photo | GpuFrame:
        if not hasattr(image, "__cuda_array_interface__"):
            return load(image, hand_span)
        with self._setup.gpu.current():
            return frames.take(self._setup.gpu, image, hand_span, keep=keep)

    def inspect(
        self,
        photos: Sequence[Photo | GpuFrame],
        searches: Sequence[View] | None,
        judge: Callable[[Sight], Result],
    ) -> list[Result]:
        by_size = defaultdict(list)
        results: dict[int, Result] = {}
        for n in range(len(photos)):
            by_size[searches[n].size if searches else (0, 0)].append(n)
        with self.lane() as lane:
            for size, numbers in by_size.items():
                batch = self.batch if max(size) <= LARGEST_BATCHED else 1
                for start in range(0, len(numbers), batch):
                    part = numbers[start : start + batch]
                    views = [searches[n] for n in part] if searches else None
                    sights = lane.sights([photos[n] for n in part], views)
                    results |= {n: judge(sight) for n, sight in zip(part, sights, strict=True)}
        return [results[n] for n in range(len(photos))]

    def for_batches(self) -> "GpuBackend":
        return self

    @contextmanager
    def lane(self) -> Iterator[Lane]:
        lane = self._lanes.get()
        try:
            with self._setup.gpu.current(), _as_backend_error():
                lane = lane or Lane(self._setup, self._runtime)
                yield lane
        finally:
            self._lanes.put(lane)

    def _verify_chain(self, lane: Lane) -> None:
        """Each stage, with its crop, against the reference; then the chain against a stage."""
        reference, bundle = self._setup.reference, self._setup.bundle
        search, look, whole = reference.views(bundle)
        (sight,) = lane.sights([reference.photo], [search])
        palm, digits, _ = sight.describe(whole, reference.inputs("aligner")[1])
        for graph, actual in {
            "finder": [sight.find(search)],
            "localizer": sight.localize(look),
            "embedder": [*palm[:3], *digits[:3]],
        }.items():
            require(f"the {graph}'s crop", actual, reference.outputs(graph), _CROP_TOLERANCE)
        chained = sight.guesses
        given = {name: chained[name][None] for name in ("photos", "describe", "framed")}
        alone, names = lane.run(("describe",), given), GRAPHS["embedder"][1]
        actual, expected = ([results[name] for name in names] for results in (chained, alone))
        require("the chain", actual, expected, tolerance(bundle, "embedder", self.precision))


@contextmanager
def _as_backend_error() -> Iterator[None]:
    """Each runtime has exceptions of its own, with no common base."""
    try:
        yield
    except (ThenarError, ModuleNotFoundError):
        raise
    except Exception as error:
        raise BackendError(f"{type(error).__name__}: {error}") from error
