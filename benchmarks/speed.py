"""Time the SDK against the paper's networks in eager PyTorch: python benchmarks/speed.py FOLDER

The two take turns, each in its own process, so that both meet the same machine and the SDK's
peak memory is its own.
"""

import io
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from PIL import Image

import thenar
from thenar.allowance import cpu_allowance

_ROUNDS = 5


def milliseconds(job: Callable[[], object], items: int) -> float:
    start = time.perf_counter()
    job()
    return (time.perf_counter() - start) * 1000 / items


def time_paper() -> dict[str, float]:
    """Its localizer and two trunks with their heads; no decoding, resizing or sampling."""
    import torch

    from thenar_export.networks.model import Model
    from thenar_export.recipe import load_recipe

    torch.set_num_threads(cpu_allowance())
    model = Model(load_recipe("paper")).eval()

    @torch.inference_mode()
    def at_batch(batch: int) -> float:
        pictures, digits = torch.rand(batch, 3, 128, 128), torch.rand(batch, 5, 3, 128, 32)

        def job() -> None:
            for _ in range(48 // batch):
                model.localizer(pictures)
                model.embedder(pictures, digits)

        job()
        return milliseconds(job, 48)

    return {"paper, one at a time": at_batch(1), "paper, batches of 16": at_batch(16)}


def time_sdk(paths: list[Path]) -> dict[str, float]:
    outcomes = [outcome for outcome in thenar.embed_many(paths) if outcome.templates]
    templates = [outcome.templates[0] for outcome in outcomes]
    probes, references = templates[0::2], templates[1::2]
    return {
        "embed": milliseconds(lambda: [thenar.embed(o.source) for o in outcomes], len(outcomes)),
        "embed_many": milliseconds(lambda: list(thenar.embed_many(paths)), len(paths)),
        "match": milliseconds(
            lambda: [thenar.match(probes[0], r) for r in references], len(references)
        ),
        "score_matrix": milliseconds(
            lambda: thenar.score_matrix(probes, references), len(probes) * len(references)
        ),
        "score_matrix, one probe": milliseconds(
            lambda: thenar.score_matrix(probes[:1], templates * 10), len(templates) * 10
        ),
    }


def time_large(path: Path) -> dict[str, float]:
    """The photo enlarged to 12 megapixels, against decoding that in full."""
    file = io.BytesIO()
    Image.open(path).resize((3464, 3464)).save(file, "JPEG", quality=92)
    large = file.getvalue()
    return {
        "embed, 12 MP": milliseconds(lambda: thenar.embed(large), 1),
        "decode, 12 MP": milliseconds(lambda: Image.open(io.BytesIO(large)).load(), 1),
    }


def peak_megabytes() -> float:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1000


def main(folder: Path) -> None:
    paths = sorted(folder.glob("*.jpg"))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as other:
        rounds = [other.submit(time_paper).result() | time_sdk(paths) for _ in range(_ROUNDS)]
    peak = peak_megabytes()
    rounds = [each | time_large(paths[len(paths) // 2]) for each in rounds]
    times = {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}
    for name, taken in times.items():
        print(f"{name:<24} {taken:8.3f} ms  {1000 / taken:10,.0f} a second")
    print(f"embed: {times['paper, one at a time'] / times['embed']:.1f} x the paper")
    print(f"embed_many: {times['paper, batches of 16'] / times['embed_many']:.1f} x the paper")
    print(f"peak memory {peak:.0f} MB, {cpu_allowance()} threads")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
