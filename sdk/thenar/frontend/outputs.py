"""The files that `search` and `cluster` write: a contact sheet, and exports."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, NamedTuple

from thenar.errors import ArgumentError
from thenar.report.export import ExportFormat, format_of
from thenar.support.files import whole_new_file


class Outputs(NamedTuple):
    report: IO[bytes] | None
    exports: list[tuple[IO[bytes], ExportFormat]]


def add_export_option(parser: ArgumentParser) -> None:
    """Adds --export."""
    parser.add_argument(
        "--export",
        action="append",
        default=[],
        type=_export_name,
        metavar="FILE",
        help="write a new .csv, .jsonl or .jsonld (CASE) file; may be repeated",
    )


@contextmanager
def output_files(options: Namespace) -> Iterator[Outputs]:
    """The files of --report and --export. A name that is taken fails now, before the long work."""
    with ExitStack() as files:
        report = files.enter_context(whole_new_file(options.report)) if options.report else None
        exports = [
            (files.enter_context(whole_new_file(path)), format_of(path))
            for path in dict.fromkeys(options.export)
        ]
        yield Outputs(report, exports)


def _export_name(path: str) -> str:
    try:
        format_of(path)
    except ArgumentError as error:
        raise ArgumentTypeError(str(error)) from error
    return path
