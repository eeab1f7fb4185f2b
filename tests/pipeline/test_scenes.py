import io
import json

import numpy as np
import pytest
from PIL import Image

import thenar
from conftest import (
    BACK,
    OTHER_HAND,
    PALM,
    SAME_HAND,
    SAME_PHOTO,
    STRANGER,
    side_by_side,
    write_video,
)


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    side_by_side(PALM, BACK, STRANGER).save(path := tmp_path_factory.mktemp("crowd") / "crowd.png")
    return path


def test_several_palms_are_all_found_and_never_chosen_silently(crowd):
    hands = thenar.embed_all(crowd)
    assert [hand.surface for hand in hands] == ["palm", "back", "palm"]
    assert np.diag(thenar.score_matrix(hands, [PALM, BACK, STRANGER])).min() > SAME_PHOTO
    with pytest.raises(
        thenar.SeveralHandsError, match=r"3 hands.*0: right.*1: left back"
    ) as raised:
        thenar.embed(crowd)
    assert raised.value.hands == hands == next(thenar.embed_many([crowd])).templates
    assert thenar.embed(crowd, hand=1) == thenar.embed(crowd, surface="back") == hands[1]
    with pytest.raises(thenar.SeveralHandsError):
        thenar.embed(crowd, box=(0, 0, 1440, 480))
    with pytest.raises(thenar.ArgumentError, match="from 0 to 2"):
        thenar.embed(crowd, hand=3)


def test_small_hands_in_a_large_jpeg_are_sampled_in_full(picture):
    scene = Image.new("RGB", (4000, 3000), picture.getpixel((0, 0)))
    scene.paste(picture.resize((200, 200)), (300, 2500))
    scene.paste(Image.open(OTHER_HAND).resize((84, 84)).rotate(180), (3700, 100))
    scene.save(file := io.BytesIO(), "JPEG", quality=95)
    larger, smaller = thenar.embed_all(file.getvalue())
    assert (larger.side, smaller.side) == ("right", "left")
    in_full = thenar.embed(Image.open(file), keypoints=larger.keypoints)
    assert thenar.match(larger, in_full).score > 0.99


def test_a_small_hand_in_front_of_a_large_one_is_not_taken_for_its_finger(picture, template):
    scene = picture.resize((2400, 2400))
    x, y = (template.keypoints[29] * 5).astype(int) - (100, -150)
    scene.paste(Image.open(OTHER_HAND).resize((200, 200)), (x, y))
    assert {hand.side for hand in thenar.embed_all(scene)} == {"left", "right"}


def test_the_command_lists_and_draws_them(crowd, run, tmp_path):
    status, out, _ = run("embed", crowd, "--draw", tmp_path / "out.jpg", "--json")
    assert (status, len(json.loads(out)["hands"])) == (0, 3)
    assert Image.open(tmp_path / "out.jpg").size == (1440, 480)
    assert run("embed", crowd, "-o", tmp_path / "a.thenar")[0] == run("match", crowd, PALM)[0] == 3
    assert not (tmp_path / "a.thenar").exists()
    assert json.loads(run("match", crowd, PALM, "--hand-a", 0, "--json")[1])["score"] > SAME_PHOTO


def film():
    """At ten frames a second: nothing, one hand, then a cut to a stranger in the same place."""
    shots = [Image.new("RGB", (480, 480)), Image.open(PALM), Image.open(STRANGER)]
    return [shot.rotate(n) for shot in shots for n in range(10)]


@pytest.mark.parametrize("name", ["a.mp4", "a.mov", "a.mkv", "a.avi"])
def test_each_hand_is_followed(tmp_path, name):
    video = thenar.embed_video(write_video(tmp_path / name, film()))
    assert (video.problem, video.seconds) == (None, pytest.approx(3))
    assert np.allclose([(t.start, t.end) for t in video.tracks], [(1, 1.8), (2, 2.8)])
    for track, photo in zip(video.tracks, (PALM, STRANGER), strict=True):
        assert len(track.templates) == 3
        assert all(track.start <= t.timestamp <= track.end for t in track.templates)
        assert thenar.match(track.templates[0], photo).score > 0.4
    assert next(thenar.embed_many([tmp_path / name])).templates == video.templates


def test_rotation_metadata_is_honoured(tmp_path, picture, template):
    path = write_video(tmp_path / "a.mp4", [picture.rotate(90)] * 2)
    data = bytearray(path.read_bytes())
    matrix = data.index(b"tkhd") + 44
    data[matrix : matrix + 20] = np.array([0, 1 << 16, 0, -1 << 16, 0], ">i4").tobytes()
    path.write_bytes(data)
    np.testing.assert_allclose(thenar.embed_video(path).templates[0].box, template.box, atol=12)


@pytest.mark.parametrize("name", ["a.mkv", "a.avi"])
def test_a_video_that_breaks_off_gives_what_was_read(tmp_path, name):
    path = write_video(tmp_path / name, film())
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    video, (outcome,) = thenar.embed_video(path), thenar.embed_many([path])
    assert video.tracks and "breaks off" in video.problem
    assert outcome.templates and "breaks off" in str(outcome.error)


def test_what_is_not_a_video_is_never_given_to_ffmpeg(tmp_path):
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile a.avi\n")
    write_video(tmp_path / "a.avi", film())
    with pytest.raises(thenar.ImageError, match="not an MP4"):
        thenar.embed_video(tmp_path / "list.mp4")
    with pytest.raises(thenar.ImageError, match="it is a video"):
        thenar.embed(tmp_path / "a.avi")


def test_the_commands_take_a_video(tmp_path, run):
    path = write_video(tmp_path / "a.mp4", film())
    hands = json.loads(run("embed", path, "--json", "--draw", tmp_path / "out.png")[1])["hands"]
    assert [int(hand["timestamp"]) for hand in hands] == [1, 2]
    assert run("match", path, SAME_HAND, "--hand-a", 0, "--report", tmp_path / "r.html")[0] == 0
    assert "No picture" not in (tmp_path / "r.html").read_text()
