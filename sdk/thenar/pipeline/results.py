"""What the pipeline gives back."""

from dataclasses import dataclass, field

from thenar.errors import ImageError, NoHandError, ThenarError
from thenar.geometry.regions import Box
from thenar.media.failures import name_of
from thenar.media.photo import ImageSource
from thenar.template.value import Template

NO_HAND = "no hand was found"


@dataclass(frozen=True)
class UnusableHand:
    """A hand that was seen, but that gives no template."""

    box: Box
    """(x, y, width, height) in the upright photo's pixels."""
    reason: str
    """Such as "it is too blurred to show its creases"."""
    picture: int = 0
    """Which page or embedded picture of its file shows it; 0 is the primary one."""
    timestamp: float | None = None
    """Seconds from the start of its video, or None for a photo."""


@dataclass(frozen=True)
class Extraction:
    """What one picture gave."""

    templates: list[Template]
    """From left to right."""
    unusable: list[UnusableHand]
    refusal: str | None
    """The most telling reason that something gave no template."""
    error: ImageError | None = None
    """Set if a small hand needed more pixels, and they could not be decoded."""


@dataclass(frozen=True)
class Outcome:
    """What became of one photo or video: its templates, or the error that it caused.

    Only a file that could be read in part has both.
    """

    source: ImageSource
    templates: list[Template]
    error: ThenarError | None
    unusable: list[UnusableHand] = field(default_factory=list)
    """Hands that were seen but cannot be compared, such as a fist."""
    warnings: tuple[str, ...] = ()
    """What was odd about the file, such as a cut-off end."""
    pictures: int = 0
    """How many of its pages or frames were decoded and searched."""


def no_usable_hand(image: ImageSource, reason: str | None) -> NoHandError:
    """The error for an image that gave no template."""
    return NoHandError(f"no usable hand in {name_of(image)}: {reason or NO_HAND}")
