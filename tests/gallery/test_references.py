import shutil

import pytest
from PIL import Image

import thenar
from conftest import OTHER_HAND, PALM, SAME_HAND, STRANGER, made_up, side_by_side, write_video


@pytest.fixture
def gallery(tmp_path):
    with thenar.Gallery(tmp_path / "case.db") as opened:
        yield opened


def test_each_reference_finds_its_own_hand(gallery):
    gallery.add_many((made_up(n), str(n), None) for n in range(700))
    found = gallery.search([made_up(5, slide=1), made_up(600, slide=1)], k=2)
    assert {(candidate.person, candidate.reference) for candidate in found} == {
        ("5", 0),
        ("600", 1),
    }
    for candidate in found:
        scores = thenar.score_matrix(found.references, [candidate.template])[:, 0]
        assert candidate.scores == pytest.approx(scores.tolist(), abs=1e-5)


def test_a_rate_allows_for_the_number_of_references(gallery, template):
    gallery.add(SAME_HAND)
    (alone,), (fused,) = gallery.search(template), gallery.search([template, OTHER_HAND])
    assert fused.false_match_rate.value > 1.5 * alone.false_match_rate.value
    assert gallery.search([template, template])[0].false_match_rate == alone.false_match_rate


def test_like_is_compared_with_like_and_counted(gallery):
    gallery.add_many((made_up(n, kind="palm" if n else "hand"), None, None) for n in range(3))
    found = gallery.search(made_up(0))
    assert (found.searched, found.searched_by_surface) == (1, {"palm": 1})
    assert "cropped palms of known side (2)" in found.warnings[0]
    both = gallery.search([made_up(0), made_up(1, kind="palm")])
    assert (both.searched, both.warnings, both[0].scores.count(None)) == (3, (), 1)


def test_a_folder_gives_its_usable_files(gallery, tmp_path):
    gallery.add(SAME_HAND, "ann")
    (folder := tmp_path / "suspect").mkdir()
    shutil.copy(PALM, folder)
    side_by_side(SAME_HAND, STRANGER).save(folder / "two.png")
    found = gallery.search(folder)
    assert len(found.references) == 1 and "two.png" in found.warnings[0]


def test_a_video_is_one_row_and_may_be_a_reference(gallery, tmp_path):
    clip = write_video(tmp_path / "clip.mp4", [Image.open(SAME_HAND)] * 6)
    thenar.index(clip, gallery)
    (row,) = gallery.search(PALM)
    assert len(gallery.search(PALM, every_frame=True)) == row.other_frames + 1 == len(gallery) > 1
    assert len(gallery.search(clip).references) > 1
    people = write_video(tmp_path / "two.mp4", [side_by_side(SAME_HAND, STRANGER)] * 2)
    with pytest.raises(thenar.SeveralHandsError):
        gallery.search(people)


def test_many_galleries_give_one_list_with_rates_for_their_total(gallery, tmp_path, template):
    gallery.add(STRANGER, "bo")
    gallery.add(OTHER_HAND, "ann")
    with thenar.Gallery(tmp_path / "b.db") as other, thenar.Gallery(tmp_path / "empty.db"):
        other.add(SAME_HAND, "ann")
    galleries = [gallery, tmp_path / "b.db", tmp_path / "empty.db", gallery.path]
    found = thenar.search_galleries(galleries, template, by_person=True)
    assert [(c.person, c.gallery) for c in found] == [
        ("ann", str(tmp_path / "b.db")),
        ("bo", str(gallery.path)),
    ]
    assert found[0].expected_false_candidates == 3 * found[0].false_match_rate.value
    assert found.searched == 3 and "empty.db" in found.warnings[0]
    with pytest.raises(thenar.GalleryError, match="typo"):
        thenar.search_galleries([gallery, tmp_path / "typo.db"], template)
