"""How long a contact sheet takes to write and to open: python benchmarks/sheet.py [--hits N]

The photos are the palms of eval/snapshots, each saved again until there are enough files.
"""

import argparse
import os
import statistics
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import thenar
from browser import chromium
from thenar.calibration.compare import Subject
from thenar.report.record import Record
from thenar.report.sheet import search_page

_OPENINGS = 3
_FIRST_PICTURE_DRAWN = """document.querySelector(".card img").decode().then(
    () => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done))))"""


def write_sheet(photos: list[Path], hits: int, scratch: Path) -> Path:
    (folder := scratch / "photos").mkdir()
    for number, photo in enumerate(islice(cycle(photos), hits)):
        # Bytes after a JPEG's end give it a hash of its own, so it is no copy.
        (folder / f"{number}.jpg").write_bytes(photo.read_bytes() + b"%d" % number)
    reference = Subject(thenar.embed(photos[0]), photos[0])
    with thenar.Gallery(scratch / "case.db") as gallery:
        thenar.index(folder, gallery)
        found = gallery.search(reference.template, hits)
    began = time.process_time()
    page = search_page([reference], found, "same", Record("", ""))
    seconds = time.process_time() - began
    print(f"{len(found):,} hits: {len(page) / 1e6:.0f} MB, written in {seconds:.1f} s of CPU")
    (path := scratch / "sheet.html").write_bytes(page)
    return path


def time_opening(path: Path) -> None:
    """From the request until the script has run and the first hit is on the screen."""
    opening, sorting = [], []
    with chromium() as browser:
        for _ in range(_OPENINGS):
            page = browser.new_page()
            began = time.perf_counter()
            page.goto(path.as_uri())
            page.evaluate(_FIRST_PICTURE_DRAWN)
            opening.append(time.perf_counter() - began)
            began = time.perf_counter()
            page.select_option("#sort", "score")
            page.evaluate(_FIRST_PICTURE_DRAWN)
            sorting.append(time.perf_counter() - began)
            page.close()
    for name, seconds in (("opens", opening), ("sorts", sorting)):
        print(f"{name} in {statistics.median(seconds):.2f} s, the median of {_OPENINGS}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hits", type=int, default=1000)
    options = parser.parse_args()
    files = sorted(Path(os.environ["THENAR_DATA"], "eval", "snapshots").glob("*.jpg"))
    photos = [
        file
        for file, outcome in zip(files, thenar.embed_many(files), strict=True)
        if [template.surface for template in outcome.templates] == ["palm"]
    ]
    with tempfile.TemporaryDirectory() as scratch:
        time_opening(write_sheet(photos, options.hits, Path(scratch)))


if __name__ == "__main__":
    main()
