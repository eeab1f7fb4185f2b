"""A reader's process. Decoders run here, so that one that crashes or hangs takes only this."""

import itertools
import json
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from thenar.errors import ThenarError
from thenar.gallery import ledger
from thenar.gallery.database import Database
from thenar.gallery.ledger import Entry
from thenar.indexing import outcomes
from thenar.indexing.messages import FileJob, Read, ReaderSettings, jobs_from_line, to_line
from thenar.indexing.speaking import Speaker
from thenar.media import formats
from thenar.media.containers import container_format
from thenar.media.failures import as_image_error
from thenar.media.hashes import BLOCK_BYTES, Hasher
from thenar.pipeline.results import Outcome
from thenar.recognizer import Recognizer

_FILES_PER_LOOK_UP = 128


def serve() -> None:
    """Takes its settings, then a line for each batch, and sends a line for each file."""
    speaker = Speaker()
    try:
        settings = ReaderSettings(**json.loads(sys.stdin.readline()))
        recognizer = Recognizer(
            settings.model,
            settings.backend,
            settings.threads,
            precision=settings.precision,
            device=settings.device,
        )
        gallery = Database(settings.gallery, create=False) if settings.gallery else None
        speaker.send(b"ready\n")
        for line in sys.stdin:
            for read in read_jobs(jobs_from_line(line), recognizer, gallery, speaker.beat):
                speaker.send(read.to_line())
    except ThenarError as error:
        # A failing GPU or model is not the file's fault.
        speaker.send(b"!" + to_line(str(error)))
    except BrokenPipeError:
        os._exit(0)


def read_jobs(
    jobs: list[FileJob],
    recognizer: Recognizer,
    gallery: Database | None,
    beat: Callable[[], object],
) -> Iterator[Read]:
    """In no set order. Later files are hashed while earlier ones are embedded."""
    settled: list[Entry] = []
    embedding: deque[Entry] = deque()
    reader = ledger.reader_of(recognizer.model_id)

    def to_embed(identified: Iterator[FileJob]) -> Iterator[str]:
        while batch := list(itertools.islice(identified, _FILES_PER_LOOK_UP)):
            for job, original in zip(batch, _originals(batch, gallery, reader), strict=True):
                if original:
                    settled.append(_as_copy(job.file, original))
                elif job.file.detail:
                    settled.append(job.file)
                else:
                    embedding.append(job.file)
                    yield job.location

    with ThreadPoolExecutor(recognizer.threads) as hashers:
        identified = hashers.map(partial(_identified, beat=beat), jobs)
        for outcome in recognizer.embed_many(to_embed(identified), on_picture=beat):
            yield _read(embedding.popleft(), outcome)
    yield from map(Read, settled)


def _identified(job: FileJob, beat: Callable[[], object]) -> FileJob:
    """With its hashes and, unless it is a photo or a video, its outcome."""
    hasher = Hasher()
    try:
        with open(job.location, "rb") as stream:
            block = stream.read(BLOCK_BYTES)
            start = block[: formats.START_BYTES]
            while block:
                hasher.update(block)
                beat()
                block = stream.read(BLOCK_BYTES)
    except OSError as error:
        return FileJob(outcomes.failed(job.file, as_image_error(error, "the file")))
    md5, sha1, sha256 = hasher.result()
    file = replace(job.file, md5=md5, sha1=sha1, sha256=sha256)
    if formats.is_media_start(start):
        return FileJob(file, job.copy)
    if container_format(start):
        return FileJob(replace(file, outcome="retry", detail=outcomes.NOT_YET_UNPACKED))
    return FileJob(outcomes.failed(file, formats.refusal(start)))


def _originals(jobs: list[FileJob], gallery: Database | None, reader: str) -> list[Entry | None]:
    """For each photo or video whose content the gallery has seen, that content's entry."""
    if gallery is None:
        return [None] * len(jobs)
    with gallery.reading() as db:
        return [None if j.file.detail else ledger.known(db, j.file.sha256, reader) for j in jobs]


def _as_copy(file: Entry, original: Entry) -> Entry:
    shared = ("outcome", "hands", "detail", "warnings", "unusable")
    return replace(file, **{name: getattr(original, name) for name in shared})


def _read(file: Entry, outcome: Outcome) -> Read:
    if any(template.source_sha256 != file.sha256 for template in outcome.templates):
        return Read(replace(file, sha256="", outcome="retry", detail="it changed as it was read"))
    return Read(outcomes.embedded(file, outcome), tuple(outcome.templates))
