"""Random histories, from two processes, against a plain model of who owns what."""

import hashlib
import multiprocessing
import os
import shutil
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import thenar
from conftest import made_up
from thenar.gallery import ledger, records
from thenar.gallery.codes import encode
from thenar.template.packing import pack
from thenar.template.value import unpack

PHOTOS = range(3)
PEOPLE = ("Annabel Quux", "Bartholomew Xyzzy")
FILES = ("first-secret.jpg", "second-secret.jpg", "third-secret.jpg", "fourth-secret.jpg")
READER = ledger.reader_of("00" * 16)

photos, files, places = st.sampled_from(PHOTOS), st.sampled_from(FILES), st.booleans()
labels = st.sampled_from((None, *PEOPLE))


def sha256(photo):
    return hashlib.sha256(bytes([photo])).hexdigest()


@cache
def hand_in(photo, precision=0):
    """Each precision gives other bytes for the same hand."""
    palm, digits = (
        maps._make(part[0] for part in maps) for maps in unpack([made_up(2 * photo + precision)])
    )
    return pack(
        (palm, digits),
        kind="hand",
        side="right",
        box=(precision, 0, 100, 100),
        blur=0,
        keypoints=np.zeros((42, 2)),
        model_id="00" * 16,
        source_sha256=sha256(photo),
    )


@cache
def gallery_at(path):
    """Each process keeps its own open."""
    return thenar.Gallery(path)


def index_file(gallery, path, person):
    """What `index` does with one file, with a stand-in for the networks."""
    status, (photo,) = path.stat(), path.read_bytes()
    file = ledger.Entry(
        str(path), size=1, modified=status.st_mtime_ns, inode=status.st_ino, person=person
    )
    with gallery.database.reading() as db:
        if ledger.unchanged(db, file, READER):
            return
        templates = [] if ledger.known(db, sha256(photo), READER) else [hand_in(photo)]
    file = replace(file, sha256=sha256(photo), outcome="hands", hands=1)
    with records.editing(gallery.database) as editor:
        ledger.record(editor, file, templates, READER)


def act(path, action, *arguments):
    gallery = gallery_at(path)
    if action == "index":
        index_file(gallery, *arguments)
    elif action == "reopen":
        gallery.close()
        gallery_at.cache_clear()
    elif action == "interrupt":
        with (
            patch("thenar.gallery.texts.sweep", side_effect=KeyboardInterrupt),
            suppress(KeyboardInterrupt),
        ):
            act(path, *arguments)
    else:
        getattr(gallery, action)(*arguments)


class Histories(RuleBasedStateMachine):
    other_process = None

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp()).resolve()
        self.path, self.disk = self.folder / "store" / "case.db", self.folder / "disk"
        self.path.parent.mkdir()
        self.disk.mkdir()
        self.written = 0
        # The model. An enrolment is (photo, person, file), and listings are by (photo, file).
        self.enrolments, self.listings = set(), {}
        for photo, name in zip(PHOTOS[:2], FILES, strict=False):
            self.write(name, photo)

    def teardown(self):
        for there in (False, True):
            self.do(there, "reopen")
        shutil.rmtree(self.folder)

    def do(self, there, *action):
        if there:
            self.other_process.submit(act, self.path, *action).result()
        else:
            act(self.path, *action)

    def write(self, name, photo):
        self.written += 1
        (self.disk / name).write_bytes(bytes([photo]))
        os.utime(self.disk / name, (self.written, self.written))

    @rule(name=files, photo=photos)
    def copy_in(self, name, photo):
        self.write(name, photo)

    @rule(
        there=places, photo=photos, person=st.sampled_from(PEOPLE), name=files, fine=st.booleans()
    )
    def add(self, there, photo, person, name, fine):
        self.do(there, "add", hand_in(photo, int(fine)), person, self.disk / name)
        self.enrolments.add((photo, person, name))

    @rule(there=places, name=files, person=labels)
    def index_or_relabel(self, there, name, person):
        if (self.disk / name).exists():
            self.do(there, "index", self.disk / name, person)
            (photo,) = (self.disk / name).read_bytes()
            self.listings[photo, name] = person or self.listings.get((photo, name))

    @rule(there=places, old=files, new=files, person=labels)
    def rename_and_index(self, there, old, new, person):
        taken = {name for _, name in self.listings}
        if (self.disk / old).exists() and not (self.disk / new).exists() and new not in taken:
            self.index_or_relabel(there, old, None)
            (photo,) = (self.disk / old).rename(self.disk / new).read_bytes()
            self.listings[photo, new] = self.listings.pop((photo, old))
            self.index_or_relabel(there, new, person)

    @rule(there=places, person=st.sampled_from(PEOPLE))
    def erase_person(self, there, person):
        self.do(there, "erase", person)
        self.forget({(photo, owner) for photo, owner, _ in self.claims() if owner == person})

    @rule(there=places, name=files)
    def erase_file(self, there, name):
        self.do(there, "erase", None, self.disk / name)
        self.forget({(photo, owner) for photo, owner, file in self.claims() if file == name})

    @rule(there=places, person=st.sampled_from(PEOPLE), photo=photos, erasing=st.booleans())
    def interrupt(self, there, person, photo, erasing):
        action = ("erase", person) if erasing else ("add", hand_in(photo), person)
        self.do(there, "interrupt", *action)

    @rule(there=places)
    def reopen(self, there):
        self.do(there, "reopen")

    @rule()
    def replace_with_a_copy(self):
        os.replace(shutil.copy(self.path, self.folder / "copy.db"), self.path)

    def claims(self):
        return self.enrolments | {
            (photo, who, name) for (photo, name), who in self.listings.items()
        }

    def forget(self, owned):
        owned |= {(photo, None) for photo, _ in owned}
        self.enrolments = {claim for claim in self.enrolments if claim[:2] not in owned}
        self.listings = {
            key: who for key, who in self.listings.items() if (key[0], who) not in owned
        }

    @invariant()
    def the_gallery_agrees_with_the_model(self):
        gallery = gallery_at(self.path)
        expected = Counter((sha256(photo), person) for photo, person, _ in self.enrolments)
        for photo, person, _ in self.claims():
            owned = any(claim[0] == photo and claim[1] for claim in self.claims())
            if person or not owned:
                expected[sha256(photo), person] = max(expected[sha256(photo), person], 1)
        hands = list(gallery.hands())
        assert Counter((hand.sha256, hand.person) for hand in hands) == expected
        assert {(e.sha256, Path(e.path).name): e.person for e in gallery.ledger()} == {
            (sha256(photo), name): person for (photo, name), person in self.listings.items()
        }
        if hands:
            assert {found.id for found in gallery.search(hand_in(0))} == {hand.id for hand in hands}

    @invariant()
    def no_erased_byte_is_in_any_file(self):
        held = b"".join(path.read_bytes() for path in self.path.parent.iterdir())
        in_use = {part for claim in self.claims() for part in claim}
        erased = [text.encode() for text in (*PEOPLE, *FILES) if text not in in_use]
        for photo in set(PHOTOS) - in_use:
            erased += [sha256(photo).encode(), bytes.fromhex(sha256(photo))]
            for hand in (hand_in(photo), hand_in(photo, 1)):
                erased += [hand.to_bytes()[start : start + 16] for start in range(900, 7000, 1000)]
                erased.append(encode([hand]).tobytes()[:16])
        assert not [piece for piece in erased if piece in held]


def test_every_history_agrees_with_the_model():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as Histories.other_process:
        run_state_machine_as_test(Histories, settings=settings(max_examples=25))
