"""`index`: walk, read and record, in a fixed order, so that a stopped run resumes to the same."""

import os
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from thenar.backends.choice import HOST_BACKENDS
from thenar.errors import ArgumentError
from thenar.gallery import ledger, records
from thenar.gallery.ledger import Entry
from thenar.gallery.store import Gallery
from thenar.indexing.members import ReadJobs, Unpacking, read_with_members, remove_dead_spools
from thenar.indexing.messages import Read, ReaderSettings
from thenar.indexing.resuming import EarlierRuns, count_partly_read_with_hands
from thenar.indexing.supervisor import PATIENCE_SECONDS, check_patience, read_jobs_here
from thenar.indexing.tally import OnProgress, Tally, Totals
from thenar.indexing.walking import People, namer, walk
from thenar.model.bundle import Bundle
from thenar.recognizer import Recognizer

_SECONDS_PER_COMMIT = 1.0
_FILES_PER_COMMIT = 512
_SPOOLS_ENDING = "-members"
_OWN_ENDINGS = ("", "-journal", "-wal", "-shm", "-shards", _SPOOLS_ENDING)


def index(
    folder: str | os.PathLike[str],
    gallery: Gallery,
    *,
    people: People = None,
    recognizer: Recognizer | None = None,
    follow_links: bool = False,
    patience: float = PATIENCE_SECONDS,
    on_progress: OnProgress | None = None,
) -> Totals:
    """Adds the hands in a folder's files, and in its containers, to a gallery. It resumes.

    Args:
        folder: It is only read.
        gallery: Gets the hands, and a ledger entry for each file.
        people: A table of files and people, or "folders" for the names of the folders just below.
        recognizer: Reading runs in processes set up like it. The default is the gallery's.
        follow_links: Whether to read files outside the folder that links in it lead to.
        patience: The seconds after which a decoder counts as hung.
        on_progress: Called about once a second with how many files are done, and how many are
            known. What it raises ends the run, and what was recorded is kept.

    Returns:
        How many files had each outcome. Any that are "retry" are still to be read: run it again.

    Raises:
        ArgumentError: There is no such folder.
        BackendError: A reader could not start, or its back end failed.
        GalleryError: The gallery cannot be written.
    """
    check_patience(patience)
    recognizer = recognizer or gallery.recognizer()
    settings = replace(settings_of(recognizer), gallery=str(gallery.path))
    read = partial(read_jobs_here, settings, recognizer.threads, patience)
    bundle = Bundle.open(recognizer.model_folder)
    return run(
        folder,
        gallery,
        bundle,
        read,
        people=people,
        follow_links=follow_links,
        patience=patience,
        on_progress=on_progress,
    )


def settings_of(recognizer: Recognizer) -> ReaderSettings:
    """For readers that give the same templates as this recognizer."""
    threads = 1 if recognizer.backend in HOST_BACKENDS else recognizer.threads
    model = str(recognizer.model_folder)
    return ReaderSettings(
        model, recognizer.backend, recognizer.precision, recognizer.device, threads
    )


def run(
    folder: str | os.PathLike[str],
    gallery: Gallery,
    bundle: Bundle,
    read_jobs: ReadJobs,
    *,
    people: People,
    follow_links: bool,
    patience: float,
    on_progress: OnProgress | None = None,
) -> Totals:
    """Indexes a folder, with `read_jobs` doing the reading here or on a cluster."""
    root = os.path.realpath(folder)
    if not os.path.exists(root):
        raise ArgumentError(f"there is no folder {os.fspath(folder)!r}")
    person_of, database = namer(root, people), gallery.database
    reader = ledger.reader_of(bundle.model_id)
    with database.writing() as db:
        records.claim(db, bundle.family)
        ledger.forget_unlisted_folders(db, root)
    gallery_path = os.path.realpath(database.path)
    spools = Path(gallery_path + _SPOOLS_ENDING)
    remove_dead_spools(spools)
    own = {os.path.normcase(gallery_path + ending) for ending in _OWN_ENDINGS}

    def files() -> Iterator[Entry]:
        return walk(root, lambda path: os.path.normcase(path) in own, follow_links=follow_links)

    tally = Tally(files(), on_progress)
    earlier = EarlierRuns(database, root, reader, tally.skip)
    waiting = earlier.waiting(replace(file, person=person_of(file.path)) for file in files())
    unpacking = Unpacking(patience, spools, earlier.done_in, tally.tell)
    with closing(read_with_members(read_jobs, waiting, unpacking)) as batches:
        for reads in gathered(batches):
            entries = []
            if reads:
                with records.editing(database) as editor:
                    entries = [ledger.record(editor, *read, reader) for read in reads]
            tally.add(entries)
    tally.tell(at_once=True)
    return replace(tally.totals, hands_partly_read=count_partly_read_with_hands(database, root))


def gathered(batches: Iterator[list[Read]]) -> Iterator[list[Read]]:
    """Each commit waits for the disk, so it takes a second's worth."""
    reads, began = list[Read](), time.monotonic()
    for batch in batches:
        reads += batch
        if len(reads) >= _FILES_PER_COMMIT or time.monotonic() - began > _SECONDS_PER_COMMIT:
            yield reads
            reads, began = [], time.monotonic()
    yield reads
