"""Pillow under another name, with settings of its own.

Pillow's size limit, its tolerance of cut-off files and its list of formats are process-wide, and
belong to the host program. Pillow imports its modules relatively, so a second copy can be loaded
beside the host's, and neither's settings reach the other.
"""

import importlib
import importlib.util
import logging
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import PIL
from numpy.typing import NDArray
from PIL import ExifTags, Image

from thenar.media.pixels import EXIF_TURNS, MAX_PIXELS, UPRIGHT, Turn

_STRICT_NAME = "_thenar_pillow"
_LENIENT_NAME = "_thenar_pillow_lenient"
_MAX_PROFILE_BYTES = 64 << 20
_ARRAY_MODES = ("L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16L", "I;16B", "I;16N")

_LOCK = threading.RLock()
_modules: dict[tuple[str, bool], Any] = {}


def pillow_module(name: str, *, lenient: bool = False) -> Any:
    """A module of our own Pillow, such as "Image" or "PngImagePlugin".

    Args:
        name: As under `PIL`.
        lenient: Whether to take the copy that decodes what it can of a cut-off file.
    """
    if (name, lenient) not in _modules:
        with _LOCK:
            package = _LENIENT_NAME if lenient else _STRICT_NAME
            if package not in sys.modules:
                _load_copy(package, lenient)
            module: Any = importlib.import_module(f"{package}.{name}")
            if name == "PngImagePlugin":
                module.MAX_TEXT_CHUNK = _MAX_PROFILE_BYTES
            _modules[name, lenient] = module
    return _modules[name, lenient]


def array_of(image: Image.Image) -> NDArray[Any]:
    """Decodes an image to grey or RGB, with alpha if it has any transparency."""
    image.load()
    if image.mode.startswith("I") or image.mode == "F":
        return np.asarray(image)
    if image.has_transparency_data:
        return np.asarray(image if image.mode in ("LA", "RGBA") else image.convert("RGBA"))
    return np.asarray(image if image.mode in _ARRAY_MODES else image.convert("RGB"))


def turn_of(image: Image.Image) -> Turn:
    """What its metadata says makes it upright. Damaged metadata says nothing."""
    with suppress(Exception), quiet():
        return EXIF_TURNS[image.getexif()[ExifTags.Base.Orientation]]
    return UPRIGHT


@contextmanager
def quiet() -> Iterator[None]:
    """Pillow warns of damaged metadata, which the pixels do not need."""
    with _LOCK, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=rf"PIL\.|{_STRICT_NAME}")
        yield


def _load_copy(package: str, lenient: bool) -> None:
    spec = importlib.util.spec_from_file_location(
        package, PIL.__file__, submodule_search_locations=list(PIL.__path__)
    )
    assert spec and spec.loader
    sys.modules[package] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[package])
    # Its complaints would go to standard error, and they reach the caller as errors anyway.
    logging.getLogger(package).addHandler(logging.NullHandler())
    image: Any = importlib.import_module(f"{package}.Image")
    image_file: Any = importlib.import_module(f"{package}.ImageFile")
    # We check sizes before decoding. This guards what Pillow allocates while it reads headers.
    image.MAX_IMAGE_PIXELS = MAX_PIXELS
    image_file.LOAD_TRUNCATED_IMAGES = lenient
