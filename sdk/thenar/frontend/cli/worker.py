"""Answer JSON-RPC 2.0 requests, one a line, on standard input and output."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import closing

from thenar.frontend.cli import common
from thenar.frontend.worker.methods import Methods
from thenar.frontend.worker.protocol import serve
from thenar.support.streams import take_stdout


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--gallery", metavar="FILE", help="for requests that name none")
    common.add_calibration(parser)


def run(options: Namespace) -> None:
    options.json = False  # Not even an error at the start may reach standard output.
    calibration = common.calibration_of(options)
    with closing(Methods(common.lazy_recognizer(options), options.gallery, calibration)) as methods:
        serve(sys.stdin.buffer, take_stdout(), methods.table())
