"""The options of the commands that write for a case: `match`, `search` and `cluster`."""

import shlex
import subprocess
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import PurePath
from typing import Any

from thenar.calibration.scales import Calibration
from thenar.report.record import CaseDetails, Record

# Another program would be handed a file with such a name, and find HTML in it.
_DATA_SUFFIXES = frozenset(
    {".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".jsonld", ".xml", ".xls", ".xlsx", ".ods"}
)
_DOCUMENT_SUFFIXES = frozenset({".pdf", ".doc", ".docx", ".odt", ".txt"})


def report_name(path: str) -> str:
    """The `type` of every `--report` option: it refuses a name that promises another format."""
    suffix = PurePath(path).suffix.lower()
    if suffix in _DATA_SUFFIXES:
        advice = "`search` and `cluster` write data with --export"
    elif suffix in _DOCUMENT_SUFFIXES:
        advice = "a browser prints it, on paper or as a PDF"
    else:
        return path
    raise ArgumentTypeError(f"a report is HTML, so name it .html and not {suffix}; {advice}")


def add_case_options(parser: ArgumentParser) -> None:
    """Adds --case, --exhibit, --examiner and --notes."""
    group = parser.add_argument_group("what a report says of the case")
    group.add_argument("--case", default="", metavar="TEXT", help="the case's name or number")
    group.add_argument("--exhibit", default="", metavar="TEXT", help="the exhibit's number")
    group.add_argument("--examiner", default="", metavar="NAME")
    group.add_argument("--notes", default="", metavar="TEXT", help="may have several lines")


def record_of(options: Namespace, recognizer: Any, calibration: Calibration | None) -> Record:
    """The record of a command that has run.

    Args:
        options: Those of a command that called `add_case_options`.
        recognizer: The command's `lazy_recognizer`, which is asked only if it has been used.
        calibration: The one that the command was given, if any.
    """
    words = ["thenar", *options.arguments]
    backend = "none: the templates were stored"
    if recognizer.cache_info().currsize:
        used = recognizer()
        words += ["--backend", used.backend, "--precision", used.precision]
        backend = f"{used.backend}, {used.precision}: {used.details}"
    return Record(
        # Windows' command prompt knows no single quotes.
        command=subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words),
        backend=backend,
        method=getattr(options, "method", "elastic"),
        calibration=calibration,
        details=CaseDetails(options.case, options.exhibit, options.examiner, options.notes),
    )
