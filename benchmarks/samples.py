"""Reads every file in some folders, and lists why each that was not read whole was not.

Give it the sample files of other projects, such as Pillow's Tests/images and pillow-heif's
tests/images, less their fuzz, crash and security sets. They are not part of this project.
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path

from thenar.errors import ImageError
from thenar.media.failures import name_of
from thenar.media.pictures import read_pictures


def verdict_on(path: Path) -> tuple[str, str]:
    """The outcome, and the first reason for it."""
    pictures = 0
    reasons: list[tuple[str, str]] = []
    for item in read_pictures(path):
        if isinstance(item, ImageError):
            reasons.append((item.kind, str(item).replace(name_of(path), "the file")))
        else:
            pictures += 1
            reasons += [("warning", warning) for warning in item.warnings]
    if not reasons:
        return "read", ""
    kind, reason = reasons[0]
    return "partly read" if pictures else kind, reason


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    totals: Counter[str] = Counter()
    names = defaultdict(list)
    for folder in parser.parse_args().folders:
        for path in sorted(path for path in folder.rglob("*") if path.is_file()):
            outcome, reason = verdict_on(path)
            totals[outcome] += 1
            names[outcome, reason].append(path.name)
    for (outcome, reason), files in sorted(names.items()):
        if reason:
            print(f"{outcome}: {reason}\n    {' '.join(files)}")
    print(dict(totals))


if __name__ == "__main__":
    main()
