"""The decode stage: from what the caller has to pictures, in batches of a bounded size."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from thenar.backends import Backend, Picture
from thenar.errors import ImageError
from thenar.media import photo as photos
from thenar.media.photo import ImageSource, Photo
from thenar.media.video import VideoReader, is_video

Item = TypeVar("Item")


@dataclass(frozen=True)
class PlacedPhoto(Photo):
    picture: int = 0
    timestamp: float | None = None
    clip: int | None = None
    warnings: tuple[str, ...] = ()
    missing: Any = None


def load(image: ImageSource, hand_span: float | None = None) -> PlacedPhoto:
    return PlacedPhoto(**vars(photos.load(image, hand_span)))


def placed(frame: Photo, seconds: float) -> PlacedPhoto:
    return PlacedPhoto(**vars(frame) | {"timestamp": seconds, "clip": 0})


def read_pictures(image: Any) -> Iterator[Picture | ImageError]:
    try:
        if not is_video(image):
            yield load(image)
            return
        reader = VideoReader(image)
        yield from (placed(frame, seconds) for seconds, frame in reader.frames())
        if reader.problem:
            yield ImageError(reader.problem)
    except ImageError as error:
        yield error


def decode(image: ImageSource, backend: Backend, hand_span: float | None = None) -> Picture:
    """An image's primary picture, with enough pixels for a hand of `hand_span` pixels.

    Raises:
        ImageError: It cannot be read.
    """
    return backend.adopt(image, hand_span, keep=False) or load(image, hand_span)


def decode_primary(image: ImageSource, backend: Backend) -> Iterator[Picture | ImageError]:
    """Only the primary picture or its error, lazily."""
    try:
        yield backend.adopt(image, None, keep=True) or load(image)
    except ImageError as error:
        yield detached(error)


def decode_all(image: ImageSource, backend: Backend) -> Iterator[Picture | ImageError]:
    """Every page, frame and embedded picture, lazily, and an error for each part that fails."""
    try:
        adopted = backend.adopt(image, None, keep=True)
    except ImageError as error:
        yield detached(error)
        return
    for picture in [adopted] if adopted else read_pictures(image):
        yield detached(picture) if isinstance(picture, ImageError) else picture


def in_batches(
    items: Iterable[Item], picture_of: Callable[[Item], Picture], backend: Backend
) -> Iterator[list[Item]]:
    """Cuts a lazy stream into batches, each ending when it has the back end's count or bytes."""
    batch: list[Item] = []
    held_bytes = 0
    for item in items:
        batch.append(item)
        held_bytes += pixel_bytes(picture_of(item))
        if len(batch) >= backend.batch or held_bytes >= backend.batch_bytes:
            yield batch
            batch, held_bytes = [], 0
    if batch:
        yield batch


def pixel_bytes(picture: Picture) -> int:
    width, height = picture.size
    return 3 * width * height // picture.reduction**2


def detached(error: ImageError) -> ImageError:
    """The same error without its traceback, which would keep a decoded photo alive."""
    return type(error)(str(error), error.kind)
