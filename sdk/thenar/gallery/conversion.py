"""Format 1, which 0.2 wrote, becomes format 2. Its templates and codes stay where they are."""

import hashlib
import json
import os
import sqlite3

from thenar.gallery import schema, segments, texts

_STEPS = """
CREATE TEMP TABLE old_hands AS SELECT hands.*,
    CAST(coalesce(hands.person, listed_under) AS BLOB) AS owner,
    content_of(hands.sha256,
        CASE WHEN hands.sha256 IS NULL THEN (SELECT data FROM templates WHERE id = hands.id) END
    ) AS content,
    tidy_path(source) AS location,
    coalesce(files.hands > 0 AND coalesce(hands.person, listed_under) IS listed_under, 0) AS indexed
    FROM hands LEFT JOIN files ON path = source AND files.sha256 = hands.sha256;
CREATE INDEX temp.old_hands_by_content ON old_hands (sha256, source);

-- A file with hands, none of which is there, is what an erase left behind.
CREATE TEMP TABLE old_files AS SELECT *,
    coalesce(CAST(person AS BLOB), (SELECT owner FROM old_hands h
        WHERE h.sha256 = files.sha256 AND source = path AND indexed)) AS owner,
    content_of(nullif(sha256, ''), NULL) AS content, notes_of(detail) AS notes,
    EXISTS (SELECT 1 FROM old_hands h WHERE h.sha256 = files.sha256 AND source = path) AS original
    FROM files WHERE hands = 0 OR sha256 IN (SELECT sha256 FROM old_hands);

INSERT INTO people (key, value) SELECT key_of(owner), owner
    FROM (SELECT owner FROM old_hands UNION SELECT owner FROM old_files) WHERE owner NOT NULL;
INSERT INTO paths (key, value) SELECT key_of(path), path FROM (SELECT path FROM old_files
    UNION SELECT source FROM old_hands UNION SELECT location FROM old_hands) WHERE path NOT NULL;
INSERT INTO contents (key, value) SELECT key_of(content), content
    FROM (SELECT content FROM old_hands UNION SELECT content FROM old_files) WHERE content NOT NULL;
INSERT INTO notes (key, value) SELECT key_of(notes), notes
    FROM (SELECT DISTINCT notes FROM old_files);

INSERT INTO records SELECT id, id,
    (SELECT id FROM contents WHERE key = key_of(content) AND value = content),
    CASE WHEN indexed
        THEN row_number() OVER (PARTITION BY content, owner, indexed ORDER BY id) - 1 END,
    NOT indexed,
    (SELECT id FROM people WHERE key = key_of(owner) AND value = owner),
    person NOT NULL,
    (SELECT id FROM paths WHERE key = key_of(source) AND value = source AND NOT indexed),
    (SELECT id FROM paths WHERE key = key_of(location) AND value = location AND NOT indexed),
    side, quality, (SELECT value FROM facts WHERE name = 'model'), NULL
    FROM old_hands ORDER BY id;
INSERT INTO ledger SELECT NULL,
    (SELECT id FROM paths WHERE key = key_of(path) AND value = path),
    (SELECT id FROM contents WHERE key = key_of(content) AND value = content),
    (SELECT id FROM people WHERE key = key_of(owner) AND value = owner),
    (SELECT id FROM notes WHERE key = key_of(old_files.notes) AND value = old_files.notes),
    size, modified, 0,
    CASE WHEN hands > 0 AND detail LIKE '%breaks off%' THEN 'partly read' ELSE outcome END,
    hands, ''
    FROM old_files ORDER BY original DESC, path;
UPDATE ledger SET outcome = 'retry'
    WHERE hands > (SELECT count(DISTINCT number) FROM records WHERE content = ledger.content);

DROP TABLE old_hands;
DROP TABLE old_files
"""


def convert(db: sqlite3.Connection) -> None:
    """Converts the file, within the caller's transaction."""
    schema.add_format_2(db, "main")
    _fill(db)
    for table in ("hands", "files", "revisions"):
        db.execute(f"DROP TABLE {table}")
    db.execute(f"PRAGMA user_version = {schema.FORMAT}")


def convert_in_memory(db: sqlite3.Connection) -> None:
    """Makes the connection read as format 2, and writes nothing to the file."""
    schema.add_format_2(db, "temp")
    _fill(db)


def _fill(db: sqlite3.Connection) -> None:
    db.create_function("key_of", 1, lambda value: value and texts.key_of(value), deterministic=True)
    db.create_function("tidy_path", 1, lambda path: path and os.path.normpath(path))
    db.create_function("notes_of", 1, lambda detail: json.dumps({"detail": detail}).encode())
    db.create_function("content_of", 2, _content_of)
    for step in _STEPS.split(";"):
        db.execute(step)
    segments.seal_unchecked(db)


def _content_of(sha256: str | None, template: bytes | None) -> bytes | None:
    """As `records.content_of`."""
    if sha256:
        return sha256.encode()
    return hashlib.sha256(template).hexdigest().encode() if template else None
