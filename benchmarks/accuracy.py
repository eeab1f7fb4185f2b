"""Measure a model on the evaluation sets: python benchmarks/accuracy.py DATA/eval [BUNDLE]"""

import sys
from pathlib import Path

import numpy as np

import thenar
from protocol import embed_set, trial


def measure(folder: Path, recognizer: thenar.Recognizer) -> None:
    for name in ("studio", "rough", "palms", "backs", "empty"):
        if name == "palms":
            embedded = embed_set(
                folder / name,
                lambda path, row: recognizer.embed_palm(
                    path, side="left" if row["side"] == "left" else "right"
                ),
            )
        else:
            embedded = embed_set(folder / name, lambda path, _: recognizer.embed(path))
        line = f"{recognizer.precision} {name:<6} accepted {embedded.accepted}/{len(embedded.rows)}"
        if name not in ("backs", "empty"):
            elastic, cosine = trial(embedded), trial(embedded, "cosine")
            genuine = np.median(elastic.scores[elastic.genuine])
            middle, top = np.quantile(elastic.scores[elastic.impostor], [0.5, 0.999])
            line += (
                f", rank-1 {elastic.rank1:.2%}, EER {elastic.eer:.2%}"
                f", cosine {cosine.rank1:.2%} / {cosine.eer:.2%}, side {embedded.right_side:.1%}"
                f", genuine {genuine:.2f}, impostor {middle:.2f} (1 in 1,000: {top:.2f})"
            )
        print(line, flush=True)


if __name__ == "__main__":
    model = sys.argv[2] if len(sys.argv) > 2 else None
    measure(Path(sys.argv[1]), thenar.Recognizer(model))
    measure(Path(sys.argv[1]), thenar.Recognizer(model, precision="fp32"))
