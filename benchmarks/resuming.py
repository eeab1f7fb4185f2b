"""Kills `thenar index` at 20 random moments: python benchmarks/resuming.py FOLDER"""

import random
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import thenar


def contents(path: Path) -> tuple[list[object], list[object]]:
    """Its hands and its ledger."""
    with thenar.Gallery(path) as gallery:
        return [replace(hand, gallery="") for hand in gallery.hands()], list(gallery.ledger())


def main(folder: str, scratch: Path) -> None:
    def command(name: str) -> list[str]:
        return [sys.executable, "-m", "thenar", "index", folder, "--gallery", str(scratch / name)]

    began, rng, recorded = time.monotonic(), random.Random(0), []
    subprocess.run(command("alone.db"), check=True)
    longest = 1.5 + (time.monotonic() - began) / 10
    for _ in range(20):
        with subprocess.Popen(command("killed.db"), stdout=subprocess.DEVNULL) as process:
            time.sleep(rng.uniform(0.5, longest))
            process.kill()
        recorded.append(len(contents(scratch / "killed.db")[1]))
    subprocess.run(command("killed.db"), check=True)
    same = contents(scratch / "alone.db") == contents(scratch / "killed.db")
    print(f"files recorded at each kill: {recorded}; the galleries are the same: {same}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1], Path(temporary))
