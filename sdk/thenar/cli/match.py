"""Score how alike the hands in two photos or templates are."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path

import thenar
from thenar.cli.common import open_recognizer, print_json, print_table, summary
from thenar.template import MAGIC, MAX_BYTES


def add_arguments(parser: ArgumentParser) -> None:
    for name in ("a", "b"):
        parser.add_argument(name, type=Path, help="a photo, or a template saved by `thenar embed`")
    parser.add_argument("--method", choices=["elastic", "cosine"], default="elastic")


def run(options: Namespace) -> None:
    recognizer = cache(partial(open_recognizer, options))
    a, b = (_stored(path) or recognizer().embed(path) for path in (options.a, options.b))
    result = thenar.match(a, b, method=options.method)
    if options.json:
        print_json(asdict(result) | {"method": options.method, "a": summary(a), "b": summary(b)})
        return
    print_table(
        {"score": f"{result.score:.3f}"}
        | {f"  {name}": f"{score:.3f}" for name, score in result.regions.items()}
        | {"sides": f"{a.side or 'not given'}, {b.side or 'not given'}"}
    )
    print("Higher is more alike. A score is a lead for an examiner, not a verdict.")


def _stored(path: Path) -> thenar.Template | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        start = file.read(MAX_BYTES + 1)
    try:
        return thenar.Template.from_bytes(start) if start.startswith(MAGIC) else None
    except thenar.TemplateError as error:
        raise thenar.TemplateError(f"{str(path)!r}: {error}") from error
