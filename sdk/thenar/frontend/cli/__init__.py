"""The `thenar` command: parse, call, print."""

import argparse
import io
import logging
import sys
from collections.abc import Sequence
from typing import get_args

from thenar import NoHandError, NotComparableError, SeveralHandsError, ThenarError, __version__
from thenar.backends.choice import PRECISIONS
from thenar.frontend.cli import (
    calibrate,
    doctor,
    embed,
    erase,
    evaluate,
    index,
    match,
    search,
    worker,
)
from thenar.frontend.cli.common import print_json, printable
from thenar.model.bundle import Precision

FAILED, REFUSED, INTERRUPTED = 1, 3, 130


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="thenar", description="Recognise a hand in a photo.")
    parser.add_argument("--version", action="version", version=f"thenar {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (match, embed, index, search, erase, evaluate, calibrate, worker, doctor):
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.add_argument(
            "--model", metavar="FOLDER", help="a bundle other than the shipped one"
        )
        command.add_argument("--backend", choices=["auto", *PRECISIONS], default="auto")
        command.add_argument("--device", type=int, help="which GPU, counted from 0")
        command.add_argument(
            "--precision", choices=get_args(Precision), help="default: int8, or fp16 on a GPU"
        )
        command.add_argument("--threads", type=int, help="default: the process's CPU allowance")
        command.add_argument("--json", action="store_true", help="print one JSON object")
        command.set_defaults(run=module.run)
    options = parser.parse_args(arguments)
    options.arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name may have letters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="thenar: %(message)s")
    logging.getLogger("thenar.support.progress").setLevel(logging.INFO)
    try:
        return options.run(options) or 0
    except KeyboardInterrupt:
        return INTERRUPTED
    except (ThenarError, OSError) as error:
        if options.json:
            print_json({"error": type(error).__name__, "message": str(error)})
        print(f"thenar: {printable(error)}", file=sys.stderr)
        return (
            REFUSED
            if isinstance(error, NoHandError | NotComparableError | SeveralHandsError)
            else FAILED
        )
