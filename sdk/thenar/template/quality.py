"""How far a photo of a hand can be relied on, and what lowers that."""

import math
from typing import NamedTuple

import numpy as np

from thenar.geometry.regions import REGION_SHARES, REGIONS, Floats, palm_axes


class Flaw(NamedTuple):
    """How a measure, which rises as a photo gets worse, lowers the quality."""

    begins: float
    named: float
    """From here on it is among the reasons."""
    halves: float


_FLAWS = {
    # One over the palm's side in pixels.
    "too small": Flaw(begins=1 / 110, named=1 / 45, halves=1 / 30),
    "blurred": Flaw(begins=0.0, named=0.06, halves=0.12),
    # The log of how much more one direction is shortened.
    "tilted": Flaw(begins=0.08, named=0.25, halves=0.5),
    # The share of the hand.
    "overexposed": Flaw(begins=0.0, named=0.05, halves=0.3),
    # One over the skin's level, of 255. Dark skin in studio light is about 70 or more.
    "too dark": Flaw(begins=1 / 66, named=1 / 58, halves=1 / 52),
    # One over the clarity.
    "faint creases": Flaw(begins=1 / 8, named=1 / 3.8, halves=1 / 3),
}
_PALM_ASPECT = 0.83
_HIDDEN_BELOW_SHARE = 0.5


class Quality(NamedTuple):
    value: float
    reasons: tuple[str, ...]


def assess(
    keypoints: Floats,
    shown: Floats,
    *,
    blur: float,
    overexposed: float,
    brightness: float,
    clarity: float,
) -> Quality:
    """`shown` is the share that shows of each region. NaN is a measure that was not taken."""
    whole = not np.isnan(keypoints).any()
    count = len(REGIONS) if whole else 1
    across, down = palm_axes(keypoints)
    longer, shorter = np.linalg.svd([across / _PALM_ASPECT, down], compute_uv=False) + 1e-3
    measures = {
        "too small": 1 / math.sqrt(longer * shorter),
        "blurred": blur,
        "tilted": math.log(longer / shorter) if whole else 0,
        "overexposed": overexposed,
        "too dark": 1 / (brightness + 1e-3),
        "faint creases": 1 / clarity,
    }
    value = math.sqrt(np.average(shown[:count], weights=REGION_SHARES[:count]))
    reasons = []
    for name, flaw in _FLAWS.items():
        if measures[name] > flaw.begins:
            value *= 0.5 ** ((measures[name] - flaw.begins) / (flaw.halves - flaw.begins))
        if measures[name] >= flaw.named:
            reasons.append(name)
    for region, share in zip(REGIONS[:count], shown, strict=False):
        if share < _HIDDEN_BELOW_SHARE:
            reasons.append(f"{region.name} hidden")
    return Quality(float(value), tuple(reasons))
