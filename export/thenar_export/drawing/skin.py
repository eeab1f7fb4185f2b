"""Drawn skin for a skeleton at rest: (hands, 4, size, size), as RGB and relief."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from thenar_export.drawing.skeleton import digits_of, random_skeletons
from thenar_export.drawing.strokes import arcs, ink, scattered
from thenar_export.generator import Generator
from thenar_export.pixels import blur, constant, lattice, quarter_turn

# The heart, head, life and fate lines of an average palm.
_MAJOR_LINES = (
    ((-0.4, 0.23), (-0.15, 0.17), (0.04, 0.14), (0.17, -0.02)),
    ((0.4, 0.13), (0.16, 0.16), (-0.02, 0.25), (-0.2, 0.4)),
    ((0.4, 0.14), (0.13, 0.22), (-0.01, 0.46), (0.06, 0.74)),
    ((0.0, 0.7), (-0.03, 0.5), (-0.01, 0.3), (0.03, 0.08)),
)
_PALE, _DARK = (0.95, 0.77, 0.7), (0.55, 0.34, 0.22)


@dataclass(frozen=True)
class People:
    """What a person's two hands have in common."""

    joints: Tensor
    girth: Tensor
    tone: Tensor
    major_lines: Tensor
    wrinkliness: Tensor


def random_people(rng: Generator, count: int) -> People:
    """`count` people, from pale to dark."""
    pale, dark = (constant(tone, rng.device)[:, None, None] for tone in (_PALE, _DARK))
    tone = torch.lerp(pale, dark, rng.uniform(0, 1, count, 1, 1, 1) ** 1.5)
    sway = rng.normal(0.03, count, 4, 4, 2) + rng.normal(0.018, count, 4, 1, 2)
    sway[:, :, 3] += rng.normal(0.035, count, 4, 2)
    return People(
        joints=random_skeletons(rng, count),
        girth=rng.uniform(0.9, 1.12, count, 1, 1, 1),
        tone=tone + rng.normal(0.015, count, 3, 1, 1),
        major_lines=constant(_MAJOR_LINES, rng.device) + sway,
        wrinkliness=rng.uniform(0.35, 1.2, count, 1),
    )


def palm_skin(people: People, size: int, rng: Generator) -> Tensor:
    """One palm of each person. Another seed gives the other, alike only in its major lines."""
    count, digits = len(people.joints), digits_of(people.joints)
    majors = people.major_lines + rng.normal(0.014, count, 4, 4, 2)
    depth = rng.uniform(0.6, 1.1, count, 4)
    depth[:, 3] *= rng.uniform(-0.3, 1, count).clamp(min=0)
    deep = ink(majors, depth, 0.006, size, rng)

    def on_palm(lines: int) -> Tensor:
        x, y = rng.uniform(-0.33, 0.42, count, lines), rng.uniform(-0.05, 0.8, count, lines)
        return torch.stack([x, y], dim=-1)

    def faint(lines: int, most: float) -> Tensor:
        return most * rng.uniform(0.3, 1, count, lines) ** 2 * people.wrinkliness

    minors = scattered(on_palm(18), rng.normal(0.9, count, 18), 0.36, rng)
    branches = majors.repeat(1, 2, 1, 1) + rng.normal(0.03, count, 8, 4, 2)
    # Wrinkles run in two crossing families.
    grain = rng.normal(0.3, count, 160) + math.pi / 2 * rng.chance(0.45, count, 160) + 0.25
    wrinkles = scattered(on_palm(160), grain, 0.17, rng)
    folds = _across_digits(digits, (0.36, 0.42, 0.97, 1.04, 1.96, 2.02), 0.11, 0.04, rng)
    fold_depth = rng.uniform(0.15, 0.9, count, 30)
    fold_depth[:, :2] = 0
    furrows = scattered(_on_digits(digits, 80, rng), rng.normal(0.7, count, 80), 0.1, rng)
    fine = ink(
        torch.cat([minors, branches, wrinkles, folds, furrows], dim=1),
        torch.cat([faint(18, 0.6), faint(8, 0.3), faint(160, 0.28), fold_depth, faint(80, 0.2)], 1),
        0.004,
        size,
        rng,
    )
    creases = (deep + fine).tanh()
    pads = rng.field(count, 1, 9, size, size) * 0.004 - blur(creases, size / 80) * 0.03
    from_hollow = (lattice(size, rng.device) - constant((0.02, 0.3), rng.device)).norm(dim=-1)
    relief = pads - 0.003 * creases - 0.04 * (-((from_hollow / 0.2) ** 2)).exp()
    stain = creases * rng.uniform(0.12, 0.5, count, 1, 1, 1)
    return torch.cat([_tinted(people.tone, stain, rng), relief], dim=1)


def back_skin(people: People, size: int, rng: Generator) -> Tensor:
    """The back of one hand of each person: nails, knuckles, tendons and veins."""
    count, digits = len(people.joints), digits_of(people.joints)
    places = (0.88, 0.94, 1.0, 1.06, 1.12, 1.94, 2.0, 2.06)
    knuckles = _across_digits(digits, places, 0.055, 0.03, rng)
    wrinkles = ink(knuckles, rng.uniform(0.1, 0.6, count, 40), 0.004, size, rng)
    roots, wrist = digits[:, :, 0], people.joints[:, :1]
    sinews = arcs(0.7 * roots + 0.3 * wrist, (roots - wrist) * 0.4, rng.normal(0.03, count, 5))
    tendons = ink(sinews, rng.uniform(0, 1, count, 5), 0.02, size, rng)
    spots = wrist * 0.55 + rng.normal(0.14, count, 6, 2)
    vessels = scattered(spots, rng.normal(0.4, count, 6), 0.6, rng)
    veins = ink(vessels, rng.uniform(0, 0.6, count, 6) * people.wrinkliness, 0.014, size, rng)
    tone = people.tone ** rng.uniform(1, 1.7, count, 1, 1, 1)
    stain = (wrinkles + 2 * blur(wrinkles, size / 60)) * rng.uniform(0.1, 0.4, count, 1, 1, 1)
    colour = _tinted(tone, stain + 0.1 * veins, rng)

    along = F.normalize(digits[:, :, 3] - digits[:, :, 2], dim=-1)[:, :, None, None]
    offset = lattice(size, rng.device) - digits[:, :, 3, None, None] + 0.005 * along
    length, width = (rng.uniform(low, 1.3 * low, count, 1, 1, 1) for low in (0.05, 0.036))
    lengthwise = (offset * along).sum(dim=-1) / length
    crosswise = (offset * quarter_turn(along)).sum(dim=-1) / width
    radius = (lengthwise.abs() ** 3 + crosswise.abs() ** 3).amin(dim=1, keepdim=True)
    nails = ((1 - radius) * 5).sigmoid()
    bare = torch.lerp(tone, constant((0.95, 0.76, 0.76), rng.device)[:, None, None], 0.65)
    polish = torch.where(rng.chance(0.15, count, 1, 1, 1), rng.uniform(0, 1, count, 3, 1, 1), bare)
    rim = nails * (1 - nails) * rng.uniform(0.1, 0.9, count, 1, 1, 1)
    relief = 0.005 * tendons + 0.004 * veins - 0.002 * wrinkles
    return torch.cat([torch.lerp(colour, polish, nails) * (1 - rim), relief], dim=1)


def _across_digits(
    digits: Tensor, places: tuple[float, ...], half_width: float, slack: float, rng: Generator
) -> Tensor:
    """Curves across each digit, at places counted in bones from its root."""
    count = len(digits)
    place = constant(places, rng.device)
    bone = place.long()
    spans = digits.diff(dim=2)[:, :, bone]
    share = place - bone + rng.normal(slack, count, 5, len(places))
    middles = digits[:, :, bone] + spans * share[..., None] + rng.normal(0.005, *spans.shape)
    halves = quarter_turn(F.normalize(spans, dim=-1)) * half_width + rng.normal(0.008, *spans.shape)
    return arcs(middles, halves, rng.normal(0.12, *share.shape)).flatten(1, 2)


def _on_digits(digits: Tensor, points: int, rng: Generator) -> Tensor:
    bone = rng.indices(15, points)
    starts, spans = digits[:, :, :3].flatten(1, 2), digits.diff(dim=2).flatten(1, 2)
    spots = starts[:, bone] + spans[:, bone] * rng.uniform(0, 1, len(digits), points, 1)
    return spots + rng.normal(0.03, *spots.shape)


def _tinted(tone: Tensor, stain: Tensor, rng: Generator) -> Tensor:
    """Blood and pigment absorb green and blue most, in creases and in blotches alike."""
    count, size = len(stain), stain.shape[-1]
    blotches = sum(
        rng.field(count, 1, cells, size, size) * rng.uniform(0, most, count, 1, 1, 1)
        for cells, most in ((7, 0.06), (24, 0.03), (70, 0.02))
    )
    absorption = constant((0.7, 1.15, 1.15), rng.device)[:, None, None]
    return tone * (-(stain + blotches) * absorption).exp()
