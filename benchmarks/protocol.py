"""What the accuracy benchmarks share: the SDK's own evaluation, on photos that may be altered."""

import io
import random
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import thenar
from thenar.calibration.compare import AnyMethod
from thenar.evaluation.study import Study, only_hand
from thenar.evaluation.trial import Figures
from thenar.matching.blocks import Hands
from thenar.support.labels import Label

SETS = (
    *("snapshots", "rig", "sharp", "studio", "rough", "palms"),
    *("dorsal", "dorsal-sharp", "dorsal-rough", "dorsal-snapshots"),
)
EXAMPLE = Path(__file__).resolve().parent.parent / "examples" / "person1_right_a.jpg"
# From a photo, its own template and its own generator.
Alter = Callable[[Image.Image, thenar.Template, random.Random], Image.Image]


def embedded(folder: Path, recognizer: thenar.Recognizer) -> Study:
    return Study.embed(folder, recognizer, palm=folder.name == "palms")


def jpeg(image: Image.Image) -> bytes:
    image.save(file := io.BytesIO(), "JPEG", quality=92)
    return file.getvalue()


def enlarged(path: Path, size: tuple[int, int]) -> Image.Image:
    """With a camera's grain, without which a file is far smaller and quicker to decode."""
    pixels = np.asarray(Image.open(path).convert("RGB").resize(size, Image.Resampling.BILINEAR))
    grain = np.random.default_rng(0).integers(0, 13, size[::-1], np.uint8)
    return Image.fromarray(cv2.add(pixels, np.dstack([grain] * 3)))


def altered(
    study: Study, recognizer: thenar.Recognizer, alter: Alter, *, gallery_too: bool = True
) -> Study:
    pairs = enumerate(zip(study.labels, study.templates, strict=True))
    chosen = {n: (x, t) for n, (x, t) in pairs if t and (gallery_too or x.role == "probe")}
    photos = (
        jpeg(alter(Image.open(x.path), t, random.Random(x.path.name))) for x, t in chosen.values()
    )
    templates = [*study.templates]
    for n, outcome in zip(chosen, recognizer.embed_many(photos), strict=True):
        templates[n] = only_hand(outcome)
    return Study(study.labels, templates, {})


def with_probes(study: Study, change: Callable[[thenar.Template], thenar.Template]) -> Study:
    def changed(label: Label, template: thenar.Template | None) -> thenar.Template | None:
        return change(template) if template and label.role == "probe" else template

    return Study(study.labels, [*map(changed, study.labels, study.templates)], {})


def figures(study: Study, method: AnyMethod = "elastic", hands: Hands = "same") -> Figures:
    trial = study.trial(hands)
    return trial.figures(study.scores(trial, method, hands)["hand"])


def summary(study: Study) -> str:
    trial = study.trial()
    scores = study.scores(trial, "elastic", "same")["hand"]
    found, genuine = trial.figures(scores), np.nanmedian(scores[trial.genuine])
    middle, rare, top = np.nanquantile(scores[trial.impostor], [0.5, 0.999, 1])
    return (
        f"refused {study.templates.count(None)} of {len(study.labels)}, "
        f"rank-1 {found.rank1}, EER {found.eer}, FNMR at 0.1% {found.fnmr_at_fmr.get(1e-3)}, "
        f"genuine {genuine:.2f}, strangers {middle:.2f} (1 in 1,000 {rare:.2f}, top {top:.2f})"
    )
