"""Kills `thenar index` at 20 random moments: python benchmarks/resuming.py FOLDER"""

import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path


def contents(gallery: Path) -> list[list[object]]:
    with closing(sqlite3.connect(gallery)) as db:
        tables = ("facts", "hands", "templates", "files", "segments")
        return [db.execute(f"SELECT * FROM {table}").fetchall() for table in tables]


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
        recorded.append(len(contents(scratch / "killed.db")[3]))
    subprocess.run(command("killed.db"), check=True)
    same = contents(scratch / "alone.db") == contents(scratch / "killed.db")
    print(f"files recorded at each kill: {recorded}; the galleries are the same: {same}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1], Path(temporary))
