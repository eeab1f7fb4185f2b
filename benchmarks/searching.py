"""A gallery's recall: python benchmarks/searching.py DATA. Also its speed, for speed.py.

Distractors are pieced together from the templates of train/: one hand's palm, slid by up to five
cells, with a digit from each of five others. So they are less varied than as many real hands.
"""

import itertools
import multiprocessing
import statistics
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np

import thenar
from meter import milliseconds, peak_megabytes
from protocol import embedded
from thenar.matching.scoring import part_scores
from thenar.template.detail import FineMaps
from thenar.template.packing import pack, without
from thenar.template.value import Maps, unpack, unpack_detail, unpack_opposite

SIZES = (10, 10_000, 100_000, 1_000_000)
_DISTRACTORS = 20_000


@cache
def training_templates(train: Path, count: int | None = None) -> list[thenar.Template]:
    """The palms of all the training photos, or of `count` spread among them."""
    paths = sorted((*train.glob("studio/*.jpg"), *train.glob("wild/*.jpg")))
    outcomes = thenar.embed_many(paths[:: len(paths) // (count or len(paths))])
    return [t for outcome in outcomes for t in outcome.templates if t.surface == "palm"]


def distractors(sources: list[thenar.Template], count: int) -> Iterator[thenar.Template]:
    (palms, digits), opposite = unpack(sources), unpack_opposite(sources)
    fine = unpack_detail(sources)
    rng, digit = np.random.default_rng(0), np.arange(5)
    assert opposite is not None
    for _ in range(count):
        (n, *others), slide = rng.integers(len(sources), size=6), rng.integers(-5, 6, 2)
        features, shown = (np.roll(part[n], slide, axis=(1, 2)) for part in palms[:2])
        pieces = Maps._make(part[others, digit] for part in digits)
        fine_palm = np.roll(fine.palm[n], 2 * slide, axis=(1, 2))
        fields = ("kind", "side", "box", "blur", "keypoints", "model_id", "family", "surface")
        yield pack(
            (Maps(features, shown.astype(bool), palms.baselines[n]), pieces),
            source_sha256=rng.bytes(32).hex(),
            opposite=opposite[n].astype(np.float32),
            fine=FineMaps(fine_palm, fine.digits[others, digit], fine.shading[n], fine.traits[n]),
            **{name: getattr(sources[n], name) for name in fields},
        )


def fill(path: Path, templates: Iterator[thenar.Template]) -> None:
    with thenar.Gallery(path) as gallery:
        while batch := [(t, None, None) for t in itertools.islice(templates, 4096)]:
            gallery.add_many(batch)


def recall(data: Path) -> None:
    study = embedded(data / "eval" / "rough", thenar.Recognizer())
    trial = study.trial()
    rows = [row for row, n in enumerate(trial.probes) if study.templates[n]]
    whole, known = (
        [t for n in side if (t := study.templates[n])] for side in (trial.probes, trial.gallery)
    )
    genuine = trial.genuine[rows][:, [study.templates[n] is not None for n in trial.gallery]]
    others = [*distractors(training_templates(data / "train"), _DISTRACTORS)]
    exhaustive = part_scores(whole, known + others)
    for name, probes in (("hand", whole), ("digits", [without(t, ["palm"]) for t in whole])):
        scores = np.nan_to_num(exhaustive[name], nan=-1)
        for count in (0, _DISTRACTORS):
            first = scores[:, : len(known) + count].argmax(axis=1)
            right = [n for n, at in enumerate(first) if at < len(known) and genuine[n, at]]
            with tempfile.TemporaryDirectory() as scratch:
                fill(path := Path(scratch, "recall.db"), iter(known + others[:count]))
                with thenar.Gallery(path) as gallery:
                    kept = sum(
                        gallery.search(probes[n], 1)[0].template == known[first[n]] for n in right
                    )
            print(f"{name}, {count:,} distractors: {kept} of {len(right)} stay first", flush=True)


def timed(path: Path, probes: list[thenar.Template]) -> str:
    """In a process of its own, so that its memory is the search's."""
    opened: list[thenar.Gallery] = []

    def first() -> None:
        opened.append(thenar.Gallery(path))
        opened[0].search(probes[0])

    opening, gallery = milliseconds(first), opened[0]
    same, opposite = (
        statistics.median(milliseconds(partial(gallery.search, p, hands=hands)) for p in probes)
        for hands in ("same", "opposite")
    )
    peak, many = peak_megabytes(), probes * 100
    every = milliseconds(lambda: thenar.score_matrix(probes[:1], many), len(many)) * len(gallery)
    gallery.add(probes[0], "ann")
    erasing = milliseconds(partial(gallery.erase, "ann"))
    return (
        f"{len(gallery):,} templates: opening and a first search {opening:,.0f} ms, search "
        f"{same:.1f} ms ({every / same:,.0f} x exhaustive), opposite {opposite:.1f} ms, "
        f"{peak:,.0f} MB of memory, {path.stat().st_size / 1e6:,.0f} MB on disk, "
        f"erasing one {erasing:,.0f} ms"
    )


def search(data: Path, scratch: Path) -> None:
    """One gallery grows through all the sizes."""
    outcomes = thenar.embed_many(sorted((data / "eval" / "rough").glob("*.jpg"))[::20])
    probes = [template for outcome in outcomes for template in outcome.templates]
    others, path = distractors(training_templates(data / "train"), SIZES[-1]), scratch / "case.db"
    for before, size in itertools.pairwise((0, *SIZES)):
        fill(path, itertools.islice(others, size - before))
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as other:
            print(other.submit(timed, path, probes).result(), flush=True)


if __name__ == "__main__":
    recall(Path(sys.argv[1]))
