"""Further kinds of still, several pictures in a file, and cut-off files."""

import errno
import io
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageFile

import thenar
from conftest import SAME_PHOTO
from made_files import difference, dng_of, noise, read_all, saved, tiff_of, video_of
from thenar.media import formats
from thenar.media.capture import Capture, capture_of
from thenar.media.photo import load
from thenar.media.pictures import load_picture
from thenar.media.plain_jpeg import plain_jpeg

PAGES = [noise(seed) for seed in range(3)]


def exif_of(tags, details=()):
    exif = Image.Exif()
    exif.update(tags)
    if details:
        exif.get_ifd(0x8769).update(details)
    return exif.tobytes()


def test_jpeg_xl(picture):
    encoder = pytest.importorskip("pylibjxl")
    data = encoder.encode(np.asarray(picture), effort=1)
    assert difference(load(data), picture) < 3
    assert read_all(data[: len(data) // 2])[1][0].kind == "corrupt"


def test_raw_is_developed_from_the_mosaic(picture, template):
    assert thenar.match(dng_of(picture), template).score > SAME_PHOTO


def test_a_raw_file_is_never_read_from_its_thumbnail():
    tags = [(254, 4, [1]), (256, 4, [64]), (257, 4, [48]), (258, 3, [8, 8, 8]), (262, 3, [2])]
    tags += [(277, 3, [3]), (271, 2, b"Maker\0")]
    photos, (error,) = read_all(tiff_of(tags, PAGES[0].tobytes()))
    assert not photos and error.kind == "unsupported" and "RAW" in str(error)


def test_webp_in_tiff():
    tags = [(256, 4, [64]), (257, 4, [48]), (258, 3, [8, 8, 8]), (259, 3, [50001]), (262, 3, [2])]
    data = tiff_of([*tags, (277, 3, [3])], saved(PAGES[0], "WEBP", lossless=True))
    assert difference(load(data), PAGES[0]) == 0


@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_few_bits_in_a_16_bit_file(bits, suffix, mode):
    image = PAGES[0].convert(mode)
    deep = np.atleast_3d(np.asarray(image))[..., ::-1].astype(np.uint16) << (bits - 8)
    assert difference(load(cv2.imencode(suffix, deep)[1].tobytes()), image) == 0


def test_a_png_with_a_large_profile():
    assert difference(load(saved(PAGES[0], "PNG", icc_profile=bytes(3 << 20))), PAGES[0]) == 0


def test_the_hosts_pillow_settings_and_ours_stay_apart(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    for kind in ("JPEG", "PNG", "GIF", "TIFF", "WEBP"):
        assert load(saved(PAGES[0], kind)).size == (64, 48)
    data = saved(PAGES[0], "PNG")
    assert load(data[: len(data) * 3 // 4]).missing
    monkeypatch.undo()
    with pytest.raises(OSError, match="truncated"):
        Image.open(io.BytesIO(data[: len(data) * 3 // 4])).load()


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP", "AVIF", "TIFF", "MPO", "HEIF"])
def test_every_picture_is_read_and_can_be_read_again(kind):
    options = {} if kind == "HEIF" else {"save_all": True, "duration": 100}
    data = saved(PAGES[0], kind, append_images=PAGES[1:], **options)
    photos, errors = read_all(data)
    assert not errors and [photo.picture for photo in photos] == [0, 1, 2]
    is_animation = kind in ("GIF", "PNG", "WEBP", "AVIF")
    times = pytest.approx([0, 0.1, 0.2]) if is_animation else [None] * 3
    assert [photo.timestamp for photo in photos] == times
    for photo, page in zip(photos, PAGES, strict=True):
        assert difference(photo, page) < 8
        again = load_picture(data, photo.picture, photo.timestamp)
        assert np.array_equal(again.pixels, photo.pixels) and again.sha256 == photo.sha256
    assert np.array_equal(load(data).pixels, photos[0].pixels) and load(data).timestamp is None
    with pytest.raises(thenar.ImageError, match="has no picture 3"):
        load_picture(data, 3)


def test_the_primary_picture_of_a_burst_comes_first():
    data = saved(PAGES[0], "HEIF", append_images=PAGES[1:], primary_index=2)
    assert difference(load(data), PAGES[2]) < 8


@pytest.mark.parametrize("kind", ["JPEG", "HEIF"])
def test_a_motion_photos_clip(kind):
    clip = video_of("mp4", [PAGES[1]] * 10)
    wrapper = (len(clip) + 8).to_bytes(4, "big") + b"mpvd" if kind == "HEIF" else b""
    data = saved(PAGES[0], kind) + wrapper + clip
    photos, errors = read_all(data)
    assert not errors
    assert [(p.picture, p.timestamp) for p in photos] == [(0, None), (1, 0), (1, 0.2)]
    assert difference(load_picture(data, 1, 0.2), PAGES[1]) < 8
    assert plain_jpeg(data) is None


@pytest.mark.parametrize("kind", ["GIF", "PNG", "TIFF", "MPO"])
def test_pictures_that_are_cut_off_are_told_of(kind):
    data = saved(PAGES[0], kind, save_all=True, append_images=PAGES[1:])
    photos, errors = read_all(data[: len(data) * 6 // 10])
    assert difference(photos[0], PAGES[0]) < 8 and not photos[0].warnings
    assert errors and {error.kind for error in errors} == {"corrupt"}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
@pytest.mark.parametrize("ending", [b"", b"\xff\xd9", bytes(5000)], ids=["none", "marker", "zeros"])
def test_a_cut_off_jpeg_gives_what_it_has(picture, orientation, ending, capfd):
    data = saved(picture.resize((320, 240)), "JPEG", exif=exif_of({274: orientation}))
    check_the_gap(load(data[: len(data) * 2 // 3] + ending), load(data))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("kind", ["PNG", "GIF", "BMP", "TIFF", "PPM"])
def test_other_cut_off_stills_give_what_they_have(picture, kind):
    data = saved(picture.resize((160, 120)), kind)
    check_the_gap(load(data[: len(data) * 4 // 5]), load(data))


@pytest.mark.parametrize("filled", [False, True])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("WEBP", {}),
        ("AVIF", {"speed": 10, "autotiling": False, "max_threads": 1}),
        ("HEIF", {"tile_size": 128}),
    ],
)
def test_what_a_decoder_would_make_up_is_left_out(picture, kind, options, filled):
    data = saved(picture, kind, **options)
    cut = data[: len(data) * 4 // 5]
    check_the_gap(load(cut.ljust(len(data) * filled, b"\0")), load(data))


def test_a_heics_lost_tiles_are_told_of(picture):
    data = bytearray(saved(picture, "HEIF", tile_size=128))
    lost = slice(len(data) // 2, len(data) * 3 // 4)
    data[lost] = bytes(len(data[lost]))
    photo = load(data)
    assert photo.missing and "damaged" in photo.warnings[0]


def test_a_cut_off_animation_and_a_raw_file_that_ends_in_zeros_are_told_of(picture):
    data = saved(picture, "WEBP", save_all=True, append_images=[picture.rotate(90)])
    (first,), (error,) = read_all(data[:-2000].ljust(len(data), b"\0"))
    assert difference(first, picture) < 4 and "only its first frame" in str(error)
    assert "cut off" in load(dng_of(PAGES[0]) + bytes(1000)).warnings[0]


def test_zeros_that_pad_metadata_are_no_loss():
    exif = Image.Exif().tobytes() + bytes(2000)
    assert not load(saved(PAGES[0], "WEBP", exif=exif)).warnings
    assert not load(saved(PAGES[0], "HEIF", exif=exif)).warnings


def check_the_gap(cut, whole):
    x, y, width, height = cut.missing
    missing = np.zeros(cut.pixels.shape[:2], bool)
    missing[y : y + height, x : x + width] = True
    assert 0.1 < missing.mean() < 0.7 and "of the picture is missing" in cut.warnings[0]
    assert (cut.pixels[missing] == 255).all()
    assert np.abs(cut.pixels.astype(int) - whole.pixels)[~missing].max() < 12


def test_what_is_missing_is_not_scored(picture, template):
    data = saved(picture, "JPEG", quality=90)
    cut = thenar.embed(data[: len(data) * 3 // 4])
    assert "cut off" in cut.warnings[0]
    assert thenar.match(cut, template).overlap < thenar.match(data, template).overlap - 0.05


@pytest.mark.parametrize("options", [{}, {"progressive": True}])
def test_a_jpeg_that_lacks_only_its_end_is_whole(picture, options):
    data = saved(picture, "JPEG", **options)
    photo = load(data[:-2])
    assert photo.warnings and not photo.missing and difference(photo, picture) < 3
    assert plain_jpeg(data).size == picture.size and plain_jpeg(data[:-2]) is None


def test_a_lost_sector_is_told_of(picture):
    data = bytearray(saved(picture, "JPEG"))
    data[4096:4608] = bytes(512)
    assert "damaged" in load(data).warnings[0] and plain_jpeg(data) is None


def test_harmless_oddities_give_no_warning(picture):
    data = saved(picture, "JPEG")
    assert not load(data[:-2] + b"padding" * 9 + data[-2:] + b"trailer" + bytes(99)).warnings


@pytest.mark.parametrize(
    ("content", "kind", "reason"),
    [
        (b"Rar!\x1a\x07\x01\0" + bytes(99), "unsupported", "RAR"),
        (b"BMW service notes\n" * 9, "unsupported", "BMP"),
        (b"G" * 2000, "unsupported", "unknown"),
        (b"#EXTM3U\n#EXT-X-TARGETDURATION:1\na.ts\n", "unsupported", "playlist"),
        (b"\x89PNG\r\n\x1a\n" + zlib.compress(b"?" * 99), "corrupt", "damaged"),
    ],
    ids=["RAR", "text", "letters", "playlist", "PNG"],
)
def test_a_failure_has_its_kind(content, kind, reason):
    photos, (error,) = read_all(content)
    assert not photos and error.kind == kind and reason in str(error)


@pytest.mark.parametrize("failure", [OSError(errno.EIO, "Input/output error"), MemoryError()])
def test_a_failure_that_may_pass_is_not_blamed_on_the_file(monkeypatch, failure):
    def fail(file):
        raise failure

    monkeypatch.setattr(formats, "read_whole", fail)
    assert read_all(saved(PAGES[0], "JPEG"))[1][0].kind == "unreadable"


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "HEIF", "TIFF"])
def test_capture_time_and_camera(kind):
    exif = exif_of({271: "Maker", 272: "One"}, {36867: "2024:02:03 04:05:06", 36881: "+01:00"})
    expected = Capture("2024-02-03T04:05:06+01:00", "Maker One")
    assert capture_of(saved(PAGES[0], kind, exif=exif)) == expected
    assert capture_of(saved(PAGES[0], kind)) == capture_of(b"no picture") == Capture()
