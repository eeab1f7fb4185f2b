"""Bounds what the requests under way may hold, in number, bytes and time."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.types import Message, Receive

from thenar.frontend.server.dispatch import MAX_REQUESTS
from thenar.frontend.service import parsing
from thenar.frontend.service.failures import CallError, Code

MAX_BYTES_HELD = 1 << 30
BODY_SECONDS = 120.0


class Admission:
    """Counts the requests under way and their bodies' bytes. Only the event loop uses it."""

    def __init__(self) -> None:
        self.requests = 0
        self.bytes_held = 0

    @contextmanager
    def admitted(self, receive: Receive, declared_bytes: int) -> Iterator[Receive]:
        """Holds a place for one request.

        Args:
            receive: ASGI's source of the body.
            declared_bytes: Its Content-Length, or 0. A chunked body has none.

        Yields:
            The same source, which raises a CallError once the body is past a limit.

        Raises:
            CallError: The request is too large, or the server is full.
        """
        if declared_bytes > parsing.MAX_REQUEST_BYTES:
            raise parsing.too_large()
        if self.requests >= MAX_REQUESTS:
            raise _busy()
        clock = asyncio.get_running_loop().time
        deadline = clock() + BODY_SECONDS
        received = 0

        async def bounded() -> Message:
            nonlocal received
            try:
                message = await asyncio.wait_for(receive(), deadline - clock())
            except asyncio.TimeoutError:
                problem = f"a body must arrive within {BODY_SECONDS:.0f} seconds"
                raise CallError(Code.TOO_SLOW, problem) from None
            length = len(message.get("body", b""))
            received += length
            self.bytes_held += length
            if received > parsing.MAX_REQUEST_BYTES:
                raise parsing.too_large()
            if self.bytes_held > MAX_BYTES_HELD:
                raise _busy()
            return message

        self.requests += 1
        try:
            yield bounded
        finally:
            self.requests -= 1
            self.bytes_held -= received


def _busy() -> CallError:
    return CallError(Code.BUSY, "the server's queue is full: try again")
