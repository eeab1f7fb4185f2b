"""Error rates on the evaluation sets: python benchmarks/accuracy.py DATA/eval [--sets ...]"""

import argparse
from pathlib import Path

import thenar
from protocol import SETS, embedded, figures, summary
from thenar.evaluation.measuring import measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--model", help="a bundle other than the shipped one")
    parser.add_argument("--precision", default="int8")
    parser.add_argument("--more", action="store_true", help="the rigid cosine, and by quality")
    options = parser.parse_args()
    recognizer = thenar.Recognizer(options.model, "cpu", precision=options.precision)
    for name in options.sets:
        study = embedded(options.folder / name, recognizer)
        pairs = zip(study.templates, study.labels, strict=True)
        wrong_side = sum(template.side != label.side for template, label in pairs if template)
        print(f"{name}: {summary(study)}, wrong side {wrong_side}", flush=True)
        if options.more:
            cosine = figures(study, "cosine")
            print(f"  cosine: rank-1 {cosine.rank1}, EER {cosine.eer}")
            for share, kept in measure(study, recognizer.model_id).discarding.items():
                print(f"  without the poorest {share:.0%}: rank-1 {kept.rank1}, EER {kept.eer}")


if __name__ == "__main__":
    main()
