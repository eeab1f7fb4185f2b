"""Changed files give pictures or ImageErrors, and never a failure that looks as if it may pass."""

import functools
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from made_files import dng_of, noise, read_all, saved, seven_zipped, tarred, video_of, zipped
from thenar.media.capture import capture_of
from thenar.media.containers.unpacking import unpack

PAGES = [noise(seed, (32, 32)) for seed in range(2)]
FILES = {"a.png": saved(PAGES[0], "PNG"), "b/c.jpg": saved(PAGES[1], "JPEG")}


def animation(kind):
    return saved(PAGES[0], kind, save_all=True, append_images=PAGES[1:])


MEDIA = {
    **{kind: functools.partial(saved, PAGES[0], kind) for kind in ("BMP", "HEIF", "JPEG2000")},
    **{
        kind: functools.partial(animation, kind)
        for kind in ("MPO", "PNG", "GIF", "WEBP", "TIFF", "AVIF")
    },
    **{
        kind: functools.partial(video_of, kind, PAGES, PAGES)
        for kind in ("mp4", "matroska", "avi", "asf", "mpegts")
    },
    "DNG": lambda: dng_of(PAGES[0]),
    "JPEG XL": lambda: pytest.importorskip("pylibjxl").encode(np.asarray(PAGES[0]), effort=1),
}
CONTAINERS = {
    "ZIP": lambda: zipped(FILES),
    "ZIP with bzip2": lambda: zipped(FILES, zipfile.ZIP_BZIP2),
    "TAR": lambda: tarred(FILES).rstrip(b"\0"),
    "TGZ": lambda: tarred(FILES, "gz"),
    "7z": lambda: seven_zipped(FILES),
    "PDF": lambda: animation("PDF"),
}
# Headers are at both ends.
CHANGES = st.dictionaries(st.integers(-300, 700), st.integers(0, 255), max_size=4)
LENGTHS = st.none() | st.integers(0, 3000)


@functools.cache
def original(kind):
    return (MEDIA | CONTAINERS)[kind]()


def changed(kind, changes, length):
    data = bytearray(original(kind))
    for place, value in changes.items():
        data[place % len(data)] = value
    return bytes(data[:length])


@pytest.mark.parametrize("kind", MEDIA)
@settings(max_examples=20)
@given(CHANGES, LENGTHS)
def test_a_changed_picture(kind, changes, length):
    data = changed(kind, changes, length)
    photos, errors = read_all(data)
    assert photos or errors
    assert all(photo.pixels.shape[2] == 3 and photo.pixels.dtype == np.uint8 for photo in photos)
    assert "unreadable" not in [error.kind for error in errors]
    capture_of(data)


@pytest.mark.parametrize("kind", CONTAINERS)
@settings(max_examples=40)
@given(CHANGES, LENGTHS)
def test_a_changed_container(tmp_path_factory, kind, changes, length):
    (folder := tmp_path_factory.getbasetemp() / "changed").mkdir(exist_ok=True)
    (path := folder / "box").write_bytes(changed(kind, changes, length))
    found = list(unpack(str(path), folder))
    assert found[-1].source == str(path)
    assert "unreadable" not in [item.error.kind for item in found if item.error]
