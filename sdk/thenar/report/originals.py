"""Opens the files that hands were found in, and only if they are still the same files."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from thenar.calibration.compare import Subject
from thenar.errors import ImageError
from thenar.gallery.results import StoredHand
from thenar.media.photo import ImageSource
from thenar.media.sources import fetch_sources
from thenar.support.cpus import cpu_allowance
from thenar.support.progress import Progress
from thenar.template.value import Template

Result = TypeVar("Result")
# A file, and its hands' numbers in a list for each hash that it is expected to have.
_Job = tuple[ImageSource | ImageError, list[list[int]]]

NOT_THE_SAME_FILE = "it is not the file that the template was made from"
_KEY_DIGITS = 16
_FILES_PER_THREAD = 4
_ONLY_A_TEMPLATE = "only its template was given"
_NOT_ALLOWED = "its file is outside the folders that may be read"


@dataclass(frozen=True)
class Original:
    """A hand, and where its picture may be found.

    Attributes:
        template: The hand.
        paths: Its file, and then that file's copies.
        content: The picture itself, if it came as bytes or pixels and not by a path.
    """

    template: Template
    paths: tuple[str, ...] = ()
    content: ImageSource | None = None

    @classmethod
    def of(cls, hand: Subject | StoredHand) -> "Original":
        """From a hand that a user gave, or one that a gallery holds."""
        if isinstance(hand, StoredHand):
            return cls(hand.template, tuple(filter(None, (hand.source, *hand.copies))))
        if isinstance(hand.image, str | os.PathLike):
            return cls(hand.template, (os.fspath(hand.image),))
        return cls(hand.template, content=hand.image)

    @property
    def name(self) -> str:
        """Its path, or words that stand for one."""
        if self.paths:
            return self.paths[0]
        return "a template" if self.content is None else "a picture with no file name"

    @property
    def short_name(self) -> str:
        """Its name without the folders."""
        return os.path.basename(self.name)

    @property
    def key(self) -> str:
        """Names this hand of this picture in marks and exports, in any gallery and at any path."""
        template = self.template
        box = [round(length) for length in template.box]
        place = template.source_sha256, template.picture, template.timestamp, box
        identity = repr(place).encode() if template.source_sha256 else template.to_bytes()
        # The letter keeps a spreadsheet from taking it for a number.
        return "h" + hashlib.sha256(identity).hexdigest()[:_KEY_DIGITS]


def read_originals(
    originals: Sequence[Original],
    read: Callable[[ImageSource, list[int]], list[Result]],
    may_read: Callable[[str], bool],
) -> list[Result | ImageError]:
    """Reads each file once for all its hands. Where a file is gone or changed, tries its copies.

    Args:
        originals: The hands.
        read: Given a file and the numbers of its hands in `originals`, gives a result for each.
            It must check the file's hash, and raise ImageError if the file will not do. It is
            called from several threads.
        may_read: Asked before any path is touched.

    Returns:
        For each hand, its result, or why the first of its files could not be used.
    """
    found: dict[int, Result] = {}
    problems: dict[int, ImageError] = {}
    untried: dict[int, Iterator[str]] = {
        number: filter(may_read, original.paths) for number, original in enumerate(originals)
    }
    progress = Progress("hands read again", len(originals))

    def attempt(job: _Job) -> int:
        file, groups = job
        for numbers in groups:
            try:
                if isinstance(file, ImageError):
                    raise ImageError(str(file))
                found.update(zip(numbers, read(file, numbers), strict=True))
            except ImageError as error:
                for number in numbers:
                    # A new error, since this one's traceback would keep the photo in memory.
                    problems.setdefault(number, ImageError(str(error)))
        return sum(number in found for numbers in groups for number in numbers)

    def attempt_all(jobs: Iterator[_Job]) -> None:
        threads = cpu_allowance()
        with ThreadPoolExecutor(threads, "thenar") as pool:
            # A few at a time, since a container's members are held in memory.
            while batch := list(islice(jobs, _FILES_PER_THREAD * threads)):
                progress.step(sum(pool.map(attempt, batch)))

    given = enumerate(original.content for original in originals)
    attempt_all((content, [[number]]) for number, content in given if content is not None)
    while hands_at := _next_paths(untried, originals):
        attempt_all((file, [*hands_at[path].values()]) for path, file in fetch_sources(hands_at))
        untried = {number: paths for number, paths in untried.items() if number not in found}

    for number, original in enumerate(originals):
        never_tried = _NOT_ALLOWED if original.paths else _ONLY_A_TEMPLATE
        problems.setdefault(number, ImageError(never_tried))
    return [found.get(number, problems[number]) for number in range(len(originals))]


def _next_paths(
    untried: dict[int, Iterator[str]], originals: Sequence[Original]
) -> dict[str, dict[str | None, list[int]]]:
    """Takes each hand's next path. Gives the hands' numbers by path, and then by file's hash."""
    hands_at: dict[str, dict[str | None, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number, paths in list(untried.items()):
        path = next(paths, None)
        if path is None:
            del untried[number]
        else:
            # A file that was changed and indexed again has hands from both its contents.
            hands_at[path][originals[number].template.source_sha256].append(number)
    return hands_at
