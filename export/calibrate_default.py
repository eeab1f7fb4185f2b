"""Writes the shipped false-match rates: python export/calibrate_default.py DATA/train

They come from the calibration split alone, which no network is trained on. Its photos are also
shown smaller, so that the rates cover that, and as cropped palms.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from PIL import Image

import thenar
from thenar.aligning import aligned
from thenar.bundle import DEFAULT
from thenar.calibration.fitting import fit_strangers, pairs_of, partial_pairs
from thenar.calibration.scales import FILE, Calibration
from thenar.evaluation.trial import Trial
from thenar_export.data import open_data

_SIZES = (448, 224, 160, 112)


def attempt(embed: Callable[..., thenar.Template], image: object) -> thenar.Template | None:
    with suppress(thenar.NoHandError, thenar.SeveralHandsError):
        return embed(image)
    return None


def main(folder: Path) -> None:
    people, hands, palms = [], [], []
    photos = list(open_data.hands(folder, "calibration"))
    for photo in photos:
        for size in _SIZES if photo.path.parent.name == "studio" else _SIZES[:1]:
            image = Image.open(photo.path)
            image.thumbnail((size, size))
            if hand := attempt(thenar.embed, image):
                people.append(photo.person or str(photo.path))
                hands.append(hand)
                palms.append(attempt(thenar.embed_palm, aligned(image, hand)[0]))
    trial, scales = Trial.of(people, [None] * len(people), [None] * len(people)), {}
    for kind, templates in (("hand", hands), ("palm", palms)):
        for which in ("same", "opposite"):
            impostor = pairs_of(templates, trial, which)[1]
            scales[f"{kind} {which}"] = fit_strangers(
                impostor, partial_pairs(templates, trial, which)
            )
    population = f"{len(photos)} open studio and webcam photos of palms, none of them casework"
    (DEFAULT / FILE).write_bytes(Calibration(hands[0].model_id, population, scales).to_bytes())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
