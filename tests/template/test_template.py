import json
import struct
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import thenar
from thenar import Template
from thenar.report import plain
from thenar.template.packing import pack, with_origin
from thenar.template.value import Maps, unpack


def resealed(data, place, value):
    content = bytearray(data[:-4])
    content[place] = value
    return bytes(content) + struct.pack("<I", zlib.crc32(content))


def test_bytes_round_trip(template):
    data = template.to_bytes()
    assert len(data) <= 24_000
    assert {Template.from_bytes(data), Template.from_bytes(bytearray(data))} == {template}
    assert template.model_id == thenar.Recognizer().model_id
    assert template.regions == ("palm", "little", "ring", "middle", "index", "thumb")


def test_templates_stored_in_format_1_open_and_score_as_they_did():
    stored = sorted((Path(__file__).parents[1] / "stored").glob("format1_*"))
    a, b = (Template.from_bytes(path.read_bytes()) for path in stored)
    assert (a.side, a.model_id) == ("right", "39f9eec704ae8a581044d6c5fb966c98")
    assert thenar.match(a, b).score == pytest.approx(0.5769, abs=1e-3)


def test_formats_1_and_2_of_one_model_match_each_other():
    old = Template.from_bytes(
        (Path(__file__).parents[1] / "stored" / "format1_a.thenar").read_bytes()
    )
    names = ("kind", "side", "box", "blur", "keypoints", "model_id", "source_sha256")
    maps = [Maps(*(part[0] for part in maps)) for maps in unpack([old])]
    new = pack(maps, **{name: getattr(old, name) for name in names})
    assert (old.timestamp, old.quality) == (None, pytest.approx(new.quality))
    assert thenar.score_matrix([old, new], [old, new]).min() > 0.99
    with pytest.raises(thenar.ModelMismatchError, match="no opposite-hand descriptor"):
        thenar.match(old, old, hands="opposite")


@given(st.data())
def test_changed_bytes_with_a_good_checksum_are_refused_or_usable(template, data):
    content = template.to_bytes()
    for _ in range(data.draw(st.integers(1, 6))):
        place = data.draw(st.integers(4, 460) | st.integers(7380, 7410))
        content = resealed(content, place, data.draw(st.sampled_from([0, 1, 127, 128, 255])))
    with suppress(thenar.ThenarError):
        changed = Template.from_bytes(content)
        json.dumps(plain.of_template(changed), allow_nan=False)
        for hands in ("same", "opposite"):
            result = thenar.match(changed, template, hands=hands)
            json.dumps(plain.of_match(result), allow_nan=False)


grids = st.sampled_from([(32, 32, 32, 8), (16, 16, 16, 4), (1, 1, 1, 1)])


@given(grids | st.tuples(*[st.integers(1, 32)] * 4), st.sampled_from([0, 2, 138, 3312]))
def test_any_shape_under_our_models_id_is_refused_or_usable(tmp_path_factory, template, grid, size):
    shapes = (1, *grid[:2], 8), (5, *grid[2:], 4)
    maps = [Maps(np.ones(shape), np.ones(shape[:3], bool), np.zeros(shape[0])) for shape in shapes]
    names = ("kind", "side", "box", "blur", "keypoints", "model_id", "source_sha256")
    odd = pack(maps, opposite=np.ones(size), **{name: getattr(template, name) for name in names})
    with suppress(thenar.ThenarError):
        odd = Template.from_bytes(odd.to_bytes())
        assert thenar.match(odd, odd).score > 0.99
        assert thenar.match(odd, template, hands="opposite").score < 1
    with thenar.Gallery(tmp_path_factory.mktemp("shapes") / "g.db") as gallery:
        gallery.add(template)
        with suppress(thenar.ThenarError):
            gallery.add(Template.from_bytes(odd.to_bytes()))
        assert gallery.search(template)[0].template == template


def test_a_template_cannot_be_changed(template):
    with pytest.raises(AttributeError):
        template.side = "left"
    with pytest.raises(ValueError, match="read-only"):
        template.keypoints[0] = 0


@given(st.data())
def test_any_damage_is_refused(template, data):
    content = bytearray(template.to_bytes())
    place = data.draw(st.integers(0, len(content) - 1))
    flipped = content.copy()
    flipped[place] ^= data.draw(st.integers(1, 255))
    for damaged in (flipped, content[:place], content + b"\0"):
        with pytest.raises(thenar.TemplateError):
            Template.from_bytes(damaged)


@pytest.mark.parametrize(("place", "value"), [(6, 2), (7, 3), (56, 0), (58, 200), (60, 30)])
def test_a_good_checksum_does_not_excuse_a_bad_header(template, place, value):
    with pytest.raises(thenar.TemplateError, match="header"):
        Template.from_bytes(resealed(template.to_bytes(), place, value))


def test_a_later_format_asks_for_an_upgrade(template):
    with pytest.raises(thenar.TemplateError, match="format 4; upgrade"):
        Template.from_bytes(resealed(template.to_bytes(), 4, 4))


def test_models_do_not_mix(template):
    data = template.to_bytes()
    foreign = data
    for place in (8, data.rindex(bytes.fromhex(template.family))):
        foreign = resealed(foreign, place, data[place] ^ 1)
    foreign = Template.from_bytes(foreign)
    assert np.array_equal(foreign.keypoints, template.keypoints)
    with pytest.raises(thenar.ModelMismatchError, match=foreign.model_id):
        thenar.match(template, foreign)
    with pytest.raises(thenar.ModelMismatchError):
        thenar.score_matrix([template], [template, foreign])


def test_an_origin_is_kept_and_changes_no_score(template):
    placed = with_origin(template, picture=3, warnings=["The end is cut off.", "é" * 900])
    again = Template.from_bytes(with_origin(placed, timestamp=1.5).to_bytes())
    assert (again.picture, again.timestamp) == (3, 1.5)
    assert again.warnings == ("The end is cut off.", "é" * 290)
    assert thenar.match(again, template).score == thenar.match(template, template).score
