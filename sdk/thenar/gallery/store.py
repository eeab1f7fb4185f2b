"""`Gallery`: what users call."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from numbers import Integral
from pathlib import Path

from thenar.calibration.compare import check_choices
from thenar.calibration.scales import Calibration
from thenar.errors import ArgumentError, GalleryError
from thenar.gallery import (
    checking,
    erasing,
    ledger,
    listing,
    names,
    ownership,
    records,
    searching,
    templates,
)
from thenar.gallery.database import Database
from thenar.gallery.ledger import Entry
from thenar.gallery.listing import Filter
from thenar.gallery.merging import merged
from thenar.gallery.names import Source
from thenar.gallery.ownership import Enrolment
from thenar.gallery.references import Probe, as_list, references_of
from thenar.gallery.results import Candidates, CheckReport, Clusters, StoredHand
from thenar.gallery.searching import Query
from thenar.gallery.segments import LoadedCodes
from thenar.geometry.regions import Side
from thenar.matching.blocks import Hands
from thenar.recognizer import Recognizer, shared_recognizer
from thenar.template.value import Template

MAX_CANDIDATES = 10_000
_ROWS_PER_TRANSACTION = 256


class Gallery:
    """Templates in one private file.

    It is safe to share among threads, to open in many processes, and to use after a fork. Between
    calls it holds no lock, and each call goes to the file that has its path at that moment.

    Args:
        path: The gallery's file.
        create: Whether to make the file if there is none.
        recognizer: Embeds the photos that are given in place of templates. The default is the one
            behind `thenar.embed`, which is loaded only when a photo is given.

    Raises:
        GalleryError: The file is missing, is not a gallery, or cannot be opened.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        create: bool = True,
        recognizer: Recognizer | None = None,
    ) -> None:
        self.database = Database(path, create=create)
        self._recognizer = recognizer
        self._codes = LoadedCodes()

    @property
    def path(self) -> Path:
        """The file's absolute path."""
        return self.database.path

    @property
    def model_id(self) -> str | None:
        """The model of the newest record. None until something is added."""
        with self.database.reading() as db:
            newest = db.execute("SELECT model FROM records ORDER BY id DESC LIMIT 1").fetchone()
            return newest[0] if newest else records.family_of(db)

    def recognizer(self) -> Recognizer:
        """The recognizer that it was given, or else the package's shared one."""
        return self._recognizer or shared_recognizer()

    def __len__(self) -> int:
        with self.database.reading() as db:
            return db.execute("SELECT count(*) FROM records").fetchone()[0]

    def add(self, hand: Probe, person: str | None = None, source: Source | None = None) -> int:
        """Enrols one hand.

        Args:
            hand: A template, or a photo of one hand.
            person: Whose it is. A person may have many.
            source: The file that it is from. The default is the photo's path.

        Returns:
            The record's id. A hand that indexing has stored already is not stored twice.

        Raises:
            ModelMismatchError: The gallery holds another family of templates.
            GalleryError: The gallery cannot be written.
        """
        return self.add_many([(hand, person, source)])[0]

    def add_many(self, hands: Iterable[tuple[Probe, str | None, Source | None]]) -> list[int]:
        """Enrols all of these hands, or none. They are held in memory until the last has come.

        Args:
            hands: Each is a template or a photo, its person and its source, as for `add`.

        Returns:
            Their records' ids.
        """
        # The caller's code must not run under the lock: it may be slow, or use the gallery.
        enrolments = [self._enrolment(*triple) for triple in hands]
        with records.editing(self.database) as editor:
            return [ownership.enrol(editor, enrolment) for enrolment in enrolments]

    def hands(
        self,
        *,
        people: Iterable[str] | None = None,
        source: Source | None = None,
        after: int = 0,
        warn: Callable[[str], object] | None = None,
    ) -> Iterator[StoredHand]:
        """Lists the records by their ids, lazily.

        Args:
            people: Only these people's.
            source: Only those from this file, or from below this folder.
            after: Only those with a higher id than this, for going on with a list.
            warn: Is told of damaged records, which are left out, as soon as they are met.

        Raises:
            GalleryError: After the last record, if there were damaged ones and no `warn`.
        """
        if not isinstance(after, Integral):
            raise ArgumentError(f"after must be a record's id, not {after!r}")
        only = Filter.checked(people, source)
        return self._hands(only, int(after), warn)

    def search(
        self,
        probe: Probe | Iterable[Probe],
        k: int = 30,
        *,
        hands: Hands = "same",
        by_person: bool = False,
        people: Iterable[str] | None = None,
        source: Source | None = None,
        side: Side | None = None,
        min_quality: float = 0.0,
        calibration: Calibration | None = None,
        every_frame: bool = False,
    ) -> Candidates:
        """Finds the stored hands that are most like one person's references.

        Args:
            probe: A template, a photo of one hand, a video or a folder, or a list of these.
            k: How many candidates to give.
            hands: "opposite" looks for the person's other hand.
            by_person: Whether to give only the best of each person, or of each unnamed file.
            people: Only these people's hands.
            source: Only hands from this file, or from below this folder.
            side: Only "left" or "right" hands.
            min_quality: Only hands of this quality or more.
            calibration: A lab's own rates, in place of the shipped ones.
            every_frame: Whether each of a video's stored frames gets a row of its own.

        Returns:
            The candidates, best first, with how many hands were compared and any warnings.

        Raises:
            NotComparableError: No hand could be compared. The message says why.
            ModelMismatchError: The gallery holds another family of templates.
        """
        query, warnings = checked_query(
            self,
            probe,
            k,
            hands=hands,
            by_person=by_person,
            people=people,
            source=source,
            side=side,
            min_quality=min_quality,
            calibration=calibration,
            every_frame=every_frame,
        )
        return merged([self._candidates(query)], query, warnings)

    def cluster(
        self,
        *,
        people: Iterable[str] | None = None,
        source: Source | None = None,
        min_quality: float = 0.0,
        named: bool = False,
        calibration: Calibration | None = None,
    ) -> Clusters:
        """Groups the unnamed records by the hand that they show. It stores nothing.

        Args:
            people: These people's hands, in place of the unnamed ones.
            source: Only hands from this file, or from below this folder.
            min_quality: Only hands of this quality or more.
            named: Whether named hands take part as well.
            calibration: A lab's own rates, in place of the shipped ones.

        Returns:
            A list of records for each hand that has two or more, largest first.

        Raises:
            NotComparableError: No hand takes part. The message says why.
            CalibrationError: The gallery's model has no false-match rates.
        """
        from thenar.gallery.clustering import cluster  # faiss is slow to import.

        only = Filter.checked(people, source, None, min_quality)
        only = replace(only, only_unnamed=not named and people is None)
        return cluster(self.database, self._codes, only, calibration)

    def erase(self, person: str | None = None, source: Source | None = None) -> int:
        """Overwrites a person's records and ledger entries, or those of a file or a folder.

        The same hands go too wherever they are under no name. Another person's records stay.

        Args:
            person: Whose hands to erase.
            source: In place of a person: a file, folder or container, under any spelling.

        Returns:
            How many records were removed.
        """
        if (person is None) == (source is None):
            raise ArgumentError("erase takes a person or a source, and not both")
        with records.editing(self.database) as editor:
            if source is None:
                count = erasing.erase_person(editor, names.checked_person(person))
            else:
                count = erasing.erase_source(editor, source)
        # An unfinished run on a cluster leaves templates here, and would make them again.
        if self.database.shards.exists():
            shutil.rmtree(self.database.shards)
        return count

    def ledger(self) -> Iterator[Entry]:
        """Every indexed file, by path."""
        with self.database.reading() as db:
            ids = ledger.ids_by_path(db)
        for start in range(0, len(ids), _ROWS_PER_TRANSACTION):
            with self.database.reading() as db:
                page = [ledger.entry(db, n) for n in ids[start : start + _ROWS_PER_TRANSACTION]]
            yield from filter(None, page)

    def backup(self, path: str | os.PathLike[str]) -> None:
        """Copies the gallery to a new private file. Searches go on, and writers wait for it.

        Args:
            path: The copy's file, which must not exist yet.

        Raises:
            GalleryError: The name is taken, or the copy cannot be written.
        """
        self.database.backup(Path(path))

    def check(self, *, repair: bool = False) -> CheckReport:
        """Reads the whole gallery and looks for damage.

        Args:
            repair: Whether to mend what it finds. A damaged template is made again from its photo
                or, if that is gone, removed.
        """
        return checking.check(self.database, self.recognizer, repair=repair)

    def rebuild(self) -> None:
        """Makes the search codes again from the templates."""
        checking.rebuild_codes(self.database)

    def close(self) -> None:
        """Frees the search codes. The gallery cannot be used afterwards."""
        self.database.close()
        self._codes = LoadedCodes()

    def __enter__(self) -> "Gallery":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _candidates(self, query: Query) -> Candidates:
        return searching.search(self.database, self._codes, query)

    def _enrolment(self, hand: Probe, person: str | None, source: Source | None) -> Enrolment:
        if source is None and isinstance(hand, str | os.PathLike):
            source = os.path.abspath(hand)
        name = None if person is None else names.checked_person(person)
        path = None if source is None else names.checked_source(source)
        template = hand if isinstance(hand, Template) else self.recognizer().embed(hand)
        return Enrolment(template, name, path)

    def _hands(
        self, only: Filter, after: int, warn: Callable[[str], object] | None
    ) -> Iterator[StoredHand]:
        untold: list[str] = []
        for page in listing.pages(self.database, only, after, _ROWS_PER_TRANSACTION):
            with self.database.reading() as db:
                stored = {n: templates.of_record(db, n) for n in page}
                hands = [t and listing.stored_hand(db, self.path, n, t) for n, t in stored.items()]
                damaged = [n for n, hand in zip(page, hands, strict=True) if not hand]
                warnings = listing.damage_warnings(db, self.path, damaged)
            for warning in warnings:
                (warn or untold.append)(warning)
            yield from filter(None, hands)
        if untold:
            raise GalleryError(untold[0])


def checked_query(
    gallery: Gallery,
    probe: Probe | Iterable[Probe],
    k: int,
    *,
    hands: Hands = "same",
    by_person: bool = False,
    people: Iterable[str] | None = None,
    source: Source | None = None,
    side: Side | None = None,
    min_quality: float = 0.0,
    calibration: Calibration | None = None,
    every_frame: bool = False,
) -> tuple[Query, list[str]]:
    """The query for `Gallery.search`'s arguments, and the warnings about its references."""
    check_choices("elastic", hands)
    if isinstance(k, bool) or not isinstance(k, Integral) or not 0 < k <= MAX_CANDIDATES:
        raise ArgumentError(f"k must be from 1 to {MAX_CANDIDATES:,}, not {k!r}")
    only = Filter.checked(people, source, side, min_quality)
    warnings: list[str] = []
    subjects = references_of(as_list(probe), gallery.recognizer, warnings.append)
    references = tuple(subject.template for subject in subjects)
    return Query(references, int(k), hands, by_person, every_frame, only, calibration), warnings
