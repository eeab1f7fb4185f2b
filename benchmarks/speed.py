"""Times every public call and command: python benchmarks/speed.py DATA [PART ...]

The parts are those at the end of this file. All of them take about an hour, and 25 GB in the
temporary folder.
"""

import io
import multiprocessing
import statistics
import sys
import tempfile
from collections import deque
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from PIL import Image

import thenar
from growth import growth
from indexing import indexing
from meter import THENAR, milliseconds, peak_megabytes, watched
from protocol import EXAMPLE, enlarged, jpeg
from searching import search
from serving import worker
from thenar.support.cpus import cpu_allowance

_ROUNDS, _PHONE = 3, (4000, 3000)
_PROBES = 64
_A, _B = EXAMPLE, EXAMPLE.with_name("person1_right_b.jpg")


def paper() -> dict[str, float]:
    """Milliseconds a hand for the paper's networks, by engine and batch size."""
    from baselines import times  # In another process, so that our peak memory is our own.

    return times()


def ours(paths: list[Path]) -> dict[str, float]:
    """Milliseconds an item for each of our calls."""
    usable = [outcome for outcome in thenar.embed_many(paths) if len(outcome.templates) == 1]
    first, second = ([outcome.templates[0] for outcome in usable[n::2]] for n in range(2))
    probes = first[:_PROBES]
    pairs = partial(milliseconds, items=len(probes) * len(second))
    return {
        "embed": milliseconds(lambda: [thenar.embed(o.source) for o in usable], len(usable)),
        "embed_many": milliseconds(lambda: deque(thenar.embed_many(paths), 0), len(paths)),
        "match": milliseconds(lambda: [*map(thenar.match, first, second)], len(second)),
        "score_matrix": pairs(lambda: thenar.score_matrix(probes, second)),
        "score_matrix, opposite": pairs(
            lambda: thenar.score_matrix(probes, second, hands="opposite")
        ),
        "score_matrix, one probe": milliseconds(
            lambda: thenar.score_matrix(first[:1], second * 5), len(second) * 5
        ),
    }


def headline(data: Path, scratch: Path) -> None:
    """Embedding and matching, as ratios to the baselines in the same run."""
    paths = sorted((data / "eval" / "studio").glob("*.jpg"))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as other:
        rounds = [other.submit(paper).result() | ours(paths) for _ in range(_ROUNDS)]
    times = {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}
    for name, taken in times.items():
        call = {"1": "embed", "16": "embed_many"}.get(name.rpartition(" ")[2])
        ratio = f"{call} is {taken / times[call]:.2f} times as fast" if call else ""
        print(f"{name:<24} {taken:8.3f} ms {1000 / taken:10,.0f} a second  {ratio}")
    print(f"peak memory {peak_megabytes():.0f} MB")


def decode(file: bytes) -> None:
    Image.open(io.BytesIO(file)).load()


def _three_ways(photo: bytes) -> list[float]:
    """Milliseconds to embed, to embed given a box, and only to decode."""
    boxed = partial(thenar.embed, box=thenar.embed(photo).box)
    return [milliseconds(partial(job, photo), rounds=3) for job in (thenar.embed, boxed, decode)]


def sizes(data: Path, scratch: Path) -> None:
    """Large photos, with a hand and with none, against decoding them in full."""
    pillow_heif.register_heif_opener()
    files = {
        f"{side**2 / 1e6:.0f} MP JPEG": jpeg(enlarged(_A, (side, side)))
        for side in (1000, 3464, 6928)
    }
    large = enlarged(_A, (3464, 3464))
    heic = io.BytesIO()
    large.save(heic, "HEIF", quality=50, enc_params={"preset": "ultrafast"})
    files["12 MP HEIC"] = heic.getvalue()
    for name, file in files.items():
        taken, bare = (milliseconds(partial(job, file), rounds=3) for job in (thenar.embed, decode))
        print(f"embed, {name} of {len(file) / 1e6:.1f} MB: {taken:.0f} ms; decoding {bare:.0f} ms")
    hands = sorted(data.glob("eval/studio/*.jpg"))[::50]
    for name, photos in {
        "with grain": [jpeg(enlarged(path, _PHONE)) for path in hands],
        "smooth": [jpeg(Image.open(path).resize(_PHONE)) for path in hands],
    }.items():
        taken, boxed, bare = np.median([*map(_three_ways, photos)], axis=0)
        print(f"12 MP, {name}: embed {taken:.0f} ms, given a box {boxed:.0f}; decoding {bare:.0f}")
    empty = [jpeg(enlarged(p, _PHONE)) for p in sorted(data.glob("eval/empty/*.jpg"))[::3]]
    each = partial(milliseconds, items=len(empty), rounds=3)
    one, bare = (each(lambda job=job: [*map(job, empty)]) for job in (thenar.embed_all, decode))  # type: ignore[misc]
    many = each(lambda: deque(thenar.embed_many(empty), 0))
    with ThreadPoolExecutor(cpu_allowance()) as pool:
        spread = each(lambda: [*pool.map(decode, empty)])
    print(
        f"no hand, 12 MP of {statistics.mean(map(len, empty)) / 1e6:.1f} MB: embed_all {one:.0f} ms"
        f", decoding {bare:.0f} ms; embed_many {many:.0f} ms, decoding on all cores {spread:.0f} ms"
    )


def filmed(data: Path, path: Path, seconds: int) -> Path:
    """1080p at 30 frames a second: a panning scene, with a hand in it half of the time."""
    scene = np.asarray(enlarged(sorted(data.glob("eval/empty/*.jpg"))[0], (2100, 1080)))[..., ::-1]
    hand = np.asarray(Image.open(_A).resize((400, 400)))[..., ::-1]
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 30, (1920, 1080))
    for n in range(30 * seconds):
        frame = scene[:, abs(n % 360 - 180) :][:, :1920].copy()
        if n % 120 < 60:
            frame[300:700, 500 + 4 * (n % 120) :][:, :400] = hand
        writer.write(frame)
    writer.release()
    return path


def video(data: Path, scratch: Path) -> None:
    for seconds in (8, 80):
        path = filmed(data, scratch / f"{seconds}.mp4", seconds)
        taken, peak = watched(*THENAR, "embed", path)
        print(
            f"thenar embed, {seconds} s of 1080p: {seconds / taken:.1f} x real time, {peak:.0f} MB"
        )


def commands(data: Path, scratch: Path) -> None:
    """Each command from a cold start."""
    gallery, labels = ("--gallery", scratch / "case.db"), data / "eval" / "studio" / "labels.csv"
    repeated: dict[str, tuple[str | Path, ...]] = {
        "import thenar": (sys.executable, "-c", "import thenar"),
        "match": (*THENAR, "match", _A, _B),
        "embed": (*THENAR, "embed", _A),
    }
    for name, command in repeated.items():
        seconds, peak = sorted(watched(*command) for _ in range(_ROUNDS))[_ROUNDS // 2]
        print(f"{name:<18} {seconds:6.2f} s {peak:5.0f} MB")
    once: dict[str, tuple[str | Path, ...]] = {
        "match --report": (_A, _B, "--report", scratch / "match.html"),
        "index": (labels.parent, *gallery, "--people", labels),
        "search": (_A, *gallery),
        "search --report": (_A, *gallery, "--report", scratch / "search.html"),
        "erase": (*gallery, "--source", min(labels.parent.glob("*.jpg"))),
        "evaluate --report": (labels, "--report", scratch / "rates.html"),
        "calibrate": (labels, "--out", scratch / "lab.json"),
    }
    for name, arguments in once.items():
        seconds, peak = watched(*THENAR, name.split()[0], *arguments)
        print(f"{name:<18} {seconds:6.2f} s {peak:5.0f} MB")


if __name__ == "__main__":
    for part in (headline, sizes, video, commands, worker, indexing, search, growth):
        if part.__name__ in (sys.argv[2:] or [part.__name__]):
            with tempfile.TemporaryDirectory() as temporary:
                part(Path(sys.argv[1]), Path(temporary))
