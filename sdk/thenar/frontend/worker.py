"""Lines of JSON-RPC 2.0, for programs in other languages. No request ends the loop."""

import json
import math
from collections.abc import Iterator
from typing import IO, Any

from thenar.frontend.service import parsing
from thenar.frontend.service.failures import CallError, Code, failure_of
from thenar.frontend.service.methods import method_named
from thenar.frontend.service.state import Service

MAX_BATCH = 1000
_SKIPPED_BYTES_AT_ONCE = 1 << 20

Reply = dict[str, Any]


def serve(requests: IO[bytes], replies: IO[bytes], service: Service) -> None:
    """Answers each line of `requests` with a line on `replies`, until `requests` ends."""
    for line in _lines(requests):
        reply = _answer_line(line, service)
        if reply:
            replies.write(json.dumps(reply, allow_nan=False).encode() + b"\n")
            replies.flush()


def _lines(stream: IO[bytes]) -> Iterator[bytes | None]:
    """None stands for a line that is too long, which is never held whole."""
    while line := stream.readline(parsing.MAX_REQUEST_BYTES + 1):
        if len(line) > parsing.MAX_REQUEST_BYTES:
            while line and not line.endswith(b"\n"):
                line = stream.readline(_SKIPPED_BYTES_AT_ONCE)
            yield None
        elif not line.isspace():
            yield line


def _answer_line(line: bytes | None, service: Service) -> Reply | list[Reply] | None:
    if line is None:
        return _failed(None, parsing.too_large())
    try:
        request = parsing.parse_json(line)
    except CallError as error:
        return _failed(None, error)
    if not isinstance(request, list):
        return _answer(request, service)
    if not 0 < len(request) <= MAX_BATCH:
        return _invalid(None, f"a batch holds 1 to {MAX_BATCH:,} requests")
    replies = [_answer(each, service) for each in request]
    return [reply for reply in replies if reply]


def _answer(request: Any, service: Service) -> Reply | None:
    """A notification, which is a request with no id, gets no reply."""
    if not isinstance(request, dict):
        return _invalid(None, "a request is an object")
    request_id = request.get("id")
    params = request.get("params", {})
    if not _is_valid_id(request_id):
        return _invalid(None, "id must be text, a number or null")
    if request.get("jsonrpc") != "2.0" or not isinstance(request.get("method"), str):
        return _invalid(request_id, 'a request has "jsonrpc": "2.0" and a method')
    if not isinstance(params, dict | list):
        return _invalid(request_id, "params must be an object or an array")
    try:
        method = method_named(request["method"])
        result = method.run(service, parsing.checked(params, method.params))
        reply = {"jsonrpc": "2.0", "id": request_id, "result": result}
    except Exception as error:
        reply = _failed(request_id, failure_of(error))
    return reply if "id" in request else None


def _is_valid_id(request_id: object) -> bool:
    if isinstance(request_id, float):
        return math.isfinite(request_id)
    return isinstance(request_id, str | int | None) and not isinstance(request_id, bool)


def _invalid(request_id: object, message: str) -> Reply:
    return _failed(request_id, CallError(Code.NOT_A_REQUEST, message))


def _failed(request_id: object, error: CallError) -> Reply:
    return {"jsonrpc": "2.0", "id": request_id, "error": error.plain()}
