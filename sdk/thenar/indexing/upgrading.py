"""`upgrade`: embeds a gallery's files again, in place, with today's model."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass

from thenar.errors import ImageError, NoHandError
from thenar.gallery import ledger, listing, names, places, records, templates, texts
from thenar.gallery.ledger import Entry
from thenar.gallery.records import Editor, RecordRow
from thenar.gallery.store import Gallery
from thenar.indexing.messages import Read
from thenar.indexing.running import gathered, settings_of
from thenar.indexing.supervisor import PATIENCE_SECONDS, check_patience, read_here
from thenar.indexing.walking import entry_of
from thenar.media.containers.naming import split_source
from thenar.model.bundle import Bundle
from thenar.recognizer import Recognizer
from thenar.support.progress import Progress
from thenar.template.value import Template

_CONTENTS_PER_LOOK_UP = 256
_OUTDATED_CONTENTS = """
SELECT content FROM records WHERE model != :model UNION
SELECT content FROM ledger WHERE reader != :reader AND content NOT NULL
    AND outcome IN ('hands', 'unusable hand', 'no hand', 'partly read')
"""


@dataclass(frozen=True)
class KeptHand:
    """A record that keeps its earlier template. It can still be searched."""

    id: int
    person: str | None
    source: str | None
    reason: str


@dataclass(frozen=True)
class UpgradeReport:
    """What `upgrade` did, in numbers of records."""

    upgraded: int
    added: int
    """Hands that the earlier model had not found, such as backs."""
    current: int
    """Those that today's model had made already."""
    kept: tuple[KeptHand, ...]


def upgrade(
    gallery: Gallery, *, recognizer: Recognizer | None = None, patience: float = PATIENCE_SECONDS
) -> UpgradeReport:
    """Embeds a gallery's files again, keeping its ids, names and ledger.

    It may be stopped or killed at any time, and goes on from there when it is run again. It reads
    no file that the gallery does not know, and brings back nothing that was erased.

    Args:
        gallery: It can be searched meanwhile.
        recognizer: Has the model. The default is the gallery's.
        patience: The seconds after which a decoder counts as hung.

    Returns:
        The counts, and the hands that could not be embedded again, each with its reason.

    Raises:
        ModelMismatchError: The model's templates cannot be compared with the gallery's.
    """
    check_patience(patience)
    recognizer = recognizer or gallery.recognizer()
    with gallery.database.writing() as db:
        records.claim(db, Bundle.open(recognizer.model_folder).family)
        last_id, total, current = db.execute(
            "SELECT coalesce(max(id), 0), count(*), count(*) FILTER (WHERE model = ?) FROM records",
            (recognizer.model_id,),
        ).fetchone()
    work = _Upgrade(gallery, recognizer, patience)
    work.read_files()
    work.embed_at_stored_keypoints()
    with gallery.database.reading() as db:
        kept = tuple(work.kept(db, row) for row in work.outdated(db))
        query = "SELECT count(*) FILTER (WHERE id > ?), count(*) FROM records"
        added, now = db.execute(query, (last_id,)).fetchone()
    return UpgradeReport(
        max(min(total, now - added) - current - len(kept), 0), added, current, kept
    )


class _Upgrade:
    def __init__(self, gallery: Gallery, recognizer: Recognizer, patience: float) -> None:
        self._database, self._recognizer, self._patience = gallery.database, recognizer, patience
        self._reader = ledger.reader_of(recognizer.model_id)
        with self._database.reading() as db:
            values = {"model": recognizer.model_id, "reader": self._reader}
            self._waiting = {content for (content,) in db.execute(_OUTDATED_CONTENTS, values)}
        self._tried: set[str] = set()
        self._read_at: dict[int, str] = {}
        self._failures: dict[str, str] = {}

    def read_files(self) -> None:
        """Each round tries one more copy of whatever has not been read yet."""
        progress, tried = Progress("files", len(self._waiting)), -1
        settings, threads = settings_of(self._recognizer), self._recognizer.threads
        while self._waiting and tried < len(self._tried):
            tried = len(self._tried)
            with closing(read_here(settings, threads, self._patience, self._files())) as batches:
                for reads in gathered(batches):
                    with records.editing(self._database) as editor:
                        progress.step(sum(self._take(editor, read) for read in reads))

    def embed_at_stored_keypoints(self) -> None:
        """For cropped palms, and hands that a user placed or that only the old model found."""
        with self._database.reading() as db:
            rows = [row for row in self.outdated(db) if row.content in self._read_at]
        for row in rows:
            with self._database.reading() as db:
                old = templates.of_record(db, row.id)
            new = old and self._embedded_like(old, self._read_at[row.content])
            if new:
                with records.editing(self._database) as editor:
                    if templates.of_record(editor.db, row.id) == old:
                        editor.replace_template(row.id, new)

    def outdated(self, db: sqlite3.Connection) -> list[RecordRow]:
        return records.select(db, "model != ?", self._recognizer.model_id)

    def kept(self, db: sqlite3.Connection, row: RecordRow) -> KeptHand:
        paths = listing.paths_of(db, row)
        failure = next((self._failures[path] for path in paths if path in self._failures), None)
        if row.content in self._read_at:
            reason = "today's model does not find it in its file"
        elif failure:
            reason = f"its file could not be read: {failure}"
        elif any(names.exists(os.fsencode(path)) for path in paths):
            reason = "its file has changed"
        else:
            reason = "its file is gone" if paths else "it was added with no file"
        person = texts.read_person(db, row.owner) if row.named else None
        return KeptHand(row.id, person, paths[0] if paths else None, reason)

    def _files(self) -> Iterator[Entry]:
        """A file on disk for each waiting content. A container comes once, for all its members."""
        waiting = sorted(self._waiting)
        for start in range(0, len(waiting), _CONTENTS_PER_LOOK_UP):
            with self._database.reading() as db:
                batch = waiting[start : start + _CONTENTS_PER_LOOK_UP]
                copies = [_paths_of_content(db, content) for content in batch]
            for paths in copies:
                on_disk = (split_source(path)[0] for path in paths)
                path = next(
                    (p for p in on_disk if p not in self._tried and os.path.isfile(p)), None
                )
                if path:
                    self._tried.add(path)
                    with suppress(OSError):
                        yield entry_of(path, os.stat(path))

    def _take(self, editor: Editor, read: Read) -> bool:
        """Stores what was read, if it is of a waiting content. Says whether it was."""
        db, (file, found) = editor.db, read
        content = texts.find(db, "contents", file.sha256.encode())
        if file.outcome == "retry" or (content and file.outcome in ("corrupt", "unsupported")):
            self._failures[file.path] = file.detail
            return False
        if content is None or content not in self._waiting:
            return False
        self._waiting.remove(content)
        self._read_at[content] = file.path
        ledger.refresh(editor, content, file, found, self._reader)
        for row in records.select(
            db, "content = ? AND model != ?", content, self._recognizer.model_id
        ):
            if old := templates.of_record(db, row.id):
                alike = [new for new in found if _facts(new) == _facts(old)]
                for index in places.paired(alike, {row.id: old}).values():
                    editor.replace_template(row.id, alike[index])
        return True

    def _embedded_like(self, old: Template, path: str) -> Template | None:
        if old.picture or old.timestamp is not None:
            return None
        try:
            if old.kind == "palm":
                new = self._recognizer.embed_palm(path, side=old.side)
            else:
                new = self._recognizer.embed(
                    path, side=old.side, keypoints=old.keypoints, surface=old.surface
                )
        except (ImageError, NoHandError):
            return None
        return new if new.source_sha256 == old.source_sha256 else None


def _paths_of_content(db: sqlite3.Connection, content: int) -> list[str]:
    query = """SELECT path FROM ledger WHERE content = :content
        UNION SELECT location FROM records WHERE content = :content AND location NOT NULL"""
    stored = (texts.read(db, "paths", path) for (path,) in db.execute(query, {"content": content}))
    return [os.fsdecode(path) for path in stored if path]


def _facts(template: Template) -> tuple[object, ...]:
    """What an enrolment may have been told, and must keep."""
    return template.kind, template.side, template.surface
