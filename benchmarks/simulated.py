"""eval/studio, altered to stand in for other cameras: python benchmarks/simulated.py DATA/eval"""

import random
import sys
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

import thenar
from protocol import Alter, altered, embedded, summary


def cut_out(photo: Image.Image) -> Image.Image:
    """The studio's backdrop is white or cool grey, and skin is redder than it is blue."""
    red, _, blue = np.asarray(photo, dtype=np.float32).transpose(2, 0, 1)
    return Image.fromarray(
        np.dstack([np.asarray(photo), (red - blue - 6).clip(0, 12) * 255 / 12]).astype(np.uint8)
    )


def on_dark(photo: Image.Image, _: object, rng: random.Random) -> Image.Image:
    hand = (
        cut_out(photo)
        .resize((900, 900))
        .rotate(90 + rng.uniform(-15, 15), Image.Resampling.BILINEAR)
    )
    scene = Image.new("RGB", (1200, 900), (14, 14, 16))
    scene.paste(hand, (150, 0), hand)
    return scene.convert("L").point(lambda level: level * 0.55)


def small_in(scenes: list[Path], photo: Image.Image, _: object, rng: random.Random) -> Image.Image:
    hand = cut_out(photo).rotate(rng.uniform(0, 360), Image.Resampling.BICUBIC, expand=True)
    scene = Image.open(rng.choice(scenes)).convert("RGB").resize((960, 720))
    scene.paste(hand, (rng.randrange(960 - hand.width), rng.randrange(720 - hand.height)), hand)
    return scene


def main(folder: Path) -> None:
    cases: dict[str, Alter] = {
        "grey, dim, on black": on_dark,
        "a quarter of a scene": partial(small_in, sorted((folder / "empty").glob("*.jpg"))),
        "64 pixels": lambda photo, *_: photo.resize((64, 64), Image.Resampling.LANCZOS),
        "blurred": lambda photo, *_: photo.filter(ImageFilter.GaussianBlur(2)),
    }
    recognizer = thenar.Recognizer()
    studio = embedded(folder / "studio", recognizer)
    for name, alter in cases.items():
        print(f"{name}: {summary(altered(studio, recognizer, alter))}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
