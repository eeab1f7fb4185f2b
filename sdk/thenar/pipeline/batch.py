"""Many photos at once: decoding overlaps the networks, and a bad photo costs only itself."""

import itertools
import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

from thenar.backends import Backend
from thenar.errors import ImageError, NoHandError, ThenarError
from thenar.media.photo import ImageSource, name_of
from thenar.media.video import is_video
from thenar.pipeline.extract import Scanner
from thenar.pipeline.keypoints import NO_HAND
from thenar.pipeline.track import follow
from thenar.template.value import Template

_AHEAD_PER_THREAD = 4
# One batch decodes while another is copied and a third is on the GPU.
_BATCHES_AHEAD = 3


@dataclass(frozen=True)
class Outcome:
    """What became of one item in `embed_many`: its templates, or the error that it caused.

    Only a video that breaks off has both.
    """

    source: ImageSource
    templates: list[Template]
    error: ThenarError | None


def outcomes(images: Iterator[ImageSource], scanner: Scanner, threads: int) -> Iterator[Outcome]:
    backend, pool = scanner.backend, ThreadPoolExecutor(threads, thread_name_prefix="thenar")
    ahead = max(_AHEAD_PER_THREAD * threads // backend.batch, _BATCHES_AHEAD)
    pending: deque[Future[list[Outcome]]] = deque()

    def begin(image: ImageSource) -> tuple[ImageSource, Callable[[], Any]]:
        if not isinstance(image, str | os.PathLike | bytes):
            # A camera loop may refill its buffer as soon as it is asked for the next frame.
            photo = _load(backend, image)
            return image, lambda: photo
        job = partial(_load, backend, image)
        # The pool works in order, so a batch never waits for a photo that no thread has taken up.
        return image, job if backend.batch == 1 else pool.submit(job).result

    try:
        while batch := [begin(image) for image in itertools.islice(images, backend.batch)]:
            pending.append(pool.submit(_finish, scanner, batch))
            if len(pending) >= ahead:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def no_palm(image: ImageSource, reason: str | None) -> NoHandError:
    return NoHandError(f"no usable palm in {name_of(image)}: {reason or NO_HAND}")


def _load(backend: Backend, image: ImageSource) -> Any:
    """A photo, the error that it gave, or None for a video."""
    try:
        return backend.load(image, None, keep=True)
    except ImageError as error:
        # A new error, because a traceback would keep the decoded photo alive.
        return None if is_video(image) else ImageError(*error.args)


def _finish(scanner: Scanner, batch: list[tuple[ImageSource, Callable[[], Any]]]) -> list[Outcome]:
    loaded, results = [wait() for _, wait in batch], []
    scans = iter(scanner.scan([p for p in loaded if not isinstance(p, ThenarError | None)]))
    for (image, _), photo in zip(batch, loaded, strict=True):
        if photo is None:
            results.append(video_outcome(scanner, image))
        elif isinstance(photo, ThenarError):
            results.append(Outcome(image, [], photo))
        else:
            scan = next(scans)
            error = None if scan.templates else no_palm(image, scan.refusal)
            results.append(Outcome(image, scan.templates, error))
    return results


def video_outcome(
    scanner: Scanner, path: Any, on_frame: Callable[[], object] = lambda: None
) -> Outcome:
    try:
        video = follow(scanner, path, on_frame=on_frame)
    except ImageError as error:
        return Outcome(path, [], ImageError(*error.args))
    if video.problem:
        return Outcome(path, video.templates, ImageError(video.problem))
    return Outcome(path, video.templates, None if video.tracks else no_palm(path, None))
