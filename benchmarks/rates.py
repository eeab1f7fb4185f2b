"""Do the stated rates and ratios hold? python benchmarks/rates.py DATA/eval [SET ...]"""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import thenar
from protocol import SETS, embedded, with_probes
from thenar.calibration.fitting import Pairs, log_ratios
from thenar.calibration.likelihood import cllr, cllr_min
from thenar.calibration.scales import Scale, shipped
from thenar.evaluation.calibrate import calibrate_study
from thenar.evaluation.pairs import pairs_of
from thenar.evaluation.study import Study
from thenar.evaluation.trial import Trial
from thenar.matching.blocks import Hands
from thenar.template.packing import without, without_detail
from thenar.template.value import has_detail

STATED = (1e-2, 1e-3)
_LEAST_PAIRS_OF_A_SOURCE = 50


def reached(scale: Scale, pairs: Pairs) -> list[float]:
    """The share of the pairs that are given each `STATED` rate, or a lower one."""
    rates = scale.rate(scale.standardised(pairs.scores, pairs.conditions))
    return [float((rates <= stated).sum() / max(len(rates), 1)) for stated in STATED]


def scored(study: Study, hands: Hands) -> tuple[Scale, Pairs, Pairs]:
    """The shipped scale for the study's commonest surface, and its genuine and impostor pairs."""
    accepted = [*filter(None, study.templates)]
    surfaces = [template.surface for template in accepted]
    example = accepted[surfaces.index(max(set(surfaces), key=surfaces.count))]
    templates = [t if t and t.surface == example.surface else None for t in study.templates]
    people, roles = [x.person for x in study.labels], [x.role for x in study.labels]
    trial = Trial.of(people, study.sides(), roles, hands)
    if hands == "opposite" and not trial.impostor.any():
        # With hands of one side only, a mirrored photo stands in for the other.
        trial = Trial.of(people, study.sides(), roles)
    scale = shipped().scale_for(example, hands, fine=all(map(has_detail, accepted)))
    return scale, *pairs_of(templates, trial, hands)


def observed(study: Study, hands: Hands = "same") -> list[float]:
    """The share of strangers who are given each `STATED` rate, or a lower one."""
    scale, _, strangers = scored(study, hands)
    return reached(scale, strangers)


def digits_only(study: Study) -> Study:
    return with_probes(study, partial(without, regions=["palm"]))


def as_released(study: Study) -> Study:
    """With only the coarse maps, which are all that an earlier release's templates hold."""
    return Study(study.labels, [t and without_detail(t) for t in study.templates], {})


def subset(study: Study, chosen: np.ndarray) -> Study:
    numbers = np.flatnonzero(chosen)
    return Study([study.labels[n] for n in numbers], [study.templates[n] for n in numbers], {})


def by_source(study: Study) -> Iterator[tuple[str, Study]]:
    sources = np.array([label.extra.get("source", "") for label in study.labels])
    for source in sorted({*sources} - {""}):
        yield source, subset(study, sources == source)


def costs(study: Study) -> Iterator[tuple[float, float]]:
    """Cllr and Cllr-min on each half of the people, calibrated on the other."""
    first, second = (subset(study, study.trial().person % 2 == parity) for parity in (0, 1))
    for known, unseen in ((first, second), (second, first)):
        scale = calibrate_study(known, "same", "half").calibration.scales["hand same fine"]
        pairs = pairs_of(unseen.templates, unseen.trial(), "same")
        same, different = (log_ratios(scale, kind) for kind in pairs)
        yield cllr(same, different), cllr_min(same, different)


def report(name: str, study: Study, hands: Hands) -> None:
    scale, genuine, strangers = scored(study, hands)
    if len(strangers.scores) >= _LEAST_PAIRS_OF_A_SOURCE:
        shares = ", ".join(f"{share:.3%}" for share in reached(scale, strangers))
        true_pairs = f"true pairs at 1%: {reached(scale, genuine)[0]:.1%}"
        print(f"{name}, {hands}: {shares} of {len(strangers.scores):,}; {true_pairs}", flush=True)


def main(folder: Path, names: list[str]) -> None:
    print("Observed false-match rates where these are stated:", *STATED)
    for name in names:
        study = embedded(folder / name, thenar.Recognizer())
        cases = {name: study, f"{name}, coarse": as_released(study)}
        cases |= {f"{name}, {source}": part for source, part in by_source(study)}
        for case, part in cases.items():
            report(case, part, "same")
            report(case, part, "opposite")
        if name in ("rig", "sharp", "rough"):
            report(f"{name}, digits only", digits_only(study), "same")
        if name == "rough":
            for cost, least in costs(study):
                print(f"rough, on the other half: Cllr {cost:.3f}, Cllr-min {least:.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or [*SETS])
