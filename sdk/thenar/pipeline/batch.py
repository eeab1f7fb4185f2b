"""Many files at once: decoding overlaps the networks, and a bad file costs only itself."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial

from thenar.backends import Backend, Picture
from thenar.errors import ImageError, ThenarError
from thenar.media.photo import ImageSource
from thenar.pipeline.decode import (
    Pictures,
    Source,
    decode_ahead,
    decode_all,
    decode_primary,
    in_batches,
    pixel_bytes,
)
from thenar.pipeline.extract import Extractor
from thenar.pipeline.results import Extraction, Outcome, UnusableHand, no_usable_hand
from thenar.pipeline.track import Tracker
from thenar.template.value import Template

_PHOTOS_AHEAD_A_THREAD = 4
# One batch decodes while another is copied and a third is on the GPU.
_LEAST_BATCHES_AHEAD = 3
# A source that keeps its reader idle for this long is live, as a camera is.
_LIVE_SECONDS = 0.005
# However slow the source, an idle back end gets what has gathered after this long.
_LONGEST_GATHERING_SECONDS = 0.25


def outcomes(
    images: Iterator[ImageSource],
    extractor: Extractor,
    threads: int,
    *,
    primary_only: bool,
    on_picture: Callable[[], object],
) -> Iterator[Outcome]:
    """An outcome for each image, in order. Only a few batches are read ahead."""
    backend = extractor.backend
    ahead = max(_PHOTOS_AHEAD_A_THREAD * threads // backend.batch, _LEAST_BATCHES_AHEAD)
    # With batches of one, each thread decodes its own photo.
    decoders = ThreadPoolExecutor(threads, "thenar-decode") if backend.batch > 1 else None
    workers = ThreadPoolExecutor(ahead if decoders else threads, "thenar")
    pending: deque[Future[list[Outcome]]] = deque()

    def finish(sources: list[Source]) -> list[Outcome]:
        streams: Iterable[Pictures] = [source.pictures for source in sources]
        if decoders:
            streams = decode_ahead(sources, backend, decoders, threads)
        return _outcomes_of([source.given for source in sources], streams, extractor, on_picture)

    def is_idle() -> bool:
        return all(job.done() for job in pending)

    read = partial(decode_primary if primary_only else decode_all, backend=backend)
    try:
        for sources, spare_seconds in _gathered(images, read, backend, is_idle):
            pending.append(workers.submit(finish, sources))
            if spare_seconds:
                wait(pending, spare_seconds)
            while pending and (len(pending) >= ahead or pending[0].done()):
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        if decoders:
            decoders.shutdown(cancel_futures=True)
        workers.shutdown(cancel_futures=True)


def outcome_of(
    image: ImageSource,
    extractor: Extractor,
    *,
    primary_only: bool,
    on_picture: Callable[[], object],
) -> Outcome:
    """One image's outcome, on the caller's thread."""
    read = decode_primary if primary_only else decode_all
    return _outcomes_of([image], [read(image, extractor.backend)], extractor, on_picture)[0]


def _gathered(
    images: Iterator[ImageSource],
    read: Callable[[ImageSource], Pictures],
    backend: Backend,
    is_idle: Callable[[], bool],
) -> Iterator[tuple[list[Source], float]]:
    """Batches, each with the seconds for which a live source can wait for its answer."""
    batch: list[Source] = []
    held_bytes = 0
    opened = asked = time.monotonic()
    worked = time.thread_time()
    for image in images:
        idle_seconds = time.monotonic() - asked
        if idle_seconds > _LIVE_SECONDS:
            idle_seconds -= time.thread_time() - worked
        source, size_bytes = _source_of(image, read)
        batch.append(source)
        held_bytes += size_bytes
        is_live = idle_seconds > _LIVE_SECONDS
        is_full = len(batch) >= backend.batch or held_bytes >= backend.batch_bytes
        if is_full or ((is_live or asked - opened > _LONGEST_GATHERING_SECONDS) and is_idle()):
            is_path = isinstance(image, str | os.PathLike)
            yield batch, idle_seconds if is_live and not is_path else 0
            batch, held_bytes, opened = [], 0, time.monotonic()
        asked, worked = time.monotonic(), time.thread_time()
    if batch:
        yield batch, 0


def _source_of(image: ImageSource, read: Callable[[ImageSource], Pictures]) -> tuple[Source, int]:
    """With the bytes that it holds. A camera may refill its buffer for its very next frame."""
    if isinstance(image, str | os.PathLike):
        return Source(image, image, read(image)), 0
    if isinstance(image, bytes | bytearray | memoryview):
        content = bytes(image)
        return Source(image, content, read(content)), len(content)
    pictures = [*read(image)]
    return Source(image, None, iter(pictures)), sum(map(pixel_bytes, pictures))


def _outcomes_of(
    sources: Sequence[ImageSource],
    streams: Iterable[Pictures],
    extractor: Extractor,
    on_picture: Callable[[], object],
) -> list[Outcome]:
    """All the pictures of these sources share batches, whether photos, pages or frames."""
    files = [_FileResults() for _ in sources]

    def pictures() -> Iterator[tuple[_FileResults, Picture]]:
        for file, stream in zip(files, streams, strict=True):
            for picture in stream:
                if isinstance(picture, ImageError):
                    file.add_error(picture)
                else:
                    yield file, picture

    for batch in in_batches(pictures(), lambda item: pixel_bytes(item[1]), extractor.backend):
        extractions = extractor.extract([picture for _, picture in batch])
        for (file, picture), extraction in zip(batch, extractions, strict=True):
            file.add(picture, extraction)
            on_picture()
    return [file.outcome(source) for file, source in zip(files, sources, strict=True)]


class _FileResults:
    """Gathers what one file's pictures give."""

    def __init__(self) -> None:
        self._templates: list[Template] = []
        self._unusable: list[UnusableHand] = []
        self._warnings: dict[str, None] = {}
        self._refusal: str | None = None
        self._error: ImageError | None = None
        self._tracker: Tracker | None = None
        self._pictures = 0

    def add(self, picture: Picture, extraction: Extraction) -> None:
        self._pictures += 1
        if picture.clip is None:
            self._templates += extraction.templates
            self._unusable += extraction.unusable
        else:
            self._tracker = self._tracker or Tracker()
            self._tracker.add(picture, extraction)
        self._warnings |= dict.fromkeys(picture.warnings)
        self._refusal = self._refusal or extraction.refusal
        if extraction.error:
            self.add_error(extraction.error)

    def add_error(self, error: ImageError) -> None:
        # A failure that may pass comes first, so that the caller knows to try again.
        if self._error is None or error.kind == "unreadable":
            self._error = error

    def outcome(self, source: ImageSource) -> Outcome:
        templates, unusable = self._templates, self._unusable
        if self._tracker:
            templates = templates + [t for track in self._tracker.tracks for t in track.templates]
            unusable = unusable + self._tracker.unusable
        error: ThenarError | None = self._error
        if not error and not templates:
            error = no_usable_hand(source, unusable[0].reason if unusable else self._refusal)
        return Outcome(source, templates, error, unusable, tuple(self._warnings), self._pictures)
