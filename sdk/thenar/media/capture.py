"""When, and with what camera, a file says that it was taken."""

import datetime
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any

from PIL import ExifTags, Image

from thenar.media import formats
from thenar.media.formats import common, heif, jpeg, tiff
from thenar.media.photo import ImageSource, is_encoded
from thenar.media.pillow import pillow_module, quiet
from thenar.media.sources import open_source
from thenar.media.tracks import mp4

Tag = ExifTags.Base

_MOST_CAMERA_CHARACTERS = 100
_OFFSET = re.compile(r"[+-]\d\d:\d\d")


@dataclass(frozen=True)
class Capture:
    """A file's own claims, which anyone can edit.

    Attributes:
        time: In ISO 8601, with an offset from UTC only if the file states one.
        camera: Its make and model.
    """

    time: str | None = None
    camera: str | None = None


def capture_of(source: ImageSource) -> Capture:
    """Reads a photo's EXIF or an MP4's time. What is absent or damaged is None: it never raises."""
    with suppress(Exception):
        if isinstance(source, Image.Image):
            with quiet():
                return _from_exif(source.getexif())
        if is_encoded(source):
            with open_source(source) as file:
                return _from_file(file)
    return Capture()


def _from_file(file: IO[bytes]) -> Capture:
    still_format = formats.still_format(file.read(formats.START_BYTES))
    if still_format is None:
        created = mp4.creation_time(file)
        return Capture(created.isoformat() if created else None)
    data = formats.read_whole(file)
    with quiet():
        if jpeg.accepts(data):
            exif = jpeg.header(data).getexif()
        elif tiff.accepts(data):
            exif = tiff.first_directory(data)
        elif heif.accepts(data):
            exif = pillow_module("Image").Exif()
            exif.load(heif.header(data).info["exif"])
        else:
            exif = common.header(data).getexif()
        return _from_exif(exif)


def _from_exif(exif: Any) -> Capture:
    make, model = (_text(exif.get(tag)) for tag in (Tag.Make, Tag.Model))
    repeats_make = model.lower().startswith(make.lower().partition(" ")[0])
    camera = model if repeats_make else f"{make} {model}".strip()
    details = exif.get_ifd(ExifTags.IFD.Exif)
    time = None
    with suppress(ValueError):
        stated = _text(details.get(Tag.DateTimeOriginal) or exif.get(Tag.DateTimeOriginal))
        offset = _text(details.get(Tag.OffsetTimeOriginal))
        time = datetime.datetime.strptime(stated, "%Y:%m:%d %H:%M:%S").isoformat()
        time += offset if _OFFSET.fullmatch(offset) else ""
    return Capture(time, camera[:_MOST_CAMERA_CHARACTERS] or None)


def _text(value: object) -> str:
    return value.partition("\0")[0].strip() if isinstance(value, str) else ""
