"""The decode stage: from what the caller has to pictures, in batches of a bounded size."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from functools import partial
from typing import NamedTuple, TypeVar

from thenar.backends import Backend, Picture
from thenar.errors import ImageError
from thenar.media.photo import ImageSource, load
from thenar.media.pictures import read_pictures
from thenar.media.pixels import Photo
from thenar.media.plain_jpeg import PlainJpeg, plain_jpeg
from thenar.media.sources import Encoded

Item = TypeVar("Item")
Pictures = Iterator[Picture | ImageError]

_CHANNELS = 3


class Source(NamedTuple):
    """One of the caller's images, which the caller is by now free to change."""

    given: ImageSource
    file: Encoded | None
    """Its path or its bytes, or None if it came as pixels."""
    pictures: Pictures
    """A file's are decoded only as they are asked for."""


class _BegunFile(NamedTuple):
    pictures: Pictures
    jpeg: PlainJpeg | None
    size_bytes: int


def decode(image: ImageSource, backend: Backend, hand_span: float | None = None) -> Picture:
    """An image's primary picture, with enough pixels for a hand of `hand_span` pixels.

    Raises:
        ImageError: It cannot be read.
    """
    return backend.adopt(image, hand_span, keep=False) or load(image, hand_span)


def decode_primary(image: ImageSource, backend: Backend) -> Pictures:
    """Only the primary picture or its error, lazily."""
    try:
        yield backend.adopt(image, None, keep=True) or load(image)
    except ImageError as error:
        yield detached(error)


def decode_all(image: ImageSource, backend: Backend) -> Pictures:
    """Every page, frame and embedded picture, lazily, and an error for each part that fails."""
    try:
        adopted = backend.adopt(image, None, keep=True)
    except ImageError as error:
        yield detached(error)
        return
    for picture in [adopted] if adopted else read_pictures(image):
        yield detached(picture) if isinstance(picture, ImageError) else picture


def decode_ahead(
    sources: Iterable[Source], backend: Backend, decoders: Executor, threads: int
) -> Iterator[Pictures]:
    """Each source's pictures. The next few files are begun on `threads` of the decoders' threads.

    A back end that decodes JPEGs itself gets them in batches, and `media` what it refuses.
    """
    begun = _map_ahead(partial(_begin, backend), sources, decoders, threads)
    if not backend.decodes_jpegs:
        yield from (file.pictures for file in begun)
        return
    for files in in_batches(begun, lambda file: file.size_bytes, backend):
        decoded = iter(backend.decode_jpegs([file.jpeg for file in files if file.jpeg]))
        for file in files:
            picture = next(decoded) if file.jpeg else None
            yield iter([picture]) if picture else file.pictures


def in_batches(
    items: Iterable[Item], bytes_of: Callable[[Item], int], backend: Backend
) -> Iterator[list[Item]]:
    """Cuts a lazy stream into batches, each ending when it has the back end's count or bytes."""
    batch: list[Item] = []
    held_bytes = 0
    for item in items:
        batch.append(item)
        held_bytes += bytes_of(item)
        if len(batch) >= backend.batch or held_bytes >= backend.batch_bytes:
            yield batch
            batch, held_bytes = [], 0
    if batch:
        yield batch


def pixel_bytes(picture: Picture | ImageError) -> int:
    """The memory that it holds, on the host or on a GPU."""
    if isinstance(picture, Photo):
        return picture.pixels.nbytes
    return 0 if isinstance(picture, ImageError) else _CHANNELS * math.prod(picture.size)


def detached(error: ImageError) -> ImageError:
    """The same error without its traceback, which would keep a decoded photo alive."""
    return type(error)(str(error), error.kind)


def _begin(backend: Backend, source: Source) -> _BegunFile:
    if backend.decodes_jpegs and source.file is not None and (jpeg := plain_jpeg(source.file)):
        return _BegunFile(source.pictures, jpeg, _CHANNELS * math.prod(jpeg.size))
    # Asking for a second picture lets a plain photo's reader finish and close its file.
    first = [*itertools.islice(source.pictures, 2)]
    return _BegunFile(itertools.chain(first, source.pictures), None, sum(map(pixel_bytes, first)))


def _map_ahead(
    function: Callable[[Source], _BegunFile], sources: Iterable[Source], pool: Executor, ahead: int
) -> Iterator[_BegunFile]:
    begun: deque[Future[_BegunFile]] = deque()
    for source in sources:
        if source.file is None and not begun:
            # Its pixels are at hand, so another thread would only add delay.
            yield function(source)
            continue
        begun.append(pool.submit(function, source))
        if len(begun) > ahead:
            yield begun.popleft().result()
    while begun:
        yield begun.popleft().result()
