"""Answer JSON-RPC 2.0 requests, one a line, on standard input and output."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import closing

from thenar.frontend import worker
from thenar.frontend.cli import common
from thenar.frontend.service.state import Service
from thenar.support.streams import take_stdout


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--gallery", metavar="FILE", help="for requests that name none")
    common.add_calibration(parser)


def run(options: Namespace) -> None:
    options.json = False  # Not even an error at the start may reach standard output.
    service = Service(
        recognizer=common.lazy_recognizer(options),
        gallery=options.gallery,
        calibration=common.calibration_of(options),
        roots=None,
    )
    with closing(service):
        worker.serve(sys.stdin.buffer, take_stdout(), service)
        service.jobs.wait()
