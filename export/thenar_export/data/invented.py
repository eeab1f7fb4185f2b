"""Hands made anew for each epoch: drawn ones, and real skin moved into new poses."""

from dataclasses import replace

import torch
from torch import Tensor

from thenar.model.outputs import Seen
from thenar_export.data.hands import SIZE, Hands
from thenar_export.drawing.render import render
from thenar_export.drawing.skin import back_skin, palm_skin, random_people
from thenar_export.generator import Generator
from thenar_export.pixels import to_bytes

# On a CPU, small batches stay in the cache.
_CHUNK = {"cpu": 4, "cuda": 128}


def drawn(
    count: int,
    seen: Seen,
    poses: int,
    first_identity: int,
    rng: Generator,
    *,
    both_hands: bool = False,
) -> list[Hands]:
    """With `both_hands`, every pose after the first shows the person's other hand."""
    parts, draw = [], back_skin if seen == Seen.BACK else palm_skin
    identities = first_identity + torch.arange(count, device=rng.device)
    for identity in identities.split(_CHUNK[rng.device.type]) if count else ():
        people = random_people(rng, len(identity))
        skin = draw(people, SIZE, rng)
        for pose in range(poses):
            skin = draw(people, SIZE, rng) if both_hands and pose else skin
            pictures, keypoints = render(skin, people.joints, people.girth, rng)
            unknown, weight = torch.full_like(people.joints, torch.nan), torch.ones_like(identity)
            classes = torch.full_like(identity, seen)
            parts.append(Hands(to_bytes(pictures), keypoints, unknown, classes, identity, weight))
    return parts


def reposed(hands: Hands, weights: Tensor, count: int, rng: Generator) -> list[Hands]:
    """Without this, every real back of a hand is closed, and spread fingers would mean "palm"."""
    weights = weights * hands.joints[:, 0, 0].isfinite()
    if not count or not weights.any():
        return []
    parts = []
    for chosen in rng.weighted(weights, count).split(_CHUNK[rng.device.type]):
        source = hands[chosen]
        skin = source.pictures / 255
        skin[:, 3] = 0
        girth = rng.uniform(0.85, 1.02, len(source), 1, 1, 1)
        pictures, keypoints = render(skin, source.joints, girth, rng, shading=0.5)
        parts.append(replace(source, pictures=to_bytes(pictures), keypoints=keypoints))
    return parts
