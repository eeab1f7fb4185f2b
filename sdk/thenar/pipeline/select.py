"""One hand among a photo's or a video's, and never silently."""

from collections.abc import Sequence
from numbers import Integral

from thenar.errors import ArgumentError, NoHandError, SeveralHandsError
from thenar.geometry.regions import Box, Surface
from thenar.template.value import Template

_MOST_LISTED = 12
# A hand fits the caller's box if their intersection is more than this share of their union.
_SAME_BOX = 0.5


def choose(
    hands: Sequence[Template],
    name: str,
    hand: int | None,
    box: Box | None = None,
    surface: Surface | None = None,
) -> Template:
    """The one palm or, if there is none, the one back, unless the caller says otherwise.

    Args:
        hands: One or more.
        name: Of their file, for messages.
        hand: An index into `hands`.
        box: Chooses the one hand that fits it.
        surface: Leaves out the hands that show the other one.

    Raises:
        ArgumentError: `hand` is no index into `hands`, or that hand shows the other surface.
        NoHandError: No hand shows `surface`.
        SeveralHandsError: More than one hand is left.
    """
    if hand is not None:
        return _numbered(hands, name, hand, surface)
    allowed = [template for template in hands if surface in (None, template.surface)]
    if not allowed:
        raise NoHandError(f"no usable {surface} in {name}: it shows only a {hands[0].surface}")
    fitting = [t for t in allowed if box and shared_area(t.box, box) > _SAME_BOX] or allowed
    preferred = [template for template in fitting if template.surface == "palm"] or fitting
    if len(preferred) == 1:
        return preferred[0]
    surfaces = {template.surface for template in hands}
    shown = f"{surfaces.pop()}s" if len(surfaces) == 1 else "hands"
    listed = "; ".join(f"{n}: {place_of(t)}" for n, t in enumerate(hands[:_MOST_LISTED]))
    raise SeveralHandsError(
        f"{name} shows {len(hands)} {shown}: choose one by its hand number or a box. {listed}",
        hands,
    )


def place_of(template: Template) -> str:
    """Such as "left back at 10 20 300 400, 1.5 s". A palm is named by its side alone."""
    what = f"{template.side} back" if template.surface == "back" else template.side or "palm"
    where = " ".join(f"{length:.0f}" for length in template.box)
    when = "" if template.timestamp is None else f", {template.timestamp:.1f} s"
    return f"{what} at {where}{when}"


def shared_area(a: Box, b: Box) -> float:
    """Intersection over union."""
    a_left, a_top, a_width, a_height = a
    b_left, b_top, b_width, b_height = b
    width = min(a_left + a_width, b_left + b_width) - max(a_left, b_left)
    height = min(a_top + a_height, b_top + b_height) - max(a_top, b_top)
    intersection = max(width, 0) * max(height, 0)
    return intersection / max(a_width * a_height + b_width * b_height - intersection, 1e-9)


def _numbered(hands: Sequence[Template], name: str, hand: int, surface: Surface | None) -> Template:
    if isinstance(hand, bool) or not isinstance(hand, Integral) or not 0 <= hand < len(hands):
        raise ArgumentError(f"hand must be from 0 to {len(hands) - 1} in {name}, not {hand!r}")
    if surface not in (None, hands[hand].surface):
        raise ArgumentError(f"hand {hand} in {name} shows a {hands[hand].surface}, not a {surface}")
    return hands[hand]
