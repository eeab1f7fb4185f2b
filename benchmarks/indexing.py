"""`thenar index` against `embed_many`.

The photos are repeated with other trailing bytes, so that none is skipped as a copy.
"""

import itertools
from collections import deque
from pathlib import Path

import thenar
from meter import THENAR, milliseconds, watched


def multiplied(photos: Path, folder: Path, count: int) -> list[Path]:
    contents = itertools.cycle([path.read_bytes() for path in sorted(photos.glob("*.jpg"))])
    paths = [folder / f"{n // 500:03}" / f"{n:06}.jpg" for n in range(count)]
    for path, content in zip(paths, contents, strict=False):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content + path.name.encode())
    return paths


def _timed(photos: Path, scratch: Path, count: int) -> None:
    paths = multiplied(photos, scratch / "disk", count)[:1000]
    bare = 1000 / milliseconds(lambda: deque(thenar.embed_many(paths), 0), len(paths))
    command = *THENAR, "index", str(scratch / "disk"), "--gallery", str(scratch / "case.db")
    (seconds, peak), (again, _) = watched(*command), watched(*command)
    print(
        f"{count:,} files: {count / seconds:.0f} a second, {count / seconds / bare:.0%} of "
        f"embed_many's {bare:.0f}; {peak:.0f} MB in all processes; {again:.1f} s to run again",
        flush=True,
    )


def indexing(data: Path, scratch: Path) -> None:
    for count in (1_000, 10_000):
        _timed(data / "eval" / "studio", scratch / str(count), count)
