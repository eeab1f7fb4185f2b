"""Everything that Thenar raises."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from thenar.template.value import Template


class ThenarError(Exception):
    """The base of all Thenar's errors."""


class ArgumentError(ThenarError, ValueError):
    """An argument has a value that cannot be used."""


class ImageError(ThenarError):
    """The input is not a readable image."""


class NoHandError(ThenarError):
    """The image shows no usable palm. The message gives the reason."""


class SeveralHandsError(ThenarError):
    """The image shows more than one palm. `hands` has their templates, in the message's order."""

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
    if value not in choices:
        raise ArgumentError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
