"""Group a gallery's unnamed hands: which files show one and the same hand."""

from argparse import ArgumentParser, Namespace

from thenar.frontend import casework
from thenar.frontend.cli import common
from thenar.frontend.outputs import add_export_option, output_files
from thenar.gallery.results import Clusters
from thenar.gallery.store import Gallery
from thenar.report import plain, words
from thenar.report.export import export_clusters
from thenar.report.sheet import cluster_page
from thenar.support.text import printable


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--gallery", required=True, metavar="FILE")
    parser.add_argument("--named", action="store_true", help="also hands that have a person")
    parser.add_argument("--person", action="append", help="only this person; may be repeated")
    parser.add_argument("--source", metavar="PATH", help="only this file or folder")
    parser.add_argument("--min-quality", type=float, default=0.0, help="from 0 to 1")
    parser.add_argument(
        "--report",
        type=casework.report_name,
        metavar="FILE",
        help="write a contact sheet to this new HTML file",
    )
    add_export_option(parser)
    common.add_calibration(parser)
    casework.add_case_options(parser)


def run(options: Namespace) -> None:
    calibration = common.calibration_of(options)
    with output_files(options) as outputs:
        with Gallery(options.gallery, create=False) as gallery:
            clusters = gallery.cluster(
                people=options.person,
                source=options.source,
                min_quality=options.min_quality,
                named=options.named,
                calibration=calibration,
            )
        record = casework.record_of(options, common.lazy_recognizer(options), calibration)
        if outputs.report:
            outputs.report.write(cluster_page(clusters, record))
        for file, export_format in outputs.exports:
            file.write(export_clusters(clusters, record, export_format))
    hands = [hand for cluster in clusters for hand in cluster]
    common.print_warnings([*clusters.warnings, *words.file_warnings(hands)])
    if options.json:
        common.print_json(plain.of_clusters(clusters))
    else:
        _print_groups(clusters)


def _print_groups(clusters: Clusters) -> None:
    for number, cluster in enumerate(clusters, 1):
        print(f"Group {number}: {words.cluster_text(cluster)}")
        common.print_table([words.hand_cells(hand) for hand in cluster])
        print()
    print(printable(words.clustered_text(clusters)))
    print(words.A_GROUP_IS_A_LEAD)
