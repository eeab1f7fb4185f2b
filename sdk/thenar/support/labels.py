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
    path: Path
    person: str
    side: Side | None = None
    role: Role | None = None
    extra: dict[str, str] = field(default_factory=dict)
    """The table's other columns."""


def read_labels(source: str | os.PathLike[str]) -> list[Label]:
    """From a CSV, a folder that has a labels.csv, or a folder with a folder for each person."""
    if (path := Path(source) / "labels.csv").is_file() or not (path := Path(source)).is_dir():
        labels = [_label(path.parent, *row) for row in read_table(path, ("file", "person"))]
    else:
        people = sorted(p for p in path.iterdir() if p.is_dir() and not p.name.startswith("."))
        labels = [Label(photo, tidy(p.name)) for p in people for photo in visible_files(p)]
    if not labels:
        raise LabelError(f"{path} lists no photo: expected a CSV, or a folder for each person")
    return labels


def visible_files(folder: Path) -> list[Path]:
    return sorted(
        path
        for path in folder.rglob("[!.]*")
        if path.is_file() and path.name.lower() not in _LITTER
    )


def tidy(name: str) -> str:
    """Names that look the same are the same."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def _label(folder: Path, where: str, row: dict[str, str]) -> Label:
    file, person = row.pop("file"), tidy(row.pop("person"))
    if not file or not person:
        raise LabelError(f"{where}: 'file' and 'person' must both be given")
    if not os.path.isfile(path := folder / file.replace("\\", "/")):
        raise LabelError(f"{where}: there is no file {file!r}")
    if row.get("role") == "":
        raise LabelError(f"{where}: role must be gallery or probe, or have no column")
    side, role = _choice(row, "side", SIDES, where), _choice(row, "role", _ROLES, where)
    return Label(path, person, side, role, {name: tidy(cell) for name, cell in row.items()})


def _choice(
    row: dict[str, str], column: str, choices: dict[str, Choice], where: str
) -> Choice | None:
    if (cell := row.pop(column, "")) and cell.lower() not in choices:
        raise LabelError(f"{where}: {column} must be {' or '.join([*choices][:2])}, not {cell!r}")
    return choices.get(cell.lower())
