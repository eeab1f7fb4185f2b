"""Left against right hands: python benchmarks/opposite.py DATA/eval [CNN_BUNDLE]

CNN_BUNDLE is the export of the `left-to-right` recipe.
"""

import sys
import time
from pathlib import Path

import numpy as np
from PIL import ImageOps

import thenar
from protocol import altered, embedded, figures
from thenar.calibration.compare import AnyMethod
from thenar.evaluation.study import Study
from thenar.matching.classical.matchers import MATCHERS

# The classical matchers are slow, so every method is also given for one probe in this many.
_THINNED = 3


def row(name: str, study: Study, method: AnyMethod) -> None:
    trial = study.trial("opposite")
    scores, left = study.scores(trial, method, "opposite")["hand"], trial.hand % 2 == 1
    both, first, second = (
        part.curve(scores).eer() for part in (trial, trial.among(left), trial.among(~left))
    )
    print(
        f"{name}: EER {both}, left probes {first.value:.1%}, right probes {second.value:.1%}, "
        f"{milliseconds_a_pair(study, method):.3f} ms a pair",
        flush=True,
    )


def milliseconds_a_pair(study: Study, method: AnyMethod) -> float:
    pairs = [(x.path, t) for x, t in zip(study.labels, study.templates, strict=True) if t][:64]
    matcher, templates = MATCHERS.get(method), [template for _, template in pairs]
    features = [matcher.features_of(*pair) for pair in pairs[:16]] if matcher else []
    began = time.perf_counter()
    if matcher:
        scores = matcher.matrix(features, features)
    else:
        scores = thenar.score_matrix(templates, templates, method=method, hands="opposite")
    return (time.perf_counter() - began) * 1000 / scores.size


def thinned(study: Study) -> Study:
    trial = study.trial()
    kept = np.append(trial.gallery, trial.probes[::_THINNED])
    return Study([study.labels[n] for n in kept], [study.templates[n] for n in kept], {})


def main(folder: Path, cnn: str | None = None) -> None:
    recognizer = thenar.Recognizer()
    studio, palms = (embedded(folder / name, recognizer) for name in ("studio", "palms"))
    row("studio", studio, "elastic")
    grey = altered(studio, recognizer, lambda photo, *_: ImageOps.grayscale(photo))
    print(f"studio in grey: EER {figures(grey, hands='opposite').eer}")
    row("palms, every probe", palms, "elastic")
    row("palms, the descriptor alone", palms, "cosine")
    methods: tuple[AnyMethod, ...] = ("elastic", "nmrt", "blpoc-dog", "blpoc-edges")
    if cnn:
        row("cnn", thinned(embedded(folder / "palms", thenar.Recognizer(cnn))), "cosine")
    for method in methods:
        row(method, thinned(palms), method)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:3])
