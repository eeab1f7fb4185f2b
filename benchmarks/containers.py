"""Indexes containers. Linux only.

python benchmarks/containers.py bombs
python benchmarks/containers.py zip FOLDER_OF_JPEGS [--photos 10000]
"""

import argparse
import bz2
import gzip
import io
import itertools
import resource
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from collections import Counter
from pathlib import Path

import thenar
from meter import watched

MEMORY_CAP_BYTES = 2 * 10**9
TIME_CAP_SECONDS = 60


def index_command(folder: Path, gallery: Path) -> list[str]:
    return [sys.executable, "-m", "thenar", "index", str(folder), "--gallery", str(gallery)]


def timed(folder: Path, gallery: Path) -> tuple[float, float, float]:
    """Seconds, seconds of CPU, and the sum of all processes' peak megabytes."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds, megabytes = watched(*index_command(folder, gallery))
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, megabytes


def ledger_of(gallery: Path) -> list[thenar.Entry]:
    with thenar.Gallery(gallery) as opened:
        return list(opened.ledger())


def nested(content: bytes, depth: int, copies: int) -> bytes:
    for _ in range(depth):
        with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for number in range(copies):
                archive.writestr(str(number), content)
        content = file.getvalue()
    return content


def bombs(scratch: Path) -> None:
    megabyte = bytes(1 << 20)
    header = tarfile.TarInfo("zeros")
    header.size = 1 << 36
    kinds = {
        "ZIPs six deep that hold 17 TB": nested(nested(megabyte, 1, 16), 5, 16),
        "ZIPs seven deep with 268 million members": nested(b"", 7, 16),
        "ZIPs 200 deep": nested(b"", 200, 1),
        "a bzip2 TAR of 69 GB, gzipped, in a ZIP": nested(
            gzip.compress(bz2.compress(header.tobuf()) + bz2.compress(megabyte) * (1 << 16)), 1, 1
        ),
    }
    # Each process of the run inherits it.
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
    for number, (name, content) in enumerate(kinds.items()):
        bomb, gallery = scratch / f"{number}.zip", scratch / f"{number}.db"
        bomb.write_bytes(content)
        seconds, cpu_seconds, megabytes = timed(bomb, gallery)
        entries = ledger_of(gallery)
        refusal = next(entry for entry in entries if "past the limit" in entry.detail)
        within = seconds < TIME_CAP_SECONDS and megabytes * 1e6 < MEMORY_CAP_BYTES
        print(
            f"{name} ({len(content):,} bytes): {seconds:.1f} s ({cpu_seconds:.1f} of CPU), "
            f"{megabytes:.0f} MB, {len(entries):,} entries; within the caps: {within}\n"
            f"    {refusal.outcome}: {refusal.detail}",
            flush=True,
        )


def write_photos(photos: Path, count: int, folder: Path, archive_path: Path) -> None:
    """They are repeated with other trailing bytes, so that none is skipped as a copy."""
    contents = itertools.cycle([path.read_bytes() for path in sorted(photos.glob("*.jpg"))])
    folder.mkdir()
    with zipfile.ZipFile(archive_path, "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(count):
            name = f"{number:06}.jpg"
            content = next(contents) + name.encode()
            (folder / name).write_bytes(content)
            archive.writestr(name, content)


def zip_against_folder(scratch: Path, photos: Path, count: int) -> None:
    folder, archive, small = scratch / "folder", scratch / "all.zip", scratch / "tenth.zip"
    write_photos(photos, count, folder, archive)
    write_photos(photos, count // 10, scratch / "tenth", small)
    folder_seconds, folder_cpu, folder_megabytes = timed(folder, scratch / "folder.db")
    seconds, cpu_seconds, megabytes = timed(archive, scratch / "zip.db")
    *_, small_megabytes = timed(small, scratch / "tenth.db")
    print(
        f"{count:,} photos: {count / seconds:.0f} a second from a ZIP, which is "
        f"{folder_seconds / seconds:.0%} of a folder's rate ({folder_cpu / cpu_seconds:.0%} by CPU "
        f"time); {megabytes:.0f} MB, against {small_megabytes:.0f} for a tenth as many and "
        f"{folder_megabytes:.0f} for the folder",
        flush=True,
    )

    killed = scratch / "killed.db"
    with subprocess.Popen(index_command(archive, killed), stderr=subprocess.DEVNULL) as process:
        time.sleep(0.7 * seconds)
        process.kill()
    recorded = len(ledger_of(killed))
    rest_seconds, *_ = timed(archive, killed)
    same = ledger_of(killed) == ledger_of(scratch / "zip.db")
    outcomes = dict(Counter(entry.outcome for entry in ledger_of(killed)))
    print(
        f"killed with {recorded:,} entries; the rest took {rest_seconds / seconds:.0%} of a whole "
        f"run's time; the ledgers are the same: {same}; {outcomes}; "
        f"copies left behind: {len(list(scratch.glob('*-members/*/*')))}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["bombs", "zip"])
    parser.add_argument("folder", nargs="?", type=Path, default=Path("examples"))
    parser.add_argument("--photos", type=int, default=10_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.check == "bombs":
            bombs(Path(scratch))
        else:
            zip_against_folder(Path(scratch), options.folder, options.photos)


if __name__ == "__main__":
    main()
