"""What the commands share."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from typing import IO, Any, get_args

from thenar import Calibration, Recognizer
from thenar.backends.choice import PRECISIONS
from thenar.calibration.compare import METHODS
from thenar.frontend.casework import report_name
from thenar.frontend.inputs import Hints
from thenar.matching.blocks import Hands
from thenar.model.bundle import Bundle, Precision
from thenar.support.files import whole_new_file
from thenar.support.text import printable


def add_shared_options(parser: ArgumentParser) -> None:
    """The options that every command takes."""
    parser.add_argument("--model", metavar="FOLDER", help="a bundle other than the shipped one")
    parser.add_argument("--backend", choices=["auto", *PRECISIONS], default="auto")
    parser.add_argument("--device", type=int, help="which GPU, counted from 0")
    parser.add_argument(
        "--precision", choices=get_args(Precision), help="default: int8, or fp16 on a GPU"
    )
    parser.add_argument("--threads", type=int, help="default: the process's CPU allowance")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def open_recognizer(options: Namespace) -> Recognizer:
    """Loads the model that the shared options ask for."""
    return Recognizer(
        options.model,
        options.backend,
        options.threads,
        precision=options.precision,
        device=options.device,
    )


def lazy_recognizer(options: Namespace) -> Any:
    """Called, it gives the one Recognizer, which stored templates never need."""
    if options.model:
        # Its own false-match rates are found only once it has been opened.
        Bundle.open(options.model)
    return cache(partial(open_recognizer, options))


def add_comparison(parser: ArgumentParser, *, methods: bool = False) -> None:
    """Adds --hands, --palm and --report and, with `methods`, --method."""
    parser.add_argument("--hands", choices=get_args(Hands), default="same")
    parser.add_argument("--palm", action="store_true", help="the photos are cropped palms")
    parser.add_argument(
        "--report", type=report_name, metavar="FILE", help="write an HTML page to this new file"
    )
    if methods:
        parser.add_argument("--method", choices=METHODS, default="elastic")


def add_calibration(parser: ArgumentParser) -> None:
    """Adds --calibration, which `calibration_of` reads."""
    parser.add_argument("--calibration", metavar="FILE", help="one made by `thenar calibrate`")


def calibration_of(options: Namespace) -> Calibration | None:
    """The lab's own calibration, or None for the model's."""
    return Calibration.load(options.calibration) if options.calibration else None


def add_hints(parser: ArgumentParser, suffix: str = "") -> None:
    """Adds the options that say where the hand is. A `suffix` such as "-a" tells photos apart."""
    parser.add_argument(f"--side{suffix}", choices=["left", "right"])
    parser.add_argument(f"--surface{suffix}", choices=["palm", "back"])
    where = parser.add_mutually_exclusive_group()
    where.add_argument(f"--box{suffix}", nargs=4, type=float, metavar=("X", "Y", "W", "H"))
    where.add_argument(f"--hand{suffix}", type=int, metavar="N", help="of several, counted from 0")


def hints_of(options: Namespace, suffix: str = "") -> Hints:
    """What `add_hints` collected. Here the suffix is spelled "_a"."""
    return Hints(
        side=getattr(options, f"side{suffix}"),
        box=getattr(options, f"box{suffix}"),
        hand=getattr(options, f"hand{suffix}"),
        palm=options.palm,
        surface=getattr(options, f"surface{suffix}"),
    )


def new_file(path: str | None) -> AbstractContextManager[IO[bytes] | None]:
    """The file for an output option, or None if the option was not given."""
    return nullcontext() if path is None else whole_new_file(path)


def print_json(result: dict[str, Any]) -> None:
    """Prints one line of strict JSON, in ASCII."""
    print(json.dumps(result, allow_nan=False))


def print_table(rows: dict[str, Any] | Sequence[Sequence[Any]]) -> None:
    """Prints rows, or a dict's names and values, in aligned columns."""
    listed = rows.items() if isinstance(rows, dict) else rows
    cells = [[printable(cell) for cell in row] for row in listed]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def print_warnings(warnings: Iterable[str]) -> None:
    """Prints each on standard error."""
    for warning in warnings:
        print(f"thenar: warning: {printable(warning)}", file=sys.stderr)
