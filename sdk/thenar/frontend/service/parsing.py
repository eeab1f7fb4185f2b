"""A request's JSON, within limits, and its params, checked against their types."""

import base64
import json
from typing import Any, TypeVar

import msgspec

from thenar.frontend.service.failures import CallError, Code
from thenar.frontend.service.params import Base64, Params

MAX_REQUEST_BYTES = 1 << 27
# JSON's objects take many times their text's room, and only base64 makes a real request long.
MAX_VALUES = 100_000

SomeParams = TypeVar("SomeParams", bound=Params)


def too_large() -> CallError:
    """The refusal of a request that is past a limit."""
    limits = f"{MAX_REQUEST_BYTES:,} bytes and {MAX_VALUES:,} values"
    return CallError(Code.TOO_LARGE, f"a request may hold {limits}")


def parse_json(text: bytes) -> Any:
    """Reads strict JSON in UTF-8.

    Raises:
        CallError: It is not that, or it holds too many values.
    """
    if text.count(b",") > MAX_VALUES:
        raise too_large()
    try:
        return json.loads(text.decode("utf-8-sig"), parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise CallError(Code.NOT_JSON, f"not JSON in UTF-8: {error}") from None


def checked(given: object, params_type: type[SomeParams]) -> SomeParams:
    """Types a method's params, given by name in an object or in order in an array.

    Raises:
        CallError: One is missing, unknown or of the wrong type.
    """
    if isinstance(given, list):
        names = params_type.__struct_fields__
        if len(given) > len(names):
            raise CallError(Code.BAD_PARAMS, f"too many params: they are {', '.join(names)}")
        given = dict(zip(names, given, strict=False))
    if not isinstance(given, dict):
        raise CallError(Code.NOT_A_REQUEST, "params must be an object or an array")
    try:
        return msgspec.convert(given, params_type, dec_hook=_decode_base64)
    except (msgspec.ValidationError, UnicodeError, OverflowError) as error:
        raise CallError(Code.BAD_PARAMS, str(error), {"type": "ArgumentError"}) from None


def _decode_base64(_: type, value: object) -> Base64:
    if isinstance(value, bytes):
        return Base64(value)
    if not isinstance(value, str):
        raise TypeError("Expected base64 text")
    # MIME's encoders, such as Java's, break their lines.
    unbroken = value.encode("ascii").translate(None, b" \t\r\n")
    return Base64(base64.b64decode(unbroken, validate=True))


def _refuse_constant(constant: str) -> None:
    raise ValueError(f"{constant} is not a number")
