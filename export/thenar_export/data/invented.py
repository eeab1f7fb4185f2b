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
    size: int = SIZE,
    curled: bool = False,
) -> list[Hands]:
    """Draw the hands of new people.

    Args:
        count: How many people.
        seen: `Seen.BACK` for backs; palms otherwise.
        poses: How many pictures of each person.
        first_identity: The number of the first person.
        rng: The random numbers.
        both_hands: Every pose after the first shows the person's other hand.
        size: Pixels a side.
        curled: Some hands bend their digits, as far as a loose grip.

    Returns:
        The hands, in several parts.
    """
    parts, draw = [], back_skin if seen == Seen.BACK else palm_skin
    identities = first_identity + torch.arange(count, device=rng.device)
    for identity in identities.split(_CHUNK[rng.device.type]) if count else ():
        people = random_people(rng, len(identity))
        skin = draw(people, size, rng)
        for pose in range(poses):
            skin = draw(people, size, rng) if both_hands and pose else skin
            curl = _random_curl(len(identity), rng) if curled else None
            pictures, keypoints = render(skin, people.joints, people.girth, rng, curl=curl)
            unknown, weight = torch.full_like(people.joints, torch.nan), torch.ones_like(identity)
            classes = torch.full_like(identity, seen)
            parts.append(Hands(to_bytes(pictures), keypoints, unknown, classes, identity, weight))
    return parts


def reposed(hands: Hands, weights: Tensor, count: int, rng: Generator) -> list[Hands]:
    """`count` of the hands, chosen by `weights` (n,), in new poses and in several parts.

    Without this, every real back of a hand is closed, and spread fingers would mean "palm".
    """
    weights = weights * hands.joints[:, 0, 0].isfinite()
    if not count or not weights.any():
        return []
    parts = []
    for chosen in rng.weighted(weights, count).split(_CHUNK[rng.device.type]):
        source = hands[chosen]
        skin = source.pictures / 255
        skin[:, 3] = 0
        girth = rng.uniform(0.85, 1.02, len(source), 1, 1, 1)
        curl = _random_curl(len(source), rng)
        pictures, keypoints = render(skin, source.joints, girth, rng, shading=0.5, curl=curl)
        parts.append(replace(source, pictures=to_bytes(pictures), keypoints=keypoints))
    return parts


def _random_curl(count: int, rng: Generator) -> Tensor:
    """(count, 5) radians: most hands are flat, and the rest bend their digits much alike."""
    of_hand = rng.uniform(-2.0, 1.0, count, 1).clamp(min=0)
    return of_hand * rng.uniform(0.6, 1.15, count, 5)
