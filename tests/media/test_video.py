from fractions import Fraction

import pytest
from PIL import Image, ImageOps

from made_files import difference, noise, read_all, video_of
from thenar.media.pictures import load_picture

FIRST, SECOND = noise(1), noise(2)
FILM = [noise(seed) for seed in range(100)]
CODECS = {
    "mp4": "mpeg4",
    "mov": "mpeg4",
    "matroska": "mpeg4",
    "webm": "libvpx",
    "avi": "mpeg4",
    "asf": "wmv2",
    "flv": "flv",
    "mpegts": "mpeg2video",
    "vob": "mpeg2video",
    "mxf": "mpeg2video",
    "rm": "rv20",
    "ivf": "libvpx",
    "h264": "libx264",
    "m4v": "mpeg4",
}


@pytest.mark.parametrize("kind", CODECS)
def test_each_container_is_told_by_content(tmp_path, kind):
    (path := tmp_path / "a.txt").write_bytes(video_of(kind, [FIRST] * 12, codec=CODECS[kind]))
    photos, errors = read_all(path)
    assert not errors and [p.timestamp for p in photos] == pytest.approx([0, 0.2, 0.4], abs=0.05)
    assert difference(photos[-1], FIRST) < 8


@pytest.mark.parametrize("kind", ["mp4", "matroska", "mpegts"])
@pytest.mark.parametrize(("aspect", "size"), [((4, 3), (85, 48)), ((3, 4), (64, 64))])
def test_pixels_are_made_square(kind, aspect, size):
    data = video_of(kind, [FIRST] * 9, codec="libx264", aspect=Fraction(*aspect))
    assert read_all(data)[0][0].size == size


@pytest.mark.parametrize("kind", ["mp4", "matroska"])
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_turned_and_mirrored_as_a_player_would(kind, degrees, mirrored):
    shown = FIRST.rotate(degrees, Image.Resampling.NEAREST, expand=True)
    shown = ImageOps.mirror(shown) if mirrored else shown
    photos, _ = read_all(video_of(kind, [FIRST] * 2, rotation=(degrees, mirrored)))
    assert difference(photos[0], shown) < 8


@pytest.mark.parametrize("kind", ["mp4", "matroska", "avi"])
def test_a_second_stream(kind):
    data = video_of(kind, [FIRST] * 10, [SECOND] * 10)
    photos, errors = read_all(data)
    assert not errors and [(p.picture, p.clip) for p in photos] == [(0, 0), (0, 0), (1, 1), (1, 1)]
    assert difference(photos[0], FIRST) < 8
    assert difference(load_picture(data, 1, photos[-1].timestamp), SECOND) < 8


@pytest.mark.parametrize("kind", ["mpegts", "asf"])
def test_a_second_stream_that_cannot_be_read_is_told_of(kind):
    photos, (error,) = read_all(video_of(kind, [FIRST] * 10, [SECOND] * 10, codec=CODECS[kind]))
    assert photos and error.kind == "unsupported" and "picture 1" in str(error)


@pytest.mark.parametrize("kind", ["mp4", "matroska", "avi", "asf", "mpegts"])
def test_sound_that_runs_longer_or_alone(kind):
    photos, errors = read_all(video_of(kind, [FIRST] * 10, codec=CODECS[kind], sound_seconds=3))
    assert photos and not errors
    photos, (error,) = read_all(video_of(kind, sound_seconds=1))
    assert not photos and error.kind == "unsupported" and "no picture" in str(error)


def test_a_trimmed_clip_is_whole():
    photos, errors = read_all(video_of("mp4", FILM[:50], times=range(-25, 25)))
    assert len(photos) == 5 and not errors


@pytest.mark.parametrize("kind", ["mp4", "matroska"])
def test_a_screen_recordings_pauses_are_no_loss(kind):
    times = [0, 1, 3, 30, 32, 36, 37, 80, 83, 84]
    assert not read_all(video_of(kind, FILM[:10], times=times))[1]


def long_video(kind):
    data = video_of(kind, FILM, codec="flv" if kind == "flv" else "libx264")
    if kind != "mp4":
        return data
    # A fragmented file has its headers first, as any must whose start is of use alone.
    return video_of(kind, FILM, codec="libx264", movflags="frag_keyframe+empty_moov")


@pytest.mark.parametrize("kind", ["mp4", "matroska", "avi", "asf", "flv"])
def test_a_cut_off_video_gives_its_start(kind):
    data = long_video(kind)
    photos, (error,) = read_all(data[: len(data) * 6 // 10])
    assert 5 < len(photos) < 15 and "breaks off after" in str(error)


def test_an_unfinished_download():
    data = long_video("matroska")
    photos, (error,) = read_all(data[: len(data) // 2].ljust(len(data), b"\0"))
    assert photos and "breaks off after" in str(error)


@pytest.mark.parametrize("kind", ["mp4", "matroska", "mpegts", "avi"])
def test_frames_lost_in_the_middle_are_told_of(kind):
    data = bytearray(video_of(kind, FILM, codec="libx264"))
    start, end = len(data) * 4 // 10, len(data) * 6 // 10
    data[start:end] = bytes(end - start)
    photos, errors = read_all(data)
    assert photos[-1].timestamp > 2.8 and "lacks" in str(errors[0])
