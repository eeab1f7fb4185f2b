"""Times the fused kernel, whole back ends and the matcher, beside baselines of the same run."""

import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image, ImageOps

import thenar
from thenar.backends.nvidia.driver import Gpu, Stream
from thenar.backends.nvidia.kernels import Kernels
from thenar.backends.reference import Reference
from thenar.geometry.regions import DIGIT_SIZE, DIGITS, PALM_SIZE
from thenar.media.photo import ImageSource
from thenar.model.bundle import Bundle
from thenar_export.networks.aligner import Aligner
from thenar_export.networks.graphs import AlignerGraph
from thenar_export.networks.model import Model
from thenar_export.recipe import Recipe, read_table

DEVICE = "cuda"
ROUNDS = 7
REPEATS = 20
# How many a round takes.
SMALL_PHOTOS = 4096
LARGE_PHOTOS = 1024
TEMPLATES = 1024
_SMALL_PIXELS = 224


class Row(NamedTuple):
    check: str
    result: str
    target: str
    outcome: str


def seconds(
    job: Callable[[], object], wait: Callable[[], object] = lambda: None, repeats: int | None = None
) -> float:
    """The median round, after one that warms up."""
    times, repeats = [], repeats or REPEATS
    for _ in range(ROUNDS + 1):
        start = time.perf_counter()
        for _ in range(repeats):
            job()
        wait()
        times.append((time.perf_counter() - start) / repeats)
    return statistics.median(times[1:])


def time_sampler(gpu: Gpu, batch: int) -> Iterator[Row]:
    """The shipped model's crops, and the paper's. Each copy moves as many bytes as the kernel."""
    random, bundle = np.random.default_rng(0), Bundle.open()
    points = Reference.of(bundle).inputs(bundle, "aligner")["keypoints"]
    keypoints = (points + random.normal(0, 0.01, (batch, *points.shape))).astype(np.float32)
    stock, wait = AlignerGraph(Aligner()).to(DEVICE), torch.get_device_module(DEVICE).synchronize
    for size, channels, given, made in (
        (256, 1, "uint8", "float16"),
        (227, 3, "float32", "float32"),
    ):
        crops = random.integers(0, 256, (batch, size, size, channels)).astype(given)
        shapes = (batch, channels, *PALM_SIZE), (batch, len(DIGITS), channels, *DIGIT_SIZE)
        with gpu.current():
            stream = Stream(gpu)
            inputs = {"crops": stream.put(crops), "keypoints": stream.put(keypoints)}
            outputs = {"palms": gpu.empty(shapes[0], made), "digits": gpu.empty(shapes[1], made)}
            work = Kernels(stream).sample(inputs, outputs)
            ours, results = seconds(work, stream.wait), [*map(stream.get, outputs.values())]
        tensors = [torch.from_numpy(array).to(DEVICE) for array in (crops, keypoints)]
        moved = sum(array.nbytes for array in (inputs | outputs).values())
        source, target = torch.zeros(2, moved // 2, dtype=torch.uint8, device=DEVICE)
        theirs = seconds(partial(stock, *tensors), wait)
        copying = seconds(partial(target.copy_, source), wait)
        scale, name = 1 if given == "uint8" else 255, f"kernel, {given} x {channels} to {made}"
        pairs = zip(results, stock(*tensors), strict=True)
        error = max(float(np.abs(a / scale - b.cpu().numpy()).max()) for a, b in pairs)
        outcome = "passed" if error < 1e-3 else "FAILED"
        yield Row(f"{name}: against PyTorch", f"error {error:.1e}", "below 1e-3", outcome)
        said = f"{theirs / ours:.1f} x ({ours * 1e6:.0f} us for {batch})"
        yield _goal(f"{name}: speed", said, "4 x matmul and grid_sample", theirs / ours >= 4)
        yield _goal(
            f"{name}: bandwidth", f"{copying / ours:.0%}", "60% of a copy", copying / ours >= 0.6
        )


def time_backend(gpu: Gpu, batch: int, backend: str = "torch") -> Iterator[Row]:
    """From a frame on the GPU, and from a file, to a template."""
    paper = {count: _time_paper(count) / count for count in (1, batch)}
    hand = Image.fromarray(Reference.of(Bundle.open()).photo.pixels)
    small, wall = hand.resize((_SMALL_PIXELS, _SMALL_PIXELS)), (*np.asarray(hand)[0, 0].tolist(),)
    with gpu.current():
        frame = Stream(gpu).put(np.asarray(small))
    with thenar.Recognizer(backend=backend) as recognizer, TemporaryDirectory() as folder:
        one = seconds(partial(recognizer.embed, frame))
        said = f"{one * 1e3:.2f} ms ({paper[1] / one:.1f} x the paper)"
        yield _goal(f"{backend}: one frame", said, "under 1 ms", one < 1e-3)

        small.save(small_file := Path(folder, "small.jpg"), quality=90)
        ImageOps.pad(hand, (1920, 1080), color=wall).save(large_file := Path(folder, "1080p.jpg"))
        frames, files, large_files = (
            _photos_a_second(recognizer, source, count)
            for source, count in (
                (frame, SMALL_PHOTOS),
                (small_file, SMALL_PHOTOS),
                (large_file, LARGE_PHOTOS),
            )
        )
    for name, rate in (("frames on the GPU", frames), ("small files", files)):
        ratio = rate * paper[batch]
        said = f"{ratio:.2f} x ({rate:,.0f} a second)"
        yield _goal(f"{backend}: {name}", said, "10 x the paper, eager FP32", ratio >= 10)
    said = f"{files:,.0f} a second; {recognizer.details}"
    yield _goal(f"{backend}: small files", said, "10,000 a second on an H100", files >= 10_000)
    yield Row(f"{backend}: 1080p files", f"{large_files:,.0f} a second", "", "measured")


def time_matcher() -> Iterator[Row]:
    """Whole calls of `score_matrix`, on one template: the work does not depend on the hand."""
    probe = thenar.embed(Reference.of(Bundle.open()).photo.pixels)
    # Of a list against itself, only half would be worked out.
    sides = [[hand] * TEMPLATES for hand in (probe, thenar.Template.from_bytes(probe.to_bytes()))]
    rate = TEMPLATES**2 / seconds(partial(thenar.score_matrix, *sides), repeats=1)
    said = f"{rate:,.0f} pairs a second"
    yield _goal("score_matrix", said, "1,000,000 a second on an H100", rate >= 1e6)


def _photos_a_second(recognizer: thenar.Recognizer, source: ImageSource, count: int) -> float:
    def embed() -> None:
        assert all(outcome.templates for outcome in recognizer.embed_many([source] * count))

    return count / seconds(embed, repeats=1)


@torch.inference_mode()
def _time_paper(batch: int) -> float:
    """Its localizer and two trunks with their heads, under PyTorch's default settings."""
    model = Model(Recipe.of(read_table("paper"))).eval().to(DEVICE)
    pictures = torch.rand(batch, 3, *PALM_SIZE, device=DEVICE)
    digits = torch.rand(batch, len(DIGITS), 3, *DIGIT_SIZE, device=DEVICE)
    return seconds(
        lambda: (model.localizer(pictures), model.embedder(pictures, digits)),
        torch.get_device_module(DEVICE).synchronize,
    )


def _goal(check: str, result: str, target: str, met: bool) -> Row:
    return Row(check, result, target, "met" if met else "missed")
