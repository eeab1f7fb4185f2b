"""List the hands in a gallery that are most like a person's, from one reference or several."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from thenar.calibration.compare import OPPOSITE_IS_WEAK, Subject
from thenar.errors import ArgumentError
from thenar.frontend import casework
from thenar.frontend.cli import common
from thenar.frontend.inputs import Hints, subject
from thenar.frontend.outputs import add_export_option, output_files
from thenar.gallery.many import search_galleries
from thenar.gallery.references import references_of
from thenar.gallery.results import Candidates
from thenar.recognizer import Recognizer
from thenar.report import plain, words
from thenar.report.export import export_search
from thenar.report.originals import Original
from thenar.report.sheet import search_page
from thenar.support.text import printable


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "references",
        nargs="+",
        metavar="REFERENCE",
        help="a photo, a video, a saved template or a folder of these, all of one person",
    )
    parser.add_argument(
        "--gallery", required=True, action="append", metavar="FILE", help="may be repeated"
    )
    parser.add_argument("-k", type=int, default=30, help="how many candidates")
    parser.add_argument("--by-person", action="store_true", help="the best of each person or file")
    parser.add_argument("--every-frame", action="store_true", help="not only a video's best hit")
    parser.add_argument("--person", action="append", help="only this person; may be repeated")
    parser.add_argument("--source", metavar="PATH", help="only this file or folder")
    parser.add_argument("--only-side", choices=["left", "right"], help="only such candidates")
    parser.add_argument("--min-quality", type=float, default=0.0, help="of candidates, 0 to 1")
    parser.add_argument(
        "--ray", metavar="ADDRESS", help="keep the galleries in this Ray cluster's memory"
    )
    common.add_hints(parser)
    common.add_comparison(parser)
    add_export_option(parser)
    common.add_calibration(parser)
    casework.add_case_options(parser)


def run(options: Namespace) -> None:
    recognizer, calibration = common.lazy_recognizer(options), common.calibration_of(options)
    warnings: list[str] = []
    with output_files(options) as outputs:
        references = _references(options, recognizer, warnings.append)
        found = search_galleries(
            options.gallery,
            [reference.template for reference in references],
            options.k,
            ray=options.ray,
            hands=options.hands,
            by_person=options.by_person,
            every_frame=options.every_frame,
            people=options.person,
            source=options.source,
            side=options.only_side,
            min_quality=options.min_quality,
            calibration=calibration,
        )
        found.warnings = (*warnings, *found.warnings)
        record = casework.record_of(options, recognizer, calibration)
        if outputs.report:
            outputs.report.write(search_page(references, found, options.hands, record))
        for file, export_format in outputs.exports:
            file.write(export_search(references, found, options.hands, record, export_format))
    common.print_warnings([*found.warnings, *words.file_warnings([*references, *found])])
    if options.json:
        probes = [plain.of_template(reference.template) for reference in references]
        common.print_json(plain.of_candidates(found) | {"probe": probes[0], "references": probes})
    else:
        _print_hits(references, found, opposite=options.hands == "opposite")


def _references(
    options: Namespace, recognizer: Callable[[], Recognizer], warn: Callable[[str], object]
) -> list[Subject]:
    paths, hints = options.references, common.hints_of(options)
    if hints == Hints():
        return references_of(paths, recognizer, warn)
    chooses_one = hints.box is not None or hints.hand is not None
    if any(map(os.path.isdir, paths)) or (chooses_one and len(paths) > 1):
        raise ArgumentError(
            "a hint cannot apply to a folder, nor --box or --hand to several files: save each "
            "such reference with `thenar embed PHOTO --hand N --out FILE`, and search with those"
        )
    subjects = [subject(path, recognizer, hints, warn) for path in paths]
    return list({reference.template: reference for reference in subjects}.values())


def _print_hits(references: list[Subject], found: Candidates, *, opposite: bool) -> None:
    if len(references) > 1:
        rows: words.Rows = [["Reference", "File", "Hand"]]
        for number, reference in enumerate(references, 1):
            rows.append([number, Original.of(reference).name, words.place_text(reference.template)])
        common.print_table(rows)
        print()
    common.print_table(words.candidate_rows(found))
    print(printable(words.searched_text(found)))
    if opposite:
        print(OPPOSITE_IS_WEAK)
    print(words.NOT_A_VERDICT)
