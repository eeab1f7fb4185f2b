"""Simulated snapshots for the finder and the localizer: a hand or none, in any light, maybe cut."""

import math
from collections import deque
from typing import NamedTuple

import torch
from torch import Tensor

from thenar.model.outputs import Seen
from thenar_export.data.camera import photograph, relight
from thenar_export.data.hands import Hands
from thenar_export.data.staging import Viewpoint, scenery, stage
from thenar_export.generator import Generator
from thenar_export.pixels import blur, heading, lattice, quarter_turn

_EMPTY_SHARE = 0.15  # of views, which show no hand
_FRAGMENT_SHARE = 0.03  # of views, which show too small a part of a hand to count as one
_FRAGMENT_RADII = (4.0, 8.0)  # of such a hand's frame, in half-widths of the view
_BACKLIT_SHARE = 0.08  # of hands, which are far darker than what is behind them
_SLANTED_SHARE = 0.25  # of hands, which are seen at twice the usual slant
_COVERED_SHARE = 0.24  # of the views that are not cut, in which something lies over the hand
_DEEPEST_CUT = 0.32  # as a share of the hand's box, from one side
# Hard negatives are empty views that were nearly taken for a hand: faces and arms, mostly.
_HARD_NEGATIVE_SHARE = 0.07  # of views; half as many new ones are kept from each batch
_HARD_NEGATIVES_KEPT = 1024


class Snapshots(NamedTuple):
    """A batch of views and the truth about them. Points run from -1 to 1."""

    pictures: Tensor
    """(n, 3, size, size) in [0, 1]"""
    in_photo: Tensor
    """(n, 1, size, size): false past the photo's edge."""
    covered: Tensor
    """(n, 1, size, size): true where something lies over the hand."""
    keypoints: Tensor
    """(n, 42, 2)"""
    seen: Tensor
    """(n,): a `Seen`, as if no hand were mirrored."""


class Photographer:
    """Takes one epoch's snapshots, and shows again the backgrounds that fooled the network."""

    def __init__(self, hands: Hands, backgrounds: Tensor, size: int, coarsest: float) -> None:
        """Views have `size` pixels a side, and the detail of at least `coarsest` times that."""
        self._hands, self._backgrounds = hands, backgrounds
        self._size, self._coarsest = size, coarsest
        self._hard_negatives: deque[Tensor] = deque(maxlen=_HARD_NEGATIVES_KEPT)

    def take(self, at: Viewpoint, cut_share: float, rng: Generator) -> Snapshots:
        """One view for each viewpoint. In `cut_share` of them, the photo's edges cut the hand."""
        count = len(at.angle)
        hands = self._hands[rng.weighted(self._hands.weight, count)]
        fist, fragment = hands.seen == Seen.FIST, rng.chance(_FRAGMENT_SHARE, count)
        closer = 1 + fist * rng.uniform(-0.6, 0.6, count).clamp(min=0)
        at = at._replace(
            centre=torch.where(fragment[:, None], rng.normal(1.6, count, 2), at.centre),
            radius=torch.where(fragment, rng.uniform(*_FRAGMENT_RADII, count), at.radius * closer),
        )
        cut = rng.chance(cut_share, count, 1, 1, 1) & ~fist.view(-1, 1, 1, 1)
        behind = scenery(self._backgrounds, count, self._size, 3, rng)
        view = stage(
            self._skin(hands, at.radius, rng),
            hands.keypoints,
            at,
            behind,
            rng,
            bend=0.012,
            slant=1.0 + rng.chance(_SLANTED_SHARE, count, 1, 1),
            wrist_bend=rng.normal(0.3, count, 1, 1),
            cover_chance=_COVERED_SHARE * ~cut,
        )
        empty = rng.chance(_EMPTY_SHARE, count)
        if len(self._hard_negatives) >= (shown := math.ceil(_HARD_NEGATIVE_SHARE * count)):
            places = rng.uniform(0, 1, count).topk(shown).indices
            again = torch.stack(rng.host.sample(self._hard_negatives, shown))
            behind[places] = again.flip(-1).rot90(rng.host.randrange(4), (2, 3))
            empty[places] = True
        self._behind, self._empty = behind, empty
        pictures = torch.where(empty[:, None, None, None], behind, view.pictures)
        pictures = photograph(relight(pictures, rng), self._coarsest, rng)
        in_photo = torch.where(cut, _cut_box(view.keypoints, at, self._size, rng), view.in_frame)
        seen = torch.where(empty | fragment, Seen.NOTHING, hands.seen)
        return Snapshots(pictures, in_photo, view.covered, view.keypoints, seen)

    def keep_hard_negatives(self, belief: Tensor) -> None:
        """`belief` (n,) is how much each view of the last batch was taken for a hand."""
        count = math.ceil(_HARD_NEGATIVE_SHARE * len(belief) / 2)
        worst = belief.detach().masked_fill(~self._empty, -torch.inf).topk(count).indices
        self._hard_negatives.extend(self._behind[worst])

    def _skin(self, hands: Hands, radius: Tensor, rng: Generator) -> Tensor:
        """RGBA in [0, 1], tinted and lit apart from the background, which must not predict it."""
        count, pictures = len(hands), hands.pictures / 255
        shrinkage = pictures.shape[-1] / (self._size * radius)
        pictures = blur(pictures, 0.4 * (shrinkage - 1.2) * (shrinkage > 2))
        tone = rng.uniform(-0.6, 0.35, count, 1, 1, 1).exp()
        shade = rng.uniform(-1.7, -0.3, count, 1, 1, 1) * rng.chance(_BACKLIT_SHARE, count, 1, 1, 1)
        tint = rng.normal(0.04, count, 3, 1, 1)
        pictures[:, :3] = ((pictures[:, :3] + 1e-3).log() * tone + shade + tint).exp()
        return pictures


def _cut_box(keypoints: Tensor, at: Viewpoint, size: int, rng: Generator) -> Tensor:
    """(n, 1, size, size): a photo that ends inside the hand's box, on some sides or on all."""
    count = len(keypoints)
    up = heading(at.angle + rng.normal(0.3, count))
    axes = torch.stack([up, quarter_turn(up)], dim=-1)  # (n, 2, 2), an axis a column
    low, high = (keypoints @ axes).aminmax(dim=1)
    close_up = rng.chance(0.5, count, 1, 1)
    all_sides = rng.uniform(0.0, 0.22, count, 1, 1) + rng.normal(0.04, count, 2, 2)
    some_sides = rng.uniform(-0.5, _DEEPEST_CUT, count, 2, 2)
    cuts = torch.where(close_up, all_sides, some_sides) * (high - low)[:, None]
    places = lattice(size, rng.device).flatten(0, 1) @ axes
    inside = (places > (low + cuts[:, 0])[:, None]) & (places < (high - cuts[:, 1])[:, None])
    return (inside[..., 0] & inside[..., 1]).view(count, 1, size, size)
