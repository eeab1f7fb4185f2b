"""Fit false-match rates and likelihood ratios to a lab's own labelled photos."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

import thenar
from thenar.frontend.cli import common
from thenar.report.calibration import METHOD, calibration_page, facts


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("labels", help="a CSV with file and person, or a folder for each person")
    parser.add_argument(
        "-o", "--out", metavar="FILE", default="calibration.json", help="a new file for the result"
    )
    parser.add_argument("--population", help="the people and photos, in words that reports repeat")
    common.add_comparison(parser)


def run(options: Namespace) -> None:
    with common.new_file(options.out) as out, common.new_file(options.report) as report:
        result = thenar.calibrate(
            options.labels,
            hands=options.hands,
            palm=options.palm,
            population=options.population,
            recognizer=common.open_recognizer(options),
        )
        if out:
            out.write(result.calibration.to_bytes())
        if report:
            report.write(calibration_page(result))
    common.print_warnings(result.warnings)
    if options.json:
        common.print_json(asdict(result))
    else:
        common.print_table(facts(result) | {"Saved in": options.out})
        print(METHOD)
