"""Opens an image file by its content, whatever its name, and decodes it to upright RGB."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import (
    BmpImagePlugin,
    ExifTags,
    GifImagePlugin,
    Image,
    ImageFile,
    JpegImagePlugin,
    PngImagePlugin,
    TiffImagePlugin,
    WebPImagePlugin,
)

from thenar.errors import ImageError
from thenar.geometry.regions import Pixels


class _Jpeg(JpegImagePlugin.JpegImageFile):
    padded: Pixels | None = None

    def load_prepare(self) -> None:
        if self.mode == "RGB" and self.tile:
            self.padded, self.im = _shared_buffer(self.size)
        super().load_prepare()


class _Tiff(TiffImagePlugin.TiffImageFile):
    def load_prepare(self) -> None:
        # Pillow would make this buffer itself, but warn from 89 megapixels on.
        self.im = Image.new(self.mode, self._tile_size or self.size, None).im
        super().load_prepare()


_READERS: dict[bytes | tuple[bytes, ...], type[ImageFile.ImageFile]] = {
    b"\xff\xd8\xff": _Jpeg,
    b"\x89PNG": PngImagePlugin.PngImageFile,
    b"RIFF": WebPImagePlugin.WebPImageFile,
    (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"): _Tiff,
    b"BM": BmpImagePlugin.BmpImageFile,
    b"GIF8": GifImagePlugin.GifImageFile,
}
_HEIF_BRANDS = (b"ftyphei", b"ftyphev", b"ftypmif1", b"ftypmsf1")
_RIFF_KINDS: dict[bytes, Literal["photo", "video"]] = {b"WEBP": "photo", b"AVI ": "video"}
_MOVIE_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip")
_NOT_MOVIES = (b"avif", b"crx ", b"M4A ", b"M4B ", b"M4P ")
_MATROSKA = b"\x1a\x45\xdf\xa3"
# For each EXIF orientation: whether to swap rows and columns, then OpenCV's code for a flip.
_TURNS = {
    2: (False, 1),
    3: (False, -1),
    4: (False, 0),
    5: (True, None),
    6: (True, 1),
    7: (True, -1),
    8: (True, 0),
}
_WARNINGS_LOCK = threading.Lock()


def kind_of(start: bytes) -> Literal["photo", "video"] | None:
    """From a file's first 12 bytes."""
    if start.startswith(b"RIFF"):
        return _RIFF_KINDS.get(start[8:12])
    if any(map(start.startswith, _READERS)) or start[4:].startswith(_HEIF_BRANDS):
        return "photo"
    movie = start[4:8] in _MOVIE_BOXES and start[8:12] not in _NOT_MOVIES
    return "video" if movie or start.startswith(_MATROSKA) else None


def open_image(stream: IO[bytes]) -> Image.Image:
    """Reads the header only.

    `Image.open` is no use here: its size limit and its list of formats are process-wide settings,
    which belong to the host program.
    """
    start = stream.read(12)
    stream.seek(0)
    if kind_of(start) == "video":
        raise ImageError("it is a video: give its path to embed_video")
    for signature, reader in _READERS.items():
        if start.startswith(signature):
            with _quiet():
                return reader(stream)
    if start[4:].startswith(_HEIF_BRANDS):
        from pillow_heif import HeifImageFile  # Slow to import, and seldom needed.

        return HeifImageFile(stream)
    if not start:
        raise ImageError("the file is empty")
    raise ImageError("not a JPEG, PNG, WebP, HEIC, TIFF, BMP or GIF image")


def decode(image: Image.Image) -> Pixels:
    """Upright and RGB."""
    image.load()
    pixels: Any = _to_rgb(image)
    swap, flip = _TURNS.get(_orientation(image), (False, None))
    pixels = cv2.transpose(pixels) if swap else pixels
    return pixels if flip is None else cv2.flip(pixels, flip, pixels if swap else None)


def _orientation(image: Image.Image) -> int:
    """Unlike `ImageOps.exif_transpose`, it survives damaged metadata."""
    if not isinstance(image, _Jpeg) or image.info.keys() & {"exif", "xmp"}:
        with suppress(Exception), _quiet():
            return int(image.getexif()[ExifTags.Base.Orientation])
    return 1


def _to_rgb(image: Image.Image) -> NDArray[Any]:
    if isinstance(image, _Jpeg) and image.padded is not None:
        return cv2.cvtColor(image.padded, cv2.COLOR_RGBA2RGB)
    if image.mode.startswith("I;16"):
        # Pillow's own conversion clips at 255.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.mode in ("I", "F"):
        raise ImageError("32-bit pixels have no known range; save it with 8 or 16 bits")
    if image.has_transparency_data:
        layer, image = image.convert("RGBA"), Image.new("RGB", image.size, "white")
        image.paste(layer, mask=layer)
    if image.mode == "L":
        return cv2.cvtColor(np.asarray(image), cv2.COLOR_GRAY2RGB)
    padded, buffer = _shared_buffer(image.size)
    buffer.paste((image if image.mode == "RGB" else image.convert("RGB")).im, (0, 0, *image.size))
    return cv2.cvtColor(padded, cv2.COLOR_RGBA2RGB)


def _shared_buffer(size: tuple[int, int]) -> tuple[Pixels, Any]:
    """An array that Pillow can write RGB into. `np.asarray` can take as long as decoding."""
    padded = np.zeros((size[1], size[0], 4), np.uint8)
    core = Image.core  # type: ignore[attr-defined]
    return padded, core.map_buffer(padded, size, "raw", 0, ("RGB", 0, 1))


@contextmanager
def _quiet() -> Iterator[None]:
    """Pillow warns of damaged metadata, which the pixels do not need."""
    with _WARNINGS_LOCK, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")
        yield
