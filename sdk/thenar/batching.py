"""Many photos at once: decoding overlaps the networks, and a bad photo costs only itself."""

import itertools
import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

from thenar.backends import Backend, Sight
from thenar.errors import ImageError, NoHandError, ThenarError
from thenar.finding import search_view
from thenar.image import ImageSource, name_of
from thenar.template import Template

_AHEAD_PER_THREAD = 4
# One batch decodes while another is copied and a third is on the GPU.
_BATCHES_AHEAD = 3

Extract = Callable[[Sight], list[Template]]


@dataclass(frozen=True)
class Outcome:
    """What became of one item in `embed_many`: its templates, or the error that it caused."""

    source: ImageSource
    templates: list[Template]
    error: ThenarError | None


def outcomes(
    images: Iterator[ImageSource], backend: Backend, extract: Extract, threads: int
) -> Iterator[Outcome]:
    pool = ThreadPoolExecutor(threads, thread_name_prefix="thenar")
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
            pending.append(pool.submit(_finish, backend, extract, batch))
            if len(pending) >= ahead:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def named(error: ThenarError, image: ImageSource) -> ThenarError:
    """A new error, because a traceback would keep the decoded photo alive."""
    if isinstance(error, NoHandError):
        return type(error)(f"no usable palm in {name_of(image)}: {error}")
    return type(error)(*error.args)


def _load(backend: Backend, image: ImageSource) -> Any:
    try:
        return backend.load(image, None, keep=True)
    except ImageError as error:
        return error


def _finish(
    backend: Backend, extract: Extract, batch: list[tuple[ImageSource, Callable[[], Any]]]
) -> list[Outcome]:
    def judge(sight: Sight) -> list[Template] | ThenarError:
        try:
            return extract(sight)
        except NoHandError as error:
            return error

    loaded = [wait() for _, wait in batch]
    photos = [photo for photo in loaded if not isinstance(photo, ThenarError)]
    judged = iter(backend.inspect(photos, [search_view(p.size, None) for p in photos], judge))
    results = [item if isinstance(item, ThenarError) else next(judged) for item in loaded]
    return [
        Outcome(image, [], named(result, image))
        if isinstance(result, ThenarError)
        else Outcome(image, result, None)
        for (image, _), result in zip(batch, results, strict=True)
    ]
