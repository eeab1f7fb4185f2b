"""Embed a gallery's photos again, in place, with today's model. Running it again resumes."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from thenar import Gallery
from thenar.frontend.cli.common import open_recognizer, print_json, print_table
from thenar.frontend.cli.index import add_patience
from thenar.indexing.upgrading import upgrade


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--gallery", required=True, metavar="FILE")
    add_patience(parser)


def run(options: Namespace) -> None:
    with Gallery(options.gallery, create=False) as gallery, open_recognizer(options) as recognizer:
        report = upgrade(gallery, recognizer=recognizer, patience=options.patience)
    if options.json:
        print_json(asdict(report))
        return
    print(
        f"Upgraded {report.upgraded:,} hands and found {report.added:,} more; "
        f"{report.current:,} were up to date."
    )
    if report.kept:
        print(
            f"These {len(report.kept):,} keep their earlier templates, and can still be searched:"
        )
        rows = [
            (hand.id, hand.person or "", hand.source or "", hand.reason) for hand in report.kept
        ]
        print_table([("id", "person", "source", "reason"), *rows])
