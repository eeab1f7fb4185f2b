"""Look for damage in a gallery. The exit status is 1 if any is left."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from thenar import Gallery
from thenar.frontend.cli.common import open_recognizer, print_json
from thenar.support.text import printable


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--gallery", required=True, metavar="FILE")
    parser.add_argument(
        "--repair", action="store_true", help="mend it, with the photos where they are still there"
    )


def run(options: Namespace) -> int:
    recognizer = open_recognizer(options) if options.repair else None
    with Gallery(options.gallery, create=False, recognizer=recognizer) as gallery:
        report = gallery.check(repair=options.repair)
    if options.json:
        print_json(asdict(report) | {"ok": report.ok})
        return 0 if report.ok else 1
    for problem in report.problems:
        subject = [f"record {problem.hand}"] if problem.hand else []
        subject += [problem.source] if problem.source else []
        heading = "Repaired" if problem.repaired else "Damaged"
        print(printable(": ".join([heading, *subject, problem.description])))
    if report.ok:
        print(f"The gallery is sound, with {report.hands:,} templates.")
    else:
        print("Keep a copy of the file, and then run this again with --repair.")
    return 0 if report.ok else 1
