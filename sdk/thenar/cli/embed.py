"""Find the palm in a photo, and describe it or save its template."""

import os
from argparse import ArgumentParser, Namespace
from functools import partial

from thenar.cli.common import open_recognizer, print_json, print_table, summary


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("photo")
    parser.add_argument("-o", "--out", metavar="FILE", help="save the template in this new file")
    parser.add_argument("--side", choices=["left", "right"])
    framing = parser.add_mutually_exclusive_group()
    framing.add_argument("--box", nargs=4, type=float, metavar=("X", "Y", "W", "H"))
    framing.add_argument("--palm", action="store_true", help="the photo is a cropped palm")


def run(options: Namespace) -> None:
    with open_recognizer(options) as recognizer:
        if options.palm:
            template = recognizer.embed_palm(options.photo, side=options.side)
        else:
            template = recognizer.embed(options.photo, side=options.side, box=options.box)
    if options.out:
        # A template is biometric data, and a slip of the keyboard must not overwrite evidence.
        with open(options.out, "xb", opener=partial(os.open, mode=0o600)) as file:
            file.write(template.to_bytes())
    if options.json:
        print_json(summary(template))
        return
    print_table(
        {
            "side": template.side or "not given",
            "box": " ".join(f"{length:.0f}" for length in template.box),
            "regions": ", ".join(template.regions),
            "model": template.model_id,
            "sha256": template.source_sha256,
        }
    )
