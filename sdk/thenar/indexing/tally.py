"""Counts a run's files by outcome, and tells of its progress."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import get_args

from thenar.gallery.ledger import Entry, Result
from thenar.indexing import outcomes
from thenar.media.containers.naming import split_source
from thenar.support.progress import Progress

# Gets how many files are done, and how many are known. Members are known once they are found.
OnProgress = Callable[[int, int], object]

_SECONDS_BETWEEN_CALLS = 1.0


@dataclass
class Totals:
    """What `index` did.

    Attributes:
        outcomes: Of every file in the folder and every member, so they add up to `files`.
        files: Containers count, as well as their members.
        unchanged: How many an earlier run had recorded.
        hands_partly_read: How many of those that gave hands were not read whole.
    """

    outcomes: dict[Result, int]
    files: int = 0
    unchanged: int = 0
    hands_partly_read: int = 0


class Tally:
    """Keeps the totals. It first counts the files on disk."""

    def __init__(self, files: Iterable[Entry], on_progress: OnProgress | None) -> None:
        self.totals = Totals(dict.fromkeys(get_args(Result), 0))
        self._on_progress = on_progress
        self._last_told = -math.inf
        self._known = 0
        for _ in files:
            self._known += 1
            self.tell()
        self._log = Progress("files", self._known)

    def skip(self, outcome: Result, is_member: bool) -> None:
        """Counts a file that an earlier run recorded."""
        self._count(outcome, is_member)
        self.totals.unchanged += 1
        self._log.skip()
        self.tell()

    def add(self, entries: list[Entry]) -> None:
        """Counts files that have just been recorded. A container counts once it is finished."""
        finished = [entry for entry in entries if entry.detail != outcomes.NOT_YET_UNPACKED]
        for entry in finished:
            _, members = split_source(entry.path)
            self._count(entry.outcome, bool(members))
        self._log.step(len(finished))
        self.tell()

    def tell(self, *, at_once: bool = False) -> None:
        """Calls `on_progress`, if it is time to."""
        now = time.monotonic()
        if self._on_progress and (at_once or now - self._last_told >= _SECONDS_BETWEEN_CALLS):
            self._last_told = now
            self._on_progress(self.totals.files, self._known)

    def _count(self, outcome: Result, is_member: bool) -> None:
        self.totals.outcomes[outcome] += 1
        self.totals.files += 1
        if is_member:
            self._known += 1
            self._log.grow(1)
