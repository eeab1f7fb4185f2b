"""All the pictures of each hand in a page, made while its file is open."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from thenar.errors import ImageError
from thenar.geometry.regions import PALM, Pixels
from thenar.matching.explain import RegionComparison
from thenar.media.capture import Capture, capture_of
from thenar.media.photo import ImageSource
from thenar.media.pictures import load_pictures
from thenar.media.pixels import HAND_PIXELS, Photo
from thenar.report import creases, pictures
from thenar.report.originals import NOT_THE_SAME_FILE, Original, read_originals
from thenar.report.words import hand_text, quality_text
from thenar.template.value import Template

_PICTURES_HELD = 16
# A hand is about this many times as long as its palm.
_PALMS_PER_HAND = 2.5


@dataclass(frozen=True)
class Sizes:
    """The pictures' heights in pixels. A whole picture of height 0 is not made."""

    crop: int
    whole: int
    palm: int
    digits: int
    jpeg_quality: int


@dataclass(frozen=True)
class RegisteredPictures:
    """One hand's part in one comparison, as data URIs. None where nothing was compared."""

    palm: str | None
    palm_creases: str | None
    digits: str | None
    digits_creases: str | None


@dataclass(eq=False)
class Illustration:
    """One hand in a page. `illustrate` fills in what comes from its file.

    Attributes:
        original: The hand and its file.
        sizes: How large to draw it.
        layers: Its regions in each comparison that is to be drawn, by the comparison's name.
        registered: The pictures of those comparisons, by the same names.
        crop: The hand alone, as a data URI.
        whole: The whole picture, as a data URI.
        photo_size: The picture's width and height in pixels.
        capture: When and with what the file says that it was taken.
        problem: Why there are no pictures, if there are none.
    """

    original: Original
    sizes: Sizes
    layers: dict[str, list[creases.Layer]] = field(default_factory=dict)
    registered: dict[str, RegisteredPictures] = field(default_factory=dict)
    crop: str | None = None
    whole: str | None = None
    photo_size: tuple[int, int] | None = None
    capture: Capture | None = None
    problem: str | None = None

    def facts(self) -> dict[str, str]:
        """What is known of the hand and its file, as a table's rows."""
        template = self.original.template
        x, y, width, height = template.box
        place = [f"{width:.0f} by {height:.0f} pixels, at {x:.0f}, {y:.0f}"]
        if self.photo_size:
            place.append("in a picture of {} by {}".format(*self.photo_size))
        if template.picture:
            place.append(f"in the file's picture {template.picture} (the first is 0)")
        if template.timestamp is not None:
            place.append(f"at {template.timestamp:.2f} s")
        unknown = "not stated in the file" if self.capture else "not known"
        return {
            "File": self.original.name,
            "SHA-256": template.source_sha256 or "not known",
            "Captured": (self.capture and self.capture.time) or unknown,
            "Camera": (self.capture and self.capture.camera) or unknown,
            "Shows": hand_text(template),
            "Box": ", ".join(place),
            "Quality, 0 to 1": quality_text(template),
        }


def add_comparison(
    name: str, a: Illustration, b: Illustration, regions: Sequence[RegionComparison]
) -> None:
    """Asks for `explain(a, b)`'s regions to be drawn on both hands, under this name."""
    pairs = [creases.layers(region) for region in regions]
    a.layers[name] = [ours for ours, _ in pairs]
    b.layers[name] = [theirs for _, theirs in pairs]


def illustrate(hands: Sequence[Illustration], may_read: Callable[[str], bool]) -> None:
    """Gives each hand its pictures, or else the reason that it has none."""

    def draw_file(file: ImageSource, numbers: list[int]) -> list[None]:
        own = [hands[number] for number in numbers]
        capture = capture_of(file)
        for hand, photo in zip(own, _photos(file, own), strict=True):
            if hand.original.template.source_sha256 not in (None, photo.sha256):
                raise ImageError(NOT_THE_SAME_FILE)
            _draw(hand, photo)
            hand.capture = capture
        return [None] * len(own)

    outcomes = read_originals([hand.original for hand in hands], draw_file, may_read)
    for hand, outcome in zip(hands, outcomes, strict=True):
        if outcome is not None:
            hand.problem = str(outcome)


def _photos(file: ImageSource, hands: list[Illustration]) -> Iterator[Photo]:
    """Each hand's picture, page or frame of the file."""
    places = [(hand.original.template.picture, hand.original.template.timestamp) for hand in hands]
    hand_span = min(map(_hand_span, hands))
    for start in range(0, len(places), _PICTURES_HELD):
        yield from load_pictures(file, places[start : start + _PICTURES_HELD], hand_span)


def _hand_span(hand: Illustration) -> float:
    """A photo is reduced until a hand of this span has `HAND_PIXELS`, so ours keeps enough."""
    wanted = max(hand.sizes.crop, _PALMS_PER_HAND * hand.sizes.palm if hand.layers else 0)
    return max(hand.original.template.box[2:]) * HAND_PIXELS / wanted


def _draw(hand: Illustration, photo: Photo) -> None:
    template, sizes = hand.original.template, hand.sizes
    hand.photo_size = photo.size
    hand.crop = pictures.data_uri(
        pictures.hand_crop(photo, template, sizes.crop), sizes.jpeg_quality
    )
    if sizes.whole:
        whole = pictures.whole_picture(photo, sizes.whole, template)
        hand.whole = pictures.data_uri(whole, sizes.jpeg_quality)
    for name, layers in hand.layers.items():
        hand.registered[name] = _registered(photo, template, layers, sizes)


def _registered(
    photo: Photo, template: Template, layers: list[creases.Layer], sizes: Sizes
) -> RegisteredPictures:
    plain, marked = {}, {}
    for layer in layers:
        height = sizes.palm if layer.region is PALM else sizes.digits
        plain[layer.region] = creases.brightened(creases.registered(photo, template, layer, height))
        marked[layer.region] = creases.with_creases(plain[layer.region], layer)

    def encoded(picture: Pixels | None) -> str | None:
        return None if picture is None else pictures.data_uri(picture, sizes.jpeg_quality)

    return RegisteredPictures(
        palm=encoded(plain.get(PALM)),
        palm_creases=encoded(marked.get(PALM)),
        digits=encoded(creases.digits_in_a_row(plain)),
        digits_creases=encoded(creases.digits_in_a_row(marked)),
    )
