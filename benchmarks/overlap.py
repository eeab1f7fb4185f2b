"""How high strangers score as less of a hand shows: python benchmarks/overlap.py DATA/eval/studio

The probes' templates have parts hidden, and the minimum overlap is lifted to see below it.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import thenar
from protocol import embed_set, trial
from thenar import matching
from thenar.template import Maps, pack, unpack

# The share of the palm, from its top, and the digits that stay visible.
CASES = {
    "whole hand": (1.0, [0, 1, 2, 3, 4]),
    "five digits": (0.0, [0, 1, 2, 3, 4]),
    "palm": (1.0, []),
    "three digits": (0.0, [1, 2, 3]),
    "3/4 of the palm": (0.75, []),
    "two digits": (0.0, [2, 3]),
    "half of the palm": (0.5, []),
    "one digit": (0.0, [2]),
}


def hidden(template: thenar.Template, palm_share: float, kept: list[int]) -> thenar.Template:
    palm, digits = (Maps(*(part[0] for part in maps)) for maps in unpack([template]))
    palm.shown[:, round(palm_share * palm.shown.shape[1]) :] = False
    digits.shown[[digit not in kept for digit in range(5)]] = False
    fields = ("kind", "side", "box", "blur", "keypoints", "model_id", "source_sha256")
    return pack((palm, digits), **{name: getattr(template, name) for name in fields})


def main(folder: Path) -> None:
    whole = embed_set(folder, lambda path, _: thenar.embed(path))
    matching.MIN_OVERLAP = 1e-3
    for name, case in CASES.items():
        templates = [
            hidden(template, *case) if template and row["role"] == "probe" else template
            for template, row in zip(whole.templates, whole.rows, strict=True)
        ]
        result = trial(replace(whole, templates=templates))
        strangers = result.scores[result.impostor]
        print(
            f"{name:<17} {(4 * case[0] + len(case[1])) / 9:4.0%} of a hand: "
            f"rank-1 {result.rank1:.1%}, EER {result.eer:.1%}, "
            f"strangers 1 in 1,000 {np.quantile(strangers, 0.999):.2f}, "
            f"highest {strangers.max():.2f}"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
