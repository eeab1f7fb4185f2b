"""How far a photo of a hand can be relied on, and what lowers that."""

import math
from typing import NamedTuple

import numpy as np

from thenar.geometry.regions import REGION_SHARES, REGIONS, Floats, palm_axes

# For each flaw, the measure at which it begins, at which it is named, and at which it halves the
# quality.
_FLAWS = {
    "too small": (1 / 110, 1 / 45, 1 / 30),  # One over the palm's side in pixels.
    "blurred": (0.0, 0.06, 0.12),
    "tilted": (0.08, 0.25, 0.5),  # The log of how much more one direction is shortened.
    "overexposed": (0.0, 0.05, 0.3),  # The share of the hand.
}
_PALM_ASPECT = 0.83
_HIDDEN_BELOW = 0.5


class Quality(NamedTuple):
    value: float
    reasons: tuple[str, ...]


def assess(keypoints: Floats, shown: Floats, blur: float, overexposed: float) -> Quality:
    """`shown` is the share that shows of each region."""
    whole = not np.isnan(keypoints).any()
    (across, down), count = palm_axes(keypoints), len(REGIONS) if whole else 1
    longer, shorter = np.linalg.svd([across / _PALM_ASPECT, down], compute_uv=False) + 1e-3
    tilt = math.log(longer / shorter) if whole else 0
    measures = 1 / math.sqrt(longer * shorter), blur, tilt, overexposed
    value = math.sqrt(np.average(shown[:count], weights=REGION_SHARES[:count]))
    reasons = []
    for measure, (flaw, (begins, named, halves)) in zip(measures, _FLAWS.items(), strict=True):
        value *= 0.5 ** max((measure - begins) / (halves - begins), 0)
        reasons += [flaw] * int(measure >= named)
    parts = zip(REGIONS[:count], shown, strict=False)
    reasons += [f"{region.name} hidden" for region, share in parts if share < _HIDDEN_BELOW]
    return Quality(float(value), tuple(reasons))
