"""Measure a model on the evaluation sets: python benchmarks/accuracy.py DATA/eval [BUNDLE]"""

import sys
from pathlib import Path

import thenar
from protocol import embedded, figures, summary
from thenar.evaluation.measuring import measure


def main(folder: Path, recognizer: thenar.Recognizer) -> None:
    for name in ("studio", "rough", "palms"):
        study = embedded(folder / name, recognizer)
        pairs = zip(study.templates, study.labels, strict=True)
        wrong_side = sum(template.side != label.side for template, label in pairs if template)
        cosine = figures(study, "cosine")
        print(f"{recognizer.precision} {name}: {summary(study)}, wrong side {wrong_side}")
        print(f"  cosine: rank-1 {cosine.rank1}, EER {cosine.eer}", flush=True)
        if name == "rough":
            for share, kept in measure(study, recognizer.model_id).discarding.items():
                print(f"  without the poorest {share:.0%}: rank-1 {kept.rank1}, EER {kept.eer}")
    for name in ("backs", "empty"):
        outcomes = [*recognizer.embed_many(sorted((folder / name).glob("*.jpg")))]
        print(f"{name}: {sum(bool(o.templates) for o in outcomes)} of {len(outcomes)} accepted")


if __name__ == "__main__":
    model = sys.argv[2] if len(sys.argv) > 2 else None
    main(Path(sys.argv[1]), thenar.Recognizer(model))
    main(Path(sys.argv[1]), thenar.Recognizer(model, precision="fp32"))
