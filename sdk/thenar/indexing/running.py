"""`index`: walk, read and record, in a fixed order, so that a stopped run resumes to the same."""

import itertools
import os
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import get_args

from thenar.errors import ArgumentError
from thenar.gallery import ledger, records
from thenar.gallery.ledger import Entry, Result
from thenar.gallery.store import Gallery
from thenar.indexing.messages import Read, Settings
from thenar.indexing.supervisor import PATIENCE_SECONDS, check_patience, read_here
from thenar.indexing.walking import People, namer, walk
from thenar.model.bundle import Bundle
from thenar.recognizer import Recognizer
from thenar.support.progress import Progress

# Takes the files that need reading, and gives them back read, in order and in batches.
ReadAll = Callable[[Iterator[Entry]], Generator[list[Read], None, None]]

_SECONDS_PER_COMMIT = 1.0
_FILES_PER_COMMIT = 512
_FILES_PER_LOOK_UP = 256
_OWN_ENDINGS = ("", "-journal", "-wal", "-shm", "-shards")


@dataclass
class Totals:
    """What `index` did."""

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
    """Adds the hands in a folder's files to a gallery. Running it again resumes.

    Args:
        folder: It is only read.
        gallery: Gets the hands, and a ledger entry for each file.
        people: A table of files and people, or "folders" for the names of the folders just below.
        recognizer: Reading runs in processes set up like it. The default is the gallery's.
        follow_links: Whether to read files outside the folder that links in it lead to.
        patience: The seconds after which a decoder counts as hung.

    Returns:
        How many files had each outcome. Any that are "retry" are still to be read: run it again.
    """
    check_patience(patience)
    recognizer = recognizer or gallery.recognizer()
    settings = replace(settings_of(recognizer), gallery=str(gallery.path))
    read = partial(read_here, settings, recognizer.threads, patience)
    return run(folder, gallery, Bundle.open(recognizer.model_folder), read, people, follow_links)


def settings_of(recognizer: Recognizer) -> Settings:
    threads = 1 if recognizer.backend == "cpu" else recognizer.threads
    model = str(recognizer.model_folder)
    return Settings(model, recognizer.backend, recognizer.precision, recognizer.device, threads)


def run(
    folder: str | os.PathLike[str],
    gallery: Gallery,
    bundle: Bundle,
    read_all: ReadAll,
    people: People,
    follow_links: bool,
) -> Totals:
    """Indexes a folder, with `read_all` doing the reading here or on a cluster."""
    root = os.path.realpath(folder)
    if not os.path.exists(root):
        raise ArgumentError(f"there is no folder {os.fspath(folder)!r}")
    person_of, database = namer(root, people), gallery.database
    reader = ledger.reader_of(bundle.model_id)
    with database.writing() as db:
        records.claim(db, bundle.manifest.get("family", bundle.model_id))
        ledger.forget_unlisted_folders(db, root)
    own = {os.path.realpath(database.path) + ending for ending in _OWN_ENDINGS}
    files = partial(walk, root, own.__contains__, follow_links=follow_links)
    totals = Totals(dict.fromkeys(get_args(Result), 0))
    progress = Progress("files", sum(1 for _ in files()))

    def count(outcome: Result) -> None:
        totals.outcomes[outcome] += 1
        totals.files += 1

    def waiting() -> Iterator[Entry]:
        named = (replace(file, person=person_of(file.path)) for file in files())
        while batch := list(itertools.islice(named, _FILES_PER_LOOK_UP)):
            with database.reading() as db:
                outcomes = [ledger.unchanged(db, file, reader) for file in batch]
            for file, outcome in zip(batch, outcomes, strict=True):
                if outcome:
                    count(outcome)
                    totals.unchanged += 1
                    progress.skip()
                else:
                    yield file

    with closing(read_all(waiting())) as batches:
        for reads in gathered(batches):
            with records.editing(database) as editor:
                for file, templates in reads:
                    count(ledger.record(editor, file, templates, reader).outcome)
            progress.step(len(reads))
    return totals


def gathered(batches: Iterator[list[Read]]) -> Iterator[list[Read]]:
    """Each commit waits for the disk, so it takes a second's worth."""
    reads, began = list[Read](), time.monotonic()
    for batch in batches:
        reads += batch
        if len(reads) >= _FILES_PER_COMMIT or time.monotonic() - began > _SECONDS_PER_COMMIT:
            yield reads
            reads, began = [], time.monotonic()
    yield reads
