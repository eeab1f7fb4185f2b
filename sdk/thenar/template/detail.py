"""What a template holds beyond its coarse maps: fine creases, and traits that scale its scores."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from thenar.geometry.regions import DIGITS, REGION_SHARES, Floats
from thenar.template import encoding

Shown = NDArray[np.bool_]

CHANNELS = 4
PALM_SHAPE = (1, 64, 64, CHANNELS)
DIGIT_SHAPE = (len(DIGITS), 64, 8, CHANNELS)
SHADING_CELLS = 16 * 16

# The likenesses that a score is made of.
COMPONENTS = ("fine palm", "coarse palm", "descriptor", "fine digits", "coarse digits")
# A component's traits. Two strangers' likeness averages the dot product of their baselines, and
# its deviation is the product of their spreads. One hand lies above that by the product of its two
# photos' signals, counted in such deviations. Where the photos' shading is alike, strangers'
# likeness rises too, by the sum of their slopes.
BASELINE_RANK = 4
LOG_SPREAD = BASELINE_RANK
LOG_SIGNAL = BASELINE_RANK + 1
SHADING_SLOPE = BASELINE_RANK + 2
TRAITS = BASELINE_RANK + 3
LARGEST_TRAIT = 8.0

_PALM_VALUES = math.prod(PALM_SHAPE)
_MAP_VALUES = _PALM_VALUES + math.prod(DIGIT_SHAPE)
_TRAITS_START = (_MAP_VALUES + SHADING_CELLS) // 2
BYTES = _TRAITS_START + 2 * len(COMPONENTS) * TRAITS


class FineMaps(NamedTuple):
    """Of one template or, with another first axis, of several."""

    palm: NDArray[Any]
    """`PALM_SHAPE`. Both maps are zero where the coarse ones are hidden."""
    digits: NDArray[Any]
    shading: NDArray[Any]
    """The palm's light and shade, in `SHADING_CELLS`."""
    traits: Floats
    """(components, TRAITS)"""


def encode_traits(traits: Floats) -> NDArray[np.float16]:
    """What follows the maps' and the shading's steps."""
    return traits.clip(-LARGEST_TRAIT, LARGEST_TRAIT).astype("<f2")


def hide(encoded: NDArray[np.uint8], palm_shown: Shown, digits_shown: Shown) -> None:
    """Sets to zero, in place, what the coarse maps' masks do not show."""
    mask = np.append(_per_value(palm_shown, PALM_SHAPE), _per_value(digits_shown, DIGIT_SHAPE))
    encoded[: _MAP_VALUES // 2][~mask[::2]] = encoding.TWO_ZERO_STEPS


def decode(rows: NDArray[np.uint8]) -> FineMaps:
    """From (templates, BYTES)."""
    steps = encoding.from_nibbles(rows[:, :_TRAITS_START])
    palms, digits, shading = np.split(steps, [_PALM_VALUES, _MAP_VALUES], axis=1)
    maps = palms.reshape(-1, *PALM_SHAPE), digits.reshape(-1, *DIGIT_SHAPE)
    return FineMaps(*maps, shading, traits_of(rows))


def traits_of(rows: NDArray[np.uint8]) -> Floats:
    """(templates, BYTES) -> (templates, components, TRAITS)"""
    halves = rows[:, _TRAITS_START:].copy().view("<f2")
    return halves.astype(np.float32).reshape(-1, len(COMPONENTS), TRAITS)


def clarity(traits: Floats, shown: Floats) -> float:
    """How many of strangers' deviations two such photos of one hand are expected to lie above them.

    `shown` is the share that shows of each region.
    """
    palm, digits = (
        math.exp(2 * traits[COMPONENTS.index(name), LOG_SIGNAL])
        for name in ("fine palm", "fine digits")
    )
    areas = shown * REGION_SHARES + 1e-6
    return float(np.average([palm, digits], weights=[areas[0], areas[1:].sum()]))


def _per_value(shown: Shown, shape: tuple[int, ...]) -> Shown:
    """A coarse map's mask, for each value of the fine one."""
    _, rows, columns, channels = shape
    by_column = shown.repeat(columns // shown.shape[2] * channels, axis=2)
    return by_column.repeat(rows // shown.shape[1], axis=1).ravel()
