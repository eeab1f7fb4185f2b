"""The hands that the finder and the localizer learn from: real, reposed and drawn."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from thenar.model.outputs import Seen
from thenar_export.data.hands import Hands, join
from thenar_export.data.invented import drawn, reposed
from thenar_export.generator import Generator
from thenar_export.pixels import resize, to_bytes

_DRAWING_SIZE = 160  # pixels; creases are lost in a smaller drawing
_RESIZED_AT_ONCE = 32  # pictures


def mixture(real: Hands, invented: int, rng: Generator) -> Hands:
    """One epoch's hands, weighted so that each kind has its share of the views.

    Args:
        real: The photographed hands, at the size that the result is to have.
        invented: How many hands to draw. As many real ones are moved into new poses.
        rng: The epoch's random numbers.
    """
    size, half = real.pictures.shape[-1], invented // 2
    weights = real.weight.sqrt()
    palms, backs, fists = (
        weights * (real.seen == seen) for seen in (Seen.RIGHT_PALM, Seen.BACK, Seen.FIST)
    )

    def drawings(seen: Seen, count: int) -> list[Hands]:
        parts = drawn(count, seen, 1, 0, rng, size=_DRAWING_SIZE, curled=True)
        return [shrunk(part, size) for part in parts]

    shares = [
        (0.12, reposed(real, palms, half, rng)),
        (0.15, reposed(real, backs, half, rng)),
        (0.07, drawings(Seen.RIGHT_PALM, half)),
        (0.08, drawings(Seen.BACK, invented - half)),
    ]
    real_weights = _sharing(0.41, palms) + _sharing(0.13, backs) + _sharing(0.04, fists)
    groups = [replace(real, weight=real_weights)]
    for share, parts in shares:
        if parts:
            group = join(parts)
            groups.append(replace(group, weight=_sharing(share, group.weight)))
    return join(groups)


def shrunk(hands: Hands, size: int) -> Hands:
    """The same hands in pictures of `size` pixels a side."""
    if hands.pictures.shape[-1] == size:
        return hands
    parts = [to_bytes(resize(part / 255, size)) for part in hands.pictures.split(_RESIZED_AT_ONCE)]
    return replace(hands, pictures=torch.cat(parts))


def _sharing(share: float, weights: Tensor) -> Tensor:
    """The weights, scaled to add up to `share`."""
    return share * F.normalize(weights.float(), p=1, dim=0)
