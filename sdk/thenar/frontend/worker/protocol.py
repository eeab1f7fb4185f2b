"""Lines of JSON-RPC 2.0. No request, however bad, ends the loop. docs/worker.md has the codes."""

import inspect
import json
import logging
import math
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any

from thenar import errors
from thenar.report import plain

MAX_LINE = 1 << 27
MAX_BATCH = 1000
# JSON's objects take many times their text's room, and only base64 makes a real request long.
MAX_VALUES = 100_000
PARSE, INVALID, NO_METHOD, BAD_PARAMS, INTERNAL, TOO_LONG = (
    -32700,
    -32600,
    -32601,
    -32602,
    -32603,
    13,
)
CODES: dict[type[Exception], int] = {
    errors.ArgumentError: BAD_PARAMS,
    errors.ImageError: 1,
    errors.NoHandError: 2,
    errors.SeveralHandsError: 3,
    errors.NotComparableError: 4,
    errors.ModelMismatchError: 5,
    errors.TemplateError: 6,
    errors.GalleryError: 7,
    errors.CalibrationError: 8,
    errors.BundleError: 9,
    errors.BackendError: 10,
}
_LONGEST_MESSAGE = 2000
_log = logging.getLogger("thenar")

Reply = dict[str, Any]


def serve(
    requests: IO[bytes], replies: IO[bytes], methods: Mapping[str, Callable[..., Any]]
) -> None:
    table = {name: (method, inspect.signature(method)) for name, method in methods.items()}
    for line in _lines(requests):
        if reply := _answer(line, table):
            replies.write(json.dumps(reply, allow_nan=False).encode() + b"\n")
            replies.flush()


def _lines(stream: IO[bytes]) -> Iterator[bytes | None]:
    """None for a line that is too long, which is never held whole."""
    while line := stream.readline(MAX_LINE + 1):
        if len(line) <= MAX_LINE:
            yield from [] if line.isspace() else [line]
            continue
        while line and not line.endswith(b"\n"):
            line = stream.readline(1 << 20)
        yield None


def _answer(line: bytes | None, table: dict[str, Any]) -> Reply | list[Reply] | None:
    if line is None or line.count(b",") > MAX_VALUES:
        return _error(
            None, TOO_LONG, f"a line may hold {MAX_LINE:,} bytes and {MAX_VALUES:,} values"
        )
    try:
        request = json.loads(line.decode("utf-8-sig"), parse_constant=_refuse)
    except (ValueError, RecursionError) as error:
        return _error(None, PARSE, f"not JSON in UTF-8: {error}")
    if not isinstance(request, list):
        return _call(request, table)
    if not 0 < len(request) <= MAX_BATCH:
        return _error(None, INVALID, f"a batch holds 1 to {MAX_BATCH:,} requests")
    return [reply for each in request if (reply := _call(each, table))]


def _call(request: Any, table: dict[str, Any]) -> Reply | None:
    number = request.get("id") if isinstance(request, dict) else None
    if not (
        type(number) in (str, int, type(None)) or (type(number) is float and math.isfinite(number))
    ):
        return _error(None, INVALID, "id must be text, a number or null")
    if not (
        isinstance(request, dict)
        and request.get("jsonrpc") == "2.0"
        and isinstance(request.get("method"), str)
    ):
        return _error(number, INVALID, 'a request is an object with "jsonrpc": "2.0" and a method')
    reply = _run(number, request["method"], request.get("params", {}), table)
    return reply if "id" in request else None


def _run(number: Any, name: str, params: Any, table: dict[str, Any]) -> Reply:
    if name not in table:
        return _error(number, NO_METHOD, f"the methods are {', '.join(table)}")
    method, signature = table[name]
    try:
        bound = signature.bind(*params) if isinstance(params, list) else signature.bind(**params)
    except TypeError as error:
        return _error(number, BAD_PARAMS, f"{name}: {error}")
    try:
        return {"jsonrpc": "2.0", "id": number, "result": method(*bound.args, **bound.kwargs)}
    except errors.ThenarError as error:
        code = next((code for kind, code in CODES.items() if isinstance(error, kind)), INTERNAL)
        data: dict[str, Any] = {"type": type(error).__name__}
        if isinstance(error, errors.SeveralHandsError):
            data["hands"] = [*map(plain.of_template, error.hands)]
        return _error(number, code, str(error), data=data)
    except Exception as error:
        _log.exception("%s failed", name)
        return _error(number, INTERNAL, f"{type(error).__name__}: {error}")


def _error(number: Any, code: int, message: str, **more: Any) -> Reply:
    error = {"code": code, "message": message[:_LONGEST_MESSAGE], **more}
    return {"jsonrpc": "2.0", "id": number, "error": error}


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not a number")
