"""A reader's process. Decoders run here, so that one that crashes or hangs takes only this."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import IO

from thenar.errors import NoHandError, ThenarError
from thenar.gallery import ledger
from thenar.gallery.database import Database
from thenar.gallery.ledger import Entry
from thenar.indexing.messages import Read, Settings
from thenar.media.decoding import kind_of
from thenar.media.photo import name_of, sha256_of
from thenar.pipeline.batch import Outcome
from thenar.recognizer import Recognizer
from thenar.support.streams import take_stdout

_MEDIA = re.compile(r"\.(jpe?g|png|webp|hei[cf]|tiff?|bmp|gif|mp4|mov|mkv|avi)$", re.IGNORECASE)


def serve() -> None:
    """Takes its settings, then a line for each batch. A blank line from it means "still busy"."""
    out = take_stdout()
    try:
        settings = Settings(**json.loads(sys.stdin.readline()))
        recognizer = Recognizer(
            settings.model,
            settings.backend,
            settings.threads,
            precision=settings.precision,
            device=settings.device,
        )
        gallery = Database(settings.gallery, create=False) if settings.gallery else None
        _send(out, b"ready\n")
        for line in sys.stdin:
            files = [Entry(**file) for file in json.loads(line)]
            for read in read_files(files, recognizer, gallery, lambda: _send(out, b"\n")):
                _send(out, read.to_line())
    except ThenarError as error:
        # A failing GPU or model is not the file's fault.
        _send(out, b"!" + json.dumps(str(error)).encode() + b"\n")
    except BrokenPipeError:
        os._exit(0)


def read_files(
    files: list[Entry], recognizer: Recognizer, gallery: Database | None, beat: Callable[[], object]
) -> Iterator[Read]:
    """Photos first, so that the GPU gets them together; then the rest."""
    identified = []
    for file in files:
        identified.append(_identified(file, gallery))
        beat()
    photos = [file for file, kind in identified if kind == "photo"]
    for file, outcome in zip(photos, recognizer.embed_many(f.path for f in photos), strict=True):
        yield _read(file, outcome)
    for file, kind in identified:
        if kind == "video":
            yield _read(file, recognizer.outcome_of_video(file.path, beat))
        elif kind is None:
            yield Read(file)


def _identified(file: Entry, gallery: Database | None) -> tuple[Entry, str | None]:
    """With its hash and its kind or, if there is nothing to embed, its outcome."""
    try:
        with open(file.path, "rb") as stream:
            kind = kind_of(stream.read(12))
            file = replace(file, sha256=sha256_of(stream) if kind else "")
    except OSError as error:
        return replace(file, detail=f"cannot be read: {error.strerror}"), None
    if not kind and _MEDIA.search(file.path):
        return replace(file, detail="it does not begin as a photo or a video does"), None
    if not kind:
        return replace(file, outcome="unsupported", detail="not a photo or a video"), None
    if gallery:
        with gallery.reading() as db:
            if seen := ledger.known(db, file.sha256):
                return replace(file, outcome=seen[0], hands=seen[1], detail=seen[2]), None
    return file, kind


def _read(file: Entry, outcome: Outcome) -> Read:
    # Copies of the file share its detail, so that must not hold its path.
    detail = str(outcome.error or "").replace(name_of(file.path), "the file")
    failed: ledger.Result = "no hand" if isinstance(outcome.error, NoHandError) else "corrupt"
    count = len(outcome.templates)
    if any(template.source_sha256 != file.sha256 for template in outcome.templates):
        return Read(replace(file, sha256="", detail="it changed while it was read"))
    file = replace(file, outcome="hands" if count else failed, hands=count, detail=detail)
    return Read(file, tuple(outcome.templates))


def _send(out: IO[bytes], line: bytes) -> None:
    out.write(line)
    out.flush()
