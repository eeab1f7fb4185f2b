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
    """Where each row stands, for messages, and its cells by their lower-case column names."""
    text = _text(path)
    # The delimiter is whatever stands beside one of the header's required names.
    names = "|".join(required)
    found = re.search(rf'(?im)(?:^|[,;\t]) *"?(?:{names})"? *([,;\t])', text)
    table = csv.reader(
        io.StringIO(text), delimiter=found[1] if found else ",", skipinitialspace=True, strict=True
    )
    rows = ([cell.strip() for cell in row] for row in table if "".join(row).strip())
    try:
        # A spreadsheet may have a title above its header.
        lowered = ([cell.lower() for cell in row] for row in rows)
        if not (header := next((row for row in lowered if set(required) <= set(row)), None)):
            raise LabelError(
                f"{path}: no row names the columns {' and '.join(map(repr, required))}"
            )
        if len(columns := {name: n for n, name in enumerate(header) if name}) > MAX_COLUMNS:
            raise LabelError(f"{path} is over the limit of {MAX_COLUMNS} named columns")
        if len(columns) < len(header) - header.count(""):
            raise LabelError(f"{path}: two columns have the same name")
        for cells in rows:
            where = f"{path}, line {table.line_num}"
            if any(cells[len(header) :]):
                raise LabelError(f"{where}: more cells than columns; quote cells that hold commas")
            if [cell.lower() for cell in cells] != header:
                yield where, {name: "".join(cells[n : n + 1]) for name, n in columns.items()}
    except csv.Error as error:
        raise LabelError(f"{path}, line {table.line_num}: {error}") from error


def write_table(file: IO[bytes], header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = io.TextIOWrapper(file, "utf-8-sig", "backslashreplace", newline="")
    table = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    table.writerow(header)
    table.writerows([*map(_inert, row)] for row in rows)
    text.detach()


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
