"""Copy a gallery whole. It is safe while others search it or write to it."""

from argparse import ArgumentParser, Namespace

from thenar import Gallery
from thenar.frontend.cli.common import print_json
from thenar.support.text import printable


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--gallery", required=True, metavar="FILE")
    parser.add_argument("--out", required=True, metavar="FILE", help="a new file")


def run(options: Namespace) -> None:
    with Gallery(options.gallery, create=False) as gallery:
        gallery.backup(options.out)
    with Gallery(options.out, create=False) as copy:
        count = len(copy)
    if options.json:
        print_json({"backup": str(copy.path), "templates": count})
    else:
        print(f"Copied {count:,} templates to {printable(copy.path)}.")
