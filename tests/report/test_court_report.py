import html
import os
import re
import shlex
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base

import thenar
from conftest import OTHER_HAND, PALM, SAME_HAND, STRANGER, is_private, palm_crop, posix_only
from thenar.backends.region_pictures import aligned
from thenar.calibration.compare import Subject
from thenar.calibration.scales import shipped
from thenar.geometry.regions import PALM as PALM_REGION
from thenar.matching.explain import explain
from thenar.media.photo import load
from thenar.report import creases, pictures
from thenar.report.court import match_page
from thenar.report.record import Record
from thenar.support.labels import read_labels
from thenar.template.packing import with_origin, without_detail


@pytest.fixture
def report(run, tmp_path):
    def call(*arguments):
        status, _, error = run("match", *arguments, "--report", tmp_path / "match.html")
        assert status == 0, error
        return (tmp_path / "match.html").read_text(encoding="utf-8")

    return call


def unbent(rows=32, shift=(0, 0), **strengths):
    """A palm's layer that was only shifted, by so many of the aligned palm's pixels."""
    centres = (np.dstack(np.indices((rows, rows))[::-1]) + 0.5) * PALM_REGION.size[0] / rows
    parts = {"agreeing": np.zeros((rows, rows)), "differing": np.zeros((rows, rows))} | strengths
    return creases.Layer(
        PALM_REGION, centres + shift, compared=np.ones((rows, rows), bool), **parts
    )


def test_a_report_records_its_case_and_how_to_reproduce_it(report, run, template, tmp_path):
    exif = Image.Exif()
    exif[Base.Model] = "Model 7"
    exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] = "2026:03:04 14:30:00"
    Image.open(SAME_HAND).save(photo := tmp_path / "b.jpg", exif=exif, quality=95)
    options = "--case", "26/114", "--exhibit", "AB-3", "--examiner", "E 12", "--notes", "one\ntwo"
    text, result = report(PALM, photo, *options), thenar.match(PALM, photo)
    for fact in ("26/114", "AB-3", "E 12", "Model 7"):
        assert f"<td>{fact}</td>" in text
    facts = template.source_sha256, template.model_id, thenar.__version__, f"{result.score:.3f}"
    for fact in (*facts, "2026-03-04T14:30:00", "one<br>two", "cpu, int8", "Signature"):
        assert fact in text
    assert result.false_match_rate.population in html.unescape(text)
    assert "<script" not in text and "<svg" in text and is_private(tmp_path / "match.html")

    line = html.unescape(re.search("<code>(thenar .*)</code>", text)[1])
    command = shlex.split(line.replace(os.sep, "/"))
    assert run(*command[1:])[0] == 1, "a report is never overwritten"
    (tmp_path / "match.html").unlink()
    assert f"{result.score:.3f}" in run(*command[1:])[1]


@posix_only
def test_no_control_character_reaches_a_report_raw(report, tmp_path):
    photo = shutil.copy(SAME_HAND, tmp_path / "holiday\u202egpj.exe\x1b[2J.jpg")
    text = report(PALM, photo)
    assert "holiday\\u202egpj.exe\\x1b[2J.jpg" in text
    assert "\u202e" not in text and "\x1b" not in text


def test_a_templates_warnings_are_shown_and_a_missing_photo_is_explained(template):
    warned = with_origin(template, warnings=("the file is cut off",))
    result = thenar.match(template, warned)
    text = match_page(Subject(template, STRANGER), Subject(warned), result, Record("", "")).decode()
    assert "Warning for B: the file is cut off" in text and "<img" in text
    assert "not the file that the template was made from" in text
    assert "only its template was given" in text and 'alt="Hand' not in text


@pytest.mark.parametrize("method", ["cosine", "nmrt"])
def test_no_creases_are_drawn_for_a_method_that_did_not_score_them(report, method):
    text = report(PALM, SAME_HAND, "--method", method)
    assert "with its creases" not in text and f"The method {method} gives no map" in text


def test_cropped_palms_have_no_digits_page(report, tmp_path):
    for name, path in (("a.png", PALM), ("b.png", SAME_HAND)):
        palm_crop(path).save(tmp_path / name)
    text = report(tmp_path / "a.png", tmp_path / "b.png", "--palm")
    assert "The palms, registered" in text and "The digits" not in text


@pytest.mark.parametrize("path", [PALM, OTHER_HAND])
def test_a_registered_palm_is_the_aligned_one_moved_by_the_matchers_points(path):
    template = thenar.embed(path)
    reference = aligned(path, template)[0].astype(float)
    moved = creases.registered(load(path), template, unbent(shift=(4, -6)), 128)

    def difference(down, right):
        return np.abs(np.roll(reference, (-down, -right), (0, 1)) - moved)[8:-8, 8:-8].mean()

    shifts = [(down, right) for down in range(-8, 9) for right in range(-8, 9)]
    assert min(shifts, key=lambda shift: difference(*shift)) == (-6, 4)


def test_a_registered_palm_keeps_detail_that_the_matcher_never_saw(template):
    """Stripes two pixels wide, in a photo four times the size, are far finer than 128 can hold."""
    stripes = np.zeros((1920, 1920, 3), np.uint8)
    stripes[np.arange(1920) % 4 < 2] = 255
    enlarged = thenar.embed(cv2.resize(np.asarray(Image.open(PALM)), (1920, 1920)))
    assert creases.registered(load(stripes), enlarged, unbent(), 1024).std() > 80


def test_creases_are_drawn_where_the_matcher_puts_them():
    agreeing, differing = np.zeros((2, 32, 32))
    agreeing[8], differing[24] = 1, 1
    grey = np.full((256, 256, 3), 128, np.uint8)
    drawing = creases.with_creases(grey, unbent(agreeing=agreeing, differing=differing)).astype(int)
    blueness = (drawing[..., 2] - drawing[..., 0]).mean(axis=1)
    assert blueness[68] > 100 and blueness[196] < -100 and blueness[132] == 0


def agreeing_share(a, b):
    ours, _ = creases.layers(explain(thenar.embed(a), thenar.embed(b))[0])
    return ours.agreeing.sum() / (ours.agreeing + ours.differing).sum()


def test_one_hands_creases_mostly_agree_and_a_strangers_mostly_differ():
    itself, same, stranger = (agreeing_share(PALM, path) for path in (PALM, SAME_HAND, STRANGER))
    assert itself > 0.95 > same > 0.5 > stranger


def test_real_strangers_are_not_drawn_as_alike(data):
    photos = [*{label.person: label.path for label in read_labels(data / "eval" / "rig")}.values()]
    assert max(map(agreeing_share, photos[:6], photos[1:])) < 0.4


def test_a_report_draws_the_creases_that_an_earlier_calibration_scored(template):
    coarse_only = {name: s for name, s in shipped().scales.items() if not name.endswith("fine")}
    earlier = replace(shipped(), scales=coarse_only)
    other = thenar.embed(SAME_HAND)

    def pictures_of(a, b, calibration):
        result = thenar.match(a, b, calibration=calibration)
        record = Record("", "", calibration=calibration)
        page = match_page(Subject(a, PALM), Subject(b, SAME_HAND), result, record)
        return re.findall(b'src="(.*?)"', page)

    drawn = pictures_of(template, other, earlier)
    assert drawn == pictures_of(without_detail(template), without_detail(other), None)
    assert drawn != pictures_of(template, other, None)


def test_a_crop_shows_the_hand_and_not_what_is_around_it(template):
    crop = pictures.hand_crop(load(PALM), template, 200)
    assert (crop[[0, 0, -1, -1], [0, -1, 0, -1]] == pictures.BLANK).all()
    assert not (crop[90:130, 80:120] == pictures.BLANK).all(axis=-1).any()


@pytest.mark.parametrize("name", ["hits.csv", "hits.JSONL", "hits.jsonld", "report.pdf"])
def test_a_report_may_not_be_named_as_another_format(run, tmp_path, capsys, name):
    with pytest.raises(SystemExit, match="2"):
        run("match", PALM, SAME_HAND, "--report", tmp_path / name)
    assert "a report is HTML" in capsys.readouterr().err and not [*tmp_path.iterdir()]


def test_backs_have_their_own_wording(monkeypatch):
    a, b = thenar.embed(PALM), thenar.embed(SAME_HAND)
    monkeypatch.setattr(thenar.Template, "surface", "back")
    page = match_page(Subject(a, PALM), Subject(b, SAME_HAND), thenar.match(a, b), Record("", ""))
    for words in (b"back of a right hand", b"The backs, registered", b"<th>Back</th>", b"knuckle"):
        assert words in page
    assert b"right palm" not in page and b"<th>Palm</th>" not in page
