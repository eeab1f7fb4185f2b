"""Draw the example photos in this folder again. Needs the [train] extra."""

from pathlib import Path

from thenar_export.drawing.photo import draw_photo

PHOTOS = {
    "person1_right_a.jpg": draw_photo(2, "right", pose=0),
    "person1_right_b.jpg": draw_photo(2, "right", pose=1),
    "person1_left.jpg": draw_photo(2, "left"),
    "person2_right.jpg": draw_photo(9, "right"),
    "person2_back.jpg": draw_photo(9, "left", pose=2, back=True),
}
for name, photo in PHOTOS.items():
    photo.save(Path(__file__).parent / name, quality=90)
