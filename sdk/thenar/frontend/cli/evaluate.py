"""Measure error rates on photos whose people are known."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

import thenar
from thenar.frontend.cli.common import (
    add_comparison,
    new_file,
    open_recognizer,
    print_json,
    print_table,
    print_warnings,
)
from thenar.report.evaluation import METHOD, evaluation_page, tables
from thenar.support.text import printable


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("labels", help="a CSV with file and person, or a folder for each person")
    add_comparison(parser, methods=True)


def run(options: Namespace) -> None:
    with new_file(options.report) as report, open_recognizer(options) as recognizer:
        result = thenar.evaluate(
            options.labels,
            hands=options.hands,
            method=options.method,
            palm=options.palm,
            recognizer=recognizer,
        )
        if report:
            report.write(evaluation_page(result))
    print_warnings(result.warnings)
    if options.json:
        print_json(asdict(result))
        return
    for title, rows in tables(result).items():
        print(printable(title))
        print_table(rows)
        print()
    print(METHOD)
