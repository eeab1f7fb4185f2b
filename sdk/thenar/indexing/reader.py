"""A reader's process. Decoders run here, so that one that crashes or hangs takes only this."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import IO

from thenar.errors import ImageError, ThenarError
from thenar.gallery import ledger
from thenar.gallery.database import Database
from thenar.gallery.ledger import Entry
from thenar.indexing.messages import Read, Settings, entries_from_line
from thenar.media.decoding import kind_of
from thenar.media.hashes import BLOCK_BYTES, Hasher
from thenar.media.photo import name_of
from thenar.pipeline.results import Outcome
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
            files = entries_from_line(line)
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
        identified.append(_identified(file))
        beat()
    if gallery:
        identified = _without_known(identified, gallery, ledger.reader_of(recognizer.model_id))
    photos = [file for file, kind in identified if kind == "photo"]
    for file, outcome in zip(photos, recognizer.embed_many(f.path for f in photos), strict=True):
        yield _read(file, outcome)
    for file, kind in identified:
        if kind == "video":
            yield _read(file, recognizer.outcome_of_video(file.path, beat))
        elif kind is None:
            yield Read(file)


def _identified(file: Entry) -> tuple[Entry, str | None]:
    """With its hashes and its kind or, if there is nothing to embed, its outcome."""
    try:
        with open(file.path, "rb") as stream:
            kind = kind_of(stream.read(12))
            stream.seek(0)
            file = _hashed(file, stream)
    except OSError as error:
        return replace(file, outcome="retry", detail=f"cannot be read: {error.strerror}"), None
    if not kind and _MEDIA.search(file.path):
        detail = "it does not begin as a photo or a video does"
        return replace(file, outcome="corrupt", detail=detail), None
    if not kind:
        return replace(file, outcome="unsupported", detail="not a photo or a video"), None
    return file, kind


def _hashed(file: Entry, stream: IO[bytes]) -> Entry:
    hasher = Hasher()
    while block := stream.read(BLOCK_BYTES):
        hasher.update(block)
    md5, sha1, sha256 = hasher.result()
    return replace(file, md5=md5, sha1=sha1, sha256=sha256)


def _without_known(
    identified: list[tuple[Entry, str | None]], gallery: Database, reader: str
) -> list[tuple[Entry, str | None]]:
    """Gives each copy of content that the gallery has seen its original's outcome."""
    with gallery.reading() as db:
        originals = [kind and ledger.known(db, file.sha256, reader) for file, kind in identified]
    return [
        (_as_copy(file, original), None) if original else (file, kind)
        for (file, kind), original in zip(identified, originals, strict=True)
    ]


def _as_copy(file: Entry, original: Entry) -> Entry:
    shared = ("outcome", "hands", "detail", "warnings", "unusable")
    return replace(file, **{name: getattr(original, name) for name in shared})


def _read(file: Entry, outcome: Outcome) -> Read:
    if any(template.source_sha256 != file.sha256 for template in outcome.templates):
        return Read(replace(file, sha256="", outcome="retry", detail="it changed as it was read"))
    # Copies of the file share its detail, so that must not hold its path.
    detail = str(outcome.error or "").replace(name_of(file.path), "the file")
    file = replace(
        file,
        outcome=_result(outcome),
        hands=len(outcome.templates),
        detail=detail,
        warnings=outcome.warnings,
        unusable=tuple(outcome.unusable),
    )
    return Read(file, tuple(outcome.templates))


def _result(outcome: Outcome) -> ledger.Result:
    if isinstance(outcome.error, ImageError):
        if outcome.error.kind == "unreadable":
            return "retry"
        return "hands" if outcome.templates else outcome.error.kind
    if outcome.templates:
        return "hands"
    if outcome.warnings:
        return "partly read"
    return "unusable hand" if outcome.unusable else "no hand"


def _send(out: IO[bytes], line: bytes) -> None:
    out.write(line)
    out.flush()
