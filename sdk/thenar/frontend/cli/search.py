"""List the hands in a gallery that are most like the one in a photo, a video or a template."""

from argparse import ArgumentParser, Namespace

from thenar import Gallery
from thenar.calibration.compare import OPPOSITE_IS_WEAK
from thenar.frontend.cli import common
from thenar.frontend.inputs import subject
from thenar.report import plain
from thenar.report.casework import Record, search_page
from thenar.report.words import NOT_A_VERDICT, candidate_rows


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("image")
    parser.add_argument("--gallery", required=True, metavar="FILE")
    parser.add_argument("-k", type=int, default=30, help="how many candidates")
    parser.add_argument("--by-person", action="store_true", help="the best of each person or file")
    parser.add_argument("--person", action="append", help="only this person; may be repeated")
    parser.add_argument("--source", metavar="PATH", help="only this file or folder")
    parser.add_argument("--only-side", choices=["left", "right"], help="only such candidates")
    parser.add_argument("--min-quality", type=float, default=0.0, help="of candidates, 0 to 1")
    common.add_hints(parser)
    common.add_comparison(parser)
    common.add_calibration(parser)


def run(options: Namespace) -> None:
    recognizer, calibration = common.lazy_recognizer(options), common.calibration_of(options)
    with (
        Gallery(options.gallery, create=False) as gallery,
        common.new_file(options.report) as report,
    ):
        probe = subject(options.image, recognizer, common.hints_of(options))
        found = gallery.search(
            probe.template,
            options.k,
            hands=options.hands,
            by_person=options.by_person,
            people=options.person,
            source=options.source,
            side=options.only_side,
            min_quality=options.min_quality,
            calibration=calibration,
        )
        if report:
            record = Record(*common.provenance(options, recognizer), calibration=calibration)
            report.write(search_page(probe, found, options.hands, record))
    if options.json:
        common.print_json(plain.of_candidates(found) | {"probe": plain.of_template(probe.template)})
        return
    common.print_table(candidate_rows(found))
    rate = found[0].false_match_rate if found else None
    among = f" Strangers' scores are from {common.printable(rate.population)}." if rate else ""
    print(f"Searched {found.searched:,} hands.{among}")
    print(*[OPPOSITE_IS_WEAK] * (options.hands == "opposite"), NOT_A_VERDICT, sep="\n")
