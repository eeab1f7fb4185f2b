"""Add the hands in a folder's photos, videos and containers to a gallery. It resumes."""

import json
import os
from argparse import ArgumentParser, Namespace
from dataclasses import asdict, fields
from datetime import datetime, timedelta, timezone
from typing import IO

import thenar
from thenar.frontend.cli.common import (
    new_file,
    open_recognizer,
    print_json,
    print_table,
    print_warnings,
)
from thenar.gallery.ledger import Entry
from thenar.indexing.messages import ReaderSettings
from thenar.indexing.ray_cluster import index_on_ray
from thenar.indexing.supervisor import PATIENCE_SECONDS
from thenar.indexing.tally import Totals
from thenar.support.tables import write_table

_COLUMNS = [field.name for field in fields(Entry) if field.name != "inode"]
_TOTALS = ("files", "unchanged", "templates")
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", help="leave it out to export the ledger alone")
    parser.add_argument("--gallery", required=True, metavar="FILE")
    parser.add_argument(
        "--people", metavar="CSV", help="a table of file and person, or 'folders' for their names"
    )
    parser.add_argument("--ledger", metavar="FILE", help="export to this new .csv or .jsonl file")
    parser.add_argument("--follow-links", action="store_true", help="to files outside the folder")
    add_patience(parser)
    parser.add_argument("--ray", metavar="ADDRESS", help="a Ray cluster's, or 'local'")
    parser.add_argument("--actors", type=int, help="default: one for each core or GPU")


def add_patience(parser: ArgumentParser) -> None:
    """For each command that reads files in processes of their own."""
    parser.add_argument(
        "--patience",
        type=float,
        default=PATIENCE_SECONDS,
        metavar="SECONDS",
        help="after which a decoder counts as hung",
    )


def run(options: Namespace) -> int:
    if not (options.folder or options.ledger):
        raise thenar.ArgumentError("give a folder to index, or --ledger")
    if options.folder and not os.path.exists(options.folder):
        raise thenar.ArgumentError(f"there is no folder {options.folder!r}")
    if options.ledger and not options.ledger.lower().endswith((".csv", ".jsonl")):
        raise thenar.ArgumentError("the ledger's name must end in .csv or .jsonl")
    if options.ledger and os.path.lexists(options.ledger):
        raise thenar.ArgumentError(f"{options.ledger!r} exists: name a new file for the ledger")
    with thenar.Gallery(options.gallery, create=bool(options.folder)) as gallery:
        totals = asdict(_index(gallery, options)) if options.folder else {}
        with new_file(options.ledger) as file:
            if file:
                _export(gallery, file, options.ledger.lower().endswith(".csv"))
        totals["templates"] = len(gallery)
    outcomes = totals.get("outcomes", {})
    if options.json:
        print_json(totals)
    else:
        print_table(outcomes | {name: totals[name] for name in _TOTALS if name in totals})
    if outcomes:
        print_warnings(_what_was_not_read(outcomes, totals["hands_partly_read"]))
    return 1 if outcomes.get("retry") else 0


def _what_was_not_read(outcomes: dict[str, int], hands_partly_read: int) -> list[str]:
    counts = {
        "partly read": outcomes["partly read"] + hands_partly_read,
        "unsupported": outcomes["unsupported"],
        "corrupt": outcomes["corrupt"],
    }
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
    lines = [f"not every file was read whole: {kinds}; --ledger says why"] if kinds else []
    if outcomes["retry"]:
        lines.append(f"{outcomes['retry']:,} files could not be read this time: run this again")
    return lines


def _index(gallery: thenar.Gallery, options: Namespace) -> Totals:
    shared = {
        "people": options.people,
        "follow_links": options.follow_links,
        "patience": options.patience,
    }
    if options.ray:
        model = options.model and os.path.abspath(options.model)
        settings = ReaderSettings(model, options.backend, options.precision)
        return index_on_ray(
            options.folder, gallery, options.ray, settings=settings, actors=options.actors, **shared
        )
    with open_recognizer(options) as recognizer:
        return thenar.index(options.folder, gallery, recognizer=recognizer, **shared)


def _export(gallery: thenar.Gallery, file: IO[bytes], as_csv: bool) -> None:
    rows = map(_row, gallery.ledger())
    if as_csv:
        write_table(file, _COLUMNS, ([*map(_cell, row.values())] for row in rows))
    else:
        file.writelines(json.dumps(row).encode() + b"\n" for row in rows)


def _row(entry: Entry) -> dict[str, object]:
    values = asdict(entry)
    modified = _EPOCH + timedelta(microseconds=entry.modified // 1000)
    values["modified"] = modified.isoformat() if entry.modified else None
    return {name: values[name] for name in _COLUMNS}


def _cell(value: object) -> object:
    if isinstance(value, tuple):
        return json.dumps(value) if value else ""
    return value
