"""Opens an image file by its content, whatever its name."""

from typing import IO

from PIL import (
    BmpImagePlugin,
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
        self.im = Image.new(self.mode, self._tile_size, None).im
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


def open_image(stream: IO[bytes]) -> Image.Image:
    """Reads the header only.

    `Image.open` is no use here: its size limit and its list of formats are process-wide settings,
    which belong to the host program.
    """
    start = stream.read(12)
    stream.seek(0)
    for signature, reader in _READERS.items():
        if start.startswith(signature):
            return reader(stream)
    if start[4:].startswith(_HEIF_BRANDS):
        from pillow_heif import HeifImageFile  # Slow to import, and seldom needed.

        return HeifImageFile(stream)
    if not start:
        raise ImageError("the file is empty")
    raise ImageError("not a JPEG, PNG, WebP, HEIC, TIFF, BMP or GIF image")
