import hashlib
import io
import os
import struct
import warnings
import zlib

import numpy as np
import pytest
from PIL import Image

import thenar
from conftest import PALM, SAME_PHOTO, posix_only
from made_files import difference, saved
from thenar.media.photo import load

T = Image.Transpose
# How a camera stores an upright picture under each EXIF orientation.
STORED = {
    2: T.FLIP_LEFT_RIGHT,
    3: T.ROTATE_180,
    4: T.FLIP_TOP_BOTTOM,
    5: T.TRANSPOSE,
    6: T.ROTATE_90,
    7: T.TRANSVERSE,
    8: T.ROTATE_270,
}
FORMATS = ["JPEG", "PNG", "WEBP", "HEIF", "TIFF", "BMP", "GIF", "AVIF", "JPEG2000", "PPM"]


@pytest.mark.parametrize(
    ("mode", "kind", "options"),
    [
        *(("RGB", kind, {}) for kind in FORMATS),
        ("RGB", "JPEG", {"progressive": True}),
        ("RGB", "TIFF", {"compression": "tiff_lzw"}),
        ("CMYK", "JPEG", {"quality": 90}),
        ("CMYK", "TIFF", {}),
        ("L", "JPEG", {}),
        ("LA", "PNG", {}),
        ("RGBA", "PNG", {}),
        ("RGBA", "WEBP", {}),
    ],
)
def test_each_format_gives_the_same_hand(picture, template, tmp_path, mode, kind, options):
    path = tmp_path / "wrong extension, ü 手.txt"
    path.write_bytes(saved(picture.convert(mode), kind, **options))
    assert difference(load(path), picture.convert(mode)) < 3
    assert thenar.match(path, template).score > SAME_PHOTO


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once(picture, kind, orientation):
    upright = picture.resize((96, 64))
    exif = Image.Exif()
    exif[274] = orientation
    stored = upright.transpose(STORED[orientation]) if orientation > 1 else upright
    data = saved(stored, kind, exif=exif.tobytes())
    assert load(data).size == upright.size
    assert difference(load(data), upright) < 6
    if kind != "HEIF":
        assert np.array_equal(load(Image.open(io.BytesIO(data))).pixels, load(data).pixels)


def test_path_bytes_array_and_pil_agree(picture, template):
    assert thenar.embed(PALM.read_bytes()) == thenar.embed(str(PALM)) == template
    assert template.source_sha256 == hashlib.sha256(PALM.read_bytes()).hexdigest()
    backwards = np.asarray(picture)[..., ::-1].copy()[..., ::-1]
    for source in (picture, np.asarray(picture), backwards):
        other = thenar.embed(source)
        assert np.array_equal(other.keypoints, template.keypoints)
        assert other.source_sha256 == hashlib.sha256(picture.tobytes()).hexdigest()
        assert thenar.match(other, template).score == pytest.approx(1)


def test_sixteen_bits_are_scaled_and_not_clipped(picture):
    deep = np.asarray(picture.convert("L")).astype(np.uint16) * 257
    image = Image.fromarray(deep)
    for source in (deep, image, saved(image, "PNG"), saved(image, "TIFF")):
        assert difference(load(source), picture.convert("L")) == 0


def test_what_is_transparent_does_not_show(picture):
    hidden = picture.copy()
    hidden.putalpha(0)
    assert (load(saved(hidden, "PNG")).pixels == 255).all()
    assert (load(saved(Image.new("P", (8, 8), 0), "PNG", transparency=0)).pixels == 255).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("exif", [b"rubbish!", b"II*\0\x08\0\0\0\x09\0cut short"])
def test_damaged_metadata_does_not_matter(picture, exif):
    assert difference(load(saved(picture, "JPEG", exif=b"Exif\0\0" + exif)), picture) < 3


@posix_only
def test_a_file_name_need_not_be_text(tmp_path, template):
    path = tmp_path / os.fsdecode(b"\xff\n.jpg")
    path.write_bytes(PALM.read_bytes())
    assert thenar.embed(path) == template


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", FORMATS)
def test_a_file_cut_off_in_its_header_is_refused_quietly(picture, kind, capfd):
    data = saved(picture, kind)
    capfd.readouterr()  # An encoder may have printed.
    for length in (10, 40):
        with pytest.raises(thenar.ImageError):
            load(data[:length])
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (b"", "empty"),
        (b"%PDF-1.7 and so on", "a container .PDF."),
        ("no such file.jpg", "cannot read 'no such file.jpg'"),
        ("nul\0.jpg", "null"),
        (".", "not a regular file"),
        (None, "not NoneType"),
        (np.zeros((3, 70, 70), np.uint8), "rows x columns"),
        (np.zeros((70, 70, 3)), "uint8"),
        (np.zeros((0, 70, 3), np.uint8), "pixels"),
    ],
)
def test_what_is_not_an_image_is_named(source, reason):
    with pytest.raises(thenar.ImageError, match=reason):
        thenar.embed(source)


def test_too_many_pixels_are_refused_from_the_header():
    data = bytearray(saved(Image.new("L", (1, 1)), "PNG"))
    data[16:24] = struct.pack(">II", 20_000, 14_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(thenar.ImageError, match="20000 x 14000"):
        load(data)


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
def test_a_hundred_megapixels_need_no_warning(picture, template, kind):
    data = saved(picture.convert("L").resize((10_000, 10_000), Image.Resampling.BILINEAR), kind)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        large = thenar.embed(data)
    assert thenar.match(large, template).score > SAME_PHOTO
    np.testing.assert_allclose(large.keypoints / 10_000, template.keypoints / 480, atol=0.03)
