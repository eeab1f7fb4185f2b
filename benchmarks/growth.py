"""Each job at its usual size and at ten times that, each time in a new process."""

import csv
import math
import multiprocessing
import tempfile
from collections import deque
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from PIL import Image

import thenar
from indexing import multiplied
from meter import measured
from protocol import EXAMPLE, enlarged, jpeg
from searching import distractors
from thenar.frontend.inputs import Hints, subject
from thenar.report.calibration import calibration_page
from thenar.report.evaluation import evaluation_page
from thenar.report.record import Record
from thenar.report.sheet import search_page
from thenar.support.labels import read_labels
from thenar.template.packing import with_origin

Job = Callable[[], object]


def one_hand(studio: Path, scratch: Path, megapixels: int) -> Job:
    return partial(thenar.embed, jpeg(enlarged(EXAMPLE, (int(megapixels**0.5 * 1000),) * 2)))


def crowd(studio: Path, scratch: Path, hands: int) -> Job:
    across = math.isqrt(hands)
    scene = Image.new("RGB", (300 * across, 300 * math.ceil(hands / across)))
    for n, path in enumerate(sorted(studio.glob("*.jpg"))[:hands]):
        scene.paste(Image.open(path), (n % across * 300, n // across * 300))
    return partial(thenar.embed_all, jpeg(scene))


def many(studio: Path, scratch: Path, files: int) -> Job:
    return partial(deque, thenar.embed_many(multiplied(studio, scratch, files)), 0)


def matrix(studio: Path, scratch: Path, references: int) -> Job:
    templates = _templates(studio, references)
    return partial(thenar.score_matrix, templates[:100], templates)


def adding(studio: Path, scratch: Path, count: int) -> Job:
    hands = [(template, None, None) for template in _templates(studio, count)]
    return partial(thenar.Gallery(scratch / "case.db").add_many, hands)


def erasing(studio: Path, scratch: Path, frames: int) -> Job:
    gallery, hand = thenar.Gallery(scratch / "case.db"), thenar.embed(EXAMPLE)
    gallery.add_many((with_origin(hand, timestamp=n), None, "clip.mp4") for n in range(frames))
    return partial(gallery.erase, source="clip.mp4")


def reporting(studio: Path, scratch: Path, k: int) -> Job:
    gallery, probe = (
        thenar.Gallery(scratch / "case.db"),
        subject(EXAMPLE, thenar.Recognizer, Hints()),
    )
    thenar.index(studio, gallery)
    return lambda: search_page([probe], gallery.search(probe.template, k), "same", Record("", ""))


def table(studio: Path, scratch: Path, rows: int) -> Job:
    return partial(read_labels, _labels(studio, scratch, rows))


def evaluating(studio: Path, scratch: Path, photos: int) -> Job:
    labels = _labels(studio, scratch, photos)
    return lambda: evaluation_page(thenar.evaluate(labels))


def calibrating(studio: Path, scratch: Path, photos: int) -> Job:
    labels = _labels(studio, scratch, photos)
    return lambda: calibration_page(thenar.calibrate(labels))


def _templates(studio: Path, count: int) -> list[thenar.Template]:
    outcomes = thenar.embed_many(sorted(studio.glob("*.jpg"))[::8])
    return [*distractors([t for outcome in outcomes for t in outcome.templates], count)]


def _labels(studio: Path, scratch: Path, count: int) -> Path:
    """The set's right hands again and again, each time as other people."""
    labels = [label for label in read_labels(studio) if label.side == "right"]
    with open(path := scratch / "labels.csv", "w", newline="") as file:
        (rows := csv.writer(file)).writerow(["file", "person", "side", "role"])
        for n in range(count):
            x = labels[n % len(labels)]
            rows.writerow([x.path.resolve(), f"{x.person} {n // len(labels)}", x.side, x.role])
    return path


JOBS = {
    "embed, megapixels": (one_hand, 12),
    "embed_all, hands": (crowd, 10),
    "embed_many, files": (many, 200),
    "score_matrix, references to 100 probes": (matrix, 200),
    "add_many, templates": (adding, 2000),
    "erase, one video's templates": (erasing, 500),
    "search and its report, candidates": (reporting, 30),
    "reading labels, rows": (table, 20_000),
    "evaluate and its report, photos (100 times the pairs)": (evaluating, 100),
    "calibrate and its report, photos (100 times the pairs)": (calibrating, 150),
}


def _run(name: str, studio: Path, size: int) -> tuple[float, float]:
    thenar.embed(EXAMPLE)
    with tempfile.TemporaryDirectory() as scratch:
        return measured(JOBS[name][0](studio, Path(scratch), size))


def growth(data: Path, scratch: Path) -> None:
    spawn = multiprocessing.get_context("spawn")
    for name, (_, usual) in JOBS.items():
        found = []
        for size in (usual, 10 * usual):
            with ProcessPoolExecutor(1, spawn) as other:
                seconds, added = other.submit(_run, name, data / "eval" / "studio", size).result()
            found.append(f"{size:,} take {seconds:.2f} s and {added:.0f} MB more")
        print(f"{name}: {'; '.join(found)}", flush=True)
