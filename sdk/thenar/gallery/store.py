"""`Gallery`: what users call."""

import os
import shutil
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from thenar.api import embed
from thenar.calibration.compare import check_choices
from thenar.calibration.conditions import conditions
from thenar.calibration.scales import Calibration, calibration_for
from thenar.errors import ArgumentError
from thenar.gallery import ledger, records, searching
from thenar.gallery.database import Database
from thenar.gallery.ledger import Entry
from thenar.gallery.records import Hand, Source
from thenar.gallery.searching import Candidate, Query
from thenar.gallery.segments import LoadedCodes, rebuild_codes
from thenar.geometry.regions import Side
from thenar.matching.scoring import Hands
from thenar.media.photo import ImageSource
from thenar.support.cpus import cpu_allowance
from thenar.template.value import Template

MAX_CANDIDATES = 10_000


class Candidates(list[Candidate]):
    """Best first."""

    searched: int = 0
    """How many templates they were chosen from."""


class Gallery:
    """Templates in one private file. Safe to share among threads, and to open in many processes."""

    def __init__(self, path: str | os.PathLike[str], *, create: bool = True) -> None:
        self.database, self._codes = Database(path, create=create), LoadedCodes()
        self._pool = ThreadPoolExecutor(cpu_allowance(), thread_name_prefix="thenar")

    @property
    def model_id(self) -> str | None:
        """None until something is added."""
        with self.database.reading() as db:
            return records.model_of(db)

    def __len__(self) -> int:
        with self.database.reading() as db:
            return db.execute("SELECT count(*) FROM hands").fetchone()[0]

    def add(
        self,
        hand: Template | ImageSource,
        person: str | None = None,
        source: Source | None = None,
    ) -> None:
        """A template, or a photo of one hand. A person may have many."""
        if source is None and isinstance(hand, str | os.PathLike):
            source = os.path.abspath(hand)
        self.add_many([(_template(hand), person, source)])

    def add_many(self, hands: Iterable[tuple[Template, str | None, Source | None]]) -> None:
        """Each is a template, its person and its source. All are added, or none."""
        with self.database.writing() as db:
            batch: list[Hand] = []
            for template, person, source in hands:
                name = None if person is None else records.checked_person(person)
                path = None if source is None else records.stored_path(source)
                batch.append(Hand(_template(template), name, path))
                if len(batch) == 128:
                    records.insert(db, batch)
                    batch.clear()
            records.insert(db, batch)

    def search(
        self,
        probe: Template | ImageSource,
        k: int = 30,
        *,
        hands: Hands = "same",
        by_person: bool = False,
        people: Iterable[str] | None = None,
        source: Source | None = None,
        side: Side | None = None,
        min_quality: float = 0.0,
        calibration: Calibration | None = None,
    ) -> Candidates:
        """The `k` most alike. `by_person` gives only the best of each person or unnamed file."""
        check_choices("elastic", hands)
        if type(k) is not int or not 0 < k <= MAX_CANDIDATES:
            raise ArgumentError(f"k must be from 1 to {MAX_CANDIDATES:,}, not {k!r}")
        query = Query(_template(probe), k, hands, by_person)
        with self.database.reading() as db:
            records.check_model(db, query.probe.model_id)
            only = searching.allowed(db, people, source, side, min_quality)
            found, searched = searching.search(db, self._codes.current(db), query, only, self._pool)
        result = Candidates(found)
        result.searched = searched
        if found and (used := calibration_for(query.probe, calibration)):
            scale = used.scale_for(query.probe, hands)
            for n, shared in enumerate(conditions([query.probe], [c.template for c in found])[0]):
                rate = used.weigh(scale, found[n].score, shared)[0]
                result[n] = replace(
                    found[n], false_match_rate=rate, expected_false_candidates=rate.value * searched
                )
        return result

    def erase(self, person: str | None = None, source: Source | None = None) -> int:
        """Removes the bytes of a person, or of a file or folder. Gives the number of templates."""
        if (person is None) == (source is None):
            raise ArgumentError("erase takes a person or a source, and not both")
        name = None if person is None else records.checked_person(person)
        with self.database.writing() as db:
            count = records.erase(db, name, source)
        self.database.empty_journal()
        # An unfinished run on a cluster leaves templates here, and would make them again.
        if self.database.shards.exists():
            shutil.rmtree(self.database.shards)
        return count

    def ledger(self) -> Iterator[Entry]:
        """Every indexed file, by path."""
        page: list[Entry] = []
        while True:
            with self.database.reading() as db:
                if not (page := ledger.entries(db, page[-1] if page else None, 1000)):
                    return
            yield from page

    def rebuild(self) -> None:
        """Makes the search codes again from the templates."""
        with self.database.writing() as db:
            rebuild_codes(db)

    def close(self) -> None:
        self.database.close()
        self._pool.shutdown()
        self._codes = LoadedCodes()

    def __enter__(self) -> "Gallery":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _template(item: Template | ImageSource) -> Template:
    return item if isinstance(item, Template) else embed(item)
