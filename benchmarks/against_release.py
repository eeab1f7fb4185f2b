"""Compares this tree's templates and CPU time with another checkout's, on the same photos.

python benchmarks/against_release.py OTHER/sdk FOLDER [FOLDER ...] [--photos 40] [--rounds 3]
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

import thenar

# Each round of each version is a new process, on one thread.
_CHILD = """
import json, sys, time, thenar
paths = json.load(sys.stdin)
recognizer = thenar.Recognizer(backend="cpu", threads=1)
recognizer.embed_all(paths[0])
seconds, hands = [], []
for path in paths:
    start = time.process_time()
    templates = recognizer.embed_all(path)
    seconds.append(time.process_time() - start)
    hands.append([template.to_bytes().hex() for template in templates])
json.dump({"seconds": seconds, "hands": hands}, sys.stdout)
"""


def measure(sdk: Path, paths: list[str]) -> dict[str, Any]:
    printed = subprocess.check_output(
        [sys.executable, "-c", _CHILD],
        input=json.dumps(paths).encode(),
        env=os.environ | {"PYTHONPATH": str(sdk)},
    )
    return json.loads(printed)


def palms_of(stored: list[str]) -> list[thenar.Template]:
    templates = (thenar.Template.from_bytes(bytes.fromhex(text)) for text in stored)
    return [template for template in templates if template.surface == "palm"]


def compare(other_sdk: Path, folder: Path, photos: int, rounds: int) -> str:
    found = sorted(str(path) for path in folder.rglob("*") if path.suffix in (".jpg", ".png"))
    paths = found[:: max(len(found) // photos, 1)][:photos]
    sdks = other_sdk, Path(thenar.__file__).parents[1]
    runs = [[measure(sdk, paths) for sdk in sdks] for _ in range(rounds)]
    # Each photo's quickest round is the least disturbed.
    seconds = np.min([[run["seconds"] for run in pair] for pair in runs], axis=0).mean(axis=1)
    theirs, ours = ([*map(palms_of, run["hands"])] for run in runs[0])
    alike = [(a, b) for a, b in zip(theirs, ours, strict=True) if len(a) == len(b)]
    pairs = [pair for a, b in alike for pair in zip(a, b, strict=True)]
    scores = [thenar.match(a, b).score / thenar.match(a, a).score for a, b in pairs] or [np.nan]
    moved = [np.abs(a.keypoints - b.keypoints).max() for a, b in pairs] or [np.nan]
    return (
        f"| {folder.name} | {len(alike)} of {len(paths)} | {len(pairs)} "
        f"| {np.median(scores):.4f}, {min(scores):.4f} | {np.median(moved):.4f}, {max(moved):.2f} "
        f"| {seconds[0] * 1e3:.2f} | {seconds[1] * 1e3:.2f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other_sdk", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--photos", type=int, default=40, help="from each folder")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print(
        "| Photos | Same number of palms | Palms | Share of own score: median, least "
        "| Keypoints moved, px: median, most | Theirs, ms | Ours, ms |\n" + "|---" * 7 + "|"
    )
    for folder in options.folders:
        print(compare(options.other_sdk, folder, options.photos, options.rounds), flush=True)


if __name__ == "__main__":
    main()
