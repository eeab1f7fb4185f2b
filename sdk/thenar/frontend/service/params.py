"""Each method's params. JSON-RPC may give them by position, so new ones go last."""

from typing import Annotated, get_args

from msgspec import Meta, Struct, field

from thenar.calibration.compare import AnyMethod
from thenar.geometry.regions import KEYPOINTS, Side, Surface
from thenar.matching.blocks import Hands, Method

MAX_REFERENCES = 64
MAX_PAGE = 1000
_LARGEST_ID = 2**63 - 1

Box = Annotated[list[float], Meta(min_length=4, max_length=4, description="x, y, width, height")]
Point = Annotated[list[float], Meta(min_length=2, max_length=2, description="x, y")]
Keypoints = Annotated[list[Point], Meta(min_length=KEYPOINTS, max_length=KEYPOINTS)]


class Base64(bytes):
    """Bytes that JSON carries as base64."""


class Params(Struct, frozen=True, forbid_unknown_fields=True):
    """A mistyped name is refused: ignoring it could silently widen a search or an erase."""

    @property
    def needs_pixels(self) -> bool:
        """Whether the call looks at pictures themselves, and not only at their templates."""
        return getattr(self, "report", None) is not None


class ReportOptions(Params, frozen=True):
    """Asks for an HTML report. These words are printed on it; `{}` leaves them blank."""

    case: str = ""
    exhibit: str = ""
    examiner: str = ""
    notes: str = ""


class ImageSpec(Params, frozen=True):
    """One of `path`, `bytes` (a photo's file) and `template`, with hints of where the hand is."""

    path: str | None = None
    content: Base64 | None = field(default=None, name="bytes")
    template: Base64 | None = None
    side: Side | None = None
    box: Box | None = None
    hand: int | None = None
    palm: bool = False
    surface: Surface | None = None
    keypoints: Keypoints | None = None

    def __post_init__(self) -> None:
        if [self.path, self.content, self.template].count(None) != 2:
            raise ValueError("An image has exactly one of path, bytes and template")


# Text alone is a path.
AnyImage = str | ImageSpec
References = Annotated[list[AnyImage], Meta(min_length=1, max_length=MAX_REFERENCES)]


def spec_of(image: AnyImage) -> ImageSpec:
    """The long form of an image."""
    return ImageSpec(path=image) if isinstance(image, str) else image


class EmbedParams(Params, frozen=True):
    image: AnyImage
    all: bool = False


class MatchParams(Params, frozen=True):
    a: AnyImage
    b: AnyImage
    hands: Hands = "same"
    method: AnyMethod = "elastic"
    report: ReportOptions | None = None

    @property
    def needs_pixels(self) -> bool:
        return self.report is not None or self.method not in get_args(Method)


class AddParams(Params, frozen=True):
    image: AnyImage
    person: str | None = None
    source: str | None = None
    gallery: str | None = None


class SearchParams(Params, frozen=True):
    image: AnyImage | References
    k: int = 30
    hands: Hands = "same"
    by_person: bool = False
    people: list[str] | None = None
    source: str | None = None
    side: Side | None = None
    min_quality: float = 0.0
    gallery: str | None = None
    every_frame: bool = False
    report: ReportOptions | None = None


class EraseParams(Params, frozen=True):
    person: str | None = None
    source: str | None = None
    gallery: str | None = None


class InfoParams(Params, frozen=True):
    gallery: str | None = None


class HandsParams(Params, frozen=True):
    after: Annotated[int, Meta(ge=0, le=_LARGEST_ID)] = 0
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE)] = 100
    people: list[str] | None = None
    source: str | None = None
    gallery: str | None = None


class ClusterParams(Params, frozen=True):
    people: list[str] | None = None
    source: str | None = None
    min_quality: float = 0.0
    named: bool = False
    gallery: str | None = None
    report: ReportOptions | None = None


class IndexParams(Params, frozen=True):
    folder: str
    people: str | None = None
    gallery: str | None = None


class JobParams(Params, frozen=True):
    job: str
