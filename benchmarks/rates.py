"""Do the stated rates and ratios hold? python benchmarks/rates.py DATA/eval"""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import thenar
from protocol import embedded, with_probes
from thenar.calibration.likelihood import cllr, cllr_min
from thenar.calibration.scales import shipped
from thenar.evaluation.calibrate import calibrate_study, log_ratios, pairs_of
from thenar.evaluation.study import Study
from thenar.matching.scoring import Hands
from thenar.template.value import without

STATED = (1e-2, 1e-3)


def observed(study: Study, hands: Hands = "same") -> list[float]:
    """The share of strangers who are given each `STATED` rate, or a lower one."""
    strangers = pairs_of(study.templates, study.trial(hands), hands)[1]
    scale = shipped().scale_for(next(filter(None, study.templates)), hands)
    rates = scale.rate(scale.standardised(strangers.scores, strangers.conditions))
    return [float((rates <= stated).mean()) for stated in STATED]


def digits_only(study: Study) -> Study:
    return with_probes(study, partial(without, regions=["palm"]))


def costs(study: Study) -> Iterator[tuple[float, float]]:
    """Cllr and Cllr-min on each half of the people, calibrated on the other."""
    person = study.trial().person
    first, second = (
        Study([study.labels[n] for n in half], [study.templates[n] for n in half], {})
        for half in (np.flatnonzero(person % 2 == parity) for parity in (0, 1))
    )
    for known, unseen in ((first, second), (second, first)):
        scale = calibrate_study(known, "same", "half").calibration.scales["hand same"]
        pairs = pairs_of(unseen.templates, unseen.trial(), "same")
        same, different = (log_ratios(scale, kind) for kind in pairs)
        yield cllr(same, different), cllr_min(same, different)


def main(folder: Path) -> None:
    sets = {n: embedded(folder / n, thenar.Recognizer()) for n in ("studio", "rough", "palms")}
    print("Observed false-match rates where these are stated:", *STATED)
    for name, study in sets.items():
        rows = {"same": observed(study), "opposite": observed(study, "opposite")}
        rows |= {} if name == "palms" else {"digits only": observed(digits_only(study))}
        for case, rates in rows.items():
            print(f"{name}, {case}:", *(f"{rate:.3%}" for rate in rates), flush=True)
    for cost, least in costs(sets["rough"]):
        print(f"rough, on the other half: Cllr {cost:.3f}, Cllr-min {least:.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
