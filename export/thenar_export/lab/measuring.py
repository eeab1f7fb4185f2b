"""Measures a new bundle on held-out people, and gives it false-match rates from them."""

import csv
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import thenar
from thenar.calibration.scales import FILE
from thenar.evaluation.calibrate import fit_rates
from thenar.evaluation.study import only_hand
from thenar.geometry.regions import SURFACES, Surface
from thenar.support.labels import Label

_CARD = "MODEL_CARD.md"
_NO_RATES = "Its scores come with no false-match rate; `thenar calibrate --model` can fit one."
_OTHER_SCORES = (
    "Scores of any other surface, of cropped palms and of opposite hands come with no rate; "
    "`thenar calibrate --model` can fit one."
)
_POPULATION = "a lab's own held-out people"


def measure_bundle(bundle: Path, start: str | None, photos: Sequence[Label]) -> str:
    """Writes the bundle's calibration.json, and adds the findings to its model card.

    Args:
        bundle: The new bundle's folder.
        start: The folder of the bundle to compare it with, or None for the shipped one.
        photos: Of people on whom it was not trained. There may be none.

    Returns:
        The findings, in Markdown.
    """
    if not photos:
        return f"Nobody was held out, so the bundle's error rates are not known. {_NO_RATES}"
    paragraphs, scales = [], {}
    with thenar.Recognizer(start) as before, thenar.Recognizer(bundle) as after:
        for surface, group in _by_surface(photos, before).items():
            people = len({photo.person for photo in group})
            paragraphs.append(
                f"**{surface.capitalize()}s:** {len(group):,} photos of {people:,} people "
                "who were not trained on."
            )
            with _table_of(group) as table:
                paragraphs.append(_error_rates(table, before, after))
                try:
                    rates = fit_rates(table, recognizer=after, population=_POPULATION)
                except (thenar.CalibrationError, thenar.LabelError) as error:
                    paragraphs.append(f"No false-match rates were fitted: {error}.")
                    continue
            for name, scale in rates.scales.items():
                scales[name] = replace(scale, population=rates.population)
            rarest = min(min(scale.rates) for scale in rates.scales.values())
            paragraphs.append(
                f"The false-match rates in {FILE} are from these people, "
                f"and go down to 1 in {1 / rarest:,.0f}."
            )
    if scales:
        calibration = replace(rates, population=_POPULATION, scales=scales)
        (bundle / FILE).write_bytes(calibration.to_bytes())
    findings = "\n\n".join([*paragraphs, _OTHER_SCORES if scales else _NO_RATES])
    with (bundle / _CARD).open("a", encoding="utf-8") as card:
        card.write(f"\n## Held-out people\n\n{findings}\n")
    return findings


def _by_surface(photos: Sequence[Label], model: thenar.Recognizer) -> dict[Surface, list[Label]]:
    """A photo that is refused stays among the palms, where it counts as a miss."""
    groups = defaultdict(list)
    outcomes = model.embed_many(photo.path for photo in photos)
    for photo, hand in zip(photos, map(only_hand, outcomes), strict=True):
        groups[hand.surface if hand else "palm"].append(photo)
    return {surface: groups[surface] for surface in SURFACES if surface in groups}


def _error_rates(table: Path, before: thenar.Recognizer, after: thenar.Recognizer) -> str:
    try:
        old, new = (thenar.evaluate(table, recognizer=model).overall for model in (before, after))
    except thenar.LabelError as error:
        return f"No error rate can be measured: {error}."
    lines = [
        "| Model | Rank-1 | Equal error rate |",
        "|---|---|---|",
        f"| Before | {old.rank1} | {old.eer} |",
        f"| After | {new.rank1} | {new.eer} |",
        "",
        "Brackets hold 95% intervals. Where they overlap, the difference may be chance.",
    ]
    if new.eer.value >= old.eer.value:
        lines.append("**Training did not lower the equal error rate on these people.**")
    return "\n".join(lines)


@contextmanager
def _table_of(photos: Sequence[Label]) -> Iterator[Path]:
    """A passing file, since people's names must not travel with the bundle."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "held-out.csv")
        # Not `write_table`, which changes names that a spreadsheet would take for formulas.
        with path.open("w", encoding="utf-8", newline="") as file:
            table = csv.writer(file)
            table.writerow(["file", "person", "side"])
            table.writerows([photo.path, photo.person, photo.side] for photo in photos)
        yield path
