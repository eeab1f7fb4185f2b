"""The hands that one search or clustering covers, and what it must say of the rest."""

import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from thenar.gallery import listing, segments, templates
from thenar.gallery.codes import Codes, Ids
from thenar.gallery.listing import Filter
from thenar.gallery.segments import LoadedCodes
from thenar.template.value import Template


@dataclass
class Scope:
    """Made by `Scope.of`."""

    gallery: Path
    codes: Codes
    """Of all records, by id."""
    ids: dict[int, Ids]
    """The ids of the records that pass the filter, by their framing."""
    warnings: list[str]
    damaged: set[int]
    """The ids of the records whose templates have turned out to be unreadable."""

    @classmethod
    def of(
        cls, db: sqlite3.Connection, gallery: Path, loaded: LoadedCodes, only: Filter
    ) -> "Scope":
        codes = loaded.current(db)
        ids = loaded.by_framing(only.ids(db))
        warnings, damaged = [], set[int]()
        if loaded.damaged:
            warnings.append(
                f"Some search codes in {gallery} are damaged, and were worked out again for this "
                "search. Run `thenar check --repair`."
            )
            for number in loaded.damaged:
                damaged.update(n for n in segments.record_ids(db, number) if not codes["layout"][n])
        return cls(gallery, codes, ids, warnings, damaged)

    def templates(self, db: sqlite3.Connection, ids: Iterable[int]) -> dict[int, Template]:
        """Those of these records' templates that can be read."""
        found = {record_id: templates.of_record(db, record_id) for record_id in sorted(ids)}
        self.damaged.update(record_id for record_id, template in found.items() if not template)
        return {record_id: template for record_id, template in found.items() if template}

    def all_warnings(self, db: sqlite3.Connection) -> list[str]:
        return self.warnings + listing.damage_warnings(db, self.gallery, self.damaged)
