"""Score how alike the hands in two photos, videos or templates are."""

from argparse import ArgumentParser, Namespace

from thenar.calibration.compare import compare
from thenar.frontend.casework import add_case_options, record_of
from thenar.frontend.cli import common
from thenar.frontend.inputs import subject
from thenar.report import plain
from thenar.report.court import match_page
from thenar.report.words import NOT_A_VERDICT, meaning, quality_text


def add_arguments(parser: ArgumentParser) -> None:
    for name in ("a", "b"):
        parser.add_argument(name, help="a photo, a video, or a template saved by `thenar embed`")
        common.add_hints(parser, f"-{name}")
    common.add_comparison(parser, methods=True)
    common.add_calibration(parser)
    add_case_options(parser)


def run(options: Namespace) -> None:
    recognizer, calibration = common.lazy_recognizer(options), common.calibration_of(options)
    with common.new_file(options.report) as report:
        first = subject(options.a, recognizer, common.hints_of(options, "_a"))
        second = subject(options.b, recognizer, common.hints_of(options, "_b"))
        result = compare(first, second, options.method, options.hands, calibration)
        if report:
            record = record_of(options, recognizer, calibration)
            report.write(match_page(first, second, result, record))
    a, b = first.template, second.template
    common.print_warnings(dict.fromkeys(a.warnings + b.warnings))
    if options.json:
        both = {"a": plain.of_template(a), "b": plain.of_template(b)}
        common.print_json(plain.of_match(result) | {"method": options.method} | both)
        return
    common.print_table(
        {"score": f"{result.score:.3f}"}
        | {f"  {name}": f"{score:.3f}" for name, score in result.regions.items()}
        | {"sides": f"{a.side or 'not given'}, {b.side or 'not given'}"}
        | {"surface": a.surface}
        | {"quality": f"{quality_text(a)}, {quality_text(b)}"}
        | meaning(result)
    )
    print(*result.notes, NOT_A_VERDICT, sep="\n")
