import json
import shutil
import zipfile

import pytest
from PIL import Image

import thenar
from conftest import (
    PALM,
    SAME_HAND,
    STRANGER,
    made_up,
    palm_crop,
    side_by_side,
    write_video,
)
from old_galleries import killed_case as killed_case
from old_galleries import old_case as old_case
from thenar.gallery import records, templates
from thenar.indexing.upgrading import upgrade
from thenar.template.encoding import CHECKSUM_BYTES, sealed

EARLIER_MODEL = "ab" * 16


def age(gallery):
    """As if another model of the same family had made all that it holds."""
    with records.editing(gallery.database) as editor:
        editor.db.execute("UPDATE ledger SET reader = 'earlier'")
        for row in records.select(editor.db, "1"):
            old = templates.of_record(editor.db, row.id)
            data = old.to_bytes()[:-CHECKSUM_BYTES]
            data = data.replace(bytes.fromhex(old.model_id), bytes.fromhex(EARLIER_MODEL), 1)
            editor.replace_template(row.id, thenar.Template.from_bytes(sealed(data)))


def named(gallery):
    return [(hand.id, hand.person, hand.source) for hand in gallery.hands()]


def test_a_gallery_of_the_last_release_loses_no_hand(old_case, run, template):
    (old_case / "photos" / "bo" / "b.jpg").unlink()
    (old_case / "photos" / "ann" / "a.jpg").write_bytes(STRANGER.read_bytes())
    status, out, _ = run("upgrade", "--gallery", old_case / "case.db", "--json")
    kept = [(hand["person"], hand["reason"]) for hand in json.loads(out)["kept"]]
    with thenar.Gallery(old_case / "case.db") as gallery:
        hands = list(gallery.hands())
        assert status == 0 and [hand.person for hand in hands[:4]] == ["ann", "ann", "bo", "cy"]
        outdated = [hand.person for hand in hands if hand.template.model_id != template.model_id]
        assert kept == [(person, "its file is gone") for person in outdated]
        assert set(outdated) <= {"bo"} and hands[0].md5
        assert len(list(gallery.ledger())) == 6 and gallery.check().problems == ()
        assert {found.person for found in gallery.search(template, k=2)} == {"ann", "cy"}


def test_every_kind_of_record_is_upgraded_or_listed(tmp_path, template):
    (folder := tmp_path / "disk" / "ann").mkdir(parents=True)
    write_video(folder / "clip.mp4", [Image.open(SAME_HAND)] * 4)
    for name, photo in {"a.jpg": PALM, "changed.jpg": STRANGER}.items():
        shutil.copy(photo, folder / name)
    with zipfile.ZipFile(folder / "phone.zip", "w") as archive:
        archive.writestr("b.jpg", SAME_HAND.read_bytes())
    palm_crop(PALM).save(tmp_path / "crop.png")
    with thenar.Gallery(tmp_path / "g.db") as gallery:
        thenar.index(folder.parent, gallery, people="folders")
        gallery.add(thenar.embed_palm(tmp_path / "crop.png"), "bo", tmp_path / "crop.png")
        gallery.add(thenar.embed(Image.open(PALM)), "cy")
        age(gallery)
        (folder / "changed.jpg").write_bytes(PALM.read_bytes() + b"changed")
        before, report = named(gallery), upgrade(gallery)
        reasons = [hand.reason for hand in report.kept]
        assert reasons == ["its file has changed", "it was added with no file"]
        assert (named(gallery), report.upgraded, report.added) == (before, len(before) - 2, 0)
        assert sum(hand.template.model_id == EARLIER_MODEL for hand in gallery.hands()) == 2
        assert upgrade(gallery).current == len(before) - 2


def test_it_finds_what_was_missed_and_brings_back_nothing_erased(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    side_by_side(SAME_HAND, STRANGER).save(folder / "two.png")
    shutil.copy(PALM, folder / "missed.jpg")
    with thenar.Gallery(tmp_path / "g.db") as gallery:
        thenar.index(folder, gallery)
        gallery.add(thenar.embed(folder / "two.png", hand=0), "ann")
        gallery.erase("ann")
        with records.editing(gallery.database) as editor:
            editor.remove(1)
            editor.db.execute("UPDATE ledger SET outcome = 'no hand', hands = 0 WHERE id = 1")
        age(gallery)
        report = upgrade(gallery)
        assert (report.upgraded, report.added, len(gallery)) == (1, 1, 2)
        assert next(gallery.ledger()).outcome == "hands"


def test_another_family_is_refused(tmp_path):
    with thenar.Gallery(tmp_path / "g.db") as gallery:
        gallery.add(made_up(0))
        with pytest.raises(thenar.ModelMismatchError, match="new gallery"):
            upgrade(gallery)
