"""CSV files, as spreadsheets save them and as they open them."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

from thenar.errors import LabelError

MAX_BYTES = 1 << 28
MAX_COLUMNS = 256


def read_table(path: Path, required: tuple[str, ...]) -> Iterator[tuple[str, dict[str, str]]]:
    """Reads a CSV in UTF-8, with commas, semicolons or tabs.

    Args:
        path: The file.
        required: Lower-case names of columns. The header is the first row that has them all,
            since a spreadsheet may have a title above it.

    Yields:
        Where each row stands, for messages, and its cells by their lower-case column names.

    Raises:
        LabelError: The file cannot be read, is malformed or is past a limit.
    """
    text = _text(path)
    table = csv.reader(
        io.StringIO(text), delimiter=_delimiter(text, required), skipinitialspace=True, strict=True
    )
    rows = ([cell.strip() for cell in row] for row in table if "".join(row).strip())
    try:
        header = _header(path, rows, required)
        columns = _columns(path, header)
        for cells in rows:
            where = f"{path}, line {table.line_num}"
            if any(cells[len(header) :]):
                raise LabelError(f"{where}: more cells than columns; quote cells that hold commas")
            is_header_again = [cell.lower() for cell in cells] == header
            if not is_header_again:
                named = {name: cells[n] if n < len(cells) else "" for name, n in columns.items()}
                yield where, named
    except csv.Error as error:
        raise LabelError(f"{path}, line {table.line_num}: {error}") from error


def write_table(file: IO[bytes], header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Writes a CSV that a spreadsheet opens as UTF-8, and in which it runs no formula."""
    text = io.TextIOWrapper(file, "utf-8-sig", "backslashreplace", newline="")
    table = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    table.writerow(header)
    table.writerows([_inert(cell) for cell in row] for row in rows)
    text.detach()


def _delimiter(text: str, required: tuple[str, ...]) -> str:
    """Whatever follows one of the header's required names."""
    names = "|".join(required)
    found = re.search(rf'(?im)(?:^|[,;\t]) *"?(?:{names})"? *([,;\t])', text)
    return found[1] if found else ","


def _header(path: Path, rows: Iterator[list[str]], required: tuple[str, ...]) -> list[str]:
    for row in rows:
        names = [cell.lower() for cell in row]
        if set(required) <= set(names):
            return names
    raise LabelError(f"{path}: no row names the columns {' and '.join(map(repr, required))}")


def _columns(path: Path, header: list[str]) -> dict[str, int]:
    """Each named column's position."""
    columns = {name: position for position, name in enumerate(header) if name}
    if len(columns) > MAX_COLUMNS:
        raise LabelError(f"{path} is over the limit of {MAX_COLUMNS} named columns")
    if len(columns) < len(header) - header.count(""):
        raise LabelError(f"{path}: two columns have the same name")
    return columns


def _inert(cell: object) -> object:
    """A spreadsheet would run text that begins like a formula."""
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell


def _text(path: Path) -> str:
    try:
        if not path.is_file():
            raise LabelError(f"there is no file {str(path)!r}")
        if path.stat().st_size > MAX_BYTES:
            raise LabelError(f"{path} is over the limit of {MAX_BYTES:,} bytes")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeError as error:
        raise LabelError(f"{path} is not UTF-8: save it as 'CSV UTF-8'") from error
    except OSError as error:
        raise LabelError(f"cannot read {path}: {error.strerror}") from error
