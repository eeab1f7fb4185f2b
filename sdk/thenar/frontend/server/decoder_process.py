"""A process that runs the calls which decode a picture. None of them changes a gallery."""

import json
import os
import sys
from collections.abc import Iterator
from typing import IO, Any

from thenar.frontend.server import messages
from thenar.frontend.server.settings import ServerSettings
from thenar.frontend.service.embedding import Answer, attempt, embed_together
from thenar.frontend.service.failures import CallError
from thenar.frontend.service.methods import METHODS
from thenar.frontend.service.params import EmbedParams
from thenar.frontend.service.parsing import checked
from thenar.frontend.service.state import Service
from thenar.support.streams import take_stdout


def serve() -> None:
    """Reads its settings and then batches of calls, and writes a line for each call."""
    replies = take_stdout()
    settings = ServerSettings(**messages.read(sys.stdin.buffer))
    recognizer = settings.open_recognizer()
    service = Service(**settings.service_arguments(lambda: recognizer))
    _send(replies, {"ready": True})
    while calls := messages.read(sys.stdin.buffer):
        for number, answer in _answers(service, calls):
            if isinstance(answer, CallError):
                _send(replies, {"call": number, "error": answer.plain()})
            else:
                _send(replies, {"call": number, "result": answer})


def _answers(service: Service, calls: list[tuple[str, Any]]) -> Iterator[Answer]:
    if len(calls) > 1 and all(name == "embed" for name, _ in calls):
        yield from embed_together(service, [checked(params, EmbedParams) for _, params in calls])
        return
    for number, (name, params) in enumerate(calls):
        method = METHODS[name]
        yield number, attempt(method.run, service, checked(params, method.params))


def _send(replies: IO[bytes], reply: dict[str, Any]) -> None:
    try:
        replies.write(json.dumps(reply).encode() + b"\n")
        replies.flush()
    except OSError:  # The server was killed.
        os._exit(0)
