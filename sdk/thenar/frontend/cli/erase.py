"""Remove a person, a file or a folder from a gallery, and leave none of its bytes."""

from argparse import ArgumentParser, Namespace

from thenar import Gallery
from thenar.frontend.cli.common import print_json


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--gallery", required=True, metavar="FILE")
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--person")
    what.add_argument("--source", metavar="PATH", help="a file, or a folder and all below it")


def run(options: Namespace) -> None:
    with Gallery(options.gallery, create=False) as gallery:
        erased, left = gallery.erase(options.person, options.source), len(gallery)
    if options.json:
        print_json({"erased": erased, "templates": left})
    else:
        print(f"Erased {erased:,} templates; {left:,} are left.")
