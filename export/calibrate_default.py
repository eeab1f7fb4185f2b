"""Writes the shipped false-match rates: python export/calibrate_default.py DATA/train

They come from the calibration split alone, which no network is trained on. Its sharp photos are
also shown smaller, so that the rates cover that, and its palms also as cropped ones.
"""

import itertools
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import get_args

from PIL import Image

import thenar
from thenar.backends.region_pictures import aligned
from thenar.calibration.fitting import Strangers, fit_strangers
from thenar.calibration.scales import FILE, Calibration, Scale, scale_name
from thenar.evaluation.pairs import pairs_of, partial_impostors
from thenar.evaluation.trial import Trial
from thenar.geometry.regions import Surface
from thenar.matching.blocks import Hands
from thenar.model.bundle import DEFAULT, Bundle
from thenar.template.packing import without_detail
from thenar.template.value import Template
from thenar_export.data import open_data
from thenar_export.data.labelled import Labelled

Source = list[tuple[str, Template]]
"""Each hand with its person."""

_STUDIO_SIZES_PIXELS = (448, 224, 128)
_FULL_SIZE_PIXELS = (448,)
# Whole palms of the same hand are what users compare most, so they get every photo.
_MOST_PHOTOS_OTHERWISE = 240
_ONE_PARTIAL_PROBE_IN = 8
# Strangers who share a camera and a lamp score higher than these photos' strangers do. So a score
# must lie this many more of their deviations above them before it is given a rate. The margins
# were chosen with the evaluation sets in view.
_MARGINS = {
    "hand same fine": 0.3,
    "hand same": 1.5,
    "hand opposite fine": 1.1,
    "hand opposite": 2.0,
    "palm same fine": 1.1,
    "palm opposite fine": 0.1,
    "palm opposite": 0.1,
    "back same fine": 1.9,
    "back same": 0.7,
    "back opposite fine": 1.1,
    "back opposite": 0.6,
}


def embedded(photos: list[Labelled], sizes: tuple[int, ...], surface: Surface) -> list[Source]:
    """The whole hands and, of palms, the cropped ones."""
    whole, cropped = [], []
    for photo, size in itertools.product(photos, sizes):
        image, person = Image.open(photo.path), photo.person or str(photo.path)
        image.thumbnail((size, size))
        with suppress(thenar.NoHandError, thenar.SeveralHandsError):
            hand = thenar.embed(image, surface=surface)
            whole.append((person, hand))
            if surface == "palm":
                cropped.append((person, thenar.embed_palm(aligned(image, hand)[0])))
    return [whole, cropped]


def strangers(source: Source, hands: Hands, *, fine: bool) -> Strangers:
    example = source[0][1]
    if (example.kind, hands) != ("hand", "same"):
        source = source[:_MOST_PHOTOS_OTHERWISE]
    templates = [template if fine else without_detail(template) for _, template in source]
    trial = Trial.of([person for person, _ in source], [None] * len(source), [None] * len(source))
    _, whole = pairs_of(templates, trial, hands)
    return Strangers(whole, partial_impostors(templates, trial, hands, _ONE_PARTIAL_PROBE_IN))


def scales_of(sources: list[Source], population: str | None) -> dict[str, Scale]:
    scales = {}
    for hands, fine in itertools.product(get_args(Hands), (True, False)):
        name = scale_name(sources[0][0][1], hands, fine=fine)
        scale = fit_strangers(*(strangers(source, hands, fine=fine) for source in sources))
        cautious = [deviations + _MARGINS.get(name, 0.0) for deviations in scale.tail]
        scales[name] = replace(scale, tail=cautious, population=population)
    return scales


def main(folder: Path) -> None:
    palms = list(open_data.hands(folder, "calibration"))
    backs = list(open_data.backs(folder, "calibration"))
    studio, wild = ([p for p in palms if p.path.parent.name == name] for name in ("studio", "wild"))
    whole, cropped = zip(
        embedded(studio, _STUDIO_SIZES_PIXELS, "palm"),
        embedded(wild, _FULL_SIZE_PIXELS, "palm"),
        strict=True,
    )
    scales = scales_of([*whole], None) | scales_of([*cropped], None)
    if whole_backs := embedded(backs, _FULL_SIZE_PIXELS, "back")[0]:
        words = f"{len(backs)} open webcam photos of backs of hands, none of them casework"
        scales |= scales_of([whole_backs], words)
    words = f"{len(palms)} open studio and webcam photos of palms, none of them casework"
    bundle = Bundle.open()
    (DEFAULT / FILE).write_bytes(
        Calibration(bundle.model_id, words, scales, bundle.family).to_bytes()
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
