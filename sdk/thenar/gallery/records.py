"""Records: each is one hand of one file, for one owner. This keeps their codes in step."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from thenar.errors import ModelMismatchError
from thenar.gallery import places, segments, templates
from thenar.gallery.database import Database
from thenar.matching.scoring import check_models
from thenar.template.value import Template

# In a query, with `id_list(ids)` as its value.
AMONG = "IN (SELECT value FROM json_each(?))"


@dataclass
class RecordRow:
    """A row of `records`. Its content, owner and paths are the ids of texts."""

    content: int
    number: int | None = None
    """Which of the file's hands it is, if indexing found it."""
    enrolled: bool = False
    """Whether `add` stored it. A record that is neither indexed nor enrolled is removed."""
    owner: int | None = None
    named: bool = False
    """Whether the hand bears its owner's name. One of several in a person's file does not."""
    source: int | None = None
    """What `add` was given, as it is shown."""
    location: int | None = None
    """The same with its links resolved, by which it is found under any spelling."""
    id: int = 0


class Editor:
    """Changes records within one transaction. `editing` makes it.

    Attributes:
        db: The transaction's connection.
    """

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self._changed: dict[int, Template | None] = {}
        self._accepted: Template | None = None

    def insert(self, row: RecordRow, template: Template) -> None:
        """Stores a new record, and sets its `id`."""
        self._accept(template)
        cursor = self.db.execute(
            "INSERT INTO records VALUES (NULL, :template, :content, :number, :enrolled, :owner, "
            ":named, :source, :location, :side, :quality, :model, :moment)",
            vars(row) | self._stored(template),
        )
        row.id = cursor.lastrowid or 0
        self._changed[row.id] = template

    def save(self, row: RecordRow) -> None:
        self.db.execute(
            "UPDATE records SET number = :number, enrolled = :enrolled, owner = :owner, "
            "named = :named, source = :source, location = :location WHERE id = :id",
            vars(row),
        )

    def replace_template(self, record_id: int, template: Template) -> None:
        self._accept(template)
        templates.wipe_of_record(self.db, record_id)
        self.db.execute(
            "UPDATE records SET template = :template, side = :side, quality = :quality, "
            "model = :model, moment = :moment WHERE id = :id",
            {"id": record_id} | self._stored(template),
        )
        self._changed[record_id] = template

    def remove(self, record_id: int) -> None:
        templates.wipe_of_record(self.db, record_id)
        self.db.execute("DELETE FROM records WHERE id = ?", (record_id,))
        self._changed[record_id] = None

    def write_codes(self) -> None:
        """Codes are quicker to make together, so this is left until the end."""
        segments.update(self.db, self._changed)
        self._changed.clear()

    def _stored(self, template: Template) -> dict[str, object]:
        return {
            "template": templates.append(self.db, template),
            "side": template.side,
            "quality": template.quality,
            "model": template.model_id,
            "moment": places.moment_of(template),
        }

    def _accept(self, template: Template) -> None:
        if self._accepted is None or self._accepted.family != template.family:
            claim(self.db, template.family)
            self._accepted = _newest_template(self.db) or template
        check_models([self._accepted, template])


@contextmanager
def editing(database: Database) -> Iterator[Editor]:
    """A transaction in which records may change."""
    with database.writing() as db:
        editor = Editor(db)
        yield editor
        editor.write_codes()


def select(db: sqlite3.Connection, condition: str, *values: object) -> list[RecordRow]:
    """The records that meet an SQL condition, oldest first."""
    columns = "content, number, enrolled, owner, named, source, location, id"
    rows = db.execute(f"SELECT {columns} FROM records WHERE {condition}", values)
    return sorted((RecordRow(*row) for row in rows), key=lambda row: row.id)


def id_list(ids: Iterable[int | None]) -> str:
    return json.dumps(list(ids))


def content_of(template: Template) -> bytes:
    """Its file's SHA-256. A frame on the GPU has none, and only its exact copies share this."""
    return (template.source_sha256 or hashlib.sha256(template.to_bytes()).hexdigest()).encode()


def family_of(db: sqlite3.Connection) -> str | None:
    """The family of the gallery's templates, which is the id of its first model."""
    row = db.execute("SELECT value FROM facts WHERE name = 'model'").fetchone()
    return row[0] if row else None


def check_family(db: sqlite3.Connection, family: str) -> None:
    ours = family_of(db)
    if ours not in (None, family):
        raise ModelMismatchError(
            f"the gallery holds templates of model {ours}, not {family}: use that model, or "
            "re-index the files into a new gallery with `thenar index FOLDER --gallery NEW.db`"
        )


def claim(db: sqlite3.Connection, family: str) -> None:
    """From now on, the gallery takes only this family's templates."""
    check_family(db, family)
    db.execute("INSERT OR IGNORE INTO facts VALUES ('model', ?)", (family,))


def _newest_template(db: sqlite3.Connection) -> Template | None:
    newest = db.execute("SELECT id FROM records ORDER BY id DESC LIMIT 8").fetchall()
    return next(filter(None, (templates.of_record(db, n) for (n,) in newest)), None)
