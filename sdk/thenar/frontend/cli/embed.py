"""Find the palms in a photo or a video, and describe, draw or save them."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import IO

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
from thenar.frontend.inputs import subject
from thenar.media.photo import load
from thenar.media.video import VideoReader, is_video
from thenar.pipeline.select import place_of
from thenar.report.drawing import annotated, sheet
from thenar.report.plain import of_template
from thenar.report.words import quality_text

_MOST_FRAMES_DRAWN = 24


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("photo", type=Path, help="a photo or a video")
    parser.add_argument("-o", "--out", metavar="FILE", help="save the template in this new file")
    parser.add_argument("--draw", metavar="FILE", help="show the hands in this new JPEG or PNG")
    parser.add_argument("--palm", action="store_true", help="the photo is a cropped palm")
    add_hints(parser)


def run(options: Namespace) -> None:
    with new_file(options.draw) as drawing, open_recognizer(options) as recognizer:
        hands, problem, several = _hands(recognizer, options)
        if drawing:
            _draw(drawing, options, hands)
    if options.out and several:
        raise several
    with new_file(options.out) as file:
        if file:
            file.write(hands[0].to_bytes())
    print_warnings([problem] if problem else [])
    if options.json:
        found = {"hands": [*map(of_template, hands)], "problem": problem}
        print_json(found if several else of_template(hands[0]) | found)
    elif several:
        rows = ([n, place_of(hand), quality_text(hand)] for n, hand in enumerate(hands))
        print_table([["hand", "side and box", "quality"], *rows])
    else:
        print_table(_described(hands[0]))


def _hands(
    recognizer: Recognizer, options: Namespace
) -> tuple[list[Template], str | None, SeveralHandsError | None]:
    problems: list[str] = []
    try:
        one = subject(options.photo, lambda: recognizer, hints_of(options), warn=problems.append)
    except SeveralHandsError as error:
        return error.hands, next(iter(problems), None), error
    return [one.template], next(iter(problems), None), None


def _described(template: Template) -> dict[str, object]:
    return {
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
        frames = VideoReader(options.photo).frames_at([hand.timestamp or 0 for hand in hands])
        picture = sheet([annotated(frames[n], [hand], first + n) for n, hand in enumerate(hands)])
    else:
        picture = annotated(load(options.photo), hands, first)
    picture.save(file, "PNG" if options.draw.lower().endswith(".png") else "JPEG", quality=90)
