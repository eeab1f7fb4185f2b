"""Whole photos of drawn hands, for examples and tests."""

from PIL import Image, ImageOps

from thenar.geometry.regions import Side
from thenar_export.drawing.render import render
from thenar_export.drawing.skin import back_skin, palm_skin, random_people
from thenar_export.generator import Generator
from thenar_export.pixels import to_bytes


def draw_photo(
    person: int, side: Side = "right", pose: int = 0, *, back: bool = False, size: int = 480
) -> Image.Image:
    """A drawn hand before a plain wall.

    Args:
        person: Any number. The same person and side always have the same skin.
        side: The person's own left or right hand.
        pose: Any number. It changes the pose, the light and the wall.
        back: Show the back of the hand, and not the palm.
        size: Pixels a side.
    """
    people = random_people(Generator(f"person {person}"), 1)
    skin = (back_skin if back else palm_skin)(people, size, Generator(f"skin {person} {side}"))
    rng = Generator(f"pose {person} {side} {pose}")
    pictures, _ = render(skin, people.joints, people.girth, rng)
    hand = Image.fromarray(to_bytes(pictures[0]).permute(1, 2, 0).numpy())
    if (side == "left") != back:
        hand = ImageOps.mirror(hand)
    wall = to_bytes(rng.uniform(0.2, 0.7, 3, 1, 1) + 0.04 * rng.field(1, 1, 4, size, size)[0])
    photo = Image.fromarray(wall.permute(1, 2, 0).numpy())
    hand = hand.rotate(rng.host.uniform(-8, 8), Image.Resampling.BICUBIC, translate=(0, size // 30))
    photo.paste(hand, mask=hand)
    return photo
