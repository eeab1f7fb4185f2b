"""Photos whose people are known: a CSV, or a folder for each person."""

import os
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeVar

from thenar.errors import LabelError
from thenar.geometry.regions import Side
from thenar.support.tables import read_table

Role = Literal["gallery", "probe"]
Choice = TypeVar("Choice")

SIDES: dict[str, Side] = {"left": "left", "right": "right", "l": "left", "r": "right"}
_ROLES: dict[str, Role] = {"gallery": "gallery", "probe": "probe"}
_LITTER = ("thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class Label:
    """One photo and what is known of it."""

    path: Path
    person: str
    side: Side | None = None
    role: Role | None = None
    extra: dict[str, str] = field(default_factory=dict)
    """The table's other columns."""


def read_labels(source: str | os.PathLike[str]) -> list[Label]:
    """Lists labelled photos.

    Args:
        source: A CSV, a folder that has a labels.csv, or a folder with a folder for each person.

    Returns:
        The photos, in the table's order or by name.

    Raises:
        LabelError: There are none, or the table is malformed or names a missing file.
    """
    path = Path(source)
    if (path / "labels.csv").is_file():
        path = path / "labels.csv"
    labels = _from_folders(path) if path.is_dir() else _from_table(path)
    if not labels:
        raise LabelError(f"{path} lists no photo: expected a CSV, or a folder for each person")
    return labels


def visible_files(folder: Path) -> list[Path]:
    """All files below a folder, by name, without hidden ones and those that Windows leaves."""
    return sorted(
        path
        for path in folder.rglob("[!.]*")
        if path.is_file() and path.name.lower() not in _LITTER
    )


def tidy(name: str) -> str:
    """Names that look the same are the same."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def _from_folders(folder: Path) -> list[Label]:
    people = sorted(path for path in folder.iterdir() if path.is_dir())
    return [
        Label(photo, tidy(person.name))
        for person in people
        if not person.name.startswith(".")
        for photo in visible_files(person)
    ]


def _from_table(table: Path) -> list[Label]:
    rows = read_table(table, required=("file", "person"))
    return [_label(table.parent, where, row) for where, row in rows]


def _label(folder: Path, where: str, row: dict[str, str]) -> Label:
    file = row.pop("file")
    person = tidy(row.pop("person"))
    if not file or not person:
        raise LabelError(f"{where}: 'file' and 'person' must both be given")
    path = folder / file.replace("\\", "/")
    if not os.path.isfile(path):
        raise LabelError(f"{where}: there is no file {file!r}")
    if row.get("role") == "":
        raise LabelError(f"{where}: role must be gallery or probe, or have no column")
    side = _choice(row, "side", SIDES, where)
    role = _choice(row, "role", _ROLES, where)
    return Label(path, person, side, role, {name: tidy(cell) for name, cell in row.items()})


def _choice(
    row: dict[str, str], column: str, choices: dict[str, Choice], where: str
) -> Choice | None:
    """Takes the column out of the row."""
    cell = row.pop(column, "")
    if cell and cell.lower() not in choices:
        first, second, *_ = choices
        raise LabelError(f"{where}: {column} must be {first} or {second}, not {cell!r}")
    return choices.get(cell.lower())
