"""Writes the shipped false-match rates: python export/calibrate_default.py DATA/train

They come from the calibration split alone, which no network is trained on. Its photos are also
shown smaller, so that the rates cover that, and as cropped palms.
"""

import itertools
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import get_args

from PIL import Image

import thenar
from thenar.backends.region_pictures import aligned
from thenar.calibration.scales import FILE, Calibration
from thenar.evaluation.calibrate import fit_strangers, pairs_of, partial_pairs
from thenar.evaluation.trial import Trial
from thenar.matching.scoring import Hands
from thenar.model.bundle import DEFAULT, Bundle
from thenar_export.data import open_data
from thenar_export.data.labelled import Labelled

Found = list[thenar.Template | None]

_SIZES = {"studio": (448, 224, 160, 112), "wild": (448,)}


def attempt(embed: Callable[..., thenar.Template], image: object) -> thenar.Template | None:
    with suppress(thenar.NoHandError, thenar.SeveralHandsError):
        return embed(image)
    return None


def embedded(photos: list[Labelled], sizes: tuple[int, ...]) -> tuple[Trial, dict[str, Found]]:
    people, found = [], dict[str, Found](hand=[], palm=[])
    for photo, size in itertools.product(photos, sizes):
        image = Image.open(photo.path)
        image.thumbnail((size, size))
        if hand := attempt(thenar.embed, image):
            people.append(photo.person or str(photo.path))
            found["hand"].append(hand)
            found["palm"].append(attempt(thenar.embed_palm, aligned(image, hand)[0]))
    return Trial.of(people, [None] * len(people), [None] * len(people)), found


def main(folder: Path) -> None:
    photos, scales = list(open_data.hands(folder, "calibration")), {}
    sources = [
        embedded([photo for photo in photos if photo.path.parent.name == name], sizes)
        for name, sizes in _SIZES.items()
    ]
    for kind, hands in itertools.product(("hand", "palm"), get_args(Hands)):
        scales[f"{kind} {hands}"] = fit_strangers(
            *(
                (pairs_of(found[kind], trial, hands)[1], partial_pairs(found[kind], trial, hands))
                for trial, found in sources
            )
        )
    population = f"{len(photos)} open studio and webcam photos of palms, none of them casework"
    (DEFAULT / FILE).write_bytes(Calibration(Bundle.open().model_id, population, scales).to_bytes())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
