"""Opens an image file by its content, whatever its name, and turns it upright."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Literal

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


class _Tiff(TiffImagePlugin.TiffImageFile):
    def load_prepare(self) -> None:
        # Pillow would make this buffer itself, but warn from 89 megapixels on.
        self.im = Image.new(self.mode, self._tile_size or self.size, None).im
        super().load_prepare()


_READERS: dict[bytes | tuple[bytes, ...], type[ImageFile.ImageFile]] = {
    b"\xff\xd8\xff": JpegImagePlugin.JpegImageFile,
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
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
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


def upright(image: Image.Image) -> Image.Image:
    """Decodes the pixels. Unlike `ImageOps.exif_transpose`, it survives damaged metadata."""
    image.load()
    turn = None
    with suppress(Exception), _quiet():
        turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return image if turn is None else image.transpose(turn)


@contextmanager
def _quiet() -> Iterator[None]:
    """Pillow warns of damaged metadata, which the pixels do not need."""
    with _WARNINGS_LOCK, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")
        yield
