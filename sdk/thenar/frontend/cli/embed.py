"""Find the hands in a photo or a video, and describe, draw or save them."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import IO, NamedTuple

from thenar import Recognizer, SeveralHandsError, Template
from thenar.frontend.cli.common import (
    add_hints,
    hints_of,
    new_file,
    open_recognizer,
    print_json,
    print_table,
    print_warnings,
)
from thenar.frontend.inputs import Hints, stored_template, subject
from thenar.media.failures import name_of
from thenar.media.photo import load
from thenar.media.pictures import load_pictures
from thenar.media.video import is_video
from thenar.pipeline.results import UnusableHand
from thenar.pipeline.select import choose, place_of
from thenar.report.drawing import annotated, sheet
from thenar.report.plain import of_template
from thenar.report.words import quality_text

_MOST_FRAMES_DRAWN = 24


class _HandList(NamedTuple):
    hands: list[Template]
    chosen: Template | SeveralHandsError
    """What `embed` makes of them."""
    unusable: list[UnusableHand]
    problem: str | None


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("photo", type=Path, help="a photo or a video")
    parser.add_argument("-o", "--out", metavar="FILE", help="save the template in this new file")
    parser.add_argument("--draw", metavar="FILE", help="show the hands in this new JPEG or PNG")
    parser.add_argument("--palm", action="store_true", help="the photo is a cropped palm")
    add_hints(parser)


def run(options: Namespace) -> None:
    with new_file(options.draw) as drawing, open_recognizer(options) as recognizer:
        hands, chosen, unusable, problem = _listing(recognizer, options.photo, hints_of(options))
        if drawing:
            _draw(drawing, options, hands)
    if options.out:
        if isinstance(chosen, SeveralHandsError):
            raise chosen
        with new_file(options.out) as file:
            assert file
            file.write(chosen.to_bytes())
    warnings = [problem, *(warning for hand in hands for warning in hand.warnings)]
    print_warnings(dict.fromkeys(filter(None, warnings)))
    if options.json:
        found = {
            "hands": [*map(of_template, hands)],
            "unusable": [*map(asdict, unusable)],
            "problem": problem,
        }
        print_json(of_template(chosen) | found if isinstance(chosen, Template) else found)
        return
    if len(hands) == 1:
        print_table(_described(hands[0]))
    else:
        rows = ([n, place_of(hand), quality_text(hand)] for n, hand in enumerate(hands))
        print_table([["hand", "side and box", "quality"], *rows])
    for hand in unusable:
        print(f"not usable, at {' '.join(f'{length:.0f}' for length in hand.box)}: {hand.reason}")


def _listing(recognizer: Recognizer, path: Path, hints: Hints) -> _HandList:
    if hints == Hints() and not is_video(path) and not stored_template(path):
        # `embed` would pass over a back beside a palm, and the hands that cannot be used.
        outcome = recognizer.outcome_of(path, primary_only=True)
        if outcome.error:
            raise outcome.error
        try:
            chosen: Template | SeveralHandsError = choose(outcome.templates, name_of(path), None)
        except SeveralHandsError as error:
            chosen = error
        return _HandList(outcome.templates, chosen, outcome.unusable, None)
    problems: list[str] = []
    try:
        chosen = subject(path, lambda: recognizer, hints, warn=problems.append).template
        hands = [chosen]
    except SeveralHandsError as error:
        chosen, hands = error, error.hands
    return _HandList(hands, chosen, [], problems[0] if problems else None)


def _described(template: Template) -> dict[str, object]:
    return {
        "surface": template.surface,
        "side": template.side or "not given",
        "box": " ".join(f"{length:.0f}" for length in template.box),
        **({} if template.timestamp is None else {"time": f"{template.timestamp:.2f} s"}),
        "regions": ", ".join(template.regions),
        "quality": quality_text(template),
        "model": template.model_id,
        "sha256": template.source_sha256,
    }


def _draw(file: IO[bytes], options: Namespace, hands: list[Template]) -> None:
    first = options.hand or 0
    if is_video(options.photo):
        hands = hands[:_MOST_FRAMES_DRAWN]
        frames = load_pictures(options.photo, [(hand.picture, hand.timestamp) for hand in hands])
        picture = sheet([annotated(frames[n], [hand], first + n) for n, hand in enumerate(hands)])
    else:
        picture = annotated(load(options.photo), hands, first)
    picture.save(file, "PNG" if options.draw.lower().endswith(".png") else "JPEG", quality=90)
