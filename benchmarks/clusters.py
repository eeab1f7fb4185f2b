"""Clusters' accuracy and growth: python benchmarks/clusters.py DATA [--sizes 10000 100000]

Accuracy is pairwise, on rig, sharp and the `home` photos of snapshots together. A pair is right if
it shares person and side. A photo that gives no palm counts against recall. Each size adds as many
of searching.py's distractors, whose own clusters are not judged: they share parts of hands.
"""

import argparse
import itertools
import math
import tempfile
import time
from collections import Counter
from pathlib import Path

import thenar
from references import embedded
from searching import distractors, fill, training_templates
from thenar.support.labels import Label, read_labels


def judged(clusters: thenar.Clusters, labels: list[Label]) -> str:
    hand_of = {str(label.path): (label.person, label.side) for label in labels}
    right = joined = 0
    for cluster in clusters:
        known = Counter(hand_of[hand.source] for hand in cluster if hand.source)
        right += sum(math.comb(count, 2) for count in known.values())
        joined += math.comb(known.total(), 2) + known.total() * (len(cluster) - known.total())
    true = sum(math.comb(count, 2) for count in Counter(hand_of.values()).values())
    return (
        f"{right} of {joined} joined pairs are right, and {right} of {true} true pairs are joined"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sizes", type=int, nargs="*", default=[10_000, 100_000])
    parser.add_argument("--sources", type=int, help="training photos to make distractors from")
    options = parser.parse_args()
    sets = {
        name: read_labels(options.data / "eval" / name) for name in ("rig", "sharp", "snapshots")
    }
    home = [label for label in sets["snapshots"] if label.extra["source"] == "home"]
    labels = [*sets["rig"], *sets["sharp"], *home]
    with tempfile.TemporaryDirectory() as scratch, thenar.Gallery(Path(scratch, "g.db")) as gallery:
        gallery.add_many(
            (template, None, label.path.absolute()) for label, template in embedded(labels)
        )
        labels = [Label(label.path.absolute(), label.person, label.side) for label in labels]
        sources = (
            training_templates(options.data / "train", options.sources) if options.sizes else []
        )
        others = distractors(sources, max(options.sizes, default=0))
        for size in (0, *options.sizes):
            fill(gallery.path, itertools.islice(others, max(size - len(gallery), 0)))
            began, cpu_began = time.perf_counter(), time.process_time()
            clusters = gallery.cluster()
            seconds, cpu = time.perf_counter() - began, time.process_time() - cpu_began
            print(
                f"{len(gallery):,} hands in {seconds:,.1f} s ({cpu:,.1f} s of CPU), "
                f"{len(clusters):,} clusters: {judged(clusters, labels)}",
                flush=True,
            )


if __name__ == "__main__":
    main()
