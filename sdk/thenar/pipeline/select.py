"""One hand among a photo's or a video's, and never silently."""

from collections.abc import Sequence

from thenar.errors import ArgumentError, SeveralHandsError
from thenar.geometry.regions import Box
from thenar.template.value import Template

_MOST_LISTED = 12
_SAME_BOX = 0.5


def choose(
    hands: Sequence[Template], name: str, hand: int | None, box: Box | None = None
) -> Template:
    if hand is not None:
        if type(hand) is not int or not 0 <= hand < len(hands):
            raise ArgumentError(f"hand must be from 0 to {len(hands) - 1} in {name}, not {hand!r}")
        return hands[hand]
    if len(hands) == 1:
        return hands[0]
    if box and len(fitting := [t for t in hands if shared_area(t.box, box) > _SAME_BOX]) == 1:
        return fitting[0]
    listed = "; ".join(f"{n}: {place_of(t)}" for n, t in enumerate(hands[:_MOST_LISTED]))
    raise SeveralHandsError(
        f"{name} shows {len(hands)} palms: choose one by its hand number or a box. {listed}", hands
    )


def place_of(template: Template) -> str:
    when = "" if template.timestamp is None else f", {template.timestamp:.1f} s"
    return (
        f"{template.side or 'palm'} at {' '.join(f'{length:.0f}' for length in template.box)}{when}"
    )


def shared_area(a: Box, b: Box) -> float:
    """Intersection over union."""
    width, height = (
        max(min(a[n] + a[n + 2], b[n] + b[n + 2]) - max(a[n], b[n]), 0) for n in range(2)
    )
    return width * height / max(a[2] * a[3] + b[2] * b[3] - width * height, 1e-9)
