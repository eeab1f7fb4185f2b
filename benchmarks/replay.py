"""What the host would cost a GPU, without one: python benchmarks/replay.py DATA [--photos 1000]

The CPU records the networks' outputs for a large GPU's batches. `embed_many`'s own code then runs
on decoded photos against that record. This leaves out the GPU back end's own Python, which runs
once a call and not once a hand, and its copy of the pixels.
"""

import argparse
import io
import itertools
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from thenar.backends import Tensors
from thenar.backends.cpu import CpuBackend, CpuBatch
from thenar.backends.nvidia.batches import batch_limits
from thenar.geometry.views import Views
from thenar.media.photo import load
from thenar.media.pixels import Photo
from thenar.model.bundle import Bundle
from thenar.pipeline.batch import outcomes
from thenar.pipeline.extract import Extractor

_H100_BYTES = 80 << 30
# A photo's size, and the side of the hand's picture in it.
_PASTED = (((640, 480), 400), ((1920, 1080), 500), ((4000, 3000), 1500), ((4000, 3000), 400))


class ReplayBackend:
    """Runs each distinct crop on the CPU once, and after that answers from memory."""

    decodes_jpegs = False

    def __init__(self, bundle: Bundle) -> None:
        self.batch, self.batch_bytes = batch_limits(_H100_BYTES)
        self.cpu = CpuBackend(bundle, "int8", 1)
        self.calls = 0
        self.crops: dict[object, Tensors] = {}
        self._photos: dict[object, Photo] = {}
        self._answers: dict[object, list[Any]] = {}

    def adopt(self, image: Any, hand_span: float | None, *, keep: bool) -> Photo:
        if (key := (image, hand_span)) not in self._photos:
            self._photos[key] = load(image, hand_span)
        return self._photos[key]

    @contextmanager
    def hold(self, photos: Sequence[Photo]) -> Iterator["ReplayBatch"]:
        answers = self._answers.setdefault(tuple(map(id, photos)), [])
        yield ReplayBatch(self, photos, answers)


class ReplayBatch:
    def __init__(self, backend: ReplayBackend, photos: Sequence[Photo], answers: list[Any]) -> None:
        self.photos, self.bundle, self.capacity = photos, backend.cpu.bundle, backend.batch
        self._backend, self._answers, self._asked = backend, answers, 0

    def run(self, graph: str, groups: Sequence[Views], *, replicate: bool) -> list[Tensors]:
        def one(cpu: CpuBatch, views: Views, number: int) -> Tensors:
            return cpu.run(graph, [views], replicate=replicate)[0]

        if not groups:
            return []
        return self._answer(lambda: [self._record(graph, views, one) for views in groups])

    def describe(self, views: Views, given: Tensors) -> Tensors:
        def one(cpu: CpuBatch, views: Views, number: int) -> Tensors:
            return cpu.describe(views, {name: given[name][number, None] for name in given})

        return self._answer(lambda: self._record("aligner", views, one))

    def _answer(self, record: Callable[[], Any]) -> Any:
        if self._asked == len(self._answers):
            self._answers.append(record())
        self._asked += 1
        self._backend.calls += 1
        return self._answers[self._asked - 1]

    def _record(
        self, graph: str, views: Views, one: Callable[[CpuBatch, Views, int], Tensors]
    ) -> Tensors:
        crops, parts = self._backend.crops, []
        for number, place in enumerate(views.photos):
            photo, view = self.photos[place], views.view(number)
            key = graph, id(photo), view.size, np.array([view.centre, *view.axes], "f").tobytes()
            if key not in crops:
                crops[key] = one(
                    CpuBatch(self._backend.cpu, [photo]), Views.of([0], [view]), number
                )
            parts.append(crops[key])
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def photos_by_kind(data: Path, each: int) -> dict[str, list[bytes]]:
    def some(folder: str) -> list[Path]:
        return random.Random(0).sample(sorted((data / folder).rglob("*.jpg")), each)

    kinds = {
        "224 px": [path.read_bytes() for path in some("eval/studio")],
        "real scenes": [path.read_bytes() for path in some("train/scenes")],
    }
    for size, side in _PASTED:
        files = kinds[f"{size[0]} x {size[1]}, a hand of {side} px"] = []
        for background, hand in zip(some("eval/empty"), some("eval/sharp"), strict=True):
            scene = Image.open(background).convert("RGB").resize(size)
            picture = Image.open(hand)
            picture.thumbnail((side, side))
            scene.paste(picture, ((size[0] - side) // 2, (size[1] - side) // 2))
            scene.save(file := io.BytesIO(), "JPEG", quality=90)
            files.append(file.getvalue())
    return kinds


def replay(backend: Any, files: Sequence[bytes], count: int) -> str:
    sources = [*itertools.islice(itertools.cycle(files), count)]
    extractor, seconds = Extractor(backend, backend.cpu.bundle), []
    # The first round records, one batch at a time.
    for first in range(0, count, backend.batch):
        _count_hands(sources[first : first + backend.batch], extractor)
    for _ in range(3):
        backend.calls, start = 0, time.process_time()
        hands = _count_hands(sources, extractor)
        seconds.append(time.process_time() - start)
    milliseconds = min(seconds) * 1e3
    return (
        f"{hands / count:.2f} | {milliseconds / count:.3f} | {milliseconds / max(hands, 1):.3f} "
        f"| {backend.calls / count:.3f}"
    )


def _count_hands(sources: Sequence[bytes], extractor: Extractor) -> int:
    results = outcomes(iter(sources), extractor, 1, primary_only=False, on_picture=lambda: None)
    return sum(len(outcome.templates) for outcome in results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--photos", type=int, default=1000)
    parser.add_argument("--distinct", type=int, default=10, help="photos of each of six kinds")
    options = parser.parse_args()
    kinds = photos_by_kind(options.data, options.distinct)
    mixed = [file for files in zip(*kinds.values(), strict=True) for file in files]
    backend = ReplayBackend(Bundle.open())
    print("| Photos | Hands a photo | Host, ms a photo | ms a hand | GPU calls a photo |")
    print("|---" * 5 + "|")
    for name, files in {"224 px": kinds["224 px"], "mixed": mixed}.items():
        print(f"| {name} | {replay(backend, files, options.photos)} |", flush=True)
    print("Targets: 0.1 ms a hand, and 0.05 calls a photo for 1,000 mixed photos.")


if __name__ == "__main__":
    main()
