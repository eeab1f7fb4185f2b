"""Upgrades an earlier release's gallery: python benchmarks/upgrading.py EARLIER/bin/python DATA

The earlier release indexes one photo of each hand in eval/snapshots, some backs and some fists. It
then adds a photo and is killed. One indexed photo is deleted before the upgrade, and the other
phone photos are searched for before and after it.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import thenar
from protocol import EXAMPLE
from thenar.support.labels import Label, read_labels

_BACKS_AND_FISTS = 20
_EARLIER_PROGRAM = """
import os, signal, sys, thenar
folder, path, photo = sys.argv[1:]
gallery = thenar.Gallery(path)
thenar.index(folder, gallery, people="folders")
gallery.add(thenar.embed(photo), "added last", photo)
print(len(gallery), flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""


def lay_out(data: Path, folder: Path) -> list[Label]:
    """Fills a folder for each person, and gives the phone photos that were left out."""
    labels = read_labels(data / "eval" / "snapshots")
    known = {(label.person, label.side): label for label in reversed(labels)}.values()
    files = [(label.person, label.path) for label in known]
    for name, source in {"backs": "eval/backs", "fists": "train/fists"}.items():
        files += [(name, path) for path in sorted((data / source).glob("*.jpg"))[:_BACKS_AND_FISTS]]
    for person, path in files:
        (folder / person).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / person)
    phones = ("home", "cloth", "paper")
    return [label for label in labels if label not in known and label.extra["source"] in phones]


def describe(path: Path, probes: list[Label]) -> set[tuple[int, str | None, str | None]]:
    """Prints how the gallery stands, and gives its records."""
    with thenar.Gallery(path, create=False) as gallery:
        outcomes = zip(probes, thenar.embed_many(label.path for label in probes), strict=True)
        first = sum(
            gallery.search(outcome.templates, k=1)[0].person == label.person
            for label, outcome in outcomes
            if outcome.templates
        )
        hands = list(gallery.hands())
        print(f"  {len(hands)} hands: {dict(Counter(hand.surface for hand in hands))}")
        for name in ("backs", "fists"):
            listed = Counter(entry.outcome for entry in gallery.ledger() if entry.person == name)
            print(f"  {name} in the ledger: {dict(listed)}")
        print(f"  {first} of {len(probes)} phone photos find their person first")
    return {(hand.id, hand.person, hand.source) for hand in hands}


def main(earlier_python: Path, data: Path, scratch: Path) -> None:
    folder, path = scratch / "photos", scratch / "case.db"
    probes = lay_out(data, folder)
    command = [*map(str, (earlier_python, "-I", "-c", _EARLIER_PROGRAM, folder, path, EXAMPLE))]
    stored = int(subprocess.run(command, stdout=subprocess.PIPE).stdout)
    print(f"Killed with {stored} hands and {Path(f'{path}-wal').stat().st_size:,} bytes of log")
    before = describe(path, probes)
    assert len(before) == stored
    next(folder.glob("studio*/*")).unlink()
    upgrade = [sys.executable, "-m", "thenar", "upgrade", "--gallery", str(path), "--json"]
    print(f"Upgraded: {json.loads(subprocess.check_output(upgrade))}")
    assert before <= describe(path, probes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("earlier_python", type=Path)
    parser.add_argument("data", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        main(options.earlier_python, options.data, Path(temporary).resolve())
