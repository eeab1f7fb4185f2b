"""Hits and groups as data for other tools: CSV, JSON Lines, or CASE's JSON-LD."""

import io
import json
import os
from collections.abc import Sequence
from pathlib import PurePath
from typing import Literal, cast, get_args

from thenar.calibration.compare import Subject
from thenar.errors import ArgumentError, check_choice
from thenar.gallery.results import Candidates, Clusters
from thenar.matching.blocks import Hands
from thenar.report import case_uco, rows
from thenar.report.record import Record
from thenar.report.rows import Row
from thenar.support.tables import write_table
from thenar.support.text import printable

ExportFormat = Literal["csv", "jsonl", "jsonld"]

_BETWEEN_ITEMS = " | "


def format_of(path: str | os.PathLike[str]) -> ExportFormat:
    """The format that a file's suffix asks for.

    Raises:
        ArgumentError: It asks for none of ours.
    """
    suffix = PurePath(path).suffix.lower().removeprefix(".")
    if suffix not in get_args(ExportFormat):
        raise ArgumentError(
            f"an export's name must end in .csv, .jsonl or .jsonld (CASE): {os.fspath(path)!r}"
        )
    return cast(ExportFormat, suffix)


def export_search(
    references: Sequence[Subject],
    found: Candidates,
    hands: Hands,
    record: Record,
    format: ExportFormat,
) -> bytes:
    """A search's hits, best first, as a file's content. docs/casework.md lists the columns.

    The other arguments are those of `sheet.search_page`.

    Raises:
        ArgumentError: The format is not an `ExportFormat`.
    """
    check_choice("format", format, get_args(ExportFormat))
    hits = rows.of_hits(references, found, hands, record)
    if format == "jsonld":
        return case_uco.search_graph(references, found, hits, hands, record)
    return _csv(rows.HIT_COLUMNS, hits) if format == "csv" else _json_lines(hits)


def export_clusters(clusters: Clusters, record: Record, format: ExportFormat) -> bytes:
    """A gallery's groups, a row a hand, the largest group first, as a file's content.

    Raises:
        ArgumentError: The format is not an `ExportFormat`.
    """
    check_choice("format", format, get_args(ExportFormat))
    members = rows.of_members(clusters, record)
    if format == "jsonld":
        return case_uco.cluster_graph(clusters, members, record)
    return _csv(rows.MEMBER_COLUMNS, members) if format == "csv" else _json_lines(members)


def _csv(columns: Sequence[str], table: list[Row]) -> bytes:
    file = io.BytesIO()
    write_table(file, columns, ([_cell(row[column]) for column in columns] for row in table))
    return file.getvalue()


def _cell(value: object) -> object:
    """People read a CSV, so its names are spelt as a report spells them."""
    if isinstance(value, tuple):
        value = _BETWEEN_ITEMS.join(value)
    return printable(value) if isinstance(value, str) else value


def _json_lines(table: list[Row]) -> bytes:
    return "".join(json.dumps(row, allow_nan=False) + "\n" for row in table).encode()
