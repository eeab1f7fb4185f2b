"""The table of templates, which only grows. An erased one is overwritten with zeros."""

import sqlite3

from thenar.errors import TemplateError
from thenar.gallery.schema import is_damage
from thenar.template.value import Template


def append(db: sqlite3.Connection, template: Template) -> int:
    """Gives the new row's id."""
    insert = "INSERT INTO templates (data) VALUES (?)"
    return db.execute(insert, (template.to_bytes(),)).lastrowid or 0


def of_record(db: sqlite3.Connection, record_id: int) -> Template | None:
    """None if the template is damaged, or the record is gone."""
    query = (
        "SELECT data FROM records JOIN templates ON templates.id = template WHERE records.id = ?"
    )
    try:
        row = db.execute(query, (record_id,)).fetchone()
        return Template.from_bytes(row[0]) if row else None
    except TemplateError:
        return None
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            return None
        raise


def wipe_of_record(db: sqlite3.Connection, record_id: int) -> None:
    db.execute(
        "UPDATE templates SET data = zeroblob(length(data)) "
        "WHERE id = (SELECT template FROM records WHERE id = ?)",
        (record_id,),
    )
