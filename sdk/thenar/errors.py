"""Everything that Thenar raises."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from thenar.template.value import Template

FailureKind = Literal["unsupported", "corrupt", "unreadable"]


class ThenarError(Exception):
    """The base of all Thenar's errors."""


class ArgumentError(ThenarError, ValueError):
    """An argument has a value that cannot be used."""


class ImageError(ThenarError):
    """The input is not a readable image.

    Attributes:
        kind: "unsupported" for a format that Thenar does not read or a file past a limit,
            "corrupt" for damaged content, and "unreadable" for a failure that may pass, such as
            a drive that dropped out or a lack of memory.
    """

    def __init__(self, message: str, kind: FailureKind = "corrupt") -> None:
        super().__init__(message)
        self.kind = kind


class NoHandError(ThenarError):
    """The image shows no usable hand. The message gives the reason."""


class SeveralHandsError(ThenarError):
    """The image shows more than one hand. `hands` has their templates, in the message's order."""

    def __init__(self, message: str, hands: Sequence["Template"] = ()) -> None:
        super().__init__(message)
        self.hands = list(hands)


class NotComparableError(ThenarError):
    """Two templates have too little in common for a score to mean anything."""


class ModelMismatchError(ThenarError):
    """Templates from different models were compared."""


class TemplateError(ThenarError):
    """The bytes are not an intact template."""


class LabelError(ThenarError):
    """A table of labels, or a folder of labelled photos, cannot be used."""


class GalleryError(ThenarError):
    """A gallery cannot be opened, read or written."""


class CalibrationError(ThenarError):
    """A calibration is damaged or is for something else, or the data is too little to fit one."""


class BundleError(ThenarError):
    """The folder is not an intact model bundle."""


class BackendError(ThenarError):
    """A back end cannot run here, failed, or gave other answers than the reference."""


class UnavailableError(BackendError):
    """A back end's hardware or packages are not there."""


def check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    """Raises an ArgumentError that lists the choices, unless `value` is one of them."""
    if value not in choices:
        raise ArgumentError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
