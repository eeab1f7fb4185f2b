"""Finding palms in whole photos: python benchmarks/scenes.py DATA [BUNDLE]"""

import random
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import thenar
from protocol import figures, jpeg
from thenar.evaluation.study import Study
from thenar.geometry.regions import Box
from thenar_export.data import open_data

_OPEN_PALMS = ("palm", "stop")
_SMALLEST = 64  # pixels, along a hand
_PASTED = 200  # pixels a side, of a pasted probe
_SCENE = (1920, 1080)
_LARGE = (4000, 3000)


def within(box: Box, hands: list[thenar.Template]) -> thenar.Template | None:
    """The first hand whose middle lies in the box."""
    for hand in hands:
        offset = np.add(hand.box[:2], np.divide(hand.box[2:], 2)) - box[:2]
        if ((offset > 0) & (offset < box[2:])).all():
            return hand
    return None


def real_scenes(data: Path, recognizer: thenar.Recognizer) -> None:
    """Open palms in real frames that were not trained on."""
    found, false, photos = [], 0, 0
    for path, boxes in open_data.scenes(data / "train", held_out=True):
        (width, height), hands = Image.open(path).size, recognizer.embed_all(path)
        labelled = [
            (name, (x * width, y * height, w * width, h * height)) for name, x, y, w, h in boxes
        ]
        found += [
            bool(within(box, hands))
            for name, box in labelled
            if name in _OPEN_PALMS and max(box[2:]) >= _SMALLEST
        ]
        false += sum(not any(within(box, [hand]) for _, box in labelled) for hand in hands)
        photos += 1
    print(f"held-out scenes: {sum(found)} of {len(found)} found; {false} more in {photos} photos")


def pasted(data: Path, recognizer: thenar.Recognizer) -> None:
    """eval/rough's probes, two to a 1080p photo of something else."""
    study, rng = Study.embed(data / "eval" / "rough", recognizer, False), random.Random(0)
    trial, empty = study.trial(), sorted((data / "eval" / "empty").glob("*.jpg"))
    templates, false = [*study.templates], 0
    for n in range(0, len(trial.probes), 2):
        scene, boxes = Image.open(empty[n // 2 % len(empty)]).convert("RGB").resize(_SCENE), {}
        for half, probe in enumerate(trial.probes[n : n + 2]):
            x = half * _SCENE[0] // 2 + rng.randrange(_SCENE[0] // 2 - _PASTED)
            boxes[probe] = (x, rng.randrange(_SCENE[1] - _PASTED), _PASTED, _PASTED)
            scene.paste(
                Image.open(study.labels[probe].path).resize((_PASTED,) * 2), boxes[probe][:2]
            )
        hands = recognizer.embed_all(jpeg(scene))
        for probe, box in boxes.items():
            templates[probe] = within(box, hands)
        false += len(hands) - sum(templates[probe] is not None for probe in boxes)
    alone, among = (figures(s).rank1.value for s in (study, Study(study.labels, templates, {})))
    found = np.mean([templates[probe] is not None for probe in trial.probes])
    print(
        f"pasted: {found:.1%} found; {false} false in {len(trial.probes[::2])} photos; "
        f"rank-1 {among:.1%}, and {alone:.1%} alone"
    )


def smallest(data: Path, recognizer: thenar.Recognizer) -> None:
    """Studio hands at any angle, eight to a 12-megapixel photo."""
    paths, rng = sorted((data / "eval" / "studio").glob("*.jpg")), random.Random(0)
    for size in (_SMALLEST, 96):
        found, false = [], 0
        for empty in sorted((data / "eval" / "empty").glob("*.jpg"))[::3]:
            scene, boxes = Image.open(empty).convert("RGB").resize(_LARGE), []
            for n, path in enumerate(rng.sample(paths, 8)):
                side = round(224 * size / max(recognizer.embed(path, hand=0).box[2:]))
                hand = (
                    Image.open(path).convert("RGBA").resize((side, side), Image.Resampling.LANCZOS)
                )
                hand = hand.rotate(rng.uniform(0, 360), Image.Resampling.BICUBIC, expand=True)
                boxes.append((500 * n + rng.randrange(300), rng.randrange(2800), *hand.size))
                scene.paste(hand, boxes[-1][:2], hand)
            hands = recognizer.embed_all(jpeg(scene))
            found += [bool(within(box, hands)) for box in boxes]
            false += len(hands) - sum(found[-8:])
        print(f"{size} pixels in 12 MP: {np.mean(found):.1%} of {len(found)} found; {false} false")


if __name__ == "__main__":
    for measure in (real_scenes, pasted, smallest):
        measure(Path(sys.argv[1]), thenar.Recognizer(sys.argv[2] if sys.argv[2:] else None))
