"""Times the fused kernel and the `torch` back end, each beside its baseline in the same run."""

import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

import thenar
from thenar.backends.nvidia.driver import Gpu, Stream
from thenar.backends.nvidia.kernels import Kernels
from thenar.backends.reference import Reference
from thenar.geometry.regions import DIGIT_SIZE, DIGITS, PALM_SIZE
from thenar.model.bundle import Bundle
from thenar_export.networks.aligner import Aligner
from thenar_export.networks.graphs import AlignerGraph
from thenar_export.networks.model import Model
from thenar_export.recipe import Recipe, read_table

DEVICE, ROUNDS, REPEATS = "cuda", 7, 20


class Row(NamedTuple):
    check: str
    result: str
    target: str
    outcome: str


def seconds(job: Callable[[], object], wait: Callable[[], object] = lambda: None) -> float:
    """The median round, after one that warms up."""
    times = []
    for _ in range(ROUNDS + 1):
        start = time.perf_counter()
        for _ in range(REPEATS):
            job()
        wait()
        times.append((time.perf_counter() - start) / REPEATS)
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


def time_backend(gpu: Gpu, batch: int) -> Iterator[Row]:
    """From frames on the GPU to templates."""
    paper = {count: _time_paper(count) / count for count in (1, batch)}
    with gpu.current():
        pixels = Reference.of(Bundle.open()).photo.pixels
        frame = Stream(gpu).put(np.ascontiguousarray(pixels[::2, ::2]))
    with thenar.Recognizer(backend="torch") as recognizer:
        one = seconds(partial(recognizer.embed, frame))
        many = seconds(lambda: [*recognizer.embed_many([frame] * batch)]) / batch
    said = f"{paper[batch] / many:.2f} x ({many * 1e3:.3f} ms a hand)"
    yield _goal("torch: embed_many", said, "10 x the paper, eager FP32", paper[batch] / many >= 10)
    said = f"{one * 1e3:.2f} ms ({paper[1] / one:.1f} x the paper)"
    yield _goal("torch: embed", said, "under 1 ms", one < 1e-3)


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
