"""A gallery's recall: python benchmarks/searching.py DATA. Also its speed, for speed.py.

Distractors are pieced together from the templates of train/: one hand's palm, slid by up to five
cells, with a digit from each of five others. So they are less varied than as many real hands.

A probe counts if its own hand comes first, or if it would have: no hand that a far longer shortlist
holds scores higher. Exhaustive scoring would rank no more of the lost ones first.
"""

import argparse
import itertools
import math
import multiprocessing
import statistics
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np

import thenar
from meter import milliseconds, peak_megabytes
from references import embedded
from thenar.geometry.regions import Side, Surface
from thenar.matching.blocks import Hands
from thenar.support.labels import read_labels
from thenar.template.detail import FineMaps
from thenar.template.packing import pack, without
from thenar.template.value import Maps, unpack, unpack_detail, unpack_opposite

SIZES = (10, 10_000, 100_000, 1_000_000)
_TRIALS = ("rough:hand", "rough:digits", "snapshots:hand", "studio:opposite", "dorsal-rough:hand")
_FOLDERS = {"palm": ("studio", "wild"), "back": ("backs", "backs-more")}
_OTHER_SIDE: dict[Side | None, Side] = {"left": "right", "right": "left"}
# A search for this many candidates scores 4,000 hands exactly.
_DEEPER = 1000


@cache
def training_templates(
    train: Path, count: int | None = None, surface: Surface = "palm"
) -> list[thenar.Template]:
    """The palms or backs of all the training photos, or of `count` spread among them."""
    paths = sorted(path for name in _FOLDERS[surface] for path in train.glob(f"{name}/*.jpg"))
    outcomes = thenar.embed_many(paths[:: len(paths) // (count or len(paths))])
    return [t for outcome in outcomes for t in outcome.templates if t.surface == surface]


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


def recall(gallery: thenar.Gallery, folder: Path, part: str, every: int) -> str:
    """Adds one photo of each of a set's hands, searches with the others, and erases them again."""
    hands: Hands = "opposite" if part == "opposite" else "same"
    known, probes = {}, []
    for label, template in embedded(read_labels(folder), surface_of(folder.name)):
        if label.role == "probe" or (label.person, label.side) in known:
            probes.append((label, without(template, ["palm"]) if part == "digits" else template))
        else:
            known[label.person, label.side] = template
    kept = lost = 0
    gallery.add_many((template, None, folder) for template in known.values())
    try:
        for label, probe in probes[::every]:
            side = _OTHER_SIDE[label.side] if hands == "opposite" else label.side
            own = known.get((label.person, side))
            score = thenar.score_matrix([probe], [own], hands=hands).item() if own else math.nan
            if not own or math.isnan(score):
                continue
            # The probe's own hand would come first in a search for the other one.
            only_side = own.side if hands == "opposite" else None
            first = gallery.search(probe, 1, hands=hands, side=only_side)[0]
            if first.template == own:
                kept += 1
            elif score > first.score:
                deeper = gallery.search(probe, _DEEPER, hands=hands, side=only_side)[0]
                lost += deeper.template == own or score > deeper.score
    finally:
        gallery.erase(source=folder)
    return f"{folder.name}, {part}: {kept} of {kept + lost} stay first"


def surface_of(set_name: str) -> Surface:
    return "back" if set_name.startswith("dorsal") else "palm"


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("trials", nargs="*", default=_TRIALS, help="each is SET:PART")
    parser.add_argument("--distractors", type=int, default=20_000)
    parser.add_argument("--every", type=int, default=1, help="take only every Nth probe")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the distractors' galleries")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name, part in (trial.split(":") for trial in options.trials):
            surface, count = surface_of(name), options.distractors
            path = Path(options.keep or scratch, f"{count} {surface}s.db")
            if not path.exists():
                sources = training_templates(options.data / "train", surface=surface)
                fill(path, distractors(sources, count))
            with thenar.Gallery(path) as gallery:
                print(
                    recall(gallery, options.data / "eval" / name, part, options.every), flush=True
                )


if __name__ == "__main__":
    main()
