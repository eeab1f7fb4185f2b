import json
import shutil

import pytest
from PIL import Image

import thenar
from conftest import OTHER_HAND, PALM, SAME_HAND, STRANGER, side_by_side, write_video


def gallery_of(run, folder, *files):
    """The option that names a new gallery of these files."""
    folder.mkdir()
    for file in files:
        shutil.copy(file, folder)
    option = "--gallery", folder.with_suffix(".db")
    assert run("index", folder, *option)[0] == 0
    return option


def test_several_references_search_several_galleries(run, tmp_path, template):
    first = gallery_of(run, tmp_path / "first", STRANGER)
    second = gallery_of(run, tmp_path / "second", SAME_HAND)
    (suspect := tmp_path / "suspect").mkdir()
    (suspect / "saved.thenar").write_bytes(template.to_bytes())
    (suspect / "notes.txt").write_text("no picture", encoding="utf-8")
    outputs = "--json", "--report", tmp_path / "hits.html"
    status, printed, error = run("search", OTHER_HAND, suspect, *first, *second, *outputs)
    result = json.loads(printed)
    best = result["candidates"][0]
    assert (status, result["searched"], len(result["references"])) == (0, 2, 2)
    assert best["source"].endswith(SAME_HAND.name) and best["reference"] == 1
    assert best["score"] == pytest.approx(thenar.match(PALM, SAME_HAND).score, abs=1e-4)
    assert "notes.txt" in error and b"notes.txt" in (tmp_path / "hits.html").read_bytes()


def test_a_hint_that_chooses_a_hand_needs_one_reference(run, tmp_path):
    gallery = gallery_of(run, tmp_path / "phone", SAME_HAND)
    side_by_side(STRANGER, PALM).save(both := tmp_path / "both.png")
    assert run("search", both, *gallery)[0] == 3
    assert SAME_HAND.name in run("search", both, "--hand", 1, *gallery)[1]
    status, _, error = run("search", both, PALM, "--hand", 1, *gallery)
    assert status == 1 and "thenar embed" in error


def test_a_later_page_a_frame_and_a_cut_off_file_are_pictured(run, tmp_path):
    hand, blank = Image.open(SAME_HAND), Image.new("RGB", (480, 480))
    blank.save(pages := tmp_path / "pages.tif", save_all=True, append_images=[hand])
    video = write_video(tmp_path / "clip.avi", [blank] * 4 + [hand] * 6)
    (cut := tmp_path / "cut.jpg").write_bytes(PALM.read_bytes()[:-600])
    gallery = gallery_of(run, tmp_path / "phone", pages, video, cut)
    (warning,) = thenar.embed(cut).warnings

    _, printed, error = run("search", PALM, *gallery, "--report", tmp_path / "hits.html")
    page = (tmp_path / "hits.html").read_text(encoding="utf-8")
    assert printed.count("clip.avi") == 1 and "picture 1" in printed
    assert page.count('<img class="crop"') == 4 and "No picture" not in page
    assert warning in error and f'<div class="warning">{warning}' in page
