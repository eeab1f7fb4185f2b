"""Indexes a folder of files that show the drawn hand, and prints each one's outcome and score.

python benchmarks/cases.py FOLDER
"""

import sys
import tempfile
from pathlib import Path

import thenar

EXAMPLES = Path(__file__).parent.parent / "examples"


def main(folder: str, scratch: Path) -> None:
    probe = thenar.embed(EXAMPLES / "person1_right_b.jpg")
    print(f"the original scores {thenar.match(probe, EXAMPLES / 'person1_right_a.jpg').score:.2f}")
    with thenar.Gallery(scratch / "cases.db") as gallery:
        thenar.index(folder, gallery)
        best: dict[str | None, thenar.Candidate] = {}
        for candidate in gallery.search(probe, k=1000):
            best.setdefault(candidate.source, candidate)
        for entry in gallery.ledger():
            hit = best.get(entry.path)
            found = f"{hit.score:.2f} in picture {hit.template.picture}" if hit else ""
            print(f"{Path(entry.path).name:36} {entry.outcome:12} {found:18} {entry.detail}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1], Path(temporary))
