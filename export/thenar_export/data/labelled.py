"""One training photo and what is known about it, whichever folder it came from."""

from dataclasses import dataclass
from pathlib import Path

from thenar.geometry.regions import Floats
from thenar.model.outputs import Seen


@dataclass(frozen=True)
class Labelled:
    """A photo's path and labels, before its pixels are read."""

    path: Path
    hand: str
    """The same for all photos of one hand. A person's two hands are two subjects."""
    seen: Seen
    keypoints: Floats | None = None
    """In the photo's pixels. A fist has none, and stands upright in the middle of its photo."""
    joints: Floats | None = None
    person: str = ""
