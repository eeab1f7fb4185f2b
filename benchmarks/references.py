"""What several references gain: python benchmarks/references.py DATA/eval [--people N]

Each hand's photos are taken one, two and three at a time as references, and its other photos are
what the search should find. Only hands with more photos than that take part, so each line's single
references are the very ones that were fused. Strangers are the other people's photos.
"""

import argparse
import itertools
import random
from collections import defaultdict
from pathlib import Path

import numpy as np

import thenar
from thenar.gallery.fusion import fuse
from thenar.geometry.regions import Surface
from thenar.support.labels import Label, read_labels

_MOST_SETS_PER_HAND = 10
_STATED = (0.01, 0.001)


def embedded(labels: list[Label], surface: Surface = "palm") -> list[tuple[Label, thenar.Template]]:
    """The photos that give one such hand. The rest could be neither references nor found."""
    outcomes = thenar.embed_many(label.path for label in labels)
    hands = ([t for t in outcome.templates if t.surface == surface] for outcome in outcomes)
    return [
        (label, found[0]) for label, found in zip(labels, hands, strict=True) if len(found) == 1
    ]


class Misses:
    """Counts over many searches."""

    def __init__(self) -> None:
        self._outranked: list[bool] = []
        self._genuine_rates: list[float] = []
        self._stranger_rates: list[float] = []

    def add(
        self, ranking: np.ndarray, rates: np.ndarray, genuine: list[int], strangers: list[int]
    ) -> None:
        self._outranked += (ranking[genuine] <= ranking[strangers].max()).tolist()
        self._genuine_rates += rates[genuine].tolist()
        self._stranger_rates += rates[strangers].tolist()

    def __str__(self) -> str:
        genuine, strangers = np.array(self._genuine_rates), np.array(self._stranger_rates)
        stated = (
            f"at a stated {rate:.1%}, {(genuine > rate).mean():.1%} missed and "
            f"{(strangers <= rate).mean():.3%} of strangers"
            for rate in _STATED
        )
        return f"{np.mean(self._outranked):.1%} below a stranger; {'; '.join(stated)}"


def measure(name: str, photos: list[tuple[Label, thenar.Template]]) -> None:
    templates = [template for _, template in photos]
    scores = thenar.score_matrix(templates, templates)
    hands = defaultdict(list)
    for index, (label, _) in enumerate(photos):
        hands[label.person, label.side].append(index)

    def search(references: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        rows = scores[list(references)]
        compared = np.flatnonzero(np.isfinite(rows).any(axis=0))
        ours, theirs = ([templates[n] for n in side] for side in (references, compared))
        fused = fuse(ours, theirs, rows[:, compared], "same", None)
        ranking, rates = np.full(len(photos), -np.inf), np.ones(len(photos))
        ranking[compared] = fused.scores
        rates[compared] = [rate.value for rate in fused.rates or []]
        return ranking, rates

    alone = {n: search((n,)) for own in hands.values() if len(own) > 2 for n in own}
    for count in (2, 3):
        single, several, rng = Misses(), Misses(), random.Random(0)
        for (person, _), own in hands.items():
            strangers = [n for n, (label, _) in enumerate(photos) if label.person != person]
            sets = list(itertools.combinations(own, count)) if len(own) > count else []
            for references in rng.sample(sets, min(len(sets), _MOST_SETS_PER_HAND)):
                others = [n for n in own if n not in references]
                several.add(*search(references), others, strangers)
                for reference in references:
                    single.add(*alone[reference], others, strangers)
        print(f"{name}, each of {count} alone: {single}\n{name}, {count} together:      {several}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--people", type=int, help="only this many of rough's, for a quick run")
    options = parser.parse_args()
    measure("snapshots", embedded(read_labels(options.folder / "snapshots")))
    rough = read_labels(options.folder / "rough")
    people = sorted({label.person for label in rough})[: options.people]
    measure("rough", embedded([label for label in rough if label.person in people]))


if __name__ == "__main__":
    main()
