"""`index`: walk, read and record, in a fixed order, so that a stopped run resumes to the same."""

import itertools
import os
import queue
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import get_args

from thenar.errors import ArgumentError
from thenar.gallery import ledger, records
from thenar.gallery.ledger import Entry, Result
from thenar.gallery.store import Gallery
from thenar.indexing.messages import Read, Settings
from thenar.indexing.reader import PATIENCE_SECONDS, Reader
from thenar.indexing.walking import People, namer, walk
from thenar.recognizer import Recognizer
from thenar.support.progress import Progress

# Takes the files that need reading, and gives them back read, in order and in batches.
ReadAll = Callable[[Iterator[Entry]], Generator[list[Read], None, None]]

_BATCH = {"cpu": 16, "gpu": 128}
_BATCHES_AHEAD = 16
_COMMIT_SECONDS, _COMMIT_FILES = 1.0, 512


@dataclass
class Totals:
    outcomes: dict[Result, int]
    """Of every file in the folder, so they add up to `files`."""
    files: int = 0
    unchanged: int = 0
    """How many an earlier run had recorded."""


def index(
    folder: str | os.PathLike[str],
    gallery: Gallery,
    *,
    people: People = None,
    recognizer: Recognizer | None = None,
    follow_links: bool = False,
    patience: float = PATIENCE_SECONDS,
) -> Totals:
    """`people` is a CSV, or "folders". Reading runs in processes set up like `recognizer`."""
    recognizer = recognizer or Recognizer()
    settings = replace(settings_of(recognizer), gallery=str(gallery.database.path))
    read = partial(_read_here, settings, recognizer.threads, patience)
    return run(folder, gallery, recognizer.model_id, read, people, follow_links)


def settings_of(recognizer: Recognizer) -> Settings:
    threads = 1 if recognizer.backend == "cpu" else recognizer.threads
    model = str(recognizer.model_folder)
    return Settings(model, recognizer.backend, recognizer.precision, recognizer.device, threads)


def run(
    folder: str | os.PathLike[str],
    gallery: Gallery,
    model_id: str,
    read_all: ReadAll,
    people: People,
    follow_links: bool,
) -> Totals:
    if not os.path.exists(root := os.path.realpath(folder)):
        raise ArgumentError(f"there is no folder {os.fspath(folder)!r}")
    person_of, database = namer(root, people), gallery.database
    with database.writing() as db:
        records.claim(db, model_id)
    own = {os.path.realpath(database.path) + end for end in ("", "-wal", "-shm", "-shards")}
    files = partial(walk, root, own.__contains__, follow_links=follow_links)
    totals = Totals(dict.fromkeys(get_args(Result), 0))
    progress = Progress("files", sum(1 for _ in files()))

    def count(outcome: Result) -> None:
        totals.outcomes[outcome] += 1
        totals.files += 1

    def waiting() -> Iterator[Entry]:
        for found in files():
            file = replace(found, person=person_of(found.path))
            with database.reading() as db:
                outcome = ledger.unchanged(db, file)
            if outcome:
                count(outcome)
                totals.unchanged += 1
                progress.skip()
            else:
                yield file

    with closing(read_all(waiting())) as batches:
        for reads in _gathered(batches):
            with database.writing() as db:
                for entry in ledger.record_all(db, reads):
                    count(entry.outcome)
            progress.step(len(reads))
    return totals


def _gathered(batches: Iterator[list[Read]]) -> Iterator[list[Read]]:
    """Each commit waits for the disk, so it takes a second's worth."""
    reads, began = list[Read](), time.monotonic()
    for batch in batches:
        reads += batch
        if len(reads) >= _COMMIT_FILES or time.monotonic() - began > _COMMIT_SECONDS:
            yield reads
            reads, began = [], time.monotonic()
    yield reads


def _read_here(
    settings: Settings, threads: int, patience: float, files: Iterator[Entry]
) -> Generator[list[Read], None, None]:
    kind = "cpu" if settings.backend == "cpu" else "gpu"
    readers = [Reader(settings, patience) for _ in range(threads if kind == "cpu" else 1)]
    idle: queue.LifoQueue[Reader] = queue.LifoQueue()
    for reader in readers:
        idle.put(reader)

    def work(batch: list[Entry]) -> list[Read]:
        reader = idle.get()
        try:
            return reader.read(batch)
        finally:
            idle.put(reader)

    pool, pending = ThreadPoolExecutor(len(readers)), deque[Future[list[Read]]]()
    try:
        while batch := list(itertools.islice(files, _BATCH[kind])):
            pending.append(pool.submit(work, batch))
            if len(pending) >= _BATCHES_AHEAD * len(readers):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for reader in readers:
            reader.close()
