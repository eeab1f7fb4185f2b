"""Errors as a caller in another language gets them. docs/worker.md has the codes."""

import logging
import traceback
from enum import IntEnum
from typing import Any

from thenar import errors
from thenar.report import plain

_LONGEST_MESSAGE = 2000
_log = logging.getLogger("thenar")


class Code(IntEnum):
    """The negative ones are JSON-RPC's own."""

    NOT_JSON = -32700
    NOT_A_REQUEST = -32600
    NO_METHOD = -32601
    BAD_PARAMS = -32602
    INTERNAL = -32603
    IMAGE = 1
    NO_HAND = 2
    SEVERAL_HANDS = 3
    NOT_COMPARABLE = 4
    MODEL_MISMATCH = 5
    TEMPLATE = 6
    GALLERY = 7
    CALIBRATION = 8
    BUNDLE = 9
    BACKEND = 10
    LABEL = 11
    TOO_LARGE = 13
    BUSY = 14
    OUTSIDE_ROOTS = 15
    NO_TOKEN = 16
    TOO_SLOW = 17


_CODES: dict[type[Exception], Code] = {
    errors.ArgumentError: Code.BAD_PARAMS,
    errors.ImageError: Code.IMAGE,
    errors.NoHandError: Code.NO_HAND,
    errors.SeveralHandsError: Code.SEVERAL_HANDS,
    errors.NotComparableError: Code.NOT_COMPARABLE,
    errors.ModelMismatchError: Code.MODEL_MISMATCH,
    errors.TemplateError: Code.TEMPLATE,
    errors.GalleryError: Code.GALLERY,
    errors.CalibrationError: Code.CALIBRATION,
    errors.BundleError: Code.BUNDLE,
    errors.BackendError: Code.BACKEND,
    errors.LabelError: Code.LABEL,
}


class CallError(Exception):
    """A request's failure, ready to be sent."""

    def __init__(self, code: int, message: str, data: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.code = Code(code)
        self.message = message[:_LONGEST_MESSAGE]
        self.data = data

    def plain(self) -> dict[str, Any]:
        """As JSON-RPC's error object."""
        error = {"code": int(self.code), "message": self.message}
        return error | {"data": self.data} if self.data else error


def failure_of(error: Exception) -> CallError:
    """Gives any exception its code, and logs those that are a fault in Thenar."""
    if isinstance(error, CallError):
        return error
    known = next((known for known in _CODES if isinstance(error, known)), None)
    if known is None:
        name = type(error).__name__
        # Without the exception's own message, which may quote a picture or a template.
        _log.error("%s at\n%s", name, "".join(traceback.format_tb(error.__traceback__)))
        return CallError(Code.INTERNAL, f"{name}: {error}")
    data: dict[str, Any] = {"type": known.__name__}
    if isinstance(error, errors.ImageError):
        data["kind"] = error.kind
    if isinstance(error, errors.SeveralHandsError):
        data["hands"] = [plain.of_template(hand) for hand in error.hands]
    return CallError(_CODES[known], str(error), data)
